#include "fs/read/cells.h"

#include "base/list.h"
#include "column/wide.h"
#include "format/wide/printer.h"
#include "format/wide/reader.h"
#include "fs/read/cell_walk.h"
#include "fs/read/spool.h"

#include <stdlib.h>

/* The vectors of a walk. */
enum {
    ROW,
    COLUMN,
    VALUE,
    FIELDS
};

static int refuse_absent(struct tfs_error *error)
{
    return tfs_fail(error, ENOENT, "there is no such row or cell");
}

static int note_cell(void *exist, const struct tfs_batch *cells, struct tfs_error *error)
{
    (void)cells, (void)error;
    *(bool *)exist = true;
    return TFS_WALK_ENOUGH;
}

int tfs_cells_exist(struct tfs_client *client, const struct tfs_selection *selection, bool *exist,
                    uint64_t *version, struct tfs_error *error)
{
    struct tfs_cell_walk walk;
    *exist = false;
    int code = tfs_cell_walk_begin(&walk, client, selection, 0, 1, error);
    if (code == 0)
        code = tfs_cell_walk(&walk, note_cell, exist, error);
    *version = walk.version;
    tfs_cell_walk_destroy(&walk);
    return code;
}

static int copy_value(void *out, const struct tfs_batch *cells, struct tfs_error *error)
{
    struct tfs_buffer bytes = {0};
    tfs_buffer_put(&bytes, cells->vectors[VALUE].bytes[0].data,
                   cells->vectors[VALUE].bytes[0].size);
    TFS_TRY(tfs_content_from_buffer(&bytes, out, error));
    return TFS_WALK_ENOUGH;
}

int tfs_open_cell(struct tfs_client *client, const struct tfs_selection *selection,
                  struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    struct tfs_cell_walk walk;
    *out = NULL;
    int code = tfs_cell_walk_begin(&walk, client, selection, FIELDS, 1, error);
    if (code == 0)
        code = tfs_cell_walk(&walk, copy_value, out, error);
    *version = walk.version;
    tfs_cell_walk_destroy(&walk);
    return code == 0 && *out == NULL ? refuse_absent(error) : code;
}

/* The columns that the first rows use, in order. */
struct survey {
    uint64_t rows_left;
    bool begun;
    struct tfs_buffer row;
    TFS_LIST(struct tfs_slice) columns;
    struct tfs_arena arena;
};

static int add_column(struct survey *survey, struct tfs_slice column, struct tfs_error *error)
{
    size_t low = 0;
    for (size_t high = survey->columns.count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = tfs_slice_compare(column, survey->columns.items[middle]);
        if (order == 0)
            return 0;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    if (survey->columns.count == TFS_MAX_HEADER_CELLS)
        return tfs_fail(error, EFBIG,
                        "the rows use more than the %d columns that a header may name; choose some "
                        "with select/, or read rows.jsonl or cells.csv",
                        TFS_MAX_HEADER_CELLS);
    TFS_TRY(TFS_RESERVE(&survey->columns, 1, error));
    if (!tfs_arena_keep(&survey->arena, &column))
        return tfs_no_memory(error);
    struct tfs_slice *place = survey->columns.items + low;
    memmove(place + 1, place, (survey->columns.count++ - low) * sizeof *place);
    *place = column;
    return 0;
}

static int survey_cells(void *context, const struct tfs_batch *cells, struct tfs_error *error)
{
    struct survey *survey = context;
    for (size_t i = 0; i < cells->rows; i++) {
        struct tfs_slice row = cells->vectors[ROW].bytes[i];
        if (!survey->begun || !tfs_slice_equal(row, tfs_buffer_slice(&survey->row))) {
            if (survey->rows_left-- == 0)
                return TFS_WALK_ENOUGH;
            survey->begun = true;
            survey->row.size = 0;
            tfs_buffer_put(&survey->row, row.data, row.size);
            TFS_TRY(tfs_buffer_check(&survey->row, error));
        }
        TFS_TRY(add_column(survey, cells->vectors[COLUMN].bytes[i], error));
    }
    return 0;
}

struct printing {
    struct tfs_text_format format;
    struct tfs_cell_walk walk;
    struct survey survey;
    struct tfs_wide_printer *printer;
    struct tfs_spool spool;
};

static int print_cells(void *context, const struct tfs_batch *cells, struct tfs_error *error)
{
    struct printing *printing = context;
    TFS_TRY(tfs_wide_print(printing->printer, cells, &printing->spool.bytes, error));
    TFS_TRY(tfs_spool_drain(&printing->spool, error));
    return tfs_wide_printer_is_full(printing->printer) ? TFS_WALK_ENOUGH : 0;
}

static int check_view(const struct tfs_selection *selection, struct tfs_error *error)
{
    if (selection->cells.versions != 1)
        return tfs_fail(
            error, EINVAL,
            "a line for each row has one version of a cell; versions/ is for cells.csv");
    if (selection->column_count > 1 ||
        (selection->column_count == 1 && selection->column_ids[0] != TFS_WIDE_ID(TFS_WIDE_ROW)))
        return tfs_fail(error, EINVAL,
                        "a line for each row has row, and columns as family:qualifier; select/ "
                        "finds the other fields in cells.csv");
    return 0;
}

static int print_rows(struct printing *printing, struct tfs_client *client,
                      const struct tfs_selection *selection, struct tfs_error *error)
{
    static const struct tfs_slice none[1];
    uint64_t limit = selection->limited ? selection->limit : UINT64_MAX;
    bool only_rows = selection->column_count > 0 && selection->cell_column_count == 0;
    const struct tfs_slice *columns = only_rows ? none : selection->cell_columns;
    size_t count = selection->cell_column_count;
    TFS_TRY(check_view(selection, error));
    TFS_TRY(tfs_selection_format(selection, &printing->format, error));
    TFS_TRY(tfs_cell_walk_begin(&printing->walk, client, selection, FIELDS, 0, error));
    if (columns == NULL && selection->syntax != TFS_SYNTAX_JSONL) {
        printing->survey.rows_left = limit;
        TFS_TRY(tfs_cell_walk(&printing->walk, survey_cells, &printing->survey, error));
        columns = printing->survey.columns.items;
        count = printing->survey.columns.count;
    }
    struct tfs_style style = tfs_text_format_style(&printing->format);
    TFS_TRY(tfs_wide_printer_create(&style, columns, count, limit, &printing->spool.bytes,
                                    &printing->printer, error));
    TFS_TRY(tfs_cell_walk(&printing->walk, print_cells, printing, error));
    if (selection->key.size > 0 && tfs_wide_printer_lines(printing->printer) == 0)
        return refuse_absent(error);
    return tfs_wide_print_end(printing->printer, &printing->spool.bytes, error);
}

int tfs_open_wide_rows(struct tfs_client *client, const struct tfs_selection *selection,
                       struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    struct printing printing = {.spool.runtime = tfs_client_runtime(client)};
    int code = print_rows(&printing, client, selection, error);
    if (code == 0)
        code = tfs_spool_finish(&printing.spool, out, error);
    *version = printing.walk.version;
    tfs_spool_destroy(&printing.spool);
    tfs_wide_printer_destroy(printing.printer);
    tfs_buffer_destroy(&printing.survey.row);
    free(printing.survey.columns.items);
    tfs_arena_destroy(&printing.survey.arena);
    tfs_cell_walk_destroy(&printing.walk);
    return code;
}
