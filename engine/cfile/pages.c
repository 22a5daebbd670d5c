/* Reads the pages of an open CFile: all their rows, some, or which of them match. */
#include "engine/cfile/cached.h"

#include <assert.h>
#include <inttypes.h>

enum {
    FEW_ROWS = 256,
    SMALL_PAGE_BYTES = 32768
};

/* One page on its way from the block. */
struct fetch {
    struct tfs_cfile *cfile;
    const struct tfs_cfile_chunk *chunk;
    const struct tfs_cfile_page *place; /* of a data page */
    struct tfs_buffer stored;
    struct tfs_cache_entry *kept, *dictionary;
    struct tfs_parquet_page page;
    char small[SMALL_PAGE_BYTES + TFS_SLACK_BYTES]; /* in place of `stored`, for most pages */
};

/* An initialiser would clear `small`. */
static void init_fetch(struct fetch *fetch, struct tfs_cfile *cfile,
                       const struct tfs_cfile_chunk *chunk)
{
    memset(fetch, 0, offsetof(struct fetch, small));
    fetch->cfile = cfile;
    fetch->chunk = chunk;
}

static int fetch_page(struct fetch *fetch, uint64_t offset, size_t size, uint32_t crc,
                      struct tfs_error *error)
{
    char *room = size <= SMALL_PAGE_BYTES ? fetch->small : tfs_buffer_reserve(&fetch->stored, size);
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
    struct tfs_cached *cached = calloc(1, sizeof *cached);
    if (cached == NULL)
        return tfs_no_memory(error);
    struct fetch fetch;
    init_fetch(&fetch, user->cfile, chunk);
    int code = fetch_page(&fetch, chunk->offset, chunk->parquet.dictionary_bytes,
                          chunk->parquet.dictionary_crc, error);
    if (code == 0)
        code =
            tfs_parquet_dictionary_decode(&fetch.page, &cached->arena, &cached->dictionary, error);
    tfs_buffer_destroy(&fetch.stored);
    return tfs_cached_hand_over(cached, code, value);
}

static int fetch_data_page(struct fetch *fetch, struct tfs_error *error)
{
    const struct tfs_cfile_page *place = fetch->place;
    return fetch_page(fetch, place->offset, place->stored_bytes, place->crc, error);
}

/* The page's bytes follow it in one allocation. */
static int load_page(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct fetch *fetch = context;
    TFS_TRY(fetch_data_page(fetch, error));
    size_t bytes = sizeof fetch->page + fetch->page.header.expanded_bytes + TFS_SLACK_BYTES;
    struct tfs_parquet_page *page = malloc(bytes);
    if (page == NULL)
        return tfs_no_memory(error);
    *page = fetch->page;
    int code = tfs_parquet_page_expand(page, (char *)(page + 1), error);
    if (code == 0)
        *value = (struct tfs_cache_value){page, bytes, free};
    else
        free(page);
    return code;
}

/* It must be ended even if this fails. */
static int begin_fetch(struct fetch *fetch, struct tfs_cfile *cfile, size_t chunk, size_t page,
                       struct tfs_type type, struct tfs_error *error)
{
    assert(chunk < cfile->index->chunk_count && page < cfile->index->page_count);
    init_fetch(fetch, cfile, &cfile->index->chunks[chunk]);
    fetch->place = &fetch->chunk->pages[page];
    if (tfs_type_storage(fetch->chunk->type) != tfs_type_storage(type))
        return tfs_fail(error, EIO, "it holds %s where %s is expected",
                        tfs_type_name(fetch->chunk->type).text, tfs_type_name(type).text);
    /* The system's cache gives a small page that needs no decompressing about as quickly. */
    bool cheap = fetch->chunk->parquet.compression == TFS_COMPRESSION_NONE &&
                 fetch->place->stored_bytes <= SMALL_PAGE_BYTES;
    if (!cfile->keeps_pages || cheap)
        return fetch_data_page(fetch, error);
    struct tfs_cache_key key = {TFS_CACHE_OPEN_PAGE, tfs_block_place(cfile->block)->id,
                                fetch->place->offset};
    TFS_TRY(tfs_cache_get(cfile->cache, key, load_page, fetch, &fetch->kept, error));
    fetch->page = *(const struct tfs_parquet_page *)tfs_cache_data(fetch->kept);
    return 0;
}

static int end_fetch(struct fetch *fetch, int code, struct tfs_error *error)
{
    tfs_buffer_destroy(&fetch->stored);
    tfs_cache_release(fetch->kept);
    tfs_cache_release(fetch->dictionary);
    if (code == 0)
        return 0;
    tfs_block_blame(fetch->cfile->block, code);
    return tfs_context(
        error, "block %" PRIu64 ", chunk %td, page %td", tfs_block_place(fetch->cfile->block)->id,
        fetch->chunk - fetch->cfile->index->chunks, fetch->place - fetch->chunk->pages);
}

static int get_dictionary(struct fetch *fetch, const struct tfs_parquet_dictionary **out,
                          struct tfs_error *error)
{
    const struct tfs_cfile *cfile = fetch->cfile;
    struct tfs_cache_key key = {TFS_CACHE_DICTIONARY, tfs_block_place(cfile->block)->id,
                                (uint64_t)(fetch->chunk - cfile->index->chunks)};
    if (tfs_cache_get(cfile->cache, key, load_dictionary, fetch, &fetch->dictionary, error) != 0)
        return tfs_context(error, "its dictionary");
    *out = &((const struct tfs_cached *)tfs_cache_data(fetch->dictionary))->dictionary;
    return 0;
}

