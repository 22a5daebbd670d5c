#include "column/partitioning.h"

#include "column/key.h"
#include "column/partition.h"

#include <stdio.h>
#include <stdlib.h>

/* True if `b` is `a` plus one, as big-endian numbers. */
static bool is_successor(struct tfs_slice a, struct tfs_slice b)
{
    if (a.size != b.size)
        return false;
    size_t size = a.size;
    while (size > 0 && (uint8_t)a.data[size - 1] == UINT8_MAX && b.data[size - 1] == 0)
        size--;
    return size > 0 && (uint8_t)a.data[size - 1] + 1 == (uint8_t)b.data[size - 1] &&
           memcmp(a.data, b.data, size - 1) == 0;
}

int tfs_range_bound_compare(struct tfs_range_bound a, struct tfs_range_bound b)
{
    if (a.after != b.after &&
        (a.after ? is_successor(a.values, b.values) : is_successor(b.values, a.values)))
        return 0;
    int order = tfs_slice_compare(a.values, b.values);
    return order != 0 ? order : TFS_ORDER(a.after, b.after);
}

static bool is_unbounded(struct tfs_range_bound bound)
{
    return bound.values.size == 0;
}

static struct tfs_key_text bound_text(const struct tfs_schema *schema, struct tfs_range_bound bound)
{
    if (is_unbounded(bound))
        return (struct tfs_key_text){"unbounded"};
    return tfs_key_parts_text(schema, schema->partitioning.range_parts, bound.values);
}

struct tfs_range_text tfs_range_text(const struct tfs_schema *schema,
                                     struct tfs_partition_range range)
{
    struct tfs_range_text result;
    snprintf(result.text, sizeof result.text, "%c%s, %s%c", range.lower.after ? '(' : '[',
             bound_text(schema, range.lower).text, bound_text(schema, range.upper).text,
             range.upper.after ? ']' : ')');
    return result;
}

/* `used` marks the parts of the key that are taken, and `user` names what takes them. */
static int keep_parts(struct tfs_schema *schema, struct tfs_key_parts *parts, bool *used,
                      const char *user, struct tfs_error *error)
{
    uint32_t *items = TFS_ARENA_NEW(&schema->arena, uint32_t, parts->count);
    if (items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < parts->count; i++) {
        uint32_t part = items[i] = parts->items[i];
        if (part >= schema->key_count)
            return tfs_fail(error, EINVAL, "%s names a column that is not in the key", user);
        if (used[part])
            return tfs_fail(error, EINVAL, "column %s is in %s twice",
                            tfs_key_column(schema, part)->name, user);
        used[part] = true;
    }
    parts->items = items;
    return 0;
}

static int keep_levels(struct tfs_schema *schema, struct tfs_error *error)
{
    size_t count = schema->partitioning.level_count;
    struct tfs_hash_level *levels = TFS_ARENA_NEW(&schema->arena, struct tfs_hash_level, count);
    bool *used = TFS_ARENA_NEW(&schema->arena, bool, schema->key_count);
    if (levels == NULL || used == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        levels[i] = schema->partitioning.levels[i];
        if (levels[i].parts.count == 0 || levels[i].buckets < TFS_MIN_BUCKETS)
            return tfs_fail(error, EINVAL, "a HASH needs columns, and at least %d partitions",
                            TFS_MIN_BUCKETS);
        TFS_TRY(keep_parts(schema, &levels[i].parts, used, "a HASH", error));
    }
    schema->partitioning.levels = levels;
    return 0;
}

static int keep_bound(struct tfs_schema *schema, struct tfs_range_bound *bound,
                      struct tfs_error *error)
{
    if (is_unbounded(*bound)) {
        *bound = (struct tfs_range_bound){0};
        return 0;
    }
    struct tfs_key_parts parts = schema->partitioning.range_parts;
    struct tfs_cursor cursor = tfs_cursor_of(bound->values);
    for (size_t i = 0; i < parts.count; i++) {
        enum tfs_storage storage = tfs_type_storage(tfs_key_column(schema, parts.items[i])->type);
        size_t size = tfs_key_value_bytes((struct tfs_slice){cursor.next, cursor.left}, storage);
        cursor.failed |= size == 0;
        tfs_cursor_bytes(&cursor, size);
    }
    if (cursor.failed || cursor.left > 0)
        return tfs_fail(error, EINVAL, "a bound needs one value for each column of the RANGE");
    return tfs_arena_keep(&schema->arena, &bound->values) ? 0 : tfs_no_memory(error);
}

