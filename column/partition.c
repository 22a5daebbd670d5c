#include "column/partition.h"

#include "column/key.h"
#include "column/partitioning.h"

/* The state of a hash can lie on the stack only if the library is compiled in. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* A key, and where its values begin. They are found only as far as they are needed. */
struct split_key {
    const struct tfs_schema *schema;
    struct tfs_slice bytes;
    size_t found;
    uint32_t starts[TFS_MAX_COLUMNS + 2];
};

static inline struct tfs_slice value_of(struct split_key *key, size_t part)
{
    for (; key->found <= part; key->found++) {
        size_t start = key->starts[key->found];
        struct tfs_slice rest = {key->bytes.data + start, key->bytes.size - start};
        if (key->found + 1 < key->schema->key_count) {
            struct tfs_type type = tfs_key_column(key->schema, key->found)->type;
            rest.size = tfs_key_value_bytes(rest, tfs_type_storage(type));
        }
        key->starts[key->found + 1] = (uint32_t)(start + rest.size);
    }
    return (struct tfs_slice){key->bytes.data + key->starts[part],
                              key->starts[part + 1] - key->starts[part]};
}

/* The values from `*next` on that lie side by side in the key. It moves `*next` past them. */
static inline struct tfs_slice take_run(struct split_key *key, struct tfs_key_parts parts,
                                        size_t *next)
{
    struct tfs_slice run = value_of(key, parts.items[(*next)++]);
    while (*next < parts.count && parts.items[*next] == parts.items[*next - 1] + 1)
        run.size += value_of(key, parts.items[(*next)++]).size;
    return run;
}

static uint64_t hash_parts(struct split_key *key, struct tfs_key_parts parts)
{
    size_t next = 0;
    struct tfs_slice run = take_run(key, parts, &next);
    if (next == parts.count)
        return tfs_key_hash(run);
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    XXH3_64bits_update(&state, run.data, run.size);
    while (next < parts.count) {
        run = take_run(key, parts, &next);
        XXH3_64bits_update(&state, run.data, run.size);
    }
    return XXH3_64bits_digest(&state);
}

/* No encoded value is a prefix of another, so equal bytes are equal values. */
static inline bool is_past(struct split_key *key, struct tfs_range_bound bound)
{
    struct tfs_key_parts parts = key->schema->partitioning.range_parts;
    for (size_t next = 0, used = 0; next < parts.count;) {
        struct tfs_slice run = take_run(key, parts, &next);
        size_t size = TFS_MIN(run.size, bound.values.size - used);
        int order = memcmp(run.data, bound.values.data + used, size);
        if (order != 0)
            return order > 0;
        used += size;
    }
    return !bound.after;
}

static size_t find_range(struct split_key *key)
{
    const struct tfs_partitioning *partitioning = &key->schema->partitioning;
    const struct tfs_partition_range *ranges = partitioning->ranges;
    size_t low = 0, high = partitioning->range_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].upper.values.size > 0 && is_past(key, ranges[middle].upper))
            low = middle + 1;
        else
            high = middle;
    }
    bool inside = low < partitioning->range_count &&
                  (ranges[low].lower.values.size == 0 || is_past(key, ranges[low].lower));
    return inside ? low : TFS_NO_PARTITION;
}

size_t tfs_partition_of(const struct tfs_schema *schema, struct tfs_slice key)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    /* An initialiser would clear all of `starts` for each row. */
    struct split_key split;
    split.schema = schema;
    split.bytes = key;
    split.found = split.starts[0] = 0;
    size_t partition = partitioning->range_count == 0 ? 0 : find_range(&split);
    if (partition == TFS_NO_PARTITION)
        return partition;
    for (size_t i = 0; i < partitioning->level_count; i++) {
        const struct tfs_hash_level *level = &partitioning->levels[i];
        partition = partition * level->buckets + hash_parts(&split, level->parts) % level->buckets;
    }
    return partition;
}

static size_t partitions_per_range(const struct tfs_partitioning *partitioning)
{
    size_t count = 1;
    for (size_t i = 0; i < partitioning->level_count; i++)
        count *= partitioning->levels[i].buckets;
    return count;
}

size_t tfs_partition_count(const struct tfs_schema *schema)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    return TFS_MAX(partitioning->range_count, 1) * partitions_per_range(partitioning);
}

size_t tfs_partition_find_range(const struct tfs_schema *schema, struct tfs_partition_range range)
{
    const struct tfs_partition_range *ranges = schema->partitioning.ranges;
    for (size_t i = 0; i < schema->partitioning.range_count; i++)
        if (tfs_range_bound_compare(ranges[i].lower, range.lower) == 0 &&
            tfs_range_bound_compare(ranges[i].upper, range.upper) == 0)
            return i;
    return TFS_NO_PARTITION;
}

size_t tfs_partition_count_added(const struct tfs_schema *schema)
{
    size_t ranges = 0;
    for (size_t i = 0; i < schema->partitioning.range_count; i++)
        ranges += schema->partitioning.ranges[i].added_in == schema->version;
    return ranges * partitions_per_range(&schema->partitioning);
}

size_t tfs_partition_renumber(const struct tfs_schema *before, const struct tfs_schema *schema,
                              size_t partition)
{
    size_t each = partitions_per_range(&schema->partitioning);
    if (before->partitioning.range_count == 0)
        return partition;
    size_t range = tfs_partition_find_range(schema, before->partitioning.ranges[partition / each]);
    if (range == TFS_NO_PARTITION || schema->partitioning.ranges[range].added_in == schema->version)
        return TFS_NO_PARTITION;
    return range * each + partition % each;
}

bool tfs_partition_has_gaps(const struct tfs_schema *schema)
{
    const struct tfs_partition_range *ranges = schema->partitioning.ranges;
    size_t count = schema->partitioning.range_count;
    for (size_t i = 1; i < count; i++)
        if (tfs_range_bound_compare(ranges[i - 1].upper, ranges[i].lower) != 0)
            return true;
    return count > 0 &&
           (ranges[0].lower.values.size > 0 || ranges[count - 1].upper.values.size > 0);
}

void tfs_partition_describe_range(struct tfs_buffer *out, const struct tfs_schema *schema,
                                  size_t partition)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    struct tfs_partition_range range = {0};
    if (partitioning->range_count > 0)
        range = partitioning->ranges[partition / partitions_per_range(partitioning)];
    tfs_buffer_printf(out, "%s", tfs_range_text(schema, range).text);
}

void tfs_partition_describe_buckets(struct tfs_buffer *out, const struct tfs_schema *schema,
                                    size_t partition)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    if (partitioning->level_count == 0)
        tfs_buffer_printf(out, "none");
    size_t stride = partitions_per_range(partitioning);
    for (size_t i = 0; i < partitioning->level_count; i++) {
        size_t buckets = partitioning->levels[i].buckets;
        stride /= buckets;
        tfs_buffer_printf(out, "%s%zu of %zu", i == 0 ? "" : ", ", partition / stride % buckets,
                          buckets);
    }
}
