/* Parquet's RLE/bit-packed hybrid, for definition levels and dictionary codes. */
#pragma once

#include "base/cursor.h"
#include "format/parquet/bits.h"

enum {
    TFS_HYBRID_MAX_WIDTH = 16
};

/* The most bytes that `count` values can take. */
static inline size_t tfs_hybrid_bound(size_t count, unsigned width)
{
    return (count / TFS_BITS_GROUP + 1) * (width + 1) + TFS_BITS_VARINT_BYTES;
}

char *tfs_hybrid_encode(char *out, const uint64_t *values, size_t count, unsigned width);
/* The same, for `count` copies of one value. */
char *tfs_hybrid_encode_run(char *out, uint64_t value, size_t count, unsigned width);

/* `values` has room for `count` rounded up to whole groups, and one group more. Damage fails the
 * cursor, or gives values that do not fit `width`. */
void tfs_hybrid_decode(struct tfs_cursor *cursor, uint64_t *values, size_t count, unsigned width);

/* The same, for only `picked` of the `count` values, whose positions are ascending. */
void tfs_hybrid_pick(struct tfs_cursor *cursor, size_t count, unsigned width,
                     const uint32_t *positions, size_t picked, uint64_t *values);
