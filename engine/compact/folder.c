/* Applies redo to base pages, turning it into undo. */
#include "engine/compact/steps.h"

#include <stdlib.h>

int tfs_folder_open(struct tfs_folder *folder, struct tfs_cache *cache,
                    const struct tfs_schema *schema, const struct tfs_rowset *rowset,
                    const struct tfs_projection *projection, bool with_keys, uint64_t floor,
                    struct tfs_error *error)
{
    *folder = (struct tfs_folder){.projection = projection, .floor = floor};
    TFS_TRY(tfs_index_open(cache, schema, rowset, &folder->index, error));
    TFS_TRY(tfs_base_reader_open(&folder->index, projection->columns, projection->count, with_keys,
                                 &folder->base, error));
    folder->deleted_at = calloc(folder->base.batch->capacity, sizeof *folder->deleted_at);
    if (folder->deleted_at == NULL)
        return tfs_no_memory(error);
    return tfs_delta_cursors_add_all(&folder->redo, cache, &rowset->parts[TFS_PART_REDO], error);
}

void tfs_folder_close(struct tfs_folder *folder)
{
    tfs_delta_cursors_close(&folder->redo);
    tfs_base_reader_close(&folder->base);
    tfs_index_close(&folder->index);
    tfs_buffer_destroy(&folder->scratch);
    free(folder->deleted_at);
    free(folder->undo.items);
}

static int fold_change(struct tfs_folder *folder, const struct tfs_change *change,
                       struct tfs_error *error)
{
    struct tfs_batch *batch = folder->base.batch;
    size_t row = change->row - folder->page_start;
    if (change->kind == TFS_CHANGE_DELETE) {
        folder->deleted_at[row] = change->version;
        return 0;
    }
    struct tfs_buffer *replaced = change->version > folder->floor ? &folder->scratch : NULL;
    folder->scratch.size = 0;
    TFS_TRY(tfs_cells_apply(change->cells, folder->projection, batch, row, replaced, error));
    TFS_TRY(tfs_buffer_check(&folder->scratch, error));
    if (folder->scratch.size == 0)
        return 0;
    struct tfs_undone undone = {*change, folder->undo.count};
    undone.change.cells = tfs_buffer_slice(&folder->scratch);
    if (!tfs_arena_keep(&batch->arena, &undone.change.cells))
        return tfs_no_memory(error);
    return TFS_PUSH(&folder->undo, undone, error);
}

static int compare_undone(const void *a, const void *b)
{
    const struct tfs_undone *left = a;
    const struct tfs_undone *right = b;
    int order = TFS_ORDER(left->change.row, right->change.row);
    return order != 0 ? order : TFS_ORDER(right->order, left->order);
}

int tfs_folder_next(struct tfs_folder *folder, struct tfs_error *error)
{
    size_t page = tfs_index_page_of(&folder->index, folder->end);
    folder->page_start = tfs_index_first_row(&folder->index, page);
    folder->start = folder->end;
    folder->end = tfs_delta_cursors_reach(&folder->redo, folder->start,
                                          tfs_index_first_row(&folder->index, page + 1));
    folder->undo.count = 0;
    TFS_TRY(tfs_base_reader_page(&folder->base, page, error));
    for (size_t row = 0; row < folder->base.batch->rows; row++)
        folder->deleted_at[row] = TFS_LATEST;

    for (size_t i = 0; i < folder->redo.count; i++) {
        const struct tfs_change *change;
        do {
            TFS_TRY(
                tfs_delta_next(&folder->redo.items[i], folder->start, folder->end, &change, error));
            if (change != NULL)
                TFS_TRY(fold_change(folder, change, error));
        } while (change != NULL);
    }
    if (folder->undo.count > 0)
        qsort(folder->undo.items, folder->undo.count, sizeof *folder->undo.items, compare_undone);
    return 0;
}
