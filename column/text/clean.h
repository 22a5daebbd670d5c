/* Reads the spellings that programs write, quickly. Each function may read 8 bytes past
 * the start of its text, or past its end if that is later. False is no verdict: it leaves the
 * text to tfs_value_parse, which agrees with these on all that they accept. */
#pragma once

#include "column/text/calendar.h"
#include "column/text/digits.h"

/* The largest value of an integer type, or of a decimal times 10^scale. */
static inline tfs_uint128 tfs_number_limit(struct tfs_type type)
{
    static const int64_t limits[] = {[TFS_TINYINT] = INT8_MAX,
                                     [TFS_SMALLINT] = INT16_MAX,
                                     [TFS_INT] = INT32_MAX,
                                     [TFS_BIGINT] = INT64_MAX};
    if (type.kind == TFS_DECIMAL)
        return tfs_wide_power_of_ten(type.precision) - 1;
    return (tfs_uint128)limits[type.kind];
}

/* From 1 to 19 digits. */
static inline bool tfs_clean_digits(const char *text, size_t count, uint64_t *out)
{
    if (count - 1 >= TFS_MAX_WORD_POWER)
        return false;
    size_t first = (count - 1) % 8 + 1;
    uint64_t digits = (tfs_word_load(text) ^ TFS_EIGHT_ZEROS) << 8 * (8 - first);
    bool valid = tfs_digits_valid(digits);
    uint64_t value = tfs_digits_join(digits);
    for (size_t at = first; at < count; at += 8) {
        digits = tfs_word_load(text + at) ^ TFS_EIGHT_ZEROS;
        valid &= tfs_digits_valid(digits);
        value = value * TFS_EIGHT_DIGITS_END + tfs_digits_join(digits);
    }
    *out = value;
    return valid;
}

/* "19.90", "19.9" or "19", times 10^scale, if that has up to 19 digits. */
bool tfs_clean_long_scaled(const char *text, size_t size, unsigned scale, uint64_t *out);

/* The same, and quicker still for up to eight bytes with the whole scale. */
static inline bool tfs_clean_scaled(const char *text, size_t size, unsigned scale, uint64_t *out)
{
    size_t whole = size - scale - 1;
    if (whole >= 8 || size > 8 || text[whole] != '.')
        return tfs_clean_long_scaled(text, size, scale, out);

    /* The digits before the point move up over it, which leaves a zero in front. */
    uint64_t digits = (tfs_word_load(text) ^ TFS_EIGHT_ZEROS) << 8 * (8 - size);
    uint64_t before = (UINT64_C(1) << 8 * (7 - scale)) - 1;
    digits = (digits & before) << 8 | (digits & ~before << 8);
    *out = tfs_digits_join(digits);
    return tfs_digits_valid(digits);
}

/* An integer or a decimal whose magnitude, times 10^scale, is at most `limit`, itself an int64. */
static inline bool tfs_clean_number(struct tfs_slice text, unsigned scale, uint64_t limit,
                                    int64_t *out)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    const char *digits = text.data + negative;
    size_t size = text.size - negative;
    uint64_t magnitude;
    bool valid = scale == 0 ? tfs_clean_digits(digits, size, &magnitude)
                            : tfs_clean_scaled(digits, size, scale, &magnitude);
    if (!valid || magnitude > limit)
        return false;
    *out = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

static inline bool tfs_clean_boolean(struct tfs_slice text, int64_t *out)
{
    *out = text.size == 4;
    return text.size - 4 <= 1 && memcmp(text.data, *out ? "true" : "fals", 4) == 0 &&
           text.data[text.size - 1] == 'e';
}

/* The digits of eight characters that have the form of `pattern`, in which 0 is any digit and
 * `marks` covers the rest. They are returned as by tfs_digits_pair. */
static inline bool tfs_clean_pattern(const char *text, const char *pattern, uint64_t marks,
                                     uint64_t *pairs)
{
    uint64_t digits = tfs_word_load(text) ^ tfs_word_load(pattern);
    *pairs = tfs_digits_pair(digits);
    return (digits & marks) == 0 && tfs_digits_valid(digits);
}

/* "2026-03-01". */
static inline bool tfs_clean_date(struct tfs_slice text, int64_t *days)
{
    uint64_t pairs;
    uint64_t century;
    if (text.size != 10 || !tfs_clean_digits(text.data, 2, &century) ||
        !tfs_clean_pattern(text.data + 2, "00-00-00", 0x0000ff0000ff0000, &pairs))
        return false;
    struct tfs_date date = {(uint32_t)century * 100 + (uint8_t)pairs, (uint8_t)(pairs >> 24),
                            (uint8_t)(pairs >> 48)};
    if (!tfs_date_exists(date))
        return false;
    *days = tfs_date_to_days(date);
    return true;
}

/* "2026-03-01 12:00:07.25", with a space or T, and with +00 or Z if `with_zone` allows. */
static inline bool tfs_clean_timestamp(struct tfs_slice text, bool with_zone, int64_t *time_us)
{
    enum {
        SECONDS_END = 19
    };
    if (with_zone && text.size > SECONDS_END) {
        const char *end = text.data + text.size;
        text.size -= end[-1] == 'Z' ? 1 : memcmp(end - 3, "+00", 3) == 0 ? 3 : 0;
    }
    int64_t days;
    uint64_t pairs;
    if (text.size < SECONDS_END || !tfs_clean_date((struct tfs_slice){text.data, 10}, &days) ||
        (text.data[10] != ' ' && text.data[10] != 'T') ||
        !tfs_clean_pattern(text.data + 11, "00:00:00", 0x0000ff0000ff0000, &pairs))
        return false;
    int64_t hour = (uint8_t)pairs;
    int64_t minute = (uint8_t)(pairs >> 24);
    int64_t second = (uint8_t)(pairs >> 48);
    *time_us = days * TFS_DAY_US + (hour * 3600 + minute * 60 + second) * TFS_SECOND_US;
    if (text.size > SECONDS_END) {
        size_t places = text.size - SECONDS_END - 1;
        uint64_t fraction;
        if (text.data[SECONDS_END] != '.' || places > 6 ||
            !tfs_clean_digits(text.data + SECONDS_END + 1, places, &fraction))
            return false;
        *time_us += (int64_t)(fraction * tfs_powers_of_ten[6 - places]);
    }
    return hour < 24 && minute < 60 && second < 60;
}
