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

/* Packed words, read in place. */
struct tfs_packed {
    const char *distances; /* with TFS_SLACK_BYTES after them */
    uint64_t least, mask;
    unsigned width;
};

/* It must not be used if the cursor fails. */
struct tfs_packed tfs_packed_open(struct tfs_cursor *cursor, size_t count);

static inline int64_t tfs_packed_at(const struct tfs_packed *packed, size_t index)
{
    uint64_t distance;
    memcpy(&distance, packed->distances + index * packed->width, sizeof distance);
    return (int64_t)(packed->least + (distance & packed->mask));
}
