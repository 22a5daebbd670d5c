#include "engine/rowset/index.h"

#include "column/key.h"
#include "engine/rowset/bloom.h"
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

static int load_keys(void *context, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct tfs_index *index = context;
    const struct tfs_schema *schema = index->schema;
    struct tfs_column *columns = calloc(schema->key_count, sizeof *columns);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++)
        columns[i] = schema->columns[schema->key[i]];

    struct tfs_base_reader reader;
    int code = tfs_base_reader_open(index, columns, schema->key_count, true, &reader, error);
    if (code == 0)
        code = tfs_base_reader_values(&reader, index->keys_page, error);
    if (code == 0)
        code = tfs_keys_encode(schema, reader.batch, error);
    if (code == 0) {
        tfs_page_as_value(reader.batch, value);
        reader.batch = NULL;
    }
    tfs_base_reader_close(&reader);
    free(columns);
    return code;
}

int tfs_index_keys(struct tfs_index *index, size_t page, const struct tfs_slice **keys,
                   struct tfs_error *error)
{
    if (index->keys == NULL || index->keys_page != page) {
        tfs_cache_release(index->keys);
        index->keys = NULL;
        index->keys_page = page;
        uint64_t owner = tfs_block_place(block_of(index, TFS_PART_INDEX))->id;
        struct tfs_cache_key key = {TFS_CACHE_KEY_PAGE, owner, page};
        TFS_TRY(tfs_cache_get(index->cache, key, load_keys, index, &index->keys, error));
    }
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

static int locate(struct tfs_index *index, struct tfs_slice key, uint32_t *row, bool *found,
                  struct tfs_error *error)
{
    size_t page = first_not_below(index->first_keys, index->page_count, key);
    *found = page < index->page_count && tfs_slice_equal(index->first_keys[page], key);
    *row = tfs_index_first_row(index, page);
    if (*found || page == 0 || tfs_slice_compare(key, index->rowset->max_key) > 0)
        return 0;

    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(index, page - 1, &keys, error));
    uint32_t first = tfs_index_first_row(index, page - 1);
    size_t count = *row - first;
    size_t slot = first_not_below(keys, count, key);
    *found = slot < count && tfs_slice_equal(keys[slot], key);
    *row = first + (uint32_t)slot;
    return 0;
}

int tfs_index_seek(struct tfs_index *index, struct tfs_slice key, uint32_t *row,
                   struct tfs_error *error)
{
    bool found;
    return locate(index, key, row, &found, error);
}

int tfs_index_may_hold(struct tfs_index *index, uint64_t key_hash, bool *found,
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

size_t tfs_index_page_of_key(const struct tfs_index *index, struct tfs_slice key)
{
    size_t page = first_not_below(index->first_keys, index->page_count, key);
    bool begins = page < index->page_count && tfs_slice_equal(index->first_keys[page], key);
    return begins || page == 0 ? page : page - 1;
}

int tfs_index_find(struct tfs_index *index, struct tfs_slice key, uint64_t key_hash, uint32_t *row,
                   bool *found, struct tfs_error *error)
{
    TFS_TRY(tfs_index_may_hold(index, key_hash, found, error));
    return *found ? locate(index, key, row, found, error) : 0;
}
