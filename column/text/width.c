/* The size of values as CSV, found without printing them. */
#include "column/text.h"
#include "column/text/print.h"
#include "column/text/quoting.h"

enum {
    QUOTES_BYTES = 2
};

bool tfs_csv_needs_quotes(struct tfs_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == ',' || byte == '"' || byte == '\n' || byte == '\r')
            return true;
    }
    return text.size == 0 || tfs_starts_with_bom(text);
}

bool tfs_csv_binary_needs_quotes(struct tfs_slice bytes)
{
    return bytes.size == 0 || memchr(bytes.data, ',', bytes.size) != NULL ||
           memchr(bytes.data, '"', bytes.size) != NULL;
}

size_t tfs_csv_text_bytes(struct tfs_slice text)
{
    size_t bytes = text.size + (tfs_csv_needs_quotes(text) ? QUOTES_BYTES : 0);
    for (size_t i = 0; i < text.size; i++)
        bytes += text.data[i] == '"';
    return bytes;
}

static inline size_t boolean_width(const struct tfs_vector *vector, size_t row)
{
    return vector->integers[row] != 0 ? strlen("true") : strlen("false");
}

static inline size_t number_width(unsigned digits, bool negative, unsigned scale)
{
    return negative + TFS_MAX(digits, scale + 1) + (scale > 0);
}

static inline size_t narrow_width(const struct tfs_vector *vector, size_t row)
{
    int64_t value = vector->integers[row];
    return number_width(tfs_digit_count(tfs_magnitude(value)), value < 0, vector->type.scale);
}

static inline size_t wide_width(const struct tfs_vector *vector, size_t row)
{
    tfs_uint128 magnitude = tfs_wide_magnitude(vector->wides[row]);
    uint64_t high = (uint64_t)(magnitude >> 64);
    /* The low word adds 19 or 20 digits to those of the high one. */
    unsigned digits = high == 0 ? tfs_digit_count((uint64_t)magnitude)
                                : tfs_digit_count(high) + TFS_MAX_WORD_POWER;
    digits += digits <= TFS_MAX_DECIMAL_DIGITS && magnitude >= tfs_wide_power_of_ten(digits);
    return number_width(digits, vector->wides[row] < 0, vector->type.scale);
}

/* Only printing can tell. */
static inline size_t real_width(const struct tfs_vector *vector, size_t row)
{
    char text[TFS_MAX_PRINTED_BYTES + TFS_PRINT_SPILL_BYTES];
    return (size_t)(tfs_print_real(text, vector->reals[row], vector->type.kind == TFS_FLOAT) -
                    text);
}

static inline size_t date_width(const struct tfs_vector *vector, size_t row)
{
    (void)vector;
    (void)row;
    return TFS_DATE_BYTES;
}

static inline size_t timestamp_width(const struct tfs_vector *vector, size_t row)
{
    uint32_t fraction_us = (uint32_t)(tfs_time_of_day(vector->integers[row]) % TFS_SECOND_US);
    size_t fraction = fraction_us == 0 ? 0 : 1 + tfs_fraction_digits(fraction_us);
    size_t zone = vector->type.kind == TFS_TIMESTAMPTZ ? TFS_ZONE_BYTES : 0;
    return TFS_DATE_BYTES + TFS_TIME_BYTES + fraction + zone;
}

static inline size_t text_width(const struct tfs_vector *vector, size_t row)
{
    struct tfs_slice text = vector->bytes[row];
    enum tfs_quoting quoting = tfs_csv_quoting(text, NULL);
    if (quoting == TFS_QUOTED_WITH_QUOTES)
        return tfs_csv_text_bytes(text);
    return text.size + (size_t)(quoting == TFS_QUOTED) * QUOTES_BYTES;
}

static inline size_t binary_width(const struct tfs_vector *vector, size_t row)
{
    struct tfs_slice bytes = vector->bytes[row];
    size_t width = tfs_csv_binary_needs_quotes(bytes) ? QUOTES_BYTES : 0;
    for (size_t i = 0; i < bytes.size; i++)
        width += tfs_binary_escapes(bytes.data[i]) ? TFS_ESCAPE_BYTES : 1 + (bytes.data[i] == '"');
    return width;
}

/* Inlined, so that each type gets a loop of its own with no call in it. */
static inline __attribute__((always_inline)) uint64_t
sum(const struct tfs_vector *vector, size_t start, size_t count,
    size_t (*width)(const struct tfs_vector *vector, size_t row))
{
    uint64_t bytes = 0;
    if (!vector->has_gaps) {
        for (size_t row = start; row < start + count; row++)
            bytes += width(vector, row);
        return bytes;
    }
    for (size_t row = start; row < start + count; row++)
        bytes += vector->states[row] == TFS_SET ? width(vector, row) : 0;
    return bytes;
}

uint64_t tfs_vector_csv_bytes(const struct tfs_vector *vector, size_t start, size_t count)
{
    switch (vector->type.kind) {
    case TFS_BOOLEAN:
        return sum(vector, start, count, boolean_width);
    case TFS_FLOAT:
    case TFS_DOUBLE:
        return sum(vector, start, count, real_width);
    case TFS_DATE:
        return sum(vector, start, count, date_width);
    case TFS_TIMESTAMP:
    case TFS_TIMESTAMPTZ:
        return sum(vector, start, count, timestamp_width);
    case TFS_TEXT:
        return sum(vector, start, count, text_width);
    case TFS_BINARY:
        return sum(vector, start, count, binary_width);
    default:
        if (tfs_type_storage(vector->type) == TFS_STORE_WIDE)
            return sum(vector, start, count, wide_width);
        return sum(vector, start, count, narrow_width);
    }
}
