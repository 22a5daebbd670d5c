#include "column/prune.h"

#include "column/key.h"
#include "column/partition.h"
#include "column/wide.h"

enum {
    /* Lists of values on several columns multiply. Past this many, a list counts as its bounds. */
    MAX_COMBINATIONS = 1024,
    TERMINATOR_BYTES = 2 /* of an encoded bytes value */
};

/* Goes through the combinations of values that a filter allows in the first of some key columns. */
struct walk {
    struct tfs_filter filter;
    const struct tfs_schema *schema;
    struct tfs_key_parts parts; /* with no items, the whole key */
    /* `prefix` holds the encoded values of the first `depth` columns. */
    void (*visit)(struct walk *walk, size_t depth);
    struct tfs_buffer prefix;
    struct tfs_arena *arena;
    bool failed; /* for lack of memory */
    /* What the visits find. */
    struct tfs_key_range hull;
    bool any;
    bool *marks;
    size_t mark_count;
};

static const struct tfs_column *column_at(const struct walk *walk, size_t depth)
{
    return tfs_key_column(walk->schema,
                          walk->parts.items != NULL ? walk->parts.items[depth] : depth);
}

static bool is_cell_part(const struct walk *walk, size_t depth, size_t position)
{
    return tfs_schema_is_wide(walk->schema) && depth == position;
}

static void put_value(struct walk *walk, const struct tfs_predicate *predicate, size_t position)
{
    if (is_cell_part(walk, predicate->column_id - 1, TFS_WIDE_COLUMN))
        tfs_wide_put_column(&walk->prefix, predicate->values[position].bytes);
    else
        tfs_key_put(&walk->prefix, predicate->type, predicate->values[position]);
}

/* Keys order a wide table's timestamps backward, and its columns bytewise only within a family. */
static bool follows_keys(const struct walk *walk, size_t depth,
                         const struct tfs_predicate *predicate)
{
    if (!is_cell_part(walk, depth, TFS_WIDE_COLUMN))
        return !is_cell_part(walk, depth, TFS_WIDE_TIMESTAMP);
    return predicate->comparison == TFS_PREFIX;
}

static const struct tfs_predicate *shortest_list(const struct walk *walk, size_t depth)
{
    const struct tfs_predicate *best = NULL;
    for (size_t i = 0; depth < walk->parts.count && i < walk->filter.count; i++) {
        const struct tfs_predicate *each = &walk->filter.items[i];
        if (each->column_id == column_at(walk, depth)->id &&
            (each->comparison == TFS_EQUAL || each->comparison == TFS_IN) &&
            (best == NULL || each->value_count < best->value_count))
            best = each;
    }
    return best;
}

static int walk_combinations(struct walk *walk, struct tfs_error *error)
{
    size_t depth = 0;
    size_t total = 1;
    for (const struct tfs_predicate *list; (list = shortest_list(walk, depth)) != NULL; depth++) {
        if (list->value_count > MAX_COMBINATIONS / total ||
            is_cell_part(walk, depth, TFS_WIDE_TIMESTAMP))
            break;
        total *= list->value_count;
    }
    for (size_t number = 0; number < total && !walk->failed; number++) {
        walk->prefix.size = 0;
        for (size_t at = 0, rest = number; at < depth; at++) {
            const struct tfs_predicate *list = shortest_list(walk, at);
            put_value(walk, list, rest % list->value_count);
            rest /= list->value_count;
        }
        walk->visit(walk, depth);
        walk->failed |= walk->prefix.failed;
    }
    tfs_buffer_destroy(&walk->prefix);
    return walk->failed ? tfs_no_memory(error) : 0;
}

static struct tfs_slice keep(struct walk *walk, struct tfs_slice bytes)
{
    walk->failed |= !tfs_arena_keep(walk->arena, &bytes);
    return walk->failed ? (struct tfs_slice){0} : bytes;
}

/* The least string above all that begin with `bytes`. It is empty, so no bound, if none is. */
static struct tfs_slice past(struct walk *walk, struct tfs_slice bytes)
{
    while (bytes.size > 0 && (uint8_t)bytes.data[bytes.size - 1] == UINT8_MAX)
        bytes.size--;
    bytes = keep(walk, bytes);
    if (bytes.size > 0)
        ((uint8_t *)bytes.data)[bytes.size - 1]++;
    return bytes;
}

static struct tfs_slice with_value(struct walk *walk, const struct tfs_predicate *predicate,
                                   size_t position)
{
    size_t size = walk->prefix.size;
    put_value(walk, predicate, position);
    struct tfs_slice bytes = tfs_buffer_slice(&walk->prefix);
    if (predicate->comparison == TFS_PREFIX && !walk->prefix.failed)
        bytes.size -= TERMINATOR_BYTES;
    walk->prefix.size = size;
    return keep(walk, bytes);
}

static struct tfs_key_range range_of(struct walk *walk, const struct tfs_predicate *predicate)
{
    switch (predicate->comparison) {
    case TFS_LESS:
        return (struct tfs_key_range){.upper = with_value(walk, predicate, 0)};
    case TFS_AT_MOST:
        return (struct tfs_key_range){.upper = past(walk, with_value(walk, predicate, 0))};
    case TFS_GREATER:
        return (struct tfs_key_range){.lower = past(walk, with_value(walk, predicate, 0))};
    case TFS_AT_LEAST:
        return (struct tfs_key_range){.lower = with_value(walk, predicate, 0)};
    case TFS_PREFIX:
    case TFS_IN:
        return (struct tfs_key_range){
            with_value(walk, predicate, 0),
            past(walk, with_value(walk, predicate, predicate->value_count - 1))};
    default:
        return (struct tfs_key_range){0};
    }
}

