/* Merges runs with no heap of rows: their chunks' first rows cut the (key, line) order into ranges
 * that fit in memory, and each range is read and sorted on its own, so many can be at once. The
 * price is that one chunk of each run is read again for the next range. */
#pragma once

#include "engine/bulk/run_file.h"

enum {
    TFS_MAX_MERGED_RUNS = 128
};

/* The rows from `lower` up to but not including `upper`. All zero is empty. */
struct tfs_range {
    struct tfs_run_place lower;
    struct tfs_run_place upper; /* no bound if its key is empty */
    TFS_LIST(struct tfs_chunk) chunks;
    size_t rows; /* of the chunks, as is `memory_bytes` */
    size_t memory_bytes;
    struct tfs_arena arena;
};

void tfs_range_destroy(struct tfs_range *range);

/* Puts the range's rows, of which there is at least one, in an empty set, unsorted. */
int tfs_range_load(const struct tfs_run_file *spool, const struct tfs_range *range,
                   struct tfs_row_set *set, struct tfs_error *error);

/* For one thread at a time. */
struct tfs_range_cutter {
    const struct tfs_run_file *spool;
    size_t run_count;
    struct tfs_run_cursor cursors[TFS_MAX_MERGED_RUNS];
    struct tfs_chunk passed[TFS_MAX_MERGED_RUNS]; /* the chunk before each cursor */
};

/* The runs must outlive the cutter, which must be destroyed even if this fails. */
int tfs_range_cutter_start(struct tfs_range_cutter *cutter, const struct tfs_run_file *spool,
                           const struct tfs_run *runs, size_t run_count, struct tfs_error *error);
void tfs_range_cutter_destroy(struct tfs_range_cutter *cutter);

bool tfs_range_cutter_done(const struct tfs_range_cutter *cutter);

/* Fills an empty range with the next rows: at most `max_rows`, which must exceed a chunk from each
 * run, and about `max_bytes` in memory. */
int tfs_range_cut(struct tfs_range_cutter *cutter, size_t max_rows, size_t max_bytes,
                  struct tfs_range *range, struct tfs_error *error);
