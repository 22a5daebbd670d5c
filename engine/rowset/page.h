/* Pages of a CFile, decoded and kept in the cache: for indexes, deltas and point look-ups. */
#pragma once

#include "engine/cfile/cfile.h"

/* The entry's data is a struct tfs_batch with a vector for each of `columns`. EIO unless the file
 * has exactly those chunks and that page. */
int tfs_page_get(struct tfs_cache *cache, enum tfs_cache_kind kind, struct tfs_block *block,
                 size_t page, const struct tfs_column *columns, size_t column_count,
                 struct tfs_cache_entry **out, struct tfs_error *error);

/* Makes a batch the value of a cache entry. */
void tfs_page_as_value(struct tfs_batch *batch, struct tfs_cache_value *value);

/* EIO, naming the block, unless the open file's chunks are these columns. */
int tfs_page_expect(const struct tfs_cfile *cfile, const struct tfs_column *columns,
                    size_t column_count, struct tfs_error *error);

/* EIO, saying that the block does not hold what the manifest says that it does. */
int tfs_page_mismatch(const struct tfs_block *block, struct tfs_error *error);
