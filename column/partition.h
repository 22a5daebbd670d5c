/* Which tablet a row belongs to. A schema's partitions are numbered in the order that text files
 * list them: by range, and within a range by hash bucket, the first level changing slowest. A
 * schema with no PARTITION BY has one. */
#pragma once

#include "column/schema.h"

enum {
    TFS_MIN_BUCKETS = 2,
    TFS_MAX_PARTITIONS = 1000
};

#define TFS_NO_PARTITION SIZE_MAX

/* EINVAL if it has more than TFS_MAX_PARTITIONS. It reads only the counts. */
int tfs_partitioning_check_count(const struct tfs_partitioning *partitioning,
                                 struct tfs_error *error);

size_t tfs_partition_count(const struct tfs_schema *schema);

/* The partition of an encoded key, or TFS_NO_PARTITION if it is outside every range. It allocates
 * nothing, and is safe from any thread. */
size_t tfs_partition_of(const struct tfs_schema *schema, struct tfs_slice key);

/* The place among the schema's ranges of the one with these bounds, or TFS_NO_PARTITION. */
size_t tfs_partition_find_range(const struct tfs_schema *schema, struct tfs_partition_range range);

/* How many partitions the ALTER that made the schema added. */
size_t tfs_partition_count_added(const struct tfs_schema *schema);
/* The number in `schema` of a partition of the schema before it, or TFS_NO_PARTITION. */
size_t tfs_partition_renumber(const struct tfs_schema *before, const struct tfs_schema *schema,
                              size_t partition);

/* False if every key has a partition. */
bool tfs_partition_has_gaps(const struct tfs_schema *schema);

/* For people: "[unbounded, 2026-01-01)", and "2 of 4" for each hash level, or "none". Buckets count
 * from 0. */
void tfs_partition_describe_range(struct tfs_buffer *out, const struct tfs_schema *schema,
                                  size_t partition);
void tfs_partition_describe_buckets(struct tfs_buffer *out, const struct tfs_schema *schema,
                                    size_t partition);
