/* Builds the map of a text file, from stored widths and from scans. */
#include "column/gather.h"
#include "column/key.h"
#include "fs/read/text_map.h"

#include <stdlib.h>

/* A batch whose text is kept is not cut. */
#define MAX_KEPT_BATCH_BYTES (2 * TFS_MIB)
/* The memory to allow for one scan's pages and batches. */
#define SCAN_BYTES (8 * TFS_MIB)

/* One file may keep this fraction of the work budget. */
enum {
    KEPT_SHARE = 8
};

static struct tfs_text_segment *last_segment(const struct tfs_text_map *map)
{
    return &map->segments.items[map->segments.count - 1];
}

/* Measures one segment of a plan, and cuts it into several. */
struct cutter {
    uint64_t tablet_id;
    struct tfs_text_map *map;
    struct tfs_slice lower;   /* where the rows that are not yet in the map begin */
    struct tfs_budget *share; /* the file's, for kept text; NULL once text is not being kept */
    uint64_t bytes;           /* of those rows */
    struct tfs_buffer text;   /* while it is being kept, begins with them */
};

/* Other readers and writers come first, so it takes nothing from a budget that is half used. */
static char *copy_text(struct cutter *cutter)
{
    struct tfs_budget *work = cutter->map->budget;
    if (work->used_bytes > work->limit_bytes / 2 || !tfs_budget_try(cutter->share, cutter->bytes))
        return NULL;
    char *text = malloc(cutter->bytes);
    if (text == NULL)
        return NULL;
    tfs_budget_take(work, cutter->bytes);
    return memcpy(text, cutter->text.data, cutter->bytes);
}

static int cut_before(struct cutter *cutter, struct tfs_slice key, struct tfs_error *error)
{
    struct tfs_text_map *map = cutter->map;
    struct tfs_key_range range = {cutter->lower, key};
    TFS_TRY(tfs_text_map_add(map, cutter->tablet_id, range, cutter->bytes, error));
    cutter->lower = last_segment(map)->range.upper;
    if (cutter->share != NULL) {
        last_segment(map)->text = copy_text(cutter);
        cutter->share = last_segment(map)->text != NULL ? cutter->share : NULL;
        cutter->text.size -= cutter->bytes;
        memmove(cutter->text.data, cutter->text.data + cutter->bytes, cutter->text.size);
    }
    cutter->bytes = 0;
    return 0;
}

static int measure_batch(void *context, struct tfs_printer *printer, const struct tfs_batch *batch,
                         struct tfs_error *error)
{
    struct cutter *cutter = context;
    size_t step = batch->rows;
    for (size_t start = 0; start < batch->rows;) {
        size_t count = TFS_MIN(step, batch->rows - start);
        uint64_t bytes;
        TFS_TRY(tfs_measure_rows(printer, batch, start, count, &bytes, error));
        if (bytes > TFS_TEXT_SEGMENT_BYTES && count > 1) {
            step = (count + 1) / 2;
            continue;
        }
        if (cutter->bytes > 0 && cutter->bytes + bytes > TFS_TEXT_SEGMENT_BYTES)
            TFS_TRY(cut_before(cutter, batch->keys[start], error));
        cutter->bytes += bytes;
        start += count;
    }
    return 0;
}

static int take_batch(void *context, struct tfs_printer *printer, const struct tfs_batch *batch,
                      struct tfs_error *error)
{
    struct cutter *cutter = context;
    if (cutter->share != NULL && tfs_batch_row_bytes(batch, 0, batch->rows) > MAX_KEPT_BATCH_BYTES)
        cutter->share = NULL;
    if (cutter->share == NULL)
        return measure_batch(cutter, printer, batch, error);
    TFS_TRY(tfs_print_rows(printer, batch, 0, batch->rows, &cutter->text, error));
    uint64_t bytes = cutter->text.size - cutter->bytes;
    if (cutter->bytes > 0 && cutter->text.size > TFS_TEXT_SEGMENT_BYTES)
        TFS_TRY(cut_before(cutter, batch->keys[0], error));
    cutter->bytes += bytes;
    return 0;
}

