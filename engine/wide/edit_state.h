/* What the two halves of an edit share. Private to this folder. */
#pragma once

#include "engine/wide/deletes.h"
#include "engine/wide/edit.h"
#include "engine/wide/newest.h"
#include "engine/wide/ranker.h"

enum tfs_delete_scope {
    TFS_DELETES_OF_ROW,
    TFS_DELETES_OF_FAMILY,
    TFS_DELETES_OF_CELL,
    TFS_DELETE_SCOPES
};

/* What the lines so far say of one key. */
struct tfs_slot {
    bool full;
    enum tfs_operation operation;
    int64_t order;
    struct tfs_buffer key, cells;
};

/* The stored versions of one family, or of all. */
struct tfs_walker {
    struct tfs_feed feed;
    struct tfs_ranker ranker;
};

struct tfs_wide_edit {
    const struct tfs_layout *layout;
    struct tfs_edit_rules rules;
    struct tfs_key_range range;
    struct tfs_line_sink sink;
    bool timed;

    struct tfs_deletes deletes[TFS_DELETE_SCOPES];
    struct tfs_slot exact;  /* from lines that name their timestamp */
    struct tfs_slot raised; /* from increments and check-and-puts */
    int64_t counter;        /* the value in `raised` */
    struct tfs_newest newest;

    struct tfs_walker **walkers; /* by family, and then one for all */
    struct tfs_walker *walker;   /* is at a version below `walk_end` that is not settled, or NULL */
    struct tfs_buffer walk_end;
    struct tfs_buffer purged; /* the cell that has lost a version */
    struct tfs_buffer key, scratch;
};

/* Has the stored versions from `from` up to `end` settled too. With no family, those of all. */
int tfs_wide_edit_walk(struct tfs_wide_edit *edit, const struct tfs_family *family,
                       struct tfs_slice from, struct tfs_slice end, struct tfs_error *error);
/* Gives the sink the outcome for each key below `bound`, or with an empty one for all. */
int tfs_wide_edit_settle(struct tfs_wide_edit *edit, struct tfs_slice bound,
                         struct tfs_error *error);
