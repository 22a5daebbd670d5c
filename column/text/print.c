#include "column/text/print.h"

#include "column/text.h"
#include "column/text/real.h"

#include <math.h>

enum {
    MILLION = 1000000
};

/* Writes `count` digits, with zeros in front if need be. */
static char *print_digits(char *out, uint64_t value, unsigned count)
{
    uint32_t later[2];
    unsigned words = 0;
    for (; count > 8; count -= 8, value /= TFS_EIGHT_DIGITS_END)
        later[words++] = (uint32_t)(value % TFS_EIGHT_DIGITS_END);
    tfs_word_store(out, (tfs_digits_spread((uint32_t)value) + TFS_EIGHT_ZEROS) >> 8 * (8 - count));
    for (out += count; words > 0; out += 8)
        tfs_word_store(out, tfs_digits_spread(later[--words]) + TFS_EIGHT_ZEROS);
    return out;
}

/* With zeros in front, if it has fewer than `least` digits. */
static char *print_magnitude(char *out, tfs_uint128 value, unsigned least)
{
    if (value <= UINT64_MAX && least <= TFS_MAX_WORD_POWER) {
        unsigned count = tfs_digit_count((uint64_t)value);
        return print_digits(out, (uint64_t)value, TFS_MAX(count, least));
    }
    uint64_t unit = tfs_powers_of_ten[TFS_MAX_WORD_POWER];
    uint64_t high = (uint64_t)(value / unit);
    unsigned count = tfs_digit_count(high) + TFS_MAX_WORD_POWER;
    out = print_digits(out, high, TFS_MAX(count, least) - TFS_MAX_WORD_POWER);
    return print_digits(out, (uint64_t)value - high * unit, TFS_MAX_WORD_POWER);
}

char *tfs_print_wide(char *out, tfs_int128 value, unsigned scale)
{
    *out = '-';
    out = print_magnitude(out + (value < 0), tfs_wide_magnitude(value), scale + 1);
    if (scale == 0)
        return out;
    char *point = out - scale;
    memmove(point + 1, point, scale);
    *point = '.';
    return out + 1;
}

/* Nothing for a whole number. */
static char *print_fraction(char *out, uint32_t millionths)
{
    if (millionths == 0)
        return out;
    *out++ = '.';
    print_digits(out, millionths, 6);
    return out + tfs_fraction_digits(millionths);
}

char *tfs_print_real(char *out, double value, bool is_float)
{
    /* Most doubles began as short decimals. No two decimals of up to 15 digits read as the same
     * double, so one that reads as this one is its shortest form. */
    double magnitude = fabs(value);
    if (is_float || !(magnitude >= 1e-4 && magnitude < 1e9))
        return tfs_real_print(out, value, is_float);
    int64_t millionths = (int64_t)(magnitude * MILLION + 0.5);
    if ((double)millionths / MILLION != magnitude)
        return tfs_real_print(out, value, is_float);
    *out = '-';
    out = tfs_print_number(out + (value < 0), millionths / MILLION, 0);
    return print_fraction(out, (uint32_t)(millionths % MILLION));
}

static char *print_timestamp(char *out, int64_t time_us, bool with_zone)
{
    out = tfs_print_date(out, time_us / TFS_DAY_US - (time_us % TFS_DAY_US < 0));
    int64_t day_us = tfs_time_of_day(time_us);
    uint32_t seconds = (uint32_t)(day_us / TFS_SECOND_US);
    uint32_t clock = seconds / 3600 * 1000000 + seconds / 60 % 60 * 1000 + seconds % 60;
    *out = ' ';
    tfs_word_store(out + 1, tfs_digits_spread(clock) + tfs_word_load("00:00:00"));
    out = print_fraction(out + TFS_TIME_BYTES, (uint32_t)(day_us % TFS_SECOND_US));
    return with_zone ? mempcpy(out, "+00", TFS_ZONE_BYTES) : out;
}

char *tfs_print_binary(char *out, struct tfs_slice bytes)
{
    static const char hex[] = "0123456789ABCDEF";
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if (!tfs_binary_escapes(byte)) {
            *out++ = byte;
            continue;
        }
        *out++ = '\\';
        *out++ = 'x';
        *out++ = hex[(uint8_t)byte / 16];
        *out++ = hex[(uint8_t)byte % 16];
    }
    return out;
}

char *tfs_print_value(char *out, struct tfs_type type, union tfs_value value)
{
    switch (type.kind) {
    case TFS_BOOLEAN:
        return tfs_print_boolean(out, value.integer != 0);
    case TFS_FLOAT:
    case TFS_DOUBLE:
        return tfs_print_real(out, value.real, type.kind == TFS_FLOAT);
    case TFS_DATE:
        return tfs_print_date(out, value.integer);
    case TFS_TIMESTAMP:
    case TFS_TIMESTAMPTZ:
        return print_timestamp(out, value.integer, type.kind == TFS_TIMESTAMPTZ);
    case TFS_BINARY:
        return tfs_print_binary(out, value.bytes);
    default:
        if (tfs_type_storage(type) == TFS_STORE_WIDE)
            return tfs_print_wide(out, value.wide, type.scale);
        return tfs_print_number(out, value.integer, type.scale);
    }
}

void tfs_value_format(struct tfs_buffer *out, struct tfs_type type, union tfs_value value)
{
    if (type.kind == TFS_TEXT) {
        tfs_buffer_put(out, value.bytes.data, value.bytes.size);
        return;
    }
    size_t escaped_bytes = type.kind == TFS_BINARY ? value.bytes.size * TFS_ESCAPE_BYTES : 0;
    char *start = tfs_buffer_reserve(out, TFS_MAX_PRINTED_BYTES + escaped_bytes);
    if (start != NULL)
        out->size += (size_t)(tfs_print_value(start, type, value) - start);
}