/* The mapping of one tablet. */
struct survey {
    const struct tfs_text_query *query;
    uint64_t tablet_id;
    struct tfs_budget *share;
    struct tfs_text_map *map; /* the result */
    bool surveyed;            /* and not remembered */
    struct tfs_arena arena;
    struct tfs_segment *plan;
    size_t count;
    struct tfs_text_map *scanned; /* for each segment of the plan, what a scan made of it */
};

static bool uses_widths(const struct tfs_text_query *query)
{
    return query->format.stored_widths && query->spec.since == 0 && query->spec.filter.count == 0;
}

/* A reader holds a whole segment, so a long one is scanned and cut even if its size is known. */
static bool size_is_stored(const struct tfs_text_query *query, const struct tfs_segment *segment)
{
    return segment->measured && uses_widths(query) && segment->csv_bytes <= TFS_LONG_ROW_BYTES;
}

static int scan_range(const struct survey *survey, struct tfs_key_range range,
                      struct tfs_text_map *map, struct tfs_error *error)
{
    const struct tfs_text_query *query = survey->query;
    struct tfs_scan_spec spec = query->spec;
    spec.range = range;
    spec.with_keys = true;
    struct tfs_source *source;
    TFS_TRY(tfs_snapshot_scan(query->snapshot, survey->tablet_id, &spec, &source, error));
    map->budget = &query->runtime->work;
    struct cutter cutter = {survey->tablet_id, map, range.lower, .share = survey->share};
    int code = tfs_text_query_visit(query, source, take_batch, &cutter, error);
    if (code == 0 && cutter.bytes > 0)
        code = cut_before(&cutter, range.upper, error);
    tfs_buffer_destroy(&cutter.text);
    return code;
}

