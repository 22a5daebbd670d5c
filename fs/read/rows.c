/* Rows as text. A table's or tablet's file is mapped at open and formatted as it is read. */
#include "fs/read/rows.h"

#include "cluster/client/inspect.h"
#include "fs/read/spool.h"
#include "fs/read/text_window.h"

#include <stdlib.h>

struct text_file {
    struct tfs_content content;
    struct tfs_text_query *query;
    struct tfs_buffer header;
    struct tfs_text_map map;
    struct tfs_text_window *window;
};

static int read_text_file(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                          struct tfs_error *error)
{
    struct text_file *file = TFS_CONTAINER(content, struct text_file, content);
    size_t done = 0;
    if (offset < file->header.size) {
        done = TFS_MIN(size, file->header.size - offset);
        memcpy(data, file->header.data + offset, done);
    }
    if (done == size)
        return 0;
    return tfs_text_window_read(file->window, offset + done - file->header.size, data + done,
                                size - done, error);
}

static int lend_text_file(struct tfs_content *content, uint64_t offset, size_t size,
                          tfs_borrower *borrow, void *context, struct tfs_error *error)
{
    struct text_file *file = TFS_CONTAINER(content, struct text_file, content);
    if (offset < file->header.size)
        return ENOTSUP;
    return tfs_text_window_lend(file->window, offset - file->header.size, size, borrow, context,
                                error);
}

static void destroy_text_file(struct tfs_content *content)
{
    struct text_file *file = TFS_CONTAINER(content, struct text_file, content);
    tfs_text_window_destroy(file->window);
    tfs_text_map_destroy(&file->map);
    tfs_buffer_destroy(&file->header);
    tfs_text_query_destroy(file->query);
    free(file);
}

static int lay_out(struct text_file *file, const struct tfs_text_query *query,
                   struct tfs_error *error)
{
    TFS_TRY(tfs_text_query_header(query, &file->header, error));
    TFS_TRY(tfs_text_map_build(query, &file->map, error));
    file->content.size = file->header.size + file->map.bytes;
    return tfs_text_window_create(query, &file->map, &file->window, error);
}

/* Takes the query, even on failure. */
static int open_mapped(struct tfs_text_query *query, struct tfs_content **out,
                       struct tfs_error *error)
{
    struct text_file *file = malloc(sizeof *file);
    if (file == NULL) {
        tfs_text_query_destroy(query);
        return tfs_no_memory(error);
    }
    *file = (struct text_file){.content = {0, read_text_file, destroy_text_file, lend_text_file},
                               .query = query};
    int code = lay_out(file, query, error);
    if (code != 0) {
        destroy_text_file(&file->content);
        return code;
    }
    *out = &file->content;
    return 0;
}

struct copy {
    const struct tfs_text_query *query;
    struct tfs_inspection *inspection;
    struct tfs_spool spool;
    uint64_t rows;
};

static int spool_batch(void *context, struct tfs_printer *printer, const struct tfs_batch *batch,
                       struct tfs_error *error)
{
    struct copy *copy = context;
    TFS_TRY(tfs_print_rows(printer, batch, 0, batch->rows, &copy->spool.bytes, error));
    copy->rows += batch->rows;
    return tfs_spool_drain(&copy->spool, error);
}

static int spool_rowset(struct copy *copy, uint64_t rowset_id, struct tfs_error *error)
{
    const struct tfs_text_query *query = copy->query;
    if (query->tablet_count == 0)
        return 0;
    TFS_TRY(tfs_snapshot_inspect(query->snapshot, query->tablet_ids[0], &copy->inspection, error));
    struct tfs_source *source;
    TFS_TRY(tfs_inspection_scan(copy->inspection, rowset_id, &query->spec, &source, error));
    return tfs_text_query_visit(query, source, spool_batch, copy, error);
}

static int spool_first(struct copy *copy, uint64_t limit, struct tfs_error *error)
{
    const struct tfs_text_query *query = copy->query;
    struct tfs_scan_spec spec = query->spec;
    for (size_t i = 0; i < query->tablet_count && copy->rows < limit; i++) {
        struct tfs_source *source;
        spec.limit = limit - copy->rows;
        TFS_TRY(tfs_snapshot_scan(query->snapshot, query->tablet_ids[i], &spec, &source, error));
        TFS_TRY(tfs_text_query_visit(query, source, spool_batch, copy, error));
    }
    return 0;
}

/* Two kinds of file are written out at once. A rowset can be read only through an inspection, which
 * an idle reader must not hold. And only a scan from the start can tell where a limit falls. Takes
 * the query, even on failure. */
static int open_spooled(struct tfs_text_query *query, const struct tfs_selection *selection,
                        struct tfs_content **out, struct tfs_error *error)
{
    struct copy copy = {.query = query, .spool.runtime = query->runtime};
    int code = tfs_text_query_header(query, &copy.spool.bytes, error);
    if (code == 0)
        code = selection->one_rowset ? spool_rowset(&copy, selection->rowset_id, error)
                                     : spool_first(&copy, selection->limit, error);
    if (code == 0)
        code = tfs_spool_finish(&copy.spool, out, error);
    tfs_spool_destroy(&copy.spool);
    tfs_inspection_destroy(copy.inspection);
    tfs_text_query_destroy(query);
    return code;
}

int tfs_open_text(struct tfs_client *client, const struct tfs_selection *selection,
                  struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    struct tfs_text_query *query;
    TFS_TRY(tfs_text_query_create(client, selection, &query, error));
    *version = query->spec.version;
    if (selection->one_rowset || selection->limited)
        return open_spooled(query, selection, out, error);
    return open_mapped(query, out, error);
}
