/* Applies redo to base pages, turning it into undo. */
#include "engine/compact/steps.h"

#include <stdlib.h>

int tfs_fold_reader_open(struct tfs_fold_reader *reader, struct tfs_cache *cache,
                         const struct tfs_schema *schema, const struct tfs_rowset *rowset,
                         const struct tfs_projection *projection, bool with_keys, uint64_t floor,
                         struct tfs_error *error)
{
    *reader = (struct tfs_fold_reader){.projection = projection, .floor = floor};
    TFS_TRY(tfs_index_open(cache, schema, rowset, &reader->index, error));
    TFS_TRY(tfs_base_reader_open(&reader->index, projection->columns, projection->count, with_keys,
                                 &reader->base, error));
    reader->deleted_at = calloc(reader->base.batch->capacity, sizeof *reader->deleted_at);
    if (reader->deleted_at == NULL)
        return tfs_no_memory(error);
    return tfs_delta_cursors_add_all(&reader->redo, cache, &rowset->parts[TFS_PART_REDO], error);
}

void tfs_fold_reader_close(struct tfs_fold_reader *reader)
{
    tfs_delta_cursors_close(&reader->redo);
    tfs_base_reader_close(&reader->base);
    tfs_index_close(&reader->index);
    tfs_buffer_destroy(&reader->scratch);
    free(reader->deleted_at);
    free(reader->undo.items);
}

static int fold_change(struct tfs_fold_reader *reader, const struct tfs_change *change,
                       struct tfs_error *error)
{
    struct tfs_batch *batch = reader->base.batch;
    size_t row = change->row - reader->page_start;
    if (change->kind == TFS_CHANGE_DELETE) {
        reader->deleted_at[row] = change->version;
        return 0;
    }
    struct tfs_buffer *replaced = change->version > reader->floor ? &reader->scratch : NULL;
    reader->scratch.size = 0;
    TFS_TRY(tfs_cells_apply(change->cells, reader->projection, batch, row, replaced, error));
    TFS_TRY(tfs_buffer_check(&reader->scratch, error));
    if (reader->scratch.size == 0)
        return 0;
    struct tfs_undone undone = {*change, reader->undo.count};
    undone.change.cells = tfs_buffer_slice(&reader->scratch);
    if (!tfs_arena_keep(&batch->arena, &undone.change.cells))
        return tfs_no_memory(error);
    return TFS_PUSH(&reader->undo, undone, error);
}

static int compare_undone(const void *a, const void *b)
{
    const struct tfs_undone *left = a;
    const struct tfs_undone *right = b;
    int order = TFS_ORDER(left->change.row, right->change.row);
    return order != 0 ? order : TFS_ORDER(right->order, left->order);
}

int tfs_fold_reader_next(struct tfs_fold_reader *reader, struct tfs_error *error)
{
    size_t page = tfs_index_page_of(&reader->index, reader->end);
    reader->page_start = tfs_index_first_row(&reader->index, page);
    reader->start = reader->end;
    reader->end = tfs_delta_cursors_reach(&reader->redo, reader->start,
                                          tfs_index_first_row(&reader->index, page + 1));
    reader->undo.count = 0;
    TFS_TRY(tfs_base_reader_page(&reader->base, page, error));
    for (size_t row = 0; row < reader->base.batch->rows; row++)
        reader->deleted_at[row] = TFS_LATEST;

    for (size_t i = 0; i < reader->redo.count; i++) {
        const struct tfs_change *change;
        do {
            TFS_TRY(
                tfs_delta_next(&reader->redo.items[i], reader->start, reader->end, &change, error));
            if (change != NULL)
                TFS_TRY(fold_change(reader, change, error));
        } while (change != NULL);
    }
    reader->scratch.size = 0;
    tfs_buffer_trim(&reader->scratch);
    if (reader->undo.count > 0)
        qsort(reader->undo.items, reader->undo.count, sizeof *reader->undo.items, compare_undone);
    return 0;
}
