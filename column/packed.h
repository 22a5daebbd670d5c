/* 64-bit words as their distances from the least, each in 0, 1, 2, 4 or 8 bytes.
 *
 *     width:u8  least:signed  distance[count]
 *
 * The words lie `stride` words apart, so that they can be one half of each 16-byte value. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void tfs_packed_encode(struct tfs_buffer *out, const void *words, size_t stride, size_t count,
                       unsigned min_width);

/* Leaves the words as they were if the cursor fails. */
void tfs_packed_decode(struct tfs_cursor *cursor, void *words, size_t stride, size_t count);
