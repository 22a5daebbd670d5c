#include "fs/read/parquet/groups.h"

#include "column/key.h"
#include "fs/read/parquet/encoder.h"
#include "fs/read/parquet/group.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_MOVES = 4 /* of one tablet, from a damaged replica to the next */
};

/* Some tablets whose groups are made together, so that small tablets too keep every core busy. */
struct round {
    const struct tfs_gathering *gathering;
    TFS_LIST(struct tfs_inspection *) inspections;
    TFS_LIST(struct tfs_row_group) groups;
    struct tfs_arena arena;
};

/* Moves the chunks to the result, unless they have no rows. */
static int take_group(struct tfs_row_groups *groups, struct tfs_piece **chunks,
                      struct tfs_error *error)
{
    uint64_t rows = chunks[0]->chunk.rows;
    for (size_t i = 0; i < groups->column_count; i++) {
        if (chunks[i]->chunk.rows != rows)
            return tfs_fail(error, EIO,
                            "a rowset has %" PRIu64 " rows, but %" PRIu64 " in column %s", rows,
                            chunks[i]->chunk.rows, groups->columns[i].name);
        if (rows > 0) {
            TFS_TRY(TFS_PUSH(&groups->chunks, chunks[i], error));
            chunks[i] = NULL;
        }
    }
    return 0;
}

static void release_chunks(struct tfs_piece **chunks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tfs_piece_release(chunks[i]);
        chunks[i] = NULL;
    }
}

static int plan_tablet(struct round *round, uint64_t tablet_id, struct tfs_error *error)
{
    struct tfs_inspection *inspection;
    TFS_TRY(TFS_RESERVE(&round->inspections, 1, error));
    TFS_TRY(tfs_snapshot_inspect(round->gathering->snapshot, tablet_id, &inspection, error));
    round->inspections.items[round->inspections.count++] = inspection;
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(inspection);
    for (size_t i = 0; i <= tablet->rowset_count; i++) {
        struct tfs_row_group group = {
            inspection, .rowset = i < tablet->rowset_count ? &tablet->rowsets[i] : NULL};
        if (group.rowset != NULL && !group.rowset->visible)
            continue;
        group.chunks =
            TFS_ARENA_NEW(&round->arena, struct tfs_piece *, round->gathering->groups.column_count);
        TFS_TRY(group.chunks == NULL ? tfs_no_memory(error)
                                     : TFS_PUSH(&round->groups, group, error));
    }
    return 0;
}

static bool has_long_rows(const struct tfs_row_group *group)
{
    return group->rowset != NULL && group->rowset->rows > 0 &&
           (tfs_row_group_memory_bytes(group) - TFS_PARQUET_STAGING_BYTES) / group->rowset->rows >
               TFS_LONG_ROW_BYTES;
}

static int fill_group(void *context, size_t index, struct tfs_error *error)
{
    struct round *round = context;
    const struct tfs_gathering *gathering = round->gathering;
    struct tfs_row_group *group = &round->groups.items[index];
    struct tfs_turn turn = tfs_turn_take(has_long_rows(group) ? &gathering->runtime->long_rows
                                                              : gathering->selection->scans);
    int code = tfs_row_group_fill(gathering, group, error);
    tfs_turn_end(&turn);
    return code;
}

static int fill_groups(struct round *round, struct tfs_error *error)
{
    struct tfs_runtime *runtime = round->gathering->runtime;
    size_t bytes = 0;
    for (size_t i = 0; i < round->groups.count; i++) {
        size_t needed = tfs_row_group_memory_bytes(&round->groups.items[i]);
        bytes = TFS_MAX(bytes, needed);
    }
    size_t width = 1;
    tfs_budget_take(&runtime->work, bytes);
    while (width < TFS_MIN(round->groups.count, tfs_tasks_width(runtime->tasks)) &&
           tfs_budget_try(&runtime->work, bytes))
        width++;
    int code =
        tfs_tasks_for_each(runtime->tasks, round->groups.count, width, fill_group, round, error);
    tfs_budget_release(&runtime->work, bytes * width);
    return code;
}

static int add_tablets(struct tfs_gathering *gathering, const uint64_t *ids, size_t count,
                       struct tfs_error *error)
{
    struct round round = {.gathering = gathering};
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = plan_tablet(&round, ids[i], error);
    if (code == 0)
        code = fill_groups(&round, error);
    for (size_t i = 0; i < round.groups.count; i++) {
        if (code == 0)
            code = take_group(&gathering->groups, round.groups.items[i].chunks, error);
        release_chunks(round.groups.items[i].chunks, gathering->groups.column_count);
    }
    for (size_t i = 0; i < round.inspections.count; i++)
        tfs_inspection_destroy(round.inspections.items[i]);
    free(round.inspections.items);
    free(round.groups.items);
    tfs_arena_destroy(&round.arena);
    return code;
}

/* An inspection stays with its replica, so after damage the groups are made from others. */
static int add_sound_tablets(struct tfs_gathering *gathering, const uint64_t *ids, size_t count,
                             struct tfs_error *error)
{
    size_t known = gathering->groups.chunks.count;
    int code = add_tablets(gathering, ids, count, error);
    if (code != EIO || gathering->groups.chunks.count > known)
        return code;
    for (size_t i = 0; i < count; i++) {
        known = gathering->groups.chunks.count;
        code = count == 1 ? EIO : add_tablets(gathering, ids + i, 1, error);
        for (size_t moves = 0; code == EIO && gathering->groups.chunks.count == known &&
                               moves < MAX_MOVES && tfs_snapshot_shun(gathering->snapshot, ids[i]);
             moves++)
            code = add_tablets(gathering, ids + i, 1, error);
        TFS_TRY(code);
    }
    return 0;
}

