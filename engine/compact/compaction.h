/* One bounded step of compaction. It reads only what is on disk, so a manifest written after it is
 * still the state at the last flush; unflushed changes follow their rows when it is published. */
#pragma once

#include "engine/store/layout.h"

enum tfs_compaction_kind {
    TFS_COMPACT_NOTHING,
    TFS_COMPACT_EXPIRE,  /* drops rowsets and undo files that lie wholly before the history floor */
    TFS_COMPACT_MERGE,   /* rewrites rowsets as ones that do not overlap, without dead history */
    TFS_COMPACT_FOLD,    /* major delta compaction: redo moves into the columns that it touches */
    TFS_COMPACT_COMBINE, /* minor delta compaction: several undo or redo files become one */
    TFS_COMPACTION_KINDS,
};

/* How little benefit is worth a step. */
enum tfs_urgency {
    TFS_WHILE_BUSY,
    TFS_WHILE_IDLE,
    TFS_ON_REQUEST
};

struct tfs_horizon {
    uint64_t floor;           /* nobody will read a version below this */
    struct tfs_slice min_key; /* nor a key below this, unless it is empty */
    /* The versions of the schema that a step would write with, and of the one at the floor. */
    uint32_t schema_version, floor_schema_version;
};

/* All zero is an empty one. */
struct tfs_compaction {
    enum tfs_compaction_kind kind;
    double score; /* benefit for each byte rewritten */
    tfs_rowsets inputs;
    /* the store's: a merge leaves out other keys. The caller sets it. */
    struct tfs_key_range range;
    enum tfs_part_kind part_kind; /* what to combine: `part_count` files from `first_part` */
    size_t first_part, part_count;
    tfs_rowsets outputs;
    uint32_t *new_rows; /* of a merge: each input row's number among the outputs */
};

/* Picks the best step, or TFS_COMPACT_NOTHING. It reads no block. */
int tfs_compaction_choose(const struct tfs_layout *layout, const struct tfs_horizon *horizon,
                          enum tfs_urgency urgency, struct tfs_compaction *compaction,
                          struct tfs_error *error);

/* Writes the outputs, without syncing them. */
int tfs_compaction_run(struct tfs_compaction *compaction, struct tfs_site *site,
                       const struct tfs_schema *schema, const struct tfs_horizon *horizon,
                       struct tfs_error *error);

/* Edits a copy of the newest layout, which has no frozen stores, while nothing is being applied. */
int tfs_compaction_publish(const struct tfs_compaction *compaction, struct tfs_layout *layout,
                           struct tfs_error *error);

void tfs_compaction_destroy(struct tfs_compaction *compaction);
