/* Checks a CFile's stored bytes, and decodes none. */
#include "engine/cfile/index.h"

#include "base/frame.h"

#include <inttypes.h>
#include <stdlib.h>

#define STRETCH_BYTES (256 * TFS_KIB)

/* Some bytes of a block that have been read. Their pages' other bytes are read to check them. */
struct window {
    struct tfs_block *block;
    uint64_t begin, end;
    char *data; /* or NULL, to read them all */
    struct tfs_cache *cache;
    struct tfs_buffer scratch;
};

static int add_from_disk(struct window *window, uint64_t begin, uint64_t end, uint32_t *crc,
                         struct tfs_error *error)
{
    for (; begin < end; begin += STRETCH_BYTES) {
        size_t size = TFS_MIN(end - begin, STRETCH_BYTES);
        char *room = tfs_buffer_reserve(&window->scratch, size);
        if (room == NULL)
            return tfs_no_memory(error);
        TFS_TRY(tfs_block_read(window->block, begin, room, size, error));
        *crc = tfs_crc32(*crc, room, size);
    }
    return 0;
}

struct page {
    struct tfs_block *block;
    uint64_t offset;
    size_t size;
    uint32_t crc;
};

static int compare_crc(const struct page *page, uint32_t crc, struct tfs_error *error)
{
    if (crc == page->crc)
        return 0;
    return tfs_fail(error, EIO,
                    "block %" PRIu64 ": the page at byte %" PRIu64 " fails its checksum",
                    tfs_block_place(page->block)->id, page->offset);
}

static int load_page(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    const struct page *page = context;
    char *data = malloc(page->size);
    int code = data == NULL ? tfs_no_memory(error)
                            : tfs_block_read(page->block, page->offset, data, page->size, error);
    if (code == 0)
        code = compare_crc(page, tfs_crc32(0, data, page->size), error);
    if (code == 0)
        *value = (struct tfs_cache_value){data, page->size, free};
    else
        free(data);
    return code;
}

/* A large page would otherwise be read whole for each small part of it. */
static int take_from_cache(struct window *window, struct page *page, uint64_t begin, uint64_t end,
                           struct tfs_error *error)
{
    struct tfs_cache_key key = {TFS_CACHE_RAW_PAGE, tfs_block_place(page->block)->id, page->offset};
    struct tfs_cache_entry *entry = NULL;
    TFS_TRY(tfs_cache_get(window->cache, key, load_page, page, &entry, error));
    memcpy(window->data + (begin - window->begin),
           (const char *)tfs_cache_data(entry) + (begin - page->offset), end - begin);
    tfs_cache_release(entry);
    return 0;
}

static int verify_page(struct window *window, uint64_t offset, size_t size, uint32_t wanted,
                       struct tfs_error *error)
{
    struct page page = {window->block, offset, size, wanted};
    uint64_t begin = TFS_MAX(offset, window->begin);
    uint64_t end = TFS_MIN(offset + size, window->end);
    if (begin >= end)
        return 0;
    if (window->data != NULL && size - (end - begin) > STRETCH_BYTES)
        return take_from_cache(window, &page, begin, end, error);
    uint32_t crc = 0;
    if (window->data != NULL) {
        TFS_TRY(add_from_disk(window, offset, begin, &crc, error));
        crc = tfs_crc32(crc, window->data + (begin - window->begin), end - begin);
    }
    TFS_TRY(add_from_disk(window, window->data != NULL ? end : offset, offset + size, &crc, error));
    return compare_crc(&page, crc, error);
}

static int verify_pages(struct window *window, const struct tfs_cfile_index *index,
                        struct tfs_error *error)
{
    int code = 0;
    for (size_t c = 0; code == 0 && c < index->chunk_count; c++) {
        const struct tfs_cfile_chunk *chunk = &index->chunks[c];
        code = verify_page(window, chunk->offset, chunk->parquet.dictionary_bytes,
                           chunk->parquet.dictionary_crc, error);
        for (const struct tfs_cfile_page *page = chunk->pages;
             code == 0 && page < chunk->pages + index->page_count; page++)
            code = verify_page(window, page->offset, page->stored_bytes, page->crc, error);
    }
    tfs_buffer_destroy(&window->scratch);
    return code;
}

int tfs_cfile_verify(struct tfs_block *block, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_cfile_index index;
    struct window all = {block, .end = UINT64_MAX};
    int code = tfs_cfile_index_of(block, &arena, &index, error) == 0
                   ? verify_pages(&all, &index, error)
                   : tfs_context(error, "block %" PRIu64, tfs_block_place(block)->id);
    tfs_arena_destroy(&arena);
    if (code == 0)
        tfs_block_acquit(block);
    return tfs_block_blame(block, code);
}

int tfs_cfile_read_stored(struct tfs_cache *cache, struct tfs_block *block, uint64_t offset,
                          void *data, size_t size, struct tfs_error *error)
{
    struct tfs_cfile cfile;
    struct window window = {block, offset, offset + size, .data = data, .cache = cache};
    TFS_TRY(tfs_cfile_open(cache, block, &cfile, error));
    int code = tfs_block_read(block, offset, data, size, error);
    if (code == 0)
        code = verify_pages(&window, cfile.index, error);
    tfs_cfile_close(&cfile);
    return tfs_block_blame(block, code);
}
