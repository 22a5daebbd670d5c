/* Seeded values and batches of every storage, rich in extremes and ties. */
#pragma once

#include "column/gather.h"
#include "support/unit.h"

enum {
    ALL_PARTS = TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS
};

/* Up to six columns of random types, all in the key, in reverse order. */
const struct tfs_schema *random_schema(uint64_t *seed);

/* A batch with all parts. It has keys only if it has no gaps; otherwise they are empty. */
struct tfs_batch *random_batch(uint64_t *seed, const struct tfs_schema *schema, size_t rows,
                               bool with_gaps);

/* Compares the values, and the optional parts that `a` has. */
void assert_same_row(const struct tfs_batch *a, size_t a_row, const struct tfs_batch *b,
                     size_t b_row);
