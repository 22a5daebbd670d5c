#include "meta/spans.h"

#include "column/partition.h"
#include "column/past.h"
#include "meta/record.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

size_t tfs_table_tablet_of(const struct tfs_table *table, struct tfs_slice key)
{
    size_t partition = tfs_partition_of(table->schema, key);
    size_t last = table->tablet_count - 1;
    if (partition == TFS_NO_PARTITION)
        return TFS_NO_TABLET;
    /* Each partition has a tablet, so this one's are no further on than there have been splits. */
    size_t low = partition;
    size_t high = partition + (last - table->spans[last].partition);
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        const struct tfs_span *span = &table->spans[middle];
        if (span->partition < partition ||
            (span->partition == partition && tfs_slice_compare(span->lower, key) <= 0))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Splits only move a tablet further on, so a search from where it was is short. */
static size_t find_from(const struct tfs_table *table, uint64_t tablet_id, size_t start)
{
    for (size_t i = 0; i < table->tablet_count; i++) {
        size_t index = (start + i) % table->tablet_count;
        if (table->tablet_ids[index] == tablet_id)
            return index;
    }
    return TFS_NO_TABLET;
}

size_t tfs_table_find_tablet(const struct tfs_table *table, uint64_t tablet_id)
{
    return find_from(table, tablet_id, 0);
}

bool tfs_table_has_tablet(const struct tfs_table *table, uint64_t tablet_id)
{
    for (size_t i = 0; i < table->tablet_count; i++) {
        if (table->tablet_ids[i] == tablet_id || table->spans[i].heir_id == tablet_id)
            return true;
    }
    return false;
}

struct tfs_key_range tfs_table_range(const struct tfs_table *table, size_t index)
{
    struct tfs_key_range range = {.lower = table->spans[index].lower};
    if (index + 1 < table->tablet_count)
        range.upper = table->spans[index + 1].lower;
    return range;
}

size_t tfs_table_heirs(const struct tfs_table *table, const struct tfs_table *older, size_t index,
                       size_t *first)
{
    *first = find_from(table, older->tablet_ids[index], index);
    if (*first == TFS_NO_TABLET)
        return 0;
    struct tfs_slice upper = tfs_table_range(older, index).upper;
    size_t end = *first + 1;
    while (end < table->tablet_count && table->spans[end].lower.size > 0 &&
           (upper.size == 0 || tfs_slice_compare(table->spans[end].lower, upper) < 0))
        end++;
    return end - *first;
}

/* The tablets of a table that is being made. */
struct draft {
    TFS_LIST(uint64_t) ids;
    TFS_LIST(struct tfs_placement) placements;
    TFS_LIST(struct tfs_span) spans;
};

static int add(struct draft *draft, uint64_t id, const struct tfs_placement *placement,
               struct tfs_span span, struct tfs_error *error)
{
    TFS_TRY(TFS_PUSH(&draft->ids, id, error));
    TFS_TRY(TFS_PUSH(&draft->placements, *placement, error));
    return TFS_PUSH(&draft->spans, span, error);
}

/* Unless `code` is a failure, gives `table` with the draft's tablets. */
static int finish(struct draft *draft, int code, const struct tfs_table *table,
                  const struct tfs_table **out, struct tfs_error *error)
{
    /* Not a struct copy, which would race with changes to the count of references. */
    struct tfs_table model = {0};
    memcpy(&model, table, offsetof(struct tfs_table, references));
    model.tablet_count = draft->ids.count;
    model.tablet_ids = draft->ids.items;
    model.placements = draft->placements.items;
    model.spans = draft->spans.items;
    if (code == 0)
        code = tfs_table_make(&model, out, error);
    free(draft->ids.items);
    free(draft->placements.items);
    free(draft->spans.items);
    return code;
}

int tfs_table_split(const struct tfs_table *table, size_t index, struct tfs_slice key,
                    uint64_t heir_id, const struct tfs_placement *placement,
                    const struct tfs_table **out, struct tfs_error *error)
{
    struct draft draft = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        struct tfs_span span = table->spans[i];
        if (i == index)
            span = (struct tfs_span){span.partition, span.lower, .epoch = span.epoch + 1};
        code = add(&draft, table->tablet_ids[i], &table->placements[i], span, error);
        if (code == 0 && i == index)
            code = add(&draft, heir_id, placement,
                       (struct tfs_span){span.partition, key, .epoch = 1}, error);
    }
    return finish(&draft, code, table, out, error);
}

