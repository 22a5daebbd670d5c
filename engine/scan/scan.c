/* Puts together the sources of a scan. */
#include "engine/scan/scan.h"

#include "column/key.h"
#include "column/past.h"
#include "column/prune.h"
#include "engine/scan/sources.h"

#include <inttypes.h>
#include <stdlib.h>

#define EVERY_ROWSET UINT64_MAX

struct scan {
    struct tfs_source source;
    struct tfs_layout *layout;
    const struct tfs_schema *schema; /* the reader's */
    struct tfs_slice lower;
    uint64_t only_rowset;
    struct tfs_read now, before; /* `before` is for a scan of changes */
    struct tfs_source *inner;
    uint64_t limit, given; /* rows */
    struct tfs_batch last; /* shares the vectors of the batch in which the limit falls */
    struct tfs_arena arena;
};

struct placed {
    const struct tfs_rowset *rowset;
    size_t lane;
};

/* The sources of one version, as they are gathered. */
struct gathering {
    struct scan *scan;
    struct tfs_read *read;
    tfs_lanes lanes;
    TFS_LIST(struct placed) placed;
    TFS_LIST(struct tfs_source *) sources;
};

static bool may_have_changed(const struct tfs_read *read, const struct tfs_rowset *rowset)
{
    if (tfs_read_in_window(read, rowset->born) || tfs_read_in_window(read, rowset->retired))
        return true;
    for (size_t kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            if (rowset->parts[kind].items[i].deltas.max_version > read->changed_after)
                return true;
        }
    }
    return tfs_layout_has_deltamem(read->layout, rowset, 0, rowset->rows, read->changed_after);
}

static int place_rowset(void *context, size_t position, struct tfs_error *error)
{
    struct gathering *gathering = context;
    const struct tfs_read *read = gathering->read;
    struct placed placed = {.rowset = read->layout->rowsets.items[position]};
    uint64_t only = gathering->scan->only_rowset;
    if (!tfs_rowset_visible(placed.rowset, read->version) ||
        !tfs_family_chosen(&read->families, placed.rowset->min_key) ||
        (only != EVERY_ROWSET && only != placed.rowset->id) ||
        tfs_slice_equal(placed.rowset->min_key, read->upper) ||
        (read->changed_until != 0 && !may_have_changed(read, placed.rowset)))
        return 0;
    TFS_TRY(tfs_lanes_place(&gathering->lanes, placed.rowset, &placed.lane, error));
    return TFS_PUSH(&gathering->placed, placed, error);
}

static int add_lane(struct gathering *gathering, size_t lane, struct tfs_error *error)
{
    const struct tfs_rowset **rowsets =
        TFS_ARENA_NEW(&gathering->scan->arena, const struct tfs_rowset *, gathering->placed.count);
    if (rowsets == NULL)
        return tfs_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < gathering->placed.count; i++) {
        if (gathering->placed.items[i].lane == lane)
            rowsets[count++] = gathering->placed.items[i].rowset;
    }
    TFS_TRY(tfs_rowset_source_create(gathering->read, rowsets, count,
                                     &gathering->sources.items[gathering->sources.count], error));
    gathering->sources.count++;
    return 0;
}

static int add_memory(struct gathering *gathering, struct tfs_memstore *rows,
                      struct tfs_error *error)
{
    const struct tfs_read *read = gathering->read;
    struct tfs_memcursor cursor = {.store = rows,
                                   .range = {gathering->scan->lower, read->upper},
                                   .changed_after = read->changed_after};
    if (tfs_memcursor_next(&cursor) == NULL)
        return 0;
    TFS_TRY(tfs_memory_source_create(read, rows,
                                     &gathering->sources.items[gathering->sources.count], error));
    gathering->sources.count++;
    return 0;
}

static int gather_sources(struct gathering *gathering, struct tfs_error *error)
{
    const struct scan *scan = gathering->scan;
    TFS_TRY(tfs_layout_overlapping(scan->layout, scan->lower, gathering->read->upper, place_rowset,
                                   gathering, error));
    TFS_TRY(TFS_RESERVE(&gathering->sources, gathering->lanes.count + TFS_GENERATIONS, error));
    for (size_t lane = 0; lane < gathering->lanes.count; lane++)
        TFS_TRY(add_lane(gathering, lane, error));
    if (scan->only_rowset != EVERY_ROWSET && scan->only_rowset != TFS_MEMROWSET_ID)
        return 0;
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++)
        TFS_TRY(add_memory(gathering, scan->layout->rows[generation], error));
    return 0;
}

