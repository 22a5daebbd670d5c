/* Seeded columns of every type, in the shapes that steer an encoder down each of its paths. */
#pragma once

#include "column/batch.h"

enum sample_shape {
    SAMPLE_RANDOM,
    SAMPLE_EXTREME, /* only the type's edge cases, so that deltas overflow */
    SAMPLE_FEW,
    SAMPLE_RUNS,
    SAMPLE_RISING,
    SAMPLE_FEW_THEN_RANDOM,
    SAMPLE_SHAPES
};

enum sample_nulls {
    SAMPLE_NO_NULLS,
    SAMPLE_SOME_NULLS,
    SAMPLE_NULL_STRETCHES, /* of a page each, the first among them */
    SAMPLE_ALL_NULLS,
    SAMPLE_NULL_PATTERNS
};

enum {
    SAMPLE_TYPES = 15
};

extern const struct tfs_type sample_types[SAMPLE_TYPES];

/* Fills one vector for all of the batch's `rows`. */
void sample_fill(struct tfs_batch *batch, size_t vector, enum sample_shape shape,
                 enum sample_nulls nulls, uint64_t *seed);
