#include "engine/rowset/index.h"

#include "column/key.h"
#include "engine/rowset/bloom.h"
#include "engine/rowset/key_page.h"
#include "engine/rowset/page.h"
#include "engine/rowset/reader.h"
#include "engine/rowset/reserved.h"

#include <stdlib.h>

void tfs_index_columns(struct tfs_column columns[TFS_INDEX_COLUMNS])
{
    columns[0] = tfs_reserved_column(TFS_FIRST_KEY_COLUMN, TFS_BINARY, TFS_COMPRESSION_LZ4);
    columns[1] = tfs_reserved_column(TFS_ROW_NUMBER_COLUMN, TFS_BIGINT, TFS_COMPRESSION_NONE);
}

struct tfs_column tfs_bloom_column(void)
{
    return tfs_reserved_column(TFS_BLOOM_COLUMN, TFS_BINARY, TFS_COMPRESSION_NONE);
}

static struct tfs_block *block_of(const struct tfs_index *index, enum tfs_part_kind kind)
{
    return index->rowset->parts[kind].items[0].block;
}

int tfs_index_open(struct tfs_cache *cache, const struct tfs_schema *schema,
                   const struct tfs_rowset *rowset, struct tfs_index *index,
                   struct tfs_error *error)
{
    *index = (struct tfs_index){.rowset = rowset, .cache = cache, .schema = schema};
    struct tfs_column columns[TFS_INDEX_COLUMNS];
    tfs_index_columns(columns);
    struct tfs_block *block = block_of(index, TFS_PART_INDEX);
    TFS_TRY(tfs_page_get(cache, TFS_CACHE_KEY_INDEX, block, 0, columns, TFS_INDEX_COLUMNS,
                         &index->pages, error));
    const struct tfs_batch *pages = tfs_cache_data(index->pages);
    index->page_count = pages->rows;
    index->first_keys = pages->vectors[0].bytes;
    index->first_rows = pages->vectors[1].integers;

    bool sound = index->page_count > 0 && index->first_rows[0] == 0;
    for (size_t page = 0; sound && page < index->page_count; page++)
        sound = tfs_index_first_row(index, page) < tfs_index_first_row(index, page + 1);
    return sound ? 0 : tfs_page_mismatch(block, error);
}

void tfs_index_close(struct tfs_index *index)
{
    tfs_cache_release(index->pages);
    tfs_cache_release(index->bloom);
    tfs_cache_release(index->keys);
    tfs_cache_release(index->values);
    tfs_buffer_destroy(&index->scratch);
    *index = (struct tfs_index){0};
}

