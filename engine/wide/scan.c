#include "engine/wide/feeds.h"

#include "column/gather.h"
#include "column/key.h"
#include "column/past.h"
#include "engine/wide/ranker.h"

#include <stdlib.h>

struct cell_scan {
    struct tfs_source source;
    struct tfs_source *stored; /* which keeps the ranker's schema alive */
    struct tfs_ranker ranker;
    struct tfs_arena arena;
    struct tfs_filter on_timestamp, on_value;
    size_t column_count, stamp_slot;
    uint64_t versions, counted; /* of each cell, and so far of this one */
    uint64_t limit, given;
    struct tfs_slice first;  /* the spec's lower bound */
    struct tfs_buffer lower; /* versions below this are counted, and not given */
    bool skips_cell;         /* a whole batch was of no use, and so is the rest of its cell */
    TFS_LIST(struct tfs_row_ref) picked;
    struct tfs_batch *gathered;
    struct tfs_batch shown;
};

struct tfs_slice tfs_wide_bound_cell(struct tfs_slice bound)
{
    size_t row = tfs_wide_key_row(bound).size;
    if (row == 0)
        return bound;
    size_t column = tfs_key_value_bytes((struct tfs_slice){bound.data + row, bound.size - row},
                                        TFS_STORE_BYTES);
    return column == 0 ? bound : (struct tfs_slice){bound.data, row + column};
}

int tfs_feed_reach(struct tfs_feed *feed, struct tfs_slice key, struct tfs_error *error)
{
    const struct tfs_batch *batch = feed->batch;
    if (!feed->ended && (batch == NULL || tfs_slice_compare(batch->keys[batch->rows - 1], key) < 0))
        TFS_TRY(tfs_feed_seek(feed, key, error));
    TFS_TRY(tfs_feed_refill(feed, error));
    while (!feed->ended && tfs_slice_compare(tfs_feed_key(feed), key) < 0)
        feed->row++;
    return 0;
}

int tfs_wide_filter_part(struct tfs_filter filter, size_t first, size_t last,
                         struct tfs_arena *arena, struct tfs_filter *out, struct tfs_error *error)
{
    struct tfs_predicate *items = TFS_ARENA_NEW(arena, struct tfs_predicate, filter.count);
    if (items == NULL)
        return tfs_no_memory(error);
    *out = (struct tfs_filter){items, 0};
    for (size_t i = 0; i < filter.count; i++) {
        uint32_t id = filter.items[i].column_id;
        if (id >= TFS_WIDE_ID(first) && id <= TFS_WIDE_ID(last))
            items[out->count++] = filter.items[i];
    }
    return out->count == 0 || tfs_filter_keep(arena, out) ? 0 : tfs_no_memory(error);
}

static bool matches(struct tfs_filter filter, const struct tfs_batch *batch, size_t row)
{
    return filter.count == 0 || tfs_filter_matches(filter, batch, row);
}

static int pick(struct cell_scan *scan, const struct tfs_batch *batch, struct tfs_error *error)
{
    const int64_t *stamps = batch->vectors[scan->stamp_slot].integers;
    bool same_cell = true;
    scan->picked.count = 0;
    TFS_TRY(TFS_RESERVE(&scan->picked, batch->rows, error));
    for (uint32_t row = 0; row < batch->rows && scan->given < scan->limit; row++) {
        bool alive = false;
        TFS_TRY(tfs_ranker_judge(&scan->ranker, batch->keys[row], stamps[row], &alive, error));
        if (scan->ranker.began_cell)
            scan->counted = 0;
        same_cell &= row == 0 || !scan->ranker.began_cell;
        if (!alive || !matches(scan->on_timestamp, batch, row) || scan->counted++ >= scan->versions)
            continue;
        if (scan->lower.size > 0 &&
            tfs_slice_compare(batch->keys[row], tfs_buffer_slice(&scan->lower)) < 0)
            continue;
        scan->lower.size = 0;
        if (!matches(scan->on_value, batch, row))
            continue;
        scan->picked.items[scan->picked.count++] = (struct tfs_row_ref){0, row};
        scan->given++;
    }
    scan->skips_cell =
        same_cell && batch->rows > 1 && (scan->ranker.exhausted || scan->counted >= scan->versions);
    return 0;
}

static int skip_cell(struct cell_scan *scan, struct tfs_error *error)
{
    tfs_wide_step_past(&scan->ranker.cell);
    scan->skips_cell = false;
    return scan->stored->seek(scan->stored, tfs_buffer_slice(&scan->ranker.cell), error);
}

