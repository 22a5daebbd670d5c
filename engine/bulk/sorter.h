/* Puts a batch of any size in (key, line) order, in bounded memory and on all cores.
 *
 * Rows leave in groups, each about the size of a rowset. While the input is in order, groups leave
 * as they fill. From the first row that is not, groups are sorted and spooled as runs, and leave at
 * the end, cut by key range. So the groups form at most two ascending sequences, and among rows
 * with equal keys, an earlier line is never in a later group. */
#pragma once

#include "base/runtime.h"
#include "column/gather.h"

#define TFS_GROUP_ROWS ((size_t)262144)

struct tfs_sorted_group {
    size_t number; /* ascends with the order described above; it may skip */
    const struct tfs_batch *const *batches;
    const struct tfs_row_ref *refs; /* in (key, line) order */
    size_t rows;                    /* from 1 to TFS_GROUP_ROWS */
};

/* Called on several threads at once, in any order. */
typedef int tfs_group_consumer(void *context, const struct tfs_sorted_group *group,
                               struct tfs_error *error);

/* For one thread at a time. */
struct tfs_sorter;

int tfs_sorter_create(struct tfs_runtime *runtime, const struct tfs_schema *schema,
                      tfs_group_consumer *consume, void *context, struct tfs_sorter **out,
                      struct tfs_error *error);
/* Waits for calls of the consumer that have begun. */
void tfs_sorter_destroy(struct tfs_sorter *sorter);

/* Takes the batch, even on failure. All batches have the same vectors, own their bytes, and have
 * operations, keys and strictly ascending lines. It blocks while the workers are behind, and
 * returns the failure of any earlier group. */
int tfs_sorter_add(struct tfs_sorter *sorter, struct tfs_batch *batch, struct tfs_error *error);

/* Returns once every row has been consumed. */
int tfs_sorter_finish(struct tfs_sorter *sorter, struct tfs_error *error);
