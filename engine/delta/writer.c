/* Writes undo and redo files. */
#include "engine/delta/file.h"
#include "engine/rowset/reserved.h"

enum {
    PAGE_CHANGES = 2048
};
/* A look-up of one row decodes a whole page. */
#define PAGE_CELL_BYTES (128 * TFS_KIB)

void tfs_delta_columns(struct tfs_column columns[TFS_DELTA_COLUMNS],
                       enum tfs_compression compression)
{
    columns[TFS_DELTA_ROW] = tfs_reserved_column(TFS_ROW_NUMBER_COLUMN, TFS_BIGINT, compression);
    columns[TFS_DELTA_VERSION] = tfs_reserved_column(TFS_VERSION_COLUMN, TFS_BIGINT, compression);
    columns[TFS_DELTA_KIND] = tfs_reserved_column(TFS_KIND_COLUMN, TFS_TINYINT, compression);
    columns[TFS_DELTA_CELLS] = tfs_reserved_column(TFS_CELLS_COLUMN, TFS_BINARY, compression);
    columns[TFS_DELTA_VERSION].encoding = TFS_ENCODING_AUTO;
}

static int begin_file(struct tfs_delta_writer *writer, struct tfs_error *error)
{
    struct tfs_column columns[TFS_DELTA_COLUMNS];
    tfs_delta_columns(columns, writer->compression);
    writer->summary = (struct tfs_delta_summary){.min_version = UINT64_MAX};
    if (writer->page == NULL)
        TFS_TRY(
            tfs_batch_create(columns, TFS_DELTA_COLUMNS, PAGE_CHANGES, 0, &writer->page, error));
    return tfs_cfile_writer_create(columns, TFS_DELTA_COLUMNS, &writer->cfile, error);
}

static int end_page(struct tfs_delta_writer *writer, struct tfs_error *error)
{
    struct tfs_batch *page = writer->page;
    if (page->rows > 0)
        TFS_TRY(tfs_cfile_writer_add_page(writer->cfile, page->vectors, 0, page->rows, error));
    page->rows = 0;
    tfs_arena_destroy(&page->arena);
    return 0;
}

static int end_file(struct tfs_delta_writer *writer, struct tfs_error *error)
{
    TFS_TRY(end_page(writer, error));
    struct tfs_buffer file = {0};
    int code = tfs_cfile_writer_finish(writer->cfile, &file, error);
    tfs_cfile_writer_destroy(writer->cfile);
    writer->cfile = NULL;
    if (code == 0)
        code = tfs_site_store(writer->site, writer->rowset_id, writer->kind,
                              (struct tfs_part){.deltas = writer->summary}, tfs_buffer_slice(&file),
                              &writer->files, error);
    tfs_buffer_destroy(&file);
    return code;
}

static void summarise(struct tfs_delta_summary *summary, const struct tfs_change *change)
{
    summary->min_version = TFS_MIN(summary->min_version, change->version);
    summary->max_version = TFS_MAX(summary->max_version, change->version);
    summary->changes++;
    summary->updates += change->kind == TFS_CHANGE_UPDATE;
    summary->cell_bytes += change->cells.size;
    summary->column_mask |= tfs_cells_mask(change->cells);
}

int tfs_delta_write(struct tfs_delta_writer *writer, const struct tfs_change *change,
                    struct tfs_error *error)
{
    if (change->kind == TFS_CHANGE_UPDATE && change->cells.size == 0)
        return 0;
    if (writer->cfile == NULL)
        TFS_TRY(begin_file(writer, error));
    struct tfs_batch *page = writer->page;
    struct tfs_slice cells = change->cells;
    bool ends_page = cells.size > PAGE_CELL_BYTES; /* so they need no copy */
    if (!ends_page && !tfs_arena_keep(&page->arena, &cells))
        return tfs_no_memory(error);
    page->vectors[TFS_DELTA_ROW].integers[page->rows] = change->row;
    page->vectors[TFS_DELTA_VERSION].integers[page->rows] = (int64_t)change->version;
    page->vectors[TFS_DELTA_KIND].integers[page->rows] = change->kind;
    page->vectors[TFS_DELTA_CELLS].bytes[page->rows++] = cells;
    summarise(&writer->summary, change);

    if (tfs_delta_weight(&writer->summary) >= TFS_DELTA_FILE_BYTES)
        return end_file(writer, error);
    bool full = ends_page || page->rows == page->capacity || page->arena.bytes > PAGE_CELL_BYTES;
    return full ? end_page(writer, error) : 0;
}

int tfs_delta_writer_finish(struct tfs_delta_writer *writer, tfs_parts *parts,
                            struct tfs_error *error)
{
    if (writer->cfile != NULL)
        TFS_TRY(end_file(writer, error));
    return tfs_parts_copy(parts, &writer->files, 0, writer->files.count, error);
}

int tfs_delta_writer_amend(struct tfs_delta_writer *writer, const struct tfs_rowset *rowset,
                           tfs_rowsets *amended, struct tfs_error *error)
{
    if (writer->cfile == NULL && writer->files.count == 0)
        return 0;
    struct tfs_rowset *copy = NULL;
    TFS_TRY(tfs_rowset_copy(rowset, &copy, error));
    TFS_TRY(tfs_rowsets_take(amended, copy, error));
    return tfs_delta_writer_finish(writer, &copy->parts[writer->kind], error);
}

void tfs_delta_writer_close(struct tfs_delta_writer *writer)
{
    tfs_cfile_writer_destroy(writer->cfile);
    tfs_batch_destroy(writer->page);
    tfs_parts_destroy(&writer->files);
    *writer = (struct tfs_delta_writer){0};
}
