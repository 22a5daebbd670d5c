/* Major delta compaction. Rows keep their numbers and pages, so the other columns, the index, the
 * bloom file and the DeltaMem stay as they are. Deletes stay redo, until a merge drops their rows.
 */
#include "engine/compact/steps.h"
#include "engine/rowset/breadth.h"
#include "engine/rowset/builder.h"

#include <stdlib.h>

#define MAX_FOLDED_PAGE_BYTES (2 * TFS_PAGE_BYTES)

struct fold {
    struct tfs_site *site;
    const struct tfs_rowset *input;
    struct tfs_arena arena;
    struct tfs_projection projection;
    struct tfs_cfile_writer **cfiles;
    struct tfs_fold_reader reader;
    struct tfs_delta_writer undo, redo;
    struct tfs_buffer file;
    struct tfs_turn turn;
};

static int choose_columns(struct fold *fold, const struct tfs_schema *schema,
                          struct tfs_error *error)
{
    const tfs_parts *redo = &fold->input->parts[TFS_PART_REDO];
    uint64_t mask = 0;
    for (size_t i = 0; i < redo->count; i++)
        mask |= redo->items[i].deltas.column_mask;
    uint32_t *ids = TFS_ARENA_NEW(&fold->arena, uint32_t, schema->column_count);
    if (ids == NULL)
        return tfs_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct tfs_column *column = &schema->columns[i];
        if (column->in_key || (mask & tfs_column_bit(column->id)) == 0)
            continue;
        if (tfs_rowset_base(fold->input, column->id) == NULL)
            return tfs_fail(error, EFBIG, "the rowset lacks column %s", column->name);
        ids[count++] = column->id;
    }
    return tfs_projection_make(schema, ids, count, &fold->arena, &fold->projection, error);
}

static int fold_page(struct fold *fold, struct tfs_error *error)
{
    struct tfs_fold_reader *reader = &fold->reader;
    TFS_TRY(tfs_fold_reader_next(reader, error));
    const struct tfs_batch *page = reader->base.batch;
    if (reader->end - reader->start < page->rows ||
        (page->rows > 1 && tfs_batch_row_bytes(page, 0, page->rows) > MAX_FOLDED_PAGE_BYTES))
        return tfs_fail(error, EFBIG, "a page would grow too large");
    for (size_t i = 0; i < reader->undo.count; i++)
        TFS_TRY(tfs_delta_write(&fold->undo, &reader->undo.items[i].change, error));
    for (size_t i = 0; i < fold->projection.count; i++)
        TFS_TRY(
            tfs_cfile_writer_add_page(fold->cfiles[i], &page->vectors[i], 0, page->rows, error));
    for (uint32_t row = 0; row < page->rows; row++) {
        struct tfs_change deletion = {.row = reader->page_start + row,
                                      .kind = TFS_CHANGE_DELETE,
                                      .version = reader->deleted_at[row]};
        if (deletion.version != TFS_LATEST)
            TFS_TRY(tfs_delta_write(&fold->redo, &deletion, error));
    }
    return 0;
}

static int replace_column(struct fold *fold, size_t column, struct tfs_rowset *output,
                          struct tfs_error *error)
{
    fold->file.size = 0;
    TFS_TRY(tfs_cfile_writer_finish(fold->cfiles[column], &fold->file, error));
    tfs_parts written = {0};
    struct tfs_part *part = tfs_rowset_base(output, fold->projection.columns[column].id);
    int code = tfs_site_store(fold->site, output->id, TFS_PART_BASE, *part,
                              tfs_buffer_slice(&fold->file), &written, error);
    if (code == 0) {
        struct tfs_part old = *part;
        *part = written.items[0];
        written.items[0] = old;
    }
    tfs_parts_destroy(&written);
    return code;
}

static int write_output(struct fold *fold, tfs_rowsets *outputs, struct tfs_error *error)
{
    struct tfs_rowset *output = NULL;
    TFS_TRY(tfs_rowset_copy(fold->input, &output, error));
    TFS_TRY(tfs_rowsets_take(outputs, output, error));
    for (size_t i = 0; i < fold->projection.count; i++)
        TFS_TRY(replace_column(fold, i, output, error));
    const tfs_parts *older = &fold->input->parts[TFS_PART_UNDO];
    tfs_parts_destroy(&output->parts[TFS_PART_UNDO]);
    tfs_parts_destroy(&output->parts[TFS_PART_REDO]);
    TFS_TRY(tfs_delta_writer_finish(&fold->undo, &output->parts[TFS_PART_UNDO], error));
    TFS_TRY(tfs_parts_copy(&output->parts[TFS_PART_UNDO], older, 0, older->count, error));
    return tfs_delta_writer_finish(&fold->redo, &output->parts[TFS_PART_REDO], error);
}

static int run(struct fold *fold, const struct tfs_schema *schema, uint64_t floor,
               tfs_rowsets *outputs, struct tfs_error *error)
{
    struct tfs_runtime *runtime = fold->site->runtime;
    uint64_t page_bytes = 0;
    TFS_TRY(choose_columns(fold, schema, error));
    TFS_TRY(tfs_rowset_add_page_bytes(runtime->cache, fold->input, fold->projection.columns,
                                      fold->projection.count, &page_bytes, error));
    fold->turn = tfs_long_rows_turn(runtime, page_bytes > TFS_LONG_ROW_BYTES ||
                                                 tfs_rowset_has_long_change(fold->input));
    fold->cfiles = TFS_ARENA_NEW(&fold->arena, struct tfs_cfile_writer *, fold->projection.count);
    if (fold->cfiles == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < fold->projection.count; i++)
        TFS_TRY(tfs_cfile_writer_create(&fold->projection.columns[i], 1, &fold->cfiles[i], error));
    TFS_TRY(tfs_fold_reader_open(&fold->reader, runtime->cache, schema, fold->input,
                                 &fold->projection, false, floor, error));
    while (fold->reader.end < fold->input->rows)
        TFS_TRY(fold_page(fold, error));
    return write_output(fold, outputs, error);
}

int tfs_compact_fold(struct tfs_compaction *compaction, struct tfs_site *site,
                     const struct tfs_schema *schema, uint64_t floor, struct tfs_error *error)
{
    struct fold fold = {.site = site, .input = compaction->inputs.items[0]};
    fold.undo = (struct tfs_delta_writer){.site = site,
                                          .rowset_id = fold.input->id,
                                          .kind = TFS_PART_UNDO,
                                          .compression = tfs_delta_compression(schema)};
    fold.redo = fold.undo;
    fold.redo.kind = TFS_PART_REDO;
    int code = run(&fold, schema, floor, &compaction->outputs, error);
    for (size_t i = 0; fold.cfiles != NULL && i < fold.projection.count; i++)
        tfs_cfile_writer_destroy(fold.cfiles[i]);
    tfs_fold_reader_close(&fold.reader);
    tfs_delta_writer_close(&fold.undo);
    tfs_delta_writer_close(&fold.redo);
    tfs_buffer_destroy(&fold.file);
    tfs_arena_destroy(&fold.arena);
    tfs_turn_end(&fold.turn);
    return code;
}