/* limit/ shows the same rows as in a text file, so they are scanned in key order. So are cells,
 * since no rowset by itself can tell which of its versions are the newest. */
static int add_first_rows(struct tfs_gathering *gathering, uint64_t tablet_id, uint64_t *rows,
                          struct tfs_error *error)
{
    size_t columns = gathering->groups.column_count;
    struct tfs_piece *chunks[TFS_MAX_COLUMNS + 1] = {0};
    struct tfs_scan_spec spec = gathering->spec;
    spec.limit = gathering->selection->limited ? gathering->selection->limit - *rows : 0;
    struct tfs_source *source;
    TFS_TRY(tfs_snapshot_scan(gathering->snapshot, tablet_id, &spec, &source, error));
    tfs_budget_take(&gathering->runtime->work, TFS_PARQUET_GROUP_BYTES);
    int code = 0;
    for (bool ended = false; code == 0 && !ended;) {
        code = tfs_row_group_cut(gathering, source, *rows, chunks, &ended, error);
        if (code == 0) {
            *rows += chunks[0]->chunk.rows;
            code = take_group(&gathering->groups, chunks, error);
        }
        release_chunks(chunks, columns);
    }
    tfs_budget_release(&gathering->runtime->work, TFS_PARQUET_GROUP_BYTES);
    tfs_source_destroy(source);
    return code;
}

static int choose_columns(struct tfs_gathering *gathering, struct tfs_error *error)
{
    const struct tfs_schema *schema = gathering->selection->table->schema;
    const struct tfs_scan_spec *spec = &gathering->spec;
    struct tfs_column *columns =
        TFS_ARENA_NEW(&gathering->arena, struct tfs_column, spec->column_count);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < spec->column_count; i++) {
        const struct tfs_column *column = tfs_schema_column(schema, spec->column_ids[i]);
        if (column == NULL)
            return tfs_fail(error, ENOENT, "a column of the view is gone");
        columns[i] = *column;
        columns[i].compression = tfs_schema_compression(schema, column);
    }
    gathering->groups = (struct tfs_row_groups){columns, .column_count = spec->column_count};
    return 0;
}

/* Views that differ only in their columns share chunks. The past has slots of its own, so that
 * reading it does not push out the present. */
static int hash_view(struct tfs_gathering *gathering, struct tfs_error *error)
{
    const struct tfs_selection *selection = gathering->selection;
    struct tfs_buffer identity = {0};
    tfs_buffer_put_u64(&identity, selection->table->id);
    tfs_buffer_put_u32(&identity, selection->table->schema->version);
    tfs_buffer_put_u8(&identity, selection->version == TFS_LATEST);
    tfs_filter_encode(&identity, selection->filter);
    if (tfs_schema_is_wide(selection->table->schema)) {
        struct tfs_scan_spec cells = {.cells = selection->cells};
        cells.cells.time_us = tfs_snapshot_time(gathering->snapshot);
        tfs_scan_spec_encode(&identity, &cells);
        tfs_buffer_put_u64(&identity, selection->tablet_id);
    }
    int code = tfs_buffer_check(&identity, error);
    gathering->view_hash = tfs_key_hash(tfs_buffer_slice(&identity));
    tfs_buffer_destroy(&identity);
    return code;
}

int tfs_gathering_begin(struct tfs_gathering *gathering, struct tfs_client *client,
                        struct tfs_error *error)
{
    TFS_TRY(tfs_selection_tablets(gathering->selection, &gathering->arena, &gathering->tablet_ids,
                                  &gathering->tablet_count, error));
    return tfs_selection_snapshot(client, gathering->selection, &gathering->tablet_ids,
                                  &gathering->tablet_count, &gathering->snapshot, error);
}

int tfs_gather_groups(struct tfs_gathering *gathering, struct tfs_error *error)
{
    const struct tfs_selection *selection = gathering->selection;
    const uint64_t *ids = gathering->tablet_ids;
    size_t count = gathering->tablet_count;
    TFS_TRY(tfs_selection_spec(selection, tfs_snapshot_version(gathering->snapshot),
                               &gathering->arena, &gathering->spec, error));
    TFS_TRY(choose_columns(gathering, error));
    TFS_TRY(hash_view(gathering, error));
    uint64_t rows = 0;
    uint64_t limit = selection->limited ? selection->limit : UINT64_MAX;
    bool in_order = selection->limited || tfs_schema_is_wide(selection->table->schema);
    for (size_t i = 0; in_order && i < count && rows < limit; i++)
        TFS_TRY(add_first_rows(gathering, ids[i], &rows, error));
    size_t step = 2 * tfs_tasks_width(gathering->runtime->tasks);
    for (size_t i = 0; !in_order && i < count; i += step)
        TFS_TRY(add_sound_tablets(gathering, ids + i, TFS_MIN(step, count - i), error));
    return 0;
}

void tfs_gathering_destroy(struct tfs_gathering *gathering)
{
    release_chunks(gathering->groups.chunks.items, gathering->groups.chunks.count);
    free(gathering->groups.chunks.items);
    tfs_snapshot_destroy(gathering->snapshot);
    tfs_arena_destroy(&gathering->arena);
}
