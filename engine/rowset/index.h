/* From a key to a row number. The ad hoc index is sparse: it has the first key and row of each
 * page, and the key columns of that page give the rest. Every column's pages hold the same rows. */
#pragma once

#include "engine/rowset/rowset.h"

enum {
    TFS_INDEX_COLUMNS = 2
};

/* The chunks of the ad hoc index (first key, first row), and the one of the bloom file. */
void tfs_index_columns(struct tfs_column columns[TFS_INDEX_COLUMNS]);
struct tfs_column tfs_bloom_column(void);

/* An open index, for one thread at a time. All zero is a closed one. */
struct tfs_index {
    const struct tfs_rowset *rowset;
    size_t page_count;
    const struct tfs_slice *first_keys;
    /* Private. */
    const int64_t *first_rows;
    struct tfs_cache *cache;
    const struct tfs_schema *schema;
    struct tfs_cache_entry *pages, *bloom, *keys, *values;
    size_t keys_page, values_page;
    struct tfs_buffer scratch;
};

/* The rowset and schema must outlive it. Close it even if this fails. */
int tfs_index_open(struct tfs_cache *cache, const struct tfs_schema *schema,
                   const struct tfs_rowset *rowset, struct tfs_index *index,
                   struct tfs_error *error);
void tfs_index_close(struct tfs_index *index);

/* For `page_count`, the number of rows. */
static inline uint32_t tfs_index_first_row(const struct tfs_index *index, size_t page)
{
    return page == index->page_count ? index->rowset->rows : (uint32_t)index->first_rows[page];
}

size_t tfs_index_page_of(const struct tfs_index *index, uint32_t row);

/* The keys of a page. They last until the next call that takes an `error`. */
int tfs_index_keys(struct tfs_index *index, size_t page, const struct tfs_slice **keys,
                   struct tfs_error *error);

/* The first row whose key is not below `key`, or the number of rows. */
int tfs_index_seek(struct tfs_index *index, struct tfs_slice key, uint32_t *row,
                   struct tfs_error *error);

/* The row with this key, whether or not it is deleted. A page is read only if the bloom filter
 * allows. */
int tfs_index_find(struct tfs_index *index, struct tfs_slice key, uint32_t *row, bool *found,
                   struct tfs_error *error);
