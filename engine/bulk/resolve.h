/* Checks a staged batch against a layout, and works out what committing it adds. This names row
 * numbers, so each replica does it for itself, and no flush or compaction may follow before the
 * commit. */
#pragma once

#include "engine/bulk/staged.h"
#include "engine/store/edit.h"

/* All zero is an empty one. Its rowsets are private, and have no version yet. */
struct tfs_resolution {
    tfs_rowsets fresh;   /* rows whose keys are new */
    tfs_rowsets amended; /* copies of rowsets, with redo files for the keys that exist */
    int64_t added_rows;  /* less those deleted */
    uint64_t skipped;    /* lines */
    bool timed;          /* it holds only for the rules' time */
};

/* The layout's memory stores must hold none of the batch's keys. The blocks are not synced. For
 * the codes that are verdicts, see tfs_is_refusal. */
int tfs_resolve(struct tfs_site *site, const struct tfs_layout *layout,
                const struct tfs_staged *staged, struct tfs_edit_rules rules,
                struct tfs_resolution *resolution, struct tfs_error *error);

/* Gives it a version, and edits a copy of the newest layout. */
int tfs_resolution_publish(const struct tfs_resolution *resolution, uint64_t version,
                           struct tfs_layout *layout, struct tfs_error *error);

void tfs_resolution_destroy(struct tfs_resolution *resolution);