size_t tfs_index_page_of(const struct tfs_index *index, uint32_t row)
{
    size_t low = 0;
    size_t high = index->page_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (index->first_rows[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* One of the two forms of a page's keys, on its way to the cache. */
struct request {
    struct tfs_index *index;
    size_t page;
    enum tfs_cache_kind kind;
};

static int read_keys(const struct request *request, const struct tfs_column *columns,
                     struct tfs_base_reader *reader, struct tfs_cache_value *value,
                     struct tfs_error *error)
{
    const struct tfs_schema *schema = request->index->schema;
    bool encoded = request->kind == TFS_CACHE_KEY_PAGE;
    TFS_TRY(
        tfs_base_reader_open(request->index, columns, schema->key_count, encoded, reader, error));
    TFS_TRY(tfs_base_reader_values(reader, request->page, error));
    if (!encoded)
        return tfs_key_page_create(reader->batch, value, error);
    TFS_TRY(tfs_keys_encode(schema, reader->batch, error));
    tfs_page_as_value(reader->batch, value);
    reader->batch = NULL;
    return 0;
}

static int load_keys(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    const struct request *request = context;
    const struct tfs_schema *schema = request->index->schema;
    struct tfs_column *columns = calloc(schema->key_count, sizeof *columns);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++)
        columns[i] = schema->columns[schema->key[i]];
    struct tfs_base_reader reader;
    int code = read_keys(request, columns, &reader, value, error);
    tfs_base_reader_close(&reader);
    free(columns);
    return code;
}

/* Puts the page in place of the one that is held, unless they are the same. */
static int hold(struct request request, struct tfs_cache_entry **held, size_t *held_page,
                struct tfs_error *error)
{
    if (*held != NULL && *held_page == request.page)
        return 0;
    tfs_cache_release(*held);
    *held = NULL;
    *held_page = request.page;
    uint64_t owner = tfs_block_place(block_of(request.index, TFS_PART_INDEX))->id;
    struct tfs_cache_key key = {request.kind, owner, request.page};
    return tfs_cache_get(request.index->cache, key, load_keys, &request, held, error);
}

int tfs_index_keys(struct tfs_index *index, size_t page, const struct tfs_slice **keys,
                   struct tfs_error *error)
{
    struct request request = {index, page, TFS_CACHE_KEY_PAGE};
    TFS_TRY(hold(request, &index->keys, &index->keys_page, error));
    *keys = ((const struct tfs_batch *)tfs_cache_data(index->keys))->keys;
    return 0;
}

static size_t first_not_below(const struct tfs_slice *keys, size_t count, struct tfs_slice key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (tfs_slice_compare(keys[middle], key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

int tfs_index_seek(struct tfs_index *index, struct tfs_slice key, uint32_t *row,
                   struct tfs_error *error)
{
    size_t page = first_not_below(index->first_keys, index->page_count, key);
    bool begins = page < index->page_count && tfs_slice_equal(index->first_keys[page], key);
    *row = tfs_index_first_row(index, page);
    if (begins || page == 0 || tfs_slice_compare(key, index->rowset->max_key) > 0)
        return 0;

    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(index, page - 1, &keys, error));
    uint32_t first = tfs_index_first_row(index, page - 1);
    *row = first + (uint32_t)first_not_below(keys, *row - first, key);
    return 0;
}

static int ask_bloom(struct tfs_index *index, uint64_t key_hash, bool *found,
                     struct tfs_error *error)
{
    struct tfs_block *block = block_of(index, TFS_PART_BLOOM);
    if (index->bloom == NULL) {
        struct tfs_column column = tfs_bloom_column();
        TFS_TRY(tfs_page_get(index->cache, TFS_CACHE_BLOOM, block, 0, &column, 1, &index->bloom,
                             error));
    }
    const struct tfs_batch *page = tfs_cache_data(index->bloom);
    if (page->rows != 1 || !tfs_bloom_valid(page->vectors[0].bytes[0]))
        return tfs_page_mismatch(block, error);
    *found = tfs_bloom_may_contain(page->vectors[0].bytes[0], key_hash);
    return 0;
}

/* The one page that can hold the key. */
static size_t page_of_key(const struct tfs_index *index, struct tfs_slice key)
{
    size_t page = first_not_below(index->first_keys, index->page_count, key);
    bool begins = page < index->page_count && tfs_slice_equal(index->first_keys[page], key);
    return begins || page == 0 ? page : page - 1;
}

static bool is_in_held_page(const struct tfs_index *index, struct tfs_slice key)
{
    size_t page = index->values_page;
    return index->values != NULL && tfs_slice_compare(key, index->first_keys[page]) >= 0 &&
           (page + 1 == index->page_count ||
            tfs_slice_compare(key, index->first_keys[page + 1]) < 0);
}

/* A wide table's keys are not in the order of their columns' values. */
static int find_encoded(struct tfs_index *index, struct tfs_slice key, uint32_t *row, bool *found,
                        struct tfs_error *error)
{
    TFS_TRY(ask_bloom(index, tfs_key_hash(key), found, error));
    if (!*found)
        return 0;
    size_t page = page_of_key(index, key);
    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(index, page, &keys, error));
    uint32_t first = tfs_index_first_row(index, page);
    size_t count = tfs_index_first_row(index, page + 1) - first;
    size_t place = first_not_below(keys, count, key);
    *found = place < count && tfs_slice_equal(keys[place], key);
    *row = first + (uint32_t)place;
    return 0;
}

int tfs_index_find(struct tfs_index *index, struct tfs_slice key, uint32_t *row, bool *found,
                   struct tfs_error *error)
{
    if (tfs_schema_is_wide(index->schema))
        return find_encoded(index, key, row, found, error);
    if (!is_in_held_page(index, key)) {
        TFS_TRY(ask_bloom(index, tfs_key_hash(key), found, error));
        if (!*found)
            return 0;
        struct request request = {index, page_of_key(index, key), TFS_CACHE_KEY_VALUES};
        TFS_TRY(hold(request, &index->values, &index->values_page, error));
    }
    *row = 0;
    *found = tfs_key_page_find(tfs_cache_data(index->values), key, &index->scratch, row);
    *row += tfs_index_first_row(index, index->values_page);
    return tfs_buffer_check(&index->scratch, error);
}
