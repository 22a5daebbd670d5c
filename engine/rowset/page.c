#include "engine/rowset/page.h"

#include <inttypes.h>

struct request {
    struct tfs_cache *cache;
    struct tfs_block *block;
    size_t page;
    const struct tfs_column *columns;
    size_t column_count;
};

int tfs_page_mismatch(const struct tfs_block *block, struct tfs_error *error)
{
    return tfs_fail(error, EIO, "block %" PRIu64 " does not hold what its rowset expects",
                    tfs_block_place(block)->id);
}

int tfs_page_expect(const struct tfs_cfile *cfile, const struct tfs_column *columns,
                    size_t column_count, struct tfs_error *error)
{
    bool same = cfile->index->chunk_count == column_count;
    for (size_t i = 0; same && i < column_count; i++) {
        const struct tfs_cfile_chunk *chunk = &cfile->index->chunks[i];
        same = chunk->column_id == columns[i].id && tfs_type_equal(chunk->type, columns[i].type);
    }
    return same ? 0 : tfs_page_mismatch(cfile->block, error);
}

static void destroy_batch(void *batch)
{
    tfs_batch_destroy(batch);
}

void tfs_page_as_value(struct tfs_batch *batch, struct tfs_cache_value *value)
{
    *value = (struct tfs_cache_value){batch, tfs_batch_bytes(batch), destroy_batch};
}

static int decode(const struct request *request, struct tfs_cfile *cfile, struct tfs_batch **batch,
                  struct tfs_error *error)
{
    TFS_TRY(tfs_cfile_open(request->cache, request->block, cfile, error));
    TFS_TRY(tfs_page_expect(cfile, request->columns, request->column_count, error));
    if (request->page >= cfile->index->page_count)
        return tfs_page_mismatch(request->block, error);
    size_t rows = cfile->index->chunks[0].pages[request->page].rows;
    TFS_TRY(tfs_batch_create(request->columns, request->column_count, rows, 0, batch, error));
    (*batch)->rows = rows;
    for (size_t i = 0; i < request->column_count; i++)
        TFS_TRY(tfs_cfile_read_page(cfile, i, request->page, &(*batch)->vectors[i],
                                    &(*batch)->arena, error));
    return 0;
}

static int load(void *request, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct tfs_cfile cfile = {0};
    struct tfs_batch *batch = NULL;
    int code = decode(request, &cfile, &batch, error);
    tfs_cfile_close(&cfile);
    if (code == 0)
        tfs_page_as_value(batch, value);
    else
        tfs_batch_destroy(batch);
    return code;
}

int tfs_page_get(struct tfs_cache *cache, enum tfs_cache_kind kind, struct tfs_block *block,
                 size_t page, const struct tfs_column *columns, size_t column_count,
                 struct tfs_cache_entry **out, struct tfs_error *error)
{
    struct request request = {cache, block, page, columns, column_count};
    struct tfs_cache_key key = {kind, tfs_block_place(block)->id, page};
    return tfs_cache_get(cache, key, load, &request, out, error);
}