static void end_gathering(struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->sources.count; i++)
        tfs_source_destroy(gathering->sources.items[i]);
    free(gathering->sources.items);
    free(gathering->placed.items);
    free(gathering->lanes.items);
}

/* Where nothing overlaps there is one source, and no key is decoded or compared. */
static int open_version(struct scan *scan, struct tfs_read *read, struct tfs_source **out,
                        struct tfs_error *error)
{
    struct gathering gathering = {.scan = scan, .read = read};
    int code = gather_sources(&gathering, error);
    if (code == 0) {
        size_t count = gathering.sources.count;
        gathering.sources.count = 0;
        read->with_keys |= count > 1;
        if (count == 1)
            *out = gathering.sources.items[0];
        else
            code = tfs_merge_source_create(read->projection.columns, read->projection.count,
                                           gathering.sources.items, count, out, error);
    }
    end_gathering(&gathering);
    return code;
}

static int open_changes(struct scan *scan, uint64_t since, struct tfs_error *error)
{
    scan->now.changed_after = since;
    scan->now.changed_until = scan->now.version;
    scan->now.with_keys = true;
    scan->before = scan->now;
    scan->before.version = since;
    struct tfs_source *before = NULL;
    struct tfs_source *after = NULL;
    TFS_TRY(open_version(scan, &scan->before, &before, error));
    int code = open_version(scan, &scan->now, &after, error);
    if (code == 0)
        return tfs_diff_source_create(&scan->now, before, after, &scan->inner, error);
    tfs_source_destroy(before);
    return code;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct scan *scan = TFS_CONTAINER(source, struct scan, source);
    scan->given = 0;
    return scan->inner->seek(scan->inner,
                             tfs_slice_compare(key, scan->lower) > 0 ? key : scan->lower, error);
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct scan *scan = TFS_CONTAINER(source, struct scan, source);
    *batch = NULL;
    if (scan->given < scan->limit)
        TFS_TRY(scan->inner->next(scan->inner, batch, error));
    if (*batch == NULL)
        return 0;
    if ((*batch)->rows > scan->limit - scan->given) {
        scan->last = **batch;
        scan->last.rows = scan->limit - scan->given;
        *batch = &scan->last;
    }
    scan->given += (*batch)->rows;
    return 0;
}

static void destroy(struct tfs_source *source)
{
    struct scan *scan = TFS_CONTAINER(source, struct scan, source);
    tfs_source_destroy(scan->inner);
    tfs_layout_release(scan->layout);
    tfs_schema_release(scan->schema);
    tfs_arena_destroy(&scan->arena);
    free(scan);
}

static int compare_columns(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_predicate *)a)->column_id,
                     ((const struct tfs_predicate *)b)->column_id);
}

static void add_id(uint32_t *ids, size_t *count, uint32_t id)
{
    for (size_t i = 0; i < *count; i++) {
        if (ids[i] == id)
            return;
    }
    ids[(*count)++] = id;
}

static int take_filter(struct scan *scan, struct tfs_filter filter, struct tfs_error *error)
{
    const struct tfs_schema *schema = scan->schema;
    struct tfs_read *read = &scan->now;
    size_t count = read->projection.count;
    uint32_t *ids = TFS_ARENA_NEW(&scan->arena, uint32_t, count + filter.count + schema->key_count);
    if (ids == NULL || !tfs_filter_keep(&scan->arena, &filter))
        return tfs_no_memory(error);
    qsort((void *)filter.items, filter.count, sizeof *filter.items, compare_columns);
    read->filter = filter;
    for (size_t i = 0; i < count; i++)
        ids[i] = read->projection.columns[i].id;
    for (size_t i = 0; i < filter.count; i++) {
        add_id(ids, &count, filter.items[i].column_id);
        read->filter_mask |= tfs_column_bit(filter.items[i].column_id);
    }
    for (size_t i = 0; i < schema->key_count; i++)
        add_id(ids, &count, tfs_key_column(schema, i)->id);
    return tfs_projection_make(schema, ids, count, &scan->arena, &read->wide, error);
}

