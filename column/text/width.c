/* The size of values as CSV, found without printing them. */
#include "column/text.h"
#include "column/text/print.h"
#include "column/text/quoting.h"

enum {
    QUOTES_BYTES = 2,
    LONG_TEXT_BYTES = 96
};

static bool binary_needs_quotes(struct tfs_slice bytes)
{
    return bytes.size == 0 || memchr(bytes.data, ',', bytes.size) != NULL ||
           memchr(bytes.data, '"', bytes.size) != NULL;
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

static inline tfs_sixteen_bytes text_growth(tfs_sixteen_bytes bytes)
{
    return (bytes == '"') & 1;
}

/* As tfs_binary_escapes has it. The bytes are signed. */
static inline tfs_sixteen_bytes binary_growth(tfs_sixteen_bytes bytes)
{
    tfs_sixteen_bytes escaped = (bytes < ' ') | (bytes > '~') | (bytes == '\\');
    return (escaped & (TFS_ESCAPE_BYTES - 1)) | text_growth(bytes);
}

/* The size of a value whose bytes each grow by so much. It reads the slack after them. */
static inline __attribute__((always_inline)) size_t
grown_size(struct tfs_slice value, tfs_sixteen_bytes (*growth)(tfs_sixteen_bytes))
{
    const tfs_sixteen_bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t size = value.size;
    for (size_t at = 0; at < value.size; at += 16) {
        tfs_sixteen_bytes bytes;
        uint64_t halves[2];
        memcpy(&bytes, value.data + at, sizeof bytes);
        bytes = growth(bytes);
        if (value.size - at < 16)
            bytes &= places < (signed char)(value.size - at);
        memcpy(halves, &bytes, sizeof halves);
        /* The product's top byte is the sum of all eight. */
        size += (halves[0] + halves[1]) * UINT64_C(0x0101010101010101) >> 56;
    }
    return size;
}

static __attribute__((noinline)) size_t doubled_size(struct tfs_slice text)
{
    return grown_size(text, text_growth);
}

static inline __attribute__((always_inline)) size_t text_width(const struct tfs_vector *vector,
                                                               size_t row)
{
    struct tfs_slice text = vector->bytes[row];
    /* One quote settles it, and in long text that is quicker to look for. */
    bool has_quote = text.size > LONG_TEXT_BYTES && memchr(text.data, '"', text.size) != NULL;
    enum tfs_quoting quoting = has_quote ? TFS_QUOTED_WITH_QUOTES : tfs_csv_quoting(text, NULL);
    if (quoting == TFS_QUOTED_WITH_QUOTES)
        return doubled_size(text) + QUOTES_BYTES;
    return text.size + (size_t)(quoting == TFS_QUOTED) * QUOTES_BYTES;
}

static inline size_t binary_width(const struct tfs_vector *vector, size_t row)
{
    struct tfs_slice bytes = vector->bytes[row];
    if (tfs_binary_is_plain(bytes))
        return bytes.size;
    return grown_size(bytes, binary_growth) + (binary_needs_quotes(bytes) ? QUOTES_BYTES : 0);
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
