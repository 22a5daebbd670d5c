/* Rows of several batches, in some order. */
#pragma once

#include "base/list.h"
#include "column/gather.h"

/* The most memory that ordering a row takes: its reference, and scratch space. */
enum {
    TFS_SORT_BYTES_PER_ROW = 40
};

/* It owns its batches, which have operations, lines and keys. All zero is empty. */
struct tfs_row_set {
    TFS_LIST(struct tfs_batch *) batches;
    struct tfs_row_ref *refs;
    size_t rows;
};

static inline const struct tfs_batch *const *tfs_row_set_batches(const struct tfs_row_set *set)
{
    return (const struct tfs_batch *const *)set->batches.items;
}

/* Makes `refs` name all `rows` of the batches, in the order that they lie in. */
int tfs_row_set_list_all(struct tfs_row_set *set, struct tfs_error *error);

/* Moves the rows of a set that lists them all, so that they lie in the order of `refs`. Reading a
 * shuffled set by rows misses the cache on every value; this works on one column at a time, which
 * fits. Afterwards a batch's values may point into the others' arenas. */
int tfs_row_set_arrange(struct tfs_row_set *set, struct tfs_error *error);

/* Leaves an empty set. */
void tfs_row_set_destroy(struct tfs_row_set *set);
