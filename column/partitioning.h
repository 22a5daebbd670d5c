/* The rules of a schema's partitioning. Private to this folder. */
#pragma once

#include "column/schema.h"

/* Replaces the partitioning that a schema borrows from its draft with a copy whose ranges are
 * sorted. The columns and key must be in place. EINVAL names the rule that it breaks. */
int tfs_partitioning_keep(struct tfs_schema *schema, struct tfs_error *error);

/* True if both put every key in the same partition, however their bounds are written. */
bool tfs_partitioning_equivalent(const struct tfs_partitioning *a,
                                 const struct tfs_partitioning *b);

/* The order of two bounds that both have values. Just after 1 is the same as just before 2. */
int tfs_range_bound_compare(struct tfs_range_bound a, struct tfs_range_bound b);

struct tfs_range_text {
    char text[416];
};

/* "[1, 5)", "(1, 5]" or "[unbounded, 5)". Long values are cut short. */
struct tfs_range_text tfs_range_text(const struct tfs_schema *schema,
                                     struct tfs_partition_range range);