/* A plan of only this range measures its changed pages, for far less than a scan would take. */
static int plan_range(const struct survey *survey, struct tfs_key_range range,
                      struct tfs_text_map *map, struct tfs_error *error)
{
    const struct tfs_text_query *query = survey->query;
    struct tfs_scan_spec spec = query->spec;
    spec.range = range;
    struct tfs_arena arena = {0};
    struct tfs_segment *parts = NULL;
    size_t count = 0;
    int code =
        tfs_snapshot_plan(query->snapshot, survey->tablet_id, &spec, &arena, &parts, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = size_is_stored(query, &parts[i])
                   ? tfs_text_map_add(map, survey->tablet_id, parts[i].range, parts[i].csv_bytes,
                                      error)
                   : scan_range(survey, parts[i].range, map, error);
    tfs_arena_destroy(&arena);
    return code;
}

static int scan_segment(void *context, size_t index, struct tfs_error *error)
{
    struct survey *survey = context;
    const struct tfs_segment *segment = &survey->plan[index];
    if (size_is_stored(survey->query, segment))
        return 0;
    struct tfs_turn turn = tfs_turn_take(segment->long_rows ? &survey->query->runtime->long_rows
                                                            : survey->query->scans);
    /* A sole segment has had a plan to itself. */
    int code = uses_widths(survey->query) && survey->count > 1
                   ? plan_range(survey, segment->range, &survey->scanned[index], error)
                   : scan_range(survey, segment->range, &survey->scanned[index], error);
    tfs_turn_end(&turn);
    return code;
}

/* Runs on as many threads as there is memory for. */
static int scan_each(struct tfs_runtime *runtime, size_t count,
                     int (*run)(void *context, size_t index, struct tfs_error *error),
                     void *context, struct tfs_error *error)
{
    size_t width = 1;
    tfs_budget_take(&runtime->work, SCAN_BYTES);
    while (width < TFS_MIN(count, tfs_tasks_width(runtime->tasks)) &&
           tfs_budget_try(&runtime->work, SCAN_BYTES))
        width++;
    int code = tfs_tasks_for_each(runtime->tasks, count, width, run, context, error);
    tfs_budget_release(&runtime->work, width * SCAN_BYTES);
    return code;
}

static int map_tablet(struct survey *survey, struct tfs_text_map *map, struct tfs_error *error)
{
    const struct tfs_text_query *query = survey->query;
    TFS_TRY(tfs_snapshot_plan(query->snapshot, survey->tablet_id, &query->spec, &survey->arena,
                              &survey->plan, &survey->count, error));
    survey->scanned = TFS_ARENA_NEW(&survey->arena, struct tfs_text_map, survey->count);
    if (survey->scanned == NULL)
        return tfs_no_memory(error);
    TFS_TRY(scan_each(query->runtime, survey->count, scan_segment, survey, error));
    for (size_t i = 0; i < survey->count; i++) {
        const struct tfs_segment *segment = &survey->plan[i];
        if (size_is_stored(query, segment))
            TFS_TRY(tfs_text_map_add(map, survey->tablet_id, segment->range, segment->csv_bytes,
                                     error));
        else
            TFS_TRY(tfs_text_map_move(map, &survey->scanned[i], error));
    }
    return 0;
}

static void destroy_cached_map(void *map)
{
    tfs_text_map_destroy(map);
    free(map);
}

static int load_map(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct survey *survey = context;
    struct tfs_text_map *map = calloc(1, sizeof *map);
    if (map == NULL)
        return tfs_no_memory(error);
    survey->surveyed = true;
    int code = map_tablet(survey, survey->map, error);
    if (code == 0)
        code = tfs_text_map_copy(map, survey->map, error);
    for (size_t i = 0; survey->scanned != NULL && i < survey->count; i++)
        tfs_text_map_destroy(&survey->scanned[i]);
    tfs_arena_destroy(&survey->arena);
    if (code != 0) {
        destroy_cached_map(map);
        return code;
    }
    size_t list_bytes = map->segments.capacity * sizeof(struct tfs_text_segment);
    *value = (struct tfs_cache_value){map, sizeof *map + list_bytes + map->keys.bytes,
                                      destroy_cached_map};
    return 0;
}

/* A hash of everything that decides a tablet's text. A map names keys and not rowsets, so it stays
 * true through flushes and compactions. */
static int hash_query(const struct tfs_text_query *query, uint64_t *hash, struct tfs_error *error)
{
    struct tfs_buffer identity = {0};
    tfs_buffer_put_slice(&identity, tfs_slice_of(query->format.name));
    tfs_buffer_put_u32(&identity, tfs_snapshot_table(query->snapshot)->schema->version);
    tfs_scan_spec_encode(&identity, &query->spec);
    int code = tfs_buffer_check(&identity, error);
    *hash = tfs_key_hash(tfs_buffer_slice(&identity));
    tfs_buffer_destroy(&identity);
    return code;
}

/* The mapping of one file. */
struct atlas {
    const struct tfs_text_query *query;
    uint64_t hash;
    struct tfs_budget share;
    struct tfs_text_map *tablets;
};

static int find_map(void *context, size_t index, struct tfs_error *error)
{
    struct atlas *atlas = context;
    const struct tfs_text_query *query = atlas->query;
    struct survey survey = {query, query->tablet_ids[index],
                            query->spec.filter.count > 0 ? &atlas->share : NULL,
                            .map = &atlas->tablets[index]};
    struct tfs_cache_key key = {TFS_CACHE_TEXT_MAP, survey.tablet_id,
                                atlas->hash +
                                    tfs_snapshot_epoch(query->snapshot, survey.tablet_id)};
    struct tfs_cache_entry *entry;
    TFS_TRY(tfs_cache_get(query->runtime->cache, key, load_map, &survey, &entry, error));
    int code = survey.surveyed ? 0 : tfs_text_map_copy(survey.map, tfs_cache_data(entry), error);
    tfs_cache_release(entry);
    return code;
}

int tfs_text_map_build(const struct tfs_text_query *query, struct tfs_text_map *map,
                       struct tfs_error *error)
{
    struct atlas atlas = {query,
                          .share.limit_bytes = query->runtime->work.limit_bytes / KEPT_SHARE};
    TFS_TRY(hash_query(query, &atlas.hash, error));
    atlas.tablets = calloc(query->tablet_count + 1, sizeof *atlas.tablets);
    if (atlas.tablets == NULL)
        return tfs_no_memory(error);
    int code = scan_each(query->runtime, query->tablet_count, find_map, &atlas, error);
    for (size_t i = 0; i < query->tablet_count; i++) {
        if (code == 0)
            code = tfs_text_map_move(map, &atlas.tablets[i], error);
        tfs_text_map_destroy(&atlas.tablets[i]);
    }
    free(atlas.tablets);
    return code;
}
