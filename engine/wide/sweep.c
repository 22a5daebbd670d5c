#include "engine/wide/sweep.h"

#include "column/past.h"
#include "engine/delta/deltamem.h"
#include "engine/rowset/builder.h"
#include "engine/store/probe.h"
#include "engine/wide/feeds.h"
#include "engine/wide/ranker.h"

#include <stdlib.h>

#define STEP_VERSIONS (4 * TFS_ROWSET_ROWS)

static int remove_version(struct tfs_sweep *sweep, struct tfs_probe *probe, struct tfs_slice key,
                          struct tfs_error *error)
{
    struct tfs_location location;
    TFS_TRY(tfs_probe_find(probe, key, &location, error));
    if (location.rowset == NULL)
        return 0;
    size_t i = 0;
    while (i < sweep->rowsets.count && sweep->rowsets.items[i].rowset != location.rowset)
        i++;
    if (i == sweep->rowsets.count) {
        struct tfs_swept_rowset added = {
            .rowset = location.rowset,
            .redo = {.site = sweep->site,
                     .rowset_id = location.rowset->id,
                     .kind = TFS_PART_REDO,
                     .compression = tfs_delta_compression(sweep->layout->schema)}};
        TFS_TRY(TFS_PUSH(&sweep->rowsets, added, error));
    }
    struct tfs_swept_rowset *swept = &sweep->rowsets.items[i];
    TFS_TRY(TFS_PUSH(&swept->rows, location.row, error));
    struct tfs_change change = {
        .row = location.row, .kind = TFS_CHANGE_DELETE, .version = sweep->version};
    return tfs_delta_write(&swept->redo, &change, error);
}

static int walk(struct tfs_sweep *sweep, struct tfs_feed *feed, struct tfs_ranker *ranker,
                struct tfs_probe *probe, struct tfs_buffer *place, struct tfs_error *error)
{
    place->size = 0;
    for (size_t seen = 0;; seen++, feed->row++) {
        TFS_TRY(tfs_feed_refill(feed, error));
        if (feed->ended)
            return 0;
        struct tfs_slice key = tfs_feed_key(feed);
        bool alive = false;
        TFS_TRY(tfs_ranker_judge(ranker, key, feed->batch->vectors[0].integers[feed->row], &alive,
                                 error));
        if (seen >= STEP_VERSIONS && ranker->began_cell)
            return tfs_buffer_assign(place, tfs_wide_key_cell(key), error);
        if (!alive)
            TFS_TRY(remove_version(sweep, probe, key, error));
    }
}

int tfs_sweep_run(struct tfs_sweep *sweep, struct tfs_buffer *place, struct tfs_error *error)
{
    static const uint32_t stamp_id = TFS_WIDE_ID(TFS_WIDE_STAMP);
    struct tfs_scan_spec spec = {.version = sweep->version,
                                 .range.lower = tfs_buffer_slice(place),
                                 .column_ids = &stamp_id,
                                 .column_count = 1,
                                 .with_keys = true};
    struct tfs_ranker ranker = {.schema = tfs_schema_at(sweep->layout->schema, sweep->version),
                                .time_us = sweep->time_us};
    struct tfs_probe probe = {.layout = sweep->layout};
    struct tfs_feed feed = {0};
    int code = tfs_scan_open(sweep->layout, &spec, &feed.source, error);
    if (code == 0)
        code = walk(sweep, &feed, &ranker, &probe, place, error);
    tfs_source_destroy(feed.source);
    tfs_probe_close(&probe);
    tfs_ranker_close(&ranker);
    for (size_t i = 0; code == 0 && i < sweep->rowsets.count; i++) {
        struct tfs_swept_rowset *swept = &sweep->rowsets.items[i];
        code = tfs_delta_writer_amend(&swept->redo, swept->rowset, &swept->amended, error);
    }
    return code;
}

/* A delete must be a row's last change. */
static bool was_written(const struct tfs_layout *layout, const struct tfs_swept_rowset *swept)
{
    struct tfs_deltamem_cursor cursor;
    tfs_deltamem_start(&cursor, layout->deltas[TFS_ACTIVE], swept->rowset->id, 0,
                       swept->rowset->rows, 0);
    size_t i = 0;
    for (uint32_t row; tfs_deltamem_next(&cursor, &row) != NULL;) {
        while (i < swept->rows.count && swept->rows.items[i] < row)
            i++;
        if (i < swept->rows.count && swept->rows.items[i] == row)
            return true;
    }
    return false;
}

int tfs_sweep_publish(struct tfs_sweep *sweep, struct tfs_layout *layout, uint64_t *live,
                      struct tfs_error *error)
{
    *live = 0;
    for (size_t i = 0; i < sweep->rowsets.count; i++) {
        const struct tfs_swept_rowset *swept = &sweep->rowsets.items[i];
        if (was_written(layout, swept))
            continue;
        TFS_TRY(tfs_layout_put(layout, &swept->amended, error));
        sweep->removed += swept->rows.count;
        *live += swept->amended.items[0]->retired == TFS_LATEST ? swept->rows.count : 0;
    }
    return 0;
}

void tfs_sweep_destroy(struct tfs_sweep *sweep)
{
    for (size_t i = 0; i < sweep->rowsets.count; i++) {
        tfs_delta_writer_close(&sweep->rowsets.items[i].redo);
        tfs_rowsets_destroy(&sweep->rowsets.items[i].amended);
        free(sweep->rowsets.items[i].rows.items);
    }
    free(sweep->rowsets.items);
}
