/* How much memory a rowset takes while it is read, which its size on disk does not show. */
#pragma once

#include "engine/rowset/rowset.h"

/* Adds to `*bytes` about the most that a decoded page of these columns takes in long values. It
 * reads no page. */
int tfs_rowset_add_page_bytes(struct tfs_cache *cache, const struct tfs_rowset *rowset,
                              const struct tfs_column *columns, size_t column_count,
                              uint64_t *bytes, struct tfs_error *error);

/* Whether an undo or redo file has a change as long as TFS_LONG_ROW_BYTES, or nearly. */
bool tfs_rowset_has_long_change(const struct tfs_rowset *rowset);