/* An unbounded lower bound is empty, and so comes first. */
static int compare_ranges(const void *a, const void *b)
{
    const struct tfs_partition_range *first = a, *second = b;
    return tfs_range_bound_compare(first->lower, second->lower);
}

static bool is_below(struct tfs_range_bound lower, struct tfs_range_bound upper)
{
    return is_unbounded(upper) || tfs_range_bound_compare(lower, upper) < 0;
}

static int check_ranges(const struct tfs_schema *schema, struct tfs_error *error)
{
    const struct tfs_partition_range *ranges = schema->partitioning.ranges;
    for (size_t i = 0; i < schema->partitioning.range_count; i++) {
        if (!is_below(ranges[i].lower, ranges[i].upper))
            return tfs_fail(error, EINVAL, "the range %s is empty",
                            tfs_range_text(schema, ranges[i]).text);
        if (i > 0 && is_below(ranges[i].lower, ranges[i - 1].upper))
            return tfs_fail(error, EINVAL, "the ranges %s and %s overlap",
                            tfs_range_text(schema, ranges[i - 1]).text,
                            tfs_range_text(schema, ranges[i]).text);
    }
    return 0;
}

static int keep_ranges(struct tfs_schema *schema, struct tfs_error *error)
{
    struct tfs_partitioning *partitioning = &schema->partitioning;
    size_t count = partitioning->range_count;
    if ((count == 0) != (partitioning->range_parts.count == 0))
        return tfs_fail(error, EINVAL, "a RANGE needs columns, and at least one partition");
    struct tfs_partition_range *ranges =
        TFS_ARENA_NEW(&schema->arena, struct tfs_partition_range, count);
    bool *used = TFS_ARENA_NEW(&schema->arena, bool, schema->key_count);
    if (ranges == NULL || used == NULL)
        return tfs_no_memory(error);
    TFS_TRY(keep_parts(schema, &partitioning->range_parts, used, "the RANGE", error));
    for (size_t i = 0; i < count; i++) {
        ranges[i] = partitioning->ranges[i];
        TFS_TRY(keep_bound(schema, &ranges[i].lower, error));
        TFS_TRY(keep_bound(schema, &ranges[i].upper, error));
    }
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    partitioning->ranges = ranges;
    return check_ranges(schema, error);
}

int tfs_partitioning_check_count(const struct tfs_partitioning *partitioning,
                                 struct tfs_error *error)
{
    uint64_t count = TFS_MAX(partitioning->range_count, 1);
    for (size_t i = 0; i < partitioning->level_count && count <= TFS_MAX_PARTITIONS; i++)
        count *= partitioning->levels[i].buckets;
    if (count <= TFS_MAX_PARTITIONS)
        return 0;
    return tfs_fail(error, EINVAL,
                    "a table has at most %d partitions: its ranges times the partitions of each "
                    "HASH",
                    TFS_MAX_PARTITIONS);
}

int tfs_partitioning_keep(struct tfs_schema *schema, struct tfs_error *error)
{
    TFS_TRY(tfs_partitioning_check_count(&schema->partitioning, error));
    TFS_TRY(keep_levels(schema, error));
    return keep_ranges(schema, error);
}

static bool same_parts(struct tfs_key_parts a, struct tfs_key_parts b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count * sizeof *a.items) == 0;
}

bool tfs_partitioning_equivalent(const struct tfs_partitioning *a, const struct tfs_partitioning *b)
{
    if (a->level_count != b->level_count || a->range_count != b->range_count ||
        !same_parts(a->range_parts, b->range_parts))
        return false;
    for (size_t i = 0; i < a->level_count; i++)
        if (a->levels[i].buckets != b->levels[i].buckets ||
            !same_parts(a->levels[i].parts, b->levels[i].parts))
            return false;
    for (size_t i = 0; i < a->range_count; i++)
        if (tfs_range_bound_compare(a->ranges[i].lower, b->ranges[i].lower) != 0 ||
            tfs_range_bound_compare(a->ranges[i].upper, b->ranges[i].upper) != 0)
            return false;
    return true;
}
