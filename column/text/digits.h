/* Decimal digits, eight at a time: a word holds one in each byte, and the first in its lowest. */
#pragma once

#include "column/type.h"

#include <endian.h>

/* Added to a word of digits, this makes them characters. */
#define TFS_EIGHT_ZEROS UINT64_C(0x3030303030303030)
#define TFS_EIGHT_DIGITS_END UINT64_C(100000000)

enum {
    TFS_MAX_WORD_POWER = 19 /* the last power of ten that fits 64 bits */
};

extern const uint64_t tfs_powers_of_ten[TFS_MAX_WORD_POWER + 1];
/* The digits of each number, with the first in the highest byte. */
extern const uint32_t tfs_four_digits[10000];

/* Up to 10^38. */
static inline tfs_uint128 tfs_wide_power_of_ten(unsigned power)
{
    return (tfs_uint128)tfs_powers_of_ten[power / 2] * tfs_powers_of_ten[power - power / 2];
}

static inline uint64_t tfs_word_load(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static inline void tfs_word_store(char *at, uint64_t word)
{
    word = htole64(word);
    memcpy(at, &word, sizeof word);
}

static inline uint64_t tfs_magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static inline tfs_uint128 tfs_wide_magnitude(tfs_int128 value)
{
    return value < 0 ? 0 - (tfs_uint128)value : (tfs_uint128)value;
}

/* Zero has one. 1233/4096 is close to log10(2). */
static inline unsigned tfs_digit_count(uint64_t value)
{
    unsigned least = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return least + ((value | 1) >= tfs_powers_of_ten[least]);
}

/* The digits of a number below 10^8. */
static inline uint64_t tfs_digits_spread(uint32_t value)
{
    return __builtin_bswap64((uint64_t)tfs_four_digits[value / 10000] << 32 |
                             tfs_four_digits[value % 10000]);
}

/* True if no byte is above 9. */
static inline bool tfs_digits_valid(uint64_t digits)
{
    return (((digits + 0x7676767676767676) | digits) & 0x8080808080808080) == 0;
}

/* Each byte becomes the two-digit number that starts there. */
static inline uint64_t tfs_digits_pair(uint64_t digits)
{
    return digits * 10 + (digits >> 8);
}

static inline uint64_t tfs_digits_join(uint64_t digits)
{
    uint64_t twos = tfs_digits_pair(digits) & 0x00ff00ff00ff00ff;
    uint64_t fours = (twos * 100 + (twos >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(fours * 10000 + (fours >> 32));
}
