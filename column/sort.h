/* Orders rows by key. */
#pragma once

#include "column/gather.h"

/* Sorts references into batches that have keys and lines by (key, line). */
int tfs_rows_sort(const struct tfs_batch *const *batches, struct tfs_row_ref *refs, size_t count,
                  struct tfs_error *error);
