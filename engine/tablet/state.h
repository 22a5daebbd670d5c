/* The inside of a tablet. Private to this folder. */
#pragma once

#include "base/file.h"
#include "base/monitor.h"
#include "engine/bulk/resolve.h"
#include "engine/bulk/staging.h"
#include "engine/tablet/ledger.h"
#include "engine/tablet/split.h"

/* These numbers are stored. The list of commits is a store like any other, keyed by version. */
enum {
    TFS_ROW_STORE,
    TFS_COMMIT_STORE,
    TFS_STORES
};

/* The tablet after one entry of its log. */
struct tfs_checkpoint {
    uint64_t index;
    uint64_t version;
    uint64_t rows;
    const struct tfs_schema *schema; /* a reference */
    struct tfs_buffer stamp;
    struct tfs_buffer ledger; /* encoded; but `applied` has the tablet's own */
};

/* What committing a bulk batch adds, and what that was worked out for. */
struct tfs_resolved {
    struct tfs_batch_id batch_id;
    uint64_t term, pieces;
    uint64_t layout_count;
    uint32_t schema_version;
    uint64_t time_us;
    int64_t until_us; /* background maintenance stands back until then */
    struct tfs_resolution resolution;
};

/* Accepts NULL. */
void tfs_resolved_destroy(struct tfs_resolved *resolved);

/* The state at which a wide tablet's last whole sweep began, and the versions and bytes that it
 * left. */
struct tfs_swept {
    uint64_t version, time_us, rows, bytes;
};

/* Locks are taken in this order: the turn at maintenance, `saving`, `applying`, `lock`. Nobody
 * waits for the log while holding any, so an apply may wait for each. */
struct tfs_tablet {
    struct tfs_site site;
    const char *directory;
    struct tfs_tablet_origin origin; /* with no schema: each checkpoint has its own */

    /* Held while the manifest on disk changes, together with `named` and `saved`. */
    struct tfs_monitor saving;

    /* Held while an entry is applied, or a layout is edited. */
    struct tfs_monitor applying;

    /* Guards this group. `stores` and `applied` change under both locks. */
    struct tfs_monitor lock;
    struct tfs_layout *stores[TFS_STORES];
    struct tfs_checkpoint applied;
    struct tfs_checkpoint saved; /* what the manifest on disk has */
    struct tfs_ledger ledger;
    struct tfs_history history;
    tfs_stagings stagings;
    struct tfs_resolved *resolved; /* of the bulk batch that should commit next, or NULL */
    uint64_t epoch;
    uint64_t split_index;   /* of the last split that this process applied */
    struct tfs_split split; /* the last, but for its key, which is the upper bound of the rows */
    uint64_t layout_count;
    size_t awaiting; /* threads that wait for the ledger to change */
    bool lacks_room; /* to log an outcome; until its next entry */
    int64_t saved_us;
    struct tfs_swept swept;
    bool sweeping; /* one is half done */
    bool manifest_stale;
    bool maintaining; /* somebody has the turn */
    bool broken;      /* memory may not be the state at any entry, so nothing more is saved */
    bool erased;

    /* These belong to whoever has the turn. */
    struct tfs_checkpoint frozen;  /* of the frozen memory stores */
    struct tfs_checkpoint flushed; /* of the rowsets and their files */
    struct tfs_buffer carried;     /* the rows at `flushed` that no rowset has: see carry.h */
    /* What was staged at those two. A batch may have gained pieces since, which replay skips. */
    tfs_stagings frozen_stagings, flushed_stagings;
    tfs_block_list named;    /* every block that the manifest on disk may name */
    tfs_block_list stranded; /* and those of an install whose manifest may be there instead */
    struct tfs_swept sweep_began;
    struct tfs_buffer sweep_place;
    bool bulk_unflushed; /* the rowsets are ahead of `flushed`, and must not be saved with it */
};

void tfs_checkpoint_destroy(struct tfs_checkpoint *checkpoint);
int tfs_checkpoint_copy(struct tfs_checkpoint *to, const struct tfs_checkpoint *from,
                        struct tfs_error *error);

/* A reference. */
struct tfs_layout *tfs_tablet_store(struct tfs_tablet *tablet, size_t store);
/* With `applying` held, makes sealed layouts the newest. It takes them; a NULL one changes nothing.
 */
void tfs_tablet_switch(struct tfs_tablet *tablet, struct tfs_layout *layouts[TFS_STORES]);

