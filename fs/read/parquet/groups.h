/* Finds or makes the chunks of a selection. Each rowset is a row group, and so is each MemRowSet.
 */
#pragma once

#include "fs/read/parquet/edition.h"
#include "fs/read/parquet/shelf.h"
#include "fs/read/selection.h"

/* Set the first four members and zero the rest. */
struct tfs_gathering {
    struct tfs_runtime *runtime;
    struct tfs_shelf *shelf;
    const struct tfs_edition *earlier; /* whose pieces may serve again; may be NULL */
    const struct tfs_selection *selection;
    struct tfs_snapshot *snapshot;
    struct tfs_row_groups groups; /* the result */
    /* Private. */
    const uint64_t *tablet_ids;
    size_t tablet_count;
    struct tfs_scan_spec spec;
    uint64_t view_hash;
    struct tfs_arena arena;
};

/* Takes the snapshot. The gathering must be destroyed even on failure. */
int tfs_gathering_begin(struct tfs_gathering *gathering, struct tfs_client *client,
                        struct tfs_error *error);
int tfs_gather_groups(struct tfs_gathering *gathering, struct tfs_error *error);
void tfs_gathering_destroy(struct tfs_gathering *gathering);