static int pick_rows(struct fetch *fetch, const uint32_t *rows, size_t count,
                     struct tfs_vector *out, struct tfs_arena *arena, struct tfs_error *error)
{
    const struct tfs_parquet_dictionary *dictionary = NULL;
    if (tfs_parquet_page_needs_dictionary(&fetch->page))
        TFS_TRY(get_dictionary(fetch, &dictionary, error));
    return tfs_parquet_page_pick(&fetch->page, fetch->place->rows, dictionary, rows, count, out,
                                 arena, error);
}

int tfs_cfile_pick(struct tfs_cfile *cfile, size_t chunk, size_t page, const uint32_t *rows,
                   size_t count, struct tfs_vector *out, struct tfs_arena *arena,
                   struct tfs_error *error)
{
    struct fetch fetch;
    int code = begin_fetch(&fetch, cfile, chunk, page, out->type, error);
    if (code == 0)
        code = pick_rows(&fetch, rows, count, out, arena, error);
    return end_fetch(&fetch, code, error);
}

int tfs_cfile_read_page(struct tfs_cfile *cfile, size_t chunk, size_t page, struct tfs_vector *out,
                        struct tfs_arena *arena, struct tfs_error *error)
{
    size_t rows = cfile->index->chunks[chunk].pages[page].rows;
    return tfs_cfile_pick(cfile, chunk, page, NULL, rows, out, arena, error);
}

/* Lists the positions of those of the vector's first `count` values that pass. */
static size_t test_values(struct tfs_filter filter, const struct tfs_vector *vector, size_t count,
                          uint32_t *passed)
{
    struct tfs_vector only = *vector;
    only.column_id = filter.items[0].column_id;
    struct tfs_batch batch = {.rows = count, .vector_count = 1, .vectors = &only};
    return tfs_filter_select(filter, &batch, passed);
}

static int test_dictionary(struct fetch *fetch, struct tfs_cfile_test *test,
                           struct tfs_error *error)
{
    const struct tfs_parquet_dictionary *dictionary = NULL;
    TFS_TRY(get_dictionary(fetch, &dictionary, error));
    size_t count = dictionary->values.count;
    uint8_t *accepted = calloc(count + 1, sizeof *accepted);
    uint32_t *passed = malloc((count + 1) * sizeof *passed);
    if (accepted != NULL && passed != NULL) {
        /* Until it is filled in, it says that every value is TFS_SET. */
        struct tfs_vector values = {
            .type = fetch->chunk->type, .states = accepted, .values = dictionary->values.data};
        for (size_t i = test_values(test->filter, &values, count, passed); i-- > 0;)
            accepted[passed[i]] = true;
        accepted[count] = tfs_filter_matches(test->filter, &(struct tfs_batch){0}, 0);
        *test = (struct tfs_cfile_test){test->filter, accepted, count};
    } else {
        free(accepted);
    }
    free(passed);
    return test->accepted != NULL ? 0 : tfs_no_memory(error);
}

static int narrow_by_codes(struct fetch *fetch, struct tfs_cfile_test *test, uint32_t *rows,
                           size_t *count, struct tfs_error *error)
{
    uint64_t codes[TFS_PARQUET_CODES_ROOM];
    if (test->accepted == NULL)
        TFS_TRY(test_dictionary(fetch, test, error));
    TFS_TRY(
        tfs_parquet_page_codes(&fetch->page, fetch->place->rows, test->null_code, codes, error));
    const struct tfs_cfile_test known = *test;
    size_t kept = 0;
#pragma GCC unroll 4
    for (const uint32_t *next = rows, *end = rows + *count; next < end; next++) {
        uint32_t row = *next;
        if (codes[row] > known.null_code)
            return tfs_fail(error, EIO, "the page is damaged");
        rows[kept] = row;
        kept += known.accepted[codes[row]];
    }
    *count = kept;
    return 0;
}

static int narrow_by_values(struct fetch *fetch, struct tfs_filter filter, uint32_t *rows,
                            size_t *count, struct tfs_vector *scratch, struct tfs_arena *arena,
                            struct tfs_error *error)
{
    uint32_t passed[TFS_PARQUET_PAGE_ROWS];
    TFS_TRY(pick_rows(fetch, rows, *count, scratch, arena, error));
    *count = test_values(filter, scratch, *count, passed);
    for (size_t i = 0; i < *count; i++)
        rows[i] = rows[passed[i]];
    return 0;
}

int tfs_cfile_narrow(struct tfs_cfile *cfile, size_t page, struct tfs_cfile_test *test,
                     uint32_t *rows, size_t *count, struct tfs_vector *scratch,
                     struct tfs_arena *arena, struct tfs_error *error)
{
    struct fetch fetch;
    int code = begin_fetch(&fetch, cfile, 0, page, scratch->type, error);
    /* For a few rows it does not pay to decode every code, let alone to test the dictionary. */
    if (code == 0 && tfs_parquet_page_needs_dictionary(&fetch.page) && *count > FEW_ROWS)
        code = narrow_by_codes(&fetch, test, rows, count, error);
    else if (code == 0)
        code = narrow_by_values(&fetch, test->filter, rows, count, scratch, arena, error);
    return end_fetch(&fetch, code, error);
}

void tfs_cfile_test_reset(struct tfs_cfile_test *test)
{
    free(test->accepted);
    test->accepted = NULL;
}