/* As tfs_table_heirs, but 0 unless `newer` knows of a split that `table` does not. */
static size_t count_news(const struct tfs_table *table, const struct tfs_table *newer, size_t index,
                         size_t *first)
{
    size_t count = tfs_table_heirs(newer, table, index, first);
    return count > 0 && newer->spans[*first].epoch > table->spans[index].epoch ? count : 0;
}

int tfs_table_refine(const struct tfs_table *table, const struct tfs_table *newer,
                     const struct tfs_table **out, struct tfs_error *error)
{
    size_t first = 0;
    bool news = false;
    for (size_t i = 0; newer != table && !news && i < table->tablet_count; i++)
        news = count_news(table, newer, i, &first) > 0;
    if (!news) {
        *out = tfs_table_retain(table);
        return 0;
    }
    struct draft draft = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        size_t count = count_news(table, newer, i, &first);
        if (count == 0)
            code = add(&draft, table->tablet_ids[i], &table->placements[i], table->spans[i], error);
        for (size_t j = first; code == 0 && j < first + count; j++) {
            struct tfs_span span = newer->spans[j];
            span.partition = table->spans[i].partition;
            code = add(&draft, newer->tablet_ids[j], &newer->placements[j], span, error);
        }
    }
    return finish(&draft, code, table, out, error);
}

/* Gives a table that is still private another schema. */
static void set_schema(const struct tfs_table *table, const struct tfs_schema *schema)
{
    tfs_schema_release(table->schema);
    ((struct tfs_table *)table)->schema = tfs_schema_retain(schema);
}

int tfs_table_altered(const struct tfs_table *table, const struct tfs_schema *schema,
                      const struct tfs_placement *placements, const struct tfs_table **out,
                      struct tfs_error *error)
{
    struct draft draft = {0};
    size_t next = 0; /* the first partition with no tablet yet */
    int code = 0;
    for (size_t i = 0; code == 0 && i <= table->tablet_count; i++) {
        bool past_last = i == table->tablet_count;
        struct tfs_span span = past_last ? (struct tfs_span){0} : table->spans[i];
        span.partition = past_last ? tfs_partition_count(schema)
                                   : tfs_partition_renumber(table->schema, schema, span.partition);
        if (span.partition == TFS_NO_PARTITION)
            continue;
        for (; code == 0 && next < span.partition; next++)
            code = add(&draft, 0, placements++, (struct tfs_span){next, .epoch = 1}, error);
        if (code == 0 && !past_last)
            code = add(&draft, table->tablet_ids[i], &table->placements[i], span, error);
        next = span.partition + 1;
    }
    TFS_TRY(finish(&draft, code, table, out, error));
    set_schema(*out, schema);
    return 0;
}

int tfs_table_with_columns(const struct tfs_table *table, const struct tfs_schema *other,
                           const struct tfs_table **out, struct tfs_error *error)
{
    const struct tfs_schema *now = table->schema;
    if (now == NULL || other->version == now->version) {
        *out = tfs_table_retain(table);
        return 0;
    }
    struct tfs_schema draft = tfs_schema_draft(other);
    const struct tfs_schema *then = NULL;
    draft.partitioning = now->partitioning;
    draft.past.oldest = now->past.oldest;
    draft.past.range_dropped_in = now->past.range_dropped_in;
    TFS_TRY(tfs_schema_assemble(&draft, &then, error));
    int code = tfs_table_make(table, out, error);
    if (code == 0)
        set_schema(*out, then);
    tfs_schema_release(then);
    return code;
}

int tfs_table_at(const struct tfs_table *table, uint64_t version, const struct tfs_table **out,
                 struct tfs_error *error)
{
    return tfs_table_with_columns(
        table, table->schema != NULL ? tfs_schema_at(table->schema, version) : NULL, out, error);
}
