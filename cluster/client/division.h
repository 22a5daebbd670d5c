/* Rows, put in tablet order without disturbing their order within one. Private to this folder.
 */
#pragma once

#include "column/gather.h"
#include "meta/table.h"

/* All zero is an empty one. */
struct tfs_division {
    const struct tfs_row_ref *refs;
    size_t *starts; /* for each tablet, and one more */
    struct tfs_arena arena;
};

/* With NULL `refs`, the rows are those of the first batch. Destroy the arena even if this fails. */
int tfs_divide(const struct tfs_table *table, const struct tfs_batch *const *batches,
               const struct tfs_row_ref *refs, size_t rows, struct tfs_division *division,
               struct tfs_error *error);
