/* Moves rows between batches that have the same vectors in the same order. Each optional part that
 * `to` has is moved too, so the sources must have it. `to` must have room. */
#pragma once

#include "column/batch.h"

/* A row among several batches. */
struct tfs_row_ref {
    uint32_t batch;
    uint32_t row;
};

/* These two append to `to`, whose bytes values and keys then point into the sources. */
void tfs_batch_append(struct tfs_batch *to, const struct tfs_batch *from, size_t start,
                      size_t count);
void tfs_batch_gather(struct tfs_batch *to, const struct tfs_batch *const *from,
                      const struct tfs_row_ref *refs, size_t count);

/* Copies the bytes values and keys of the rows from `start` on into the batch's own arena. */
int tfs_batch_own_bytes(struct tfs_batch *batch, size_t start, struct tfs_error *error);

/* Keeps only the given rows, which are ascending. */
void tfs_batch_keep(struct tfs_batch *batch, const uint32_t *rows, size_t count);

/* The size of rows as values in memory: 8 or 16 bytes each, and the bytes that they point at. */
size_t tfs_batch_row_bytes(const struct tfs_batch *batch, size_t start, size_t count);

/* How many of the `count` rows from `start` fit in `limit_bytes` by that measure; at least 1. */
size_t tfs_batch_rows_within(const struct tfs_batch *batch, size_t start, size_t count,
                             size_t limit_bytes);