/* ENOENT once it is erased, and EIO if it is broken. */
int tfs_tablet_take_turn(struct tfs_tablet *tablet, bool wait, struct tfs_error *error);
void tfs_tablet_end_turn(struct tfs_tablet *tablet);

/* With the turn. */
int tfs_tablet_flush_in_turn(struct tfs_tablet *tablet, struct tfs_error *error);
/* True if a wide tablet is due for a step of engine/wide/sweep.h, which the second takes. */
bool tfs_tablet_wants_sweep(struct tfs_tablet *tablet, enum tfs_urgency urgency);
int tfs_tablet_sweep_in_turn(struct tfs_tablet *tablet, struct tfs_error *error);
/* With the turn: syncs the blocks, and writes the manifest as of `flushed`. */
int tfs_tablet_save(struct tfs_tablet *tablet, struct tfs_error *error);
int tfs_tablet_manifest_path(const struct tfs_tablet *tablet, struct tfs_path *path,
                             struct tfs_error *error);
/* Gives it its origin and schema, and empty layouts that are not yet sealed. */
int tfs_tablet_make_stores(struct tfs_tablet *tablet, const struct tfs_tablet_origin *origin,
                           struct tfs_error *error);
/* With `lock`: true if the manifest is behind in a way that holds space, or loses history. */
bool tfs_tablet_wants_saving(const struct tfs_tablet *tablet);

/* With `lock`: how long the past stays readable. */
int64_t tfs_tablet_history_us(const struct tfs_tablet *tablet);

/* With `applying` held: gives it the schema of an ALTER that commits at `version`, and updates
 * `rows`. */
int tfs_tablet_apply_alter(struct tfs_tablet *tablet, struct tfs_slice schema, uint64_t version,
                           uint64_t *rows, struct tfs_error *error);

/* With `applying` held: removes every row of these families at `version`. */
int tfs_tablet_remove_rows(struct tfs_tablet *tablet, const struct tfs_family_choice *families,
                           uint64_t version, struct tfs_error *error);

/* The rules of a command whose version is the one proposed for it, or 0 while it is checked. */
struct tfs_edit_rules tfs_tablet_rules(struct tfs_tablet *tablet,
                                       const struct tfs_command *command);

/* ECANCELED if the command's condition fails. */
int tfs_tablet_check_condition(struct tfs_tablet *tablet, const struct tfs_command *command,
                               struct tfs_error *error);

/* The two kinds of command. With `applying` held, they make the changes at `version`, which nobody
 * sees until it is published, and update `rows`. With version 0, a write is only checked. */
int tfs_tablet_apply_write(struct tfs_tablet *tablet, const struct tfs_command *command,
                           uint64_t version, uint64_t *rows, uint64_t *skipped,
                           struct tfs_error *error);
int tfs_tablet_apply_commit(struct tfs_tablet *tablet, const struct tfs_resolved *resolved,
                            bool replace, uint64_t version, uint64_t *rows,
                            struct tfs_error *error);

/* Before `applying` is taken: resolves a commit, or returns its refusal. On success it has the turn
 * until tfs_tablet_end_bulk, which takes `resolved`, and may keep it for a later entry. */
int tfs_tablet_begin_bulk(struct tfs_tablet *tablet, const struct tfs_command *command,
                          struct tfs_resolved **out, struct tfs_error *error);
void tfs_tablet_end_bulk(struct tfs_tablet *tablet, struct tfs_resolved *resolved, bool keep);

int tfs_tablet_add_piece(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                         struct tfs_slice piece, bool logged, struct tfs_error *error);
/* A reference. ECANCELED if there is none. */
int tfs_tablet_find_staging(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                            struct tfs_staging **out, struct tfs_error *error);
/* Makes `kept` the staged batches that belong in a manifest. */
int tfs_tablet_list_kept(struct tfs_tablet *tablet, tfs_stagings *kept, struct tfs_error *error);
/* With `lock`. The first includes the second. */
void tfs_tablet_drop_staging(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
void tfs_tablet_drop_resolved(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);

/* With `lock`, before the tablet takes a narrower range: open moments keep the present layout. */
void tfs_moments_keep_layout(struct tfs_tablet *tablet);

/* The commit store. */
int tfs_commits_schema(const struct tfs_schema **out, struct tfs_error *error);
int tfs_commits_add(const struct tfs_layout *commits, const struct tfs_command *command,
                    uint64_t version, struct tfs_error *error);
/* Appends the lowest key above that of `version`. */
void tfs_commits_key_after(const struct tfs_layout *commits, uint64_t version,
                           struct tfs_buffer *out);
