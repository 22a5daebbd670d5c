/* A replace of the rows that match a filter. While it holds their tablets whole, it reads their
 * keys, and commits a delete of each ahead of its own lines. Private to this folder. */
#pragma once

#include "cluster/client/pile.h"

/* The groups below this one are for the deletes. */
#define TFS_FIRST_LINE_GROUP ((size_t)1 << 32)

/* `lines` has the inserts. If there is nothing to delete either, `version` is left alone. */
int tfs_matching_commit(struct tfs_pile *lines, const struct tfs_write_options *options,
                        uint64_t *version, struct tfs_error *error);
