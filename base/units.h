/* Sizes and durations as people write them. */
#pragma once

#include "base/buffer.h"

/* "4096", "64K", "512M", "1G" or "2T", in any letter case: powers of 1024. */
bool tfs_size_parse(struct tfs_slice text, uint64_t *bytes);

/* A whole number and one of ms, s, m, h, d and w; or "0". */
bool tfs_duration_parse(struct tfs_slice text, int64_t *duration_us);

/* In the largest unit, up to days, that is exact. */
void tfs_duration_format(struct tfs_buffer *out, int64_t duration_us);
