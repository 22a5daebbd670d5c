/* The key columns of one page, in a form for finding keys. It is several times smaller than the
 * encoded keys, and quicker to make, so the cache can hold those of a whole tablet. */
#pragma once

#include "base/cache.h"
#include "column/batch.h"

struct tfs_key_page;

/* `values` has the key columns, in key order, and at least one row. This takes its arena. */
int tfs_key_page_create(struct tfs_batch *values, struct tfs_cache_value *out,
                        struct tfs_error *error);

/* True if a row has the key. The answer is void if `scratch` fails. */
bool tfs_key_page_find(const struct tfs_key_page *page, struct tfs_slice key,
                       struct tfs_buffer *scratch, uint32_t *row);
