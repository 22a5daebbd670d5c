/* Goes through the cells of a selection of a wide table, as often as is wanted, at one version. */
#pragma once

#include "fs/read/selection.h"

/* Its members are private, but for `version`. */
struct tfs_cell_walk {
    uint64_t version;
    struct tfs_scan_spec spec;
    struct tfs_batch *row; /* all the cells, if one request could fetch them */
    struct tfs_snapshot *snapshot;
    const uint64_t *tablet_ids;
    size_t tablet_count;
    struct tfs_buffer upper;
    struct tfs_arena arena;
};

/* It shows the newest version of each cell, and at most `limit` cells of a tablet unless that is 0.
 * The vectors are the first `fields` of row, column and value. The walk must be destroyed even on
 * failure. */
int tfs_cell_walk_begin(struct tfs_cell_walk *walk, struct tfs_client *client,
                        const struct tfs_selection *selection, size_t fields, uint64_t limit,
                        struct tfs_error *error);
void tfs_cell_walk_destroy(struct tfs_cell_walk *walk);

/* Ends the walk with no failure, if a visitor returns it. */
#define TFS_WALK_ENOUGH (-2)

typedef int tfs_cell_visitor(void *context, const struct tfs_batch *cells, struct tfs_error *error);
int tfs_cell_walk(const struct tfs_cell_walk *walk, tfs_cell_visitor *visit, void *context,
                  struct tfs_error *error);
