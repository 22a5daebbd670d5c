/* Writes values into memory that is known to have room. Each function returns the end of its text,
 * and may scribble on the TFS_PRINT_SPILL_BYTES after that. */
#pragma once

#include "column/text/calendar.h"
#include "column/text/digits.h"

enum {
    TFS_PRINT_SPILL_BYTES = 32,
    TFS_MAX_PRINTED_BYTES = 41, /* of any type but text and binary: "-0." and 38 digits */
    TFS_DATE_BYTES = 10,
    TFS_TIME_BYTES = 9,  /* " 12:00:07" */
    TFS_ZONE_BYTES = 3,  /* "+00" */
    TFS_ESCAPE_BYTES = 4 /* "\xNN" */
};

/* "-03-01" and so on, by the days since 1 March. */
extern const char tfs_month_and_day[400][8];

/* Of any type but text. */
char *tfs_print_value(char *out, struct tfs_type type, union tfs_value value);

/* The number `value` / 10^scale, with all of its scale. */
char *tfs_print_wide(char *out, tfs_int128 value, unsigned scale);
char *tfs_print_real(char *out, double value, bool is_float);
char *tfs_print_binary(char *out, struct tfs_slice bytes);

/* True if binary shows the byte as \xNN. */
static inline bool tfs_binary_escapes(char byte)
{
    return byte < ' ' || byte > '~' || byte == '\\';
}

static inline char *tfs_print_boolean(char *out, bool value)
{
    memcpy(out, value ? "true" : "false", 5);
    return out + 5 - value;
}

/* As tfs_print_wide. An integer has a scale of 0. */
static inline char *tfs_print_number(char *out, int64_t value, unsigned scale)
{
    uint64_t magnitude = tfs_magnitude(value);
    if (magnitude >= TFS_EIGHT_DIGITS_END || scale >= 8)
        return tfs_print_wide(out, value, scale);
    *out = '-';
    out += value < 0;

    /* The digit before the point is shown even if it is zero. */
    uint64_t digits = tfs_digits_spread((uint32_t)magnitude);
    unsigned hidden = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 8 * (7 - scale)) / 8;
    digits += TFS_EIGHT_ZEROS;
    tfs_word_store(out, digits >> 8 * hidden);
    out += 8 - hidden - scale;
    if (scale == 0)
        return out;
    *out++ = '.';
    tfs_word_store(out, digits >> 8 * (8 - scale));
    return out + scale;
}

/* A date outside the calendar, which only damage can make, prints as some other date. */
static inline char *tfs_print_date(char *out, int64_t days)
{
    uint32_t since_march;
    uint32_t year = tfs_year_of(days, &since_march);
    tfs_word_store(out, __builtin_bswap32(tfs_four_digits[TFS_MIN(year, 9999)]) + TFS_EIGHT_ZEROS);
    memcpy(out + 4, tfs_month_and_day[since_march], sizeof tfs_month_and_day[0]);
    return out + TFS_DATE_BYTES;
}

/* The microseconds since midnight. */
static inline int64_t tfs_time_of_day(int64_t time_us)
{
    int64_t rest = time_us % TFS_DAY_US;
    return rest < 0 ? rest + TFS_DAY_US : rest;
}

/* The digits of a fraction in millionths, which must not be 0, up to the last that is not zero. */
static inline unsigned tfs_fraction_digits(uint32_t millionths)
{
    return 6 - (unsigned)__builtin_clzll(tfs_digits_spread(millionths)) / 8;
}
