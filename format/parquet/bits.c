/* Each width gets its own copy of the two loops, unrolled over a group, in which every shift, mask
 * and branch is a constant. */
#include "format/parquet/bits.h"

#include <assert.h>
#include <string.h>

static inline __attribute__((always_inline)) void pack(char *out, const uint64_t *values,
                                                       size_t groups, unsigned width)
{
    for (; groups > 0; groups--, values += TFS_BITS_GROUP, out += width) {
        uint64_t word = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < TFS_BITS_GROUP; i++) {
            unsigned shift = i * width % 64;
            uint64_t value = values[i];
            word |= value << shift;
            if (shift + width >= 64) {
                memcpy(out + i * width / 64 * sizeof word, &word, sizeof word);
                word = value >> 1 >> (63 - shift);
            }
        }
        if (width % sizeof word != 0)
            memcpy(out + width / sizeof word * sizeof word, &word, sizeof word);
    }
}

static inline __attribute__((always_inline)) void unpack(const char *in, uint64_t *values,
                                                         size_t groups, unsigned width)
{
    for (; groups > 0; groups--, values += TFS_BITS_GROUP, in += width) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < TFS_BITS_GROUP; i++) {
            const char *first = in + i * width / 8;
            unsigned shift = i * width % 8;
            uint64_t word;
            memcpy(&word, first, sizeof word);
            word >>= shift;
            if (shift + width > 64)
                word |= (uint64_t)(uint8_t)first[sizeof word] << 1 << (63 - shift);
            values[i] = word & (UINT64_MAX >> (64 - width));
        }
    }
}

/* clang-format off */
#define CASE(width, loop, bytes) case width: loop(bytes, values, groups, width); break;
#define CASES_4(n, ...) CASE((n) + 1, __VA_ARGS__) CASE((n) + 2, __VA_ARGS__) \
                        CASE((n) + 3, __VA_ARGS__) CASE((n) + 4, __VA_ARGS__)
#define CASES_16(n, ...) CASES_4(n, __VA_ARGS__) CASES_4((n) + 4, __VA_ARGS__) \
                         CASES_4((n) + 8, __VA_ARGS__) CASES_4((n) + 12, __VA_ARGS__)
#define CASES_64(...) CASES_16(0, __VA_ARGS__) CASES_16(16, __VA_ARGS__) \
                      CASES_16(32, __VA_ARGS__) CASES_16(48, __VA_ARGS__)
/* clang-format on */

char *tfs_bits_pack(char *out, const uint64_t *values, size_t groups, unsigned width)
{
    switch (width) {
        CASES_64(pack, out)
    default:
        assert(width == 0);
    }
    return out + groups * width;
}

void tfs_bits_unpack(const char *in, uint64_t *values, size_t groups, unsigned width)
{
    switch (width) {
        CASES_64(unpack, in)
    default:
        assert(width == 0);
        memset(values, 0, groups * TFS_BITS_GROUP * sizeof *values);
    }
}