static int start(struct scan *scan, const struct tfs_scan_spec *spec, struct tfs_error *error)
{
    const struct tfs_schema *schema = scan->schema;
    struct tfs_key_range range = tfs_key_range_within(spec->range, scan->layout->range);
    if (!tfs_arena_keep(&scan->arena, &range.lower) || !tfs_arena_keep(&scan->arena, &range.upper))
        return tfs_no_memory(error);
    TFS_TRY(tfs_filter_check(spec->filter, schema, error));
    TFS_TRY(tfs_prune_keys(spec->filter, schema, &scan->arena, &range, error));
    scan->lower = range.lower;
    scan->limit = spec->limit != 0 ? spec->limit : UINT64_MAX;
    scan->now = (struct tfs_read){
        .layout = scan->layout,
        .version = spec->version,
        .upper = range.upper,
        .with_keys = spec->with_keys,
    };
    TFS_TRY(tfs_projection_make(schema, spec->column_ids, spec->column_count, &scan->arena,
                                &scan->now.projection, error));
    scan->now.wide = scan->now.projection;
    tfs_families_choose(tfs_schema_at(scan->layout->schema, spec->version), spec->cells.families,
                        spec->filter, &scan->now.families);
    if (spec->filter.count > 0)
        TFS_TRY(take_filter(scan, spec->filter, error));
    if (spec->since != 0)
        TFS_TRY(open_changes(scan, TFS_MIN(spec->since, spec->version), error));
    else if (tfs_key_range_is_point(range) && scan->only_rowset == EVERY_ROWSET &&
             !tfs_schema_is_wide(schema))
        TFS_TRY(tfs_point_source_create(&scan->now, range.lower, &scan->inner, error));
    else
        TFS_TRY(open_version(scan, &scan->now, &scan->inner, error));
    return seek(&scan->source, scan->lower, error);
}

int tfs_scan_open_rowset(struct tfs_layout *layout, uint64_t rowset_id,
                         const struct tfs_scan_spec *spec, struct tfs_source **out,
                         struct tfs_error *error)
{
    if (rowset_id != EVERY_ROWSET && rowset_id != TFS_MEMROWSET_ID &&
        tfs_layout_find(layout, rowset_id) == NULL)
        return tfs_fail(error, ENOENT, "there is no rowset %" PRIu64, rowset_id);
    struct scan *scan = calloc(1, sizeof *scan);
    if (scan == NULL)
        return tfs_no_memory(error);
    scan->source = (struct tfs_source){seek, next, destroy};
    scan->layout = tfs_layout_retain(layout);
    scan->only_rowset = rowset_id;
    int code = tfs_layout_schema_for(layout, spec->schema_version, &scan->schema, error);
    if (code == 0)
        code = start(scan, spec, error);
    if (code == 0)
        *out = &scan->source;
    else
        destroy(&scan->source);
    return code;
}

int tfs_scan_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                  struct tfs_source **out, struct tfs_error *error)
{
    return tfs_scan_open_rowset(layout, EVERY_ROWSET, spec, out, error);
}

static int count_rows(struct tfs_source *source, struct tfs_slice lower, uint64_t *rows,
                      struct tfs_error *error)
{
    TFS_TRY(source->seek(source, lower, error));
    for (;;) {
        const struct tfs_batch *batch;
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL)
            return 0;
        *rows += batch->rows;
    }
}

int tfs_scan_count(struct tfs_layout *layout, uint64_t version, uint64_t *rows,
                   struct tfs_error *error)
{
    return tfs_scan_count_families(layout, version, (struct tfs_family_set){0}, rows, error);
}

int tfs_scan_count_families(struct tfs_layout *layout, uint64_t version,
                            struct tfs_family_set families, uint64_t *rows, struct tfs_error *error)
{
    struct scan scan = {
        .layout = layout, .lower = layout->range.lower, .only_rowset = EVERY_ROWSET};
    scan.now =
        (struct tfs_read){.layout = layout, .version = version, .upper = layout->range.upper};
    tfs_families_choose(tfs_schema_at(layout->schema, version), families, (struct tfs_filter){0},
                        &scan.now.families);
    struct gathering gathering = {.scan = &scan, .read = &scan.now};
    *rows = 0;
    int code = gather_sources(&gathering, error);
    for (size_t i = 0; code == 0 && i < gathering.sources.count; i++)
        code = count_rows(gathering.sources.items[i], scan.lower, rows, error);
    end_gathering(&gathering);
    tfs_arena_destroy(&scan.arena);
    return code;
}
