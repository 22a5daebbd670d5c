/* Parquet's DELTA_BINARY_PACKED. If `narrow`, the values are INT32, and differences wrap around at
 * 32 bits. There is at least one value. */
#pragma once

#include "base/cursor.h"

/* The most bytes that `count` values can take. */
size_t tfs_delta_packed_bound(size_t count);

char *tfs_delta_packed_encode(char *out, const int64_t *values, size_t count, bool narrow);

/* Fails the cursor unless it holds exactly `count` values, in blocks of the shape that we write. */
void tfs_delta_packed_decode(struct tfs_cursor *cursor, int64_t *values, size_t count, bool narrow);
/* The same, but it may leave out those after the first `wanted`. */
void tfs_delta_packed_decode_first(struct tfs_cursor *cursor, int64_t *values, size_t count,
                                   size_t wanted, bool narrow);
