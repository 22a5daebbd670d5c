/* The least and greatest of some values, for statistics. */
#pragma once

#include "base/arena.h"
#include "format/parquet/values.h"

enum {
    TFS_PARQUET_BOUND_BYTES = 64
};

/* In the order of tfs_value_compare, so `max` is NaN if any value is. A bytes value longer than
 * TFS_PARQUET_BOUND_BYTES is cut to a bound that is not exact, and is still UTF-8 if it is text. */
struct tfs_parquet_bounds {
    bool known; /* false with no values, or if a long value has no short one above it */
    bool exact;
    union tfs_value min, max;
    uint64_t nans;
};

/* Bytes go in `arena`. */
int tfs_parquet_bounds_find(struct tfs_type type, const struct tfs_parquet_values *values,
                            struct tfs_arena *arena, struct tfs_parquet_bounds *out,
                            struct tfs_error *error);

/* Widens `bounds` to cover `more`. Both are of at least one value. */
void tfs_parquet_bounds_merge(enum tfs_storage storage, struct tfs_parquet_bounds *bounds,
                              const struct tfs_parquet_bounds *more);
