#include "engine/cfile/cfile.h"

#include "engine/cfile/index.h"
#include "format/parquet/reader.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* What the cache holds: an index or a dictionary, and its memory. */
struct cached {
    union {
        struct tfs_cfile_index index;
        struct tfs_parquet_dictionary dictionary;
    };
    struct tfs_arena arena;
};

static void destroy_cached(void *data)
{
    struct cached *cached = data;
    tfs_arena_destroy(&cached->arena);
    free(cached);
}

/* Ends a load whose result is `code`, and returns that. */
static int hand_to_cache(struct cached *cached, int code, struct tfs_cache_value *value)
{
    if (code != 0)
        destroy_cached(cached);
    else
        *value =
            (struct tfs_cache_value){cached, sizeof *cached + cached->arena.bytes, destroy_cached};
    return code;
}

static int read_block(void *block, uint64_t offset, void *data, size_t size,
                      struct tfs_error *error)
{
    return tfs_block_read(block, offset, data, size, error);
}

static int load_index(void *block, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct cached *cached = calloc(1, sizeof *cached);
    if (cached == NULL)
        return tfs_no_memory(error);
    struct tfs_cfile_bytes file = {tfs_block_place(block)->length, read_block, block};
    return hand_to_cache(cached, tfs_cfile_index_load(&file, &cached->arena, &cached->index, error),
                         value);
}

int tfs_cfile_open(struct tfs_cache *cache, struct tfs_block *block, struct tfs_cfile *cfile,
                   struct tfs_error *error)
{
    *cfile = (struct tfs_cfile){0};
    struct tfs_cache_key key = {TFS_CACHE_CFILE, tfs_block_place(block)->id, 0};
    struct tfs_cache_entry *entry;
    if (tfs_cache_get(cache, key, load_index, block, &entry, error) != 0)
        return tfs_context(error, "block %" PRIu64, key.owner);
    const struct cached *cached = tfs_cache_data(entry);
    *cfile = (struct tfs_cfile){&cached->index, cache, block, entry};
    return 0;
}

void tfs_cfile_close(struct tfs_cfile *cfile)
{
    tfs_cache_release(cfile->entry);
    *cfile = (struct tfs_cfile){0};
}

/* One page on its way from the block. Its owner destroys `stored`. */
struct fetch {
    struct tfs_cfile *cfile;
    const struct tfs_cfile_chunk *chunk;
    struct tfs_buffer stored;
    struct tfs_parquet_page page;
};

static int fetch_page(struct fetch *fetch, uint64_t offset, size_t size, uint32_t crc,
                      struct tfs_error *error)
{
    char *room = tfs_buffer_reserve(&fetch->stored, size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_block_read(fetch->cfile->block, offset, room, size, error));
    return tfs_parquet_page_open(fetch->chunk->type, &fetch->chunk->parquet,
                                 (struct tfs_slice){room, size}, crc, &fetch->page, error);
}

/* `context` is the fetch of the data page that needs it. */
static int load_dictionary(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    const struct fetch *user = context;
    const struct tfs_cfile_chunk *chunk = user->chunk;
    struct cached *cached = calloc(1, sizeof *cached);
    if (cached == NULL)
        return tfs_no_memory(error);
    struct fetch fetch = {.cfile = user->cfile, .chunk = chunk};
    int code = fetch_page(&fetch, chunk->offset, chunk->parquet.dictionary_bytes,
                          chunk->parquet.dictionary_crc, error);
    if (code == 0)
        code =
            tfs_parquet_dictionary_decode(&fetch.page, &cached->arena, &cached->dictionary, error);
    tfs_buffer_destroy(&fetch.stored);
    return hand_to_cache(cached, code, value);
}

static int decode_page(struct fetch *fetch, size_t rows, struct tfs_vector *out,
                       struct tfs_arena *arena, struct tfs_error *error)
{
    if (!tfs_parquet_page_needs_dictionary(&fetch->page))
        return tfs_parquet_page_decode(&fetch->page, rows, NULL, out, arena, error);
    const struct tfs_cfile *cfile = fetch->cfile;
    struct tfs_cache_key key = {TFS_CACHE_DICTIONARY, tfs_block_place(cfile->block)->id,
                                (uint64_t)(fetch->chunk - cfile->index->chunks)};
    struct tfs_cache_entry *entry;
    if (tfs_cache_get(cfile->cache, key, load_dictionary, fetch, &entry, error) != 0)
        return tfs_context(error, "its dictionary");
    const struct cached *cached = tfs_cache_data(entry);
    int code = tfs_parquet_page_decode(&fetch->page, rows, &cached->dictionary, out, arena, error);
    tfs_cache_release(entry);
    return code;
}

int tfs_cfile_read_page(struct tfs_cfile *cfile, size_t chunk, size_t page, struct tfs_vector *out,
                        struct tfs_arena *arena, struct tfs_error *error)
{
    assert(chunk < cfile->index->chunk_count && page < cfile->index->page_count);
    struct fetch fetch = {.cfile = cfile, .chunk = &cfile->index->chunks[chunk]};
    const struct tfs_cfile_page *place = &fetch.chunk->pages[page];
    int code = 0;
    if (tfs_type_storage(fetch.chunk->type) != tfs_type_storage(out->type))
        code = tfs_fail(error, EIO, "it holds %s where %s is expected",
                        tfs_type_name(fetch.chunk->type).text, tfs_type_name(out->type).text);
    if (code == 0)
        code = fetch_page(&fetch, place->offset, place->stored_bytes, place->crc, error);
    if (code == 0)
        code = decode_page(&fetch, place->rows, out, arena, error);
    tfs_buffer_destroy(&fetch.stored);
    if (code != 0)
        return tfs_context(error, "block %" PRIu64 ", chunk %zu, page %zu",
                           tfs_block_place(cfile->block)->id, chunk, page);
    return 0;
}