static int gather(struct cell_scan *scan, const struct tfs_batch **batch, struct tfs_error *error)
{
    if (scan->gathered == NULL || scan->gathered->capacity < scan->picked.count) {
        tfs_batch_destroy(scan->gathered);
        scan->gathered = NULL;
        TFS_TRY(tfs_batch_create_like(*batch, scan->picked.count, TFS_WITH_KEYS, &scan->gathered,
                                      error));
    }
    tfs_batch_reset(scan->gathered);
    tfs_batch_gather(scan->gathered, batch, scan->picked.items, scan->picked.count);
    *batch = scan->gathered;
    return 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct cell_scan *scan = TFS_CONTAINER(source, struct cell_scan, source);
    do {
        *batch = NULL;
        if (scan->given == scan->limit)
            return 0;
        if (scan->skips_cell)
            TFS_TRY(skip_cell(scan, error));
        TFS_TRY(scan->stored->next(scan->stored, batch, error));
        if (*batch == NULL)
            return 0;
        TFS_TRY(pick(scan, *batch, error));
    } while (scan->picked.count == 0);
    if (scan->picked.count < (*batch)->rows)
        TFS_TRY(gather(scan, batch, error));
    scan->shown = **batch;
    scan->shown.vector_count = scan->column_count;
    *batch = &scan->shown;
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct cell_scan *scan = TFS_CONTAINER(source, struct cell_scan, source);
    if (tfs_slice_compare(key, scan->first) < 0)
        key = scan->first;
    scan->given = 0;
    scan->skips_cell = false;
    tfs_ranker_restart(&scan->ranker);
    TFS_TRY(tfs_buffer_assign(&scan->lower, key, error));
    return scan->stored->seek(scan->stored, tfs_wide_bound_cell(tfs_buffer_slice(&scan->lower)),
                              error);
}

static void destroy(struct tfs_source *source)
{
    struct cell_scan *scan = TFS_CONTAINER(source, struct cell_scan, source);
    tfs_source_destroy(scan->stored);
    tfs_ranker_close(&scan->ranker);
    tfs_batch_destroy(scan->gathered);
    tfs_buffer_destroy(&scan->lower);
    tfs_arena_destroy(&scan->arena);
    free(scan->picked.items);
    free(scan);
}

static size_t slot_for(uint32_t *ids, size_t *count, uint32_t id)
{
    size_t slot = 0;
    while (slot < *count && ids[slot] != id)
        slot++;
    if (slot == *count)
        ids[(*count)++] = id;
    return slot;
}

static int start(struct cell_scan *scan, struct tfs_layout *layout,
                 const struct tfs_scan_spec *spec, struct tfs_error *error)
{
    struct tfs_arena *arena = &scan->arena;
    struct tfs_scan_spec stored = *spec;
    TFS_TRY(tfs_filter_check(spec->filter, layout->schema, error));
    TFS_TRY(tfs_wide_filter_part(spec->filter, TFS_WIDE_ROW, TFS_WIDE_COLUMN, arena, &stored.filter,
                                 error));
    TFS_TRY(tfs_wide_filter_part(spec->filter, TFS_WIDE_TIMESTAMP, TFS_WIDE_TIMESTAMP, arena,
                                 &scan->on_timestamp, error));
    TFS_TRY(tfs_wide_filter_part(spec->filter, TFS_WIDE_VALUE, TFS_WIDE_STAMP, arena,
                                 &scan->on_value, error));
    uint32_t *ids = TFS_ARENA_NEW(arena, uint32_t, spec->column_count + TFS_WIDE_COLUMNS);
    if (ids == NULL || !tfs_arena_keep(arena, &scan->first))
        return tfs_no_memory(error);
    for (size_t i = 0; i < spec->column_count; i++)
        ids[i] = spec->column_ids[i];
    for (size_t i = 0; i < spec->filter.count; i++) {
        if (spec->filter.items[i].column_id >= TFS_WIDE_ID(TFS_WIDE_TIMESTAMP))
            slot_for(ids, &stored.column_count, spec->filter.items[i].column_id);
    }
    scan->stamp_slot = slot_for(ids, &stored.column_count, TFS_WIDE_ID(TFS_WIDE_STAMP));
    stored.column_ids = ids;
    stored.with_keys = true;
    stored.limit = 0;
    stored.range.lower = tfs_wide_bound_cell(spec->range.lower);
    TFS_TRY(tfs_buffer_assign(&scan->lower, scan->first, error));
    return tfs_scan_open(layout, &stored, &scan->stored, error);
}

int tfs_wide_scan_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                       struct tfs_source **out, struct tfs_error *error)
{
    const struct tfs_schema *schema = tfs_schema_at(layout->schema, spec->version);
    if (spec->version < layout->schema->past.oldest && schema->version < spec->schema_version)
        return tfs_fail(error, ESTALE, "the table's history no longer has the families being read");
    if (spec->since != 0)
        return tfs_wide_changes_open(layout, spec, out, error);
    struct cell_scan *scan = malloc(sizeof *scan);
    if (scan == NULL)
        return tfs_no_memory(error);
    *scan = (struct cell_scan){
        .source = {seek, next, destroy},
        .ranker = {.schema = schema, .time_us = spec->cells.time_us},
        .column_count = spec->column_count,
        .versions = spec->cells.versions != 0 ? spec->cells.versions : UINT64_MAX,
        .limit = spec->limit != 0 ? spec->limit : UINT64_MAX,
        .first = spec->range.lower,
    };
    int code = start(scan, layout, spec, error);
    if (code == 0)
        *out = &scan->source;
    else
        destroy(&scan->source);
    return code;
}
