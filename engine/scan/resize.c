#include "engine/scan/resize.h"

#include "column/gather.h"
#include "engine/rowset/reader.h"
#include "engine/scan/changes.h"
#include "format/print/printer.h"

#include <stdlib.h>

struct resize {
    const struct tfs_read *read;
    size_t page;
    uint32_t start, end; /* its rows */
    struct tfs_index index;
    struct tfs_base_reader base; /* its batch holds the changed rows */
    struct tfs_printer *printer;
    struct tfs_arena arena;
    /* For each row of the page. */
    bool *changed, *dead;
    uint32_t *places; /* in the batch */
    uint32_t *picks;  /* room for a list of rows */
};

static int mark(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    (void)error;
    struct resize *resize = context;
    resize->changed[change->row - resize->start] = true;
    return 0;
}

static int apply(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct resize *resize = context;
    uint32_t place = resize->places[change->row - resize->start];
    if (change->kind != TFS_CHANGE_UPDATE)
        resize->dead[place] = change->kind == TFS_CHANGE_DELETE;
    return tfs_cells_apply(change->cells, &resize->read->projection, resize->base.batch, place,
                           NULL, error);
}

/* `all` is false, and nothing is visited, if there are too many changes. */
static int visit_changes(struct resize *resize, tfs_change_visitor *visit, bool *all,
                         struct tfs_error *error)
{
    struct tfs_changes changes;
    int code = tfs_changes_open(resize->read, resize->index.rowset, &changes, error);
    *all = code == 0 && tfs_changes_reach(&changes, resize->start, resize->end) == resize->end;
    if (*all)
        code = tfs_changes_visit(&changes, resize->start, resize->end, visit, resize, error);
    tfs_changes_close(&changes);
    return code;
}

static int prepare(struct resize *resize, struct tfs_error *error)
{
    const struct tfs_projection *projection = &resize->read->projection;
    resize->start = tfs_index_first_row(&resize->index, resize->page);
    resize->end = tfs_index_first_row(&resize->index, resize->page + 1);
    size_t rows = resize->end - resize->start;
    resize->changed = TFS_ARENA_NEW(&resize->arena, bool, rows);
    resize->dead = TFS_ARENA_NEW(&resize->arena, bool, rows);
    resize->places = TFS_ARENA_NEW(&resize->arena, uint32_t, rows);
    resize->picks = TFS_ARENA_NEW(&resize->arena, uint32_t, rows);
    const char **names = TFS_ARENA_NEW(&resize->arena, const char *, projection->count);
    if (resize->changed == NULL || resize->dead == NULL || resize->places == NULL ||
        resize->picks == NULL || names == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < projection->count; i++)
        names[i] = projection->columns[i].name;
    TFS_TRY(tfs_printer_create(&tfs_rfc_4180, names, projection->count, false, &resize->printer,
                               error));
    return tfs_base_reader_open(&resize->index, projection->columns, projection->count, false,
                                &resize->base, error);
}

static int pick_changed_rows(struct resize *resize, struct tfs_error *error)
{
    struct tfs_base_reader *base = &resize->base;
    struct tfs_batch *batch = base->batch;
    uint32_t count = 0;
    for (uint32_t row = 0; row < resize->end - resize->start; row++) {
        resize->picks[count] = row;
        resize->places[row] = count;
        count += resize->changed[row];
    }
    batch->rows = count;
    for (size_t i = 0; count > 0 && i < base->column_count; i++)
        TFS_TRY(tfs_base_pick(&resize->index, &base->columns[i], &base->cfiles[i], resize->page,
                              resize->picks, count, &batch->vectors[i], &batch->arena, error));
    return 0;
}

static void drop_dead_rows(struct resize *resize)
{
    struct tfs_batch *batch = resize->base.batch;
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        resize->picks[count] = row;
        count += !resize->dead[row];
    }
    if (count < batch->rows)
        tfs_batch_keep(batch, resize->picks, count);
}

static int adjust(struct resize *resize, struct tfs_segment *segment, struct tfs_error *error)
{
    TFS_TRY(prepare(resize, error));
    TFS_TRY(visit_changes(resize, mark, &segment->measured, error));
    if (!segment->measured)
        return 0;
    const struct tfs_batch *batch = resize->base.batch;
    uint64_t bytes;
    TFS_TRY(pick_changed_rows(resize, error));
    TFS_TRY(tfs_measure_rows(resize->printer, batch, 0, batch->rows, &bytes, error));
    segment->rows -= batch->rows;
    segment->csv_bytes -= bytes;

    TFS_TRY(visit_changes(resize, apply, &segment->measured, error));
    drop_dead_rows(resize);
    TFS_TRY(tfs_measure_rows(resize->printer, batch, 0, batch->rows, &bytes, error));
    segment->rows += batch->rows;
    segment->csv_bytes += bytes;
    return 0;
}

int tfs_resize_page(const struct tfs_read *read, const struct tfs_rowset *rowset, size_t page,
                    struct tfs_segment *segment, struct tfs_error *error)
{
    const struct tfs_layout *layout = read->layout;
    struct resize resize = {.read = read, .page = page};
    int code = tfs_index_open(layout->runtime->cache, layout->schema, rowset, &resize.index, error);
    if (code == 0)
        code = adjust(&resize, segment, error);
    tfs_printer_destroy(resize.printer);
    tfs_base_reader_close(&resize.base);
    tfs_index_close(&resize.index);
    tfs_arena_destroy(&resize.arena);
    return code;
}
