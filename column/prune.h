/* What a filter rules out before any row is read. These err only by ruling out too little. The
 * filter must have passed tfs_filter_check. */
#pragma once

#include "column/scan.h"

/* Narrows `range` to the keys that may match. New bounds lie in `arena`. If the filter names one
 * whole key, the range holds that key alone. */
int tfs_prune_keys(struct tfs_filter filter, const struct tfs_schema *schema,
                   struct tfs_arena *arena, struct tfs_key_range *range, struct tfs_error *error);

/* Sets, for each of the schema's partitions, whether it may hold a match. */
int tfs_prune_partitions(struct tfs_filter filter, const struct tfs_schema *schema, bool *wanted,
                         struct tfs_error *error);

/* What is known of some values of one column. */
struct tfs_statistics {
    uint64_t rows, nulls;
    bool has_bounds;
    union tfs_value min, max; /* no value lies outside them, but they need not be values */
};

enum tfs_prospect {
    TFS_NONE_MATCH,
    TFS_SOME_MAY_MATCH,
    TFS_ALL_MATCH
};

enum tfs_prospect tfs_prune_values(const struct tfs_predicate *predicate,
                                   const struct tfs_statistics *values);
