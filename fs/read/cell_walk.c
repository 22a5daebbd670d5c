#include "fs/read/cell_walk.h"

#include "column/wide.h"
#include "meta/spans.h"

/* A row needs no snapshot, unless it is large or of the past. */
static int begin_row(struct tfs_cell_walk *walk, struct tfs_client *client,
                     const struct tfs_selection *selection, struct tfs_error *error)
{
    const struct tfs_table *table = selection->table;
    size_t index = tfs_table_tablet_of(table, selection->key);
    tfs_buffer_put(&walk->upper, selection->key.data, selection->key.size);
    tfs_wide_step_past(&walk->upper);
    TFS_TRY(tfs_buffer_check(&walk->upper, error));
    walk->spec.range = (struct tfs_key_range){selection->key, tfs_buffer_slice(&walk->upper)};
    if (index == TFS_NO_TABLET)
        return 0;
    if (selection->version == TFS_LATEST) {
        int code =
            tfs_client_read_row(client, table, &walk->spec, &walk->row, &walk->version, error);
        if (code != E2BIG)
            return code;
    }
    TFS_TRY(tfs_client_snapshot_some(client, table, &table->tablet_ids[index], 1,
                                     selection->version, 0, &walk->snapshot, error));
    const struct tfs_table *map = tfs_snapshot_table(walk->snapshot);
    walk->tablet_ids = &map->tablet_ids[tfs_table_tablet_of(map, selection->key)];
    walk->tablet_count = 1;
    return 0;
}

int tfs_cell_walk_begin(struct tfs_cell_walk *walk, struct tfs_client *client,
                        const struct tfs_selection *selection, size_t fields, uint64_t limit,
                        struct tfs_error *error)
{
    static const uint32_t ids[] = {TFS_WIDE_ID(TFS_WIDE_ROW), TFS_WIDE_ID(TFS_WIDE_COLUMN),
                                   TFS_WIDE_ID(TFS_WIDE_VALUE)};
    *walk = (struct tfs_cell_walk){0};
    TFS_TRY(tfs_selection_spec(selection, selection->version, &walk->arena, &walk->spec, error));
    walk->spec.column_ids = ids;
    walk->spec.column_count = fields;
    walk->spec.limit = limit;
    walk->spec.cells.versions = 1;
    if (selection->key.size > 0) {
        TFS_TRY(begin_row(walk, client, selection, error));
    } else {
        TFS_TRY(tfs_selection_tablets(selection, &walk->arena, &walk->tablet_ids,
                                      &walk->tablet_count, error));
        TFS_TRY(tfs_selection_snapshot(client, selection, &walk->tablet_ids, &walk->tablet_count,
                                       &walk->snapshot, error));
    }
    if (walk->snapshot != NULL)
        walk->version = walk->spec.version = tfs_snapshot_version(walk->snapshot);
    return 0;
}

void tfs_cell_walk_destroy(struct tfs_cell_walk *walk)
{
    tfs_batch_destroy(walk->row);
    tfs_snapshot_destroy(walk->snapshot);
    tfs_buffer_destroy(&walk->upper);
    tfs_arena_destroy(&walk->arena);
}

int tfs_cell_walk(const struct tfs_cell_walk *walk, tfs_cell_visitor *visit, void *context,
                  struct tfs_error *error)
{
    int code = walk->row != NULL && walk->row->rows > 0 ? visit(context, walk->row, error) : 0;
    for (size_t i = 0; code == 0 && i < walk->tablet_count; i++) {
        struct tfs_source *source = NULL;
        const struct tfs_batch *cells = NULL;
        code = tfs_snapshot_scan(walk->snapshot, walk->tablet_ids[i], &walk->spec, &source, error);
        while (code == 0 && (code = source->next(source, &cells, error)) == 0 && cells != NULL)
            code = visit(context, cells, error);
        tfs_source_destroy(source);
    }
    return code == TFS_WALK_ENOUGH ? 0 : code;
}