static void intersect(struct tfs_key_range *range, struct tfs_key_range other)
{
    if (tfs_slice_compare(other.lower, range->lower) > 0)
        range->lower = other.lower;
    if (other.upper.size > 0 &&
        (range->upper.size == 0 || tfs_slice_compare(other.upper, range->upper) < 0))
        range->upper = other.upper;
}

/* The encoded values of the walk's columns that begin with its prefix, and may match. */
static struct tfs_key_range allowed(struct walk *walk, size_t depth)
{
    struct tfs_key_range range = {.lower = keep(walk, tfs_buffer_slice(&walk->prefix))};
    if (depth == walk->parts.count) {
        tfs_buffer_put_u8(&walk->prefix, 0);
        range.upper = keep(walk, tfs_buffer_slice(&walk->prefix));
        return range;
    }
    range.upper = past(walk, range.lower);
    for (size_t i = 0; i < walk->filter.count; i++) {
        if (walk->filter.items[i].column_id == column_at(walk, depth)->id &&
            follows_keys(walk, depth, &walk->filter.items[i]))
            intersect(&range, range_of(walk, &walk->filter.items[i]));
    }
    return range;
}

static void widen_hull(struct walk *walk, size_t depth)
{
    struct tfs_key_range range = allowed(walk, depth);
    struct tfs_key_range *hull = &walk->hull;
    if (!walk->any || tfs_slice_compare(range.lower, hull->lower) < 0)
        hull->lower = range.lower;
    if (!walk->any || range.upper.size == 0 ||
        (hull->upper.size > 0 && tfs_slice_compare(range.upper, hull->upper) > 0))
        hull->upper = range.upper;
    walk->any = true;
}

int tfs_prune_keys(struct tfs_filter filter, const struct tfs_schema *schema,
                   struct tfs_arena *arena, struct tfs_key_range *range, struct tfs_error *error)
{
    if (filter.count == 0)
        return 0;
    struct walk walk = {filter, schema, {schema->key_count, NULL}, widen_hull, .arena = arena};
    TFS_TRY(walk_combinations(&walk, error));
    intersect(range, walk.hull);
    if (tfs_key_range_is_empty(*range))
        range->lower = range->upper;
    return 0;
}

static void mark_bucket(struct walk *walk, size_t depth)
{
    if (depth < walk->parts.count)
        memset(walk->marks, true, walk->mark_count);
    else
        walk->marks[tfs_key_hash(tfs_buffer_slice(&walk->prefix)) % walk->mark_count] = true;
}

/* A bound has a value for each of the range's columns, and no encoded value begins another. */
static bool lies_below(struct tfs_slice values, struct tfs_range_bound bound, bool or_at)
{
    int order = tfs_slice_compare(values, bound.values);
    return order < 0 || (order == 0 && or_at);
}

static void mark_ranges(struct walk *walk, size_t depth)
{
    struct tfs_key_range range = allowed(walk, depth);
    for (size_t i = 0; i < walk->mark_count && !tfs_key_range_is_empty(range); i++) {
        struct tfs_partition_range each = walk->schema->partitioning.ranges[i];
        bool begins_in_time =
            each.upper.values.size == 0 || lies_below(range.lower, each.upper, each.upper.after);
        bool ends_too_soon = range.upper.size > 0 && lies_below(range.upper, each.lower, true);
        walk->marks[i] |= begins_in_time && !ends_too_soon;
    }
}

/* Partitions are numbered in a mixed radix, and the walk's marks are for one of its digits. */
static int prune_digit(struct walk walk, size_t *stride, bool *wanted, struct tfs_error *error)
{
    bool marks[TFS_MAX_PARTITIONS] = {0};
    struct tfs_arena arena = {0};
    walk.marks = marks;
    walk.arena = &arena;
    int code = walk_combinations(&walk, error);
    tfs_arena_destroy(&arena);
    *stride /= walk.mark_count;
    for (size_t i = 0, count = tfs_partition_count(walk.schema); i < count; i++)
        wanted[i] &= marks[i / *stride % walk.mark_count];
    return code;
}

int tfs_prune_partitions(struct tfs_filter filter, const struct tfs_schema *schema, bool *wanted,
                         struct tfs_error *error)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    size_t stride = tfs_partition_count(schema);
    memset(wanted, true, stride);
    if (filter.count == 0)
        return 0;
    if (partitioning->range_count > 0) {
        struct walk walk = {filter, schema, partitioning->range_parts, mark_ranges,
                            .mark_count = partitioning->range_count};
        TFS_TRY(prune_digit(walk, &stride, wanted, error));
    }
    for (size_t i = 0; i < partitioning->level_count; i++) {
        struct walk walk = {filter, schema, partitioning->levels[i].parts, mark_bucket,
                            .mark_count = partitioning->levels[i].buckets};
        TFS_TRY(prune_digit(walk, &stride, wanted, error));
    }
    return 0;
}
