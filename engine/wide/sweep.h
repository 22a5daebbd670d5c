/* Turns the dead versions of cells into ordinary deletes, in redo files, which merges then reclaim
 * like any others. No read can tell, so each replica does it for itself. */
#pragma once

#include "engine/delta/file.h"
#include "engine/store/layout.h"

struct tfs_swept_rowset {
    const struct tfs_rowset *rowset;
    struct tfs_delta_writer redo;
    TFS_LIST(uint32_t) rows;
    tfs_rowsets amended; /* its copy, with that redo */
};

/* Set the first four members and zero the rest. */
struct tfs_sweep {
    struct tfs_site *site;
    struct tfs_layout *layout;
    uint64_t version; /* of the last flush; nothing more may commit at or below it */
    uint64_t time_us; /* nobody will judge that version, or a later one, at an earlier time */
    uint64_t removed; /* by publishing */
    /* Private. */
    TFS_LIST(struct tfs_swept_rowset) rowsets;
};

/* Looks at a bounded number of versions from `place`, and moves that on, or empties it at the end.
 * It reads no values. The blocks are not synced. */
int tfs_sweep_run(struct tfs_sweep *sweep, struct tfs_buffer *place, struct tfs_error *error);

/* Edits a copy of the newest layout, while nothing is being applied. `live` is set to how many of
 * the removed versions were in rowsets that are not retired. */
int tfs_sweep_publish(struct tfs_sweep *sweep, struct tfs_layout *layout, uint64_t *live,
                      struct tfs_error *error);

void tfs_sweep_destroy(struct tfs_sweep *sweep);
