/* The inside of a tablet. Private to this folder. */
#pragma once

#include "base/file.h"
#include "base/monitor.h"
#include "engine/bulk/resolve.h"
#include "engine/tablet/ledger.h"
#include "engine/tablet/tablet.h"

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
    struct tfs_buffer stamp;
    struct tfs_buffer ledger; /* encoded; but `applied` has the tablet's own */
};

typedef TFS_LIST(struct tfs_block *) tfs_block_list;

/* Locks are taken in this order: the turn at maintenance, `applying`, `lock`. */
struct tfs_tablet {
    struct tfs_site site;
    const char *directory;
    const struct tfs_schema *schema;
    uint64_t epoch;

    /* Held while an entry is applied, or a layout is edited. */
    struct tfs_monitor applying;

    /* Guards this group. `stores` and `applied` change under both locks. */
    struct tfs_monitor lock;
    struct tfs_layout *stores[TFS_STORES];
    struct tfs_checkpoint applied;
    struct tfs_checkpoint saved; /* what the manifest on disk has */
    struct tfs_ledger ledger;
    struct tfs_history history;
    uint64_t layout_count;
    int64_t saved_us;
    bool manifest_stale;
    bool maintaining; /* somebody has the turn */
    bool broken;      /* memory may not be the state at any entry, so nothing more is saved */
    bool erased;

    /* These belong to whoever has the turn; a prepared batch lends it to the apply of its commit.
     */
    struct tfs_checkpoint frozen;  /* of the frozen memory stores */
    struct tfs_checkpoint flushed; /* of the rowsets and their files */
    tfs_block_list named;          /* every block that the manifest on disk may name */
    /* A bulk batch stays in the manifest until a flush has saved what it became. */
    struct tfs_staged *staged;
    enum {
        TFS_STAGED_LOADED,
        TFS_STAGED_RESOLVED,
        TFS_STAGED_COMMITTED
    } staged_state;
    struct tfs_resolution resolution;
};

void tfs_checkpoint_destroy(struct tfs_checkpoint *checkpoint);
int tfs_checkpoint_copy(struct tfs_checkpoint *to, const struct tfs_checkpoint *from,
                        struct tfs_error *error);

/* A reference. */
struct tfs_layout *tfs_tablet_store(struct tfs_tablet *tablet, size_t store);
/* With `applying` held, makes sealed layouts the newest. It takes them; a NULL one changes nothing.
 */
void tfs_tablet_install(struct tfs_tablet *tablet, struct tfs_layout *layouts[TFS_STORES]);

/* ENOENT once it is erased, and EIO if it is broken. */
int tfs_tablet_take_turn(struct tfs_tablet *tablet, bool wait, struct tfs_error *error);
void tfs_tablet_end_turn(struct tfs_tablet *tablet);

/* With the turn. */
int tfs_tablet_flush_in_turn(struct tfs_tablet *tablet, struct tfs_error *error);
/* With the turn: syncs the blocks, and writes the manifest as of `flushed`. */
int tfs_tablet_save(struct tfs_tablet *tablet, struct tfs_error *error);
int tfs_tablet_manifest_path(const struct tfs_tablet *tablet, struct tfs_path *path,
                             struct tfs_error *error);
/* Gives it a schema, and empty layouts that are not yet sealed. */
int tfs_tablet_make_stores(struct tfs_tablet *tablet, const struct tfs_schema *schema,
                           struct tfs_error *error);
void tfs_block_list_destroy(tfs_block_list *blocks);

/* ECANCELED if the command's condition fails. */
int tfs_tablet_check_condition(struct tfs_tablet *tablet, const struct tfs_command *command,
                               struct tfs_error *error);

/* The two kinds of command. With `applying` held, they make the changes at `version`, which nobody
 * sees until it is published, and update `rows`. With version 0, a write is only checked. */
int tfs_tablet_apply_write(struct tfs_tablet *tablet, const struct tfs_command *command,
                           uint64_t version, uint64_t *rows, uint64_t *skipped,
                           struct tfs_error *error);
int tfs_tablet_apply_commit(struct tfs_tablet *tablet, const struct tfs_command *command,
                            uint64_t version, uint64_t *rows, struct tfs_error *error);
/* Before `applying` is taken: prepares a commit that is being replayed. `took_turn` says that
 * tfs_tablet_end_prepare must follow. */
int tfs_tablet_ready_commit(struct tfs_tablet *tablet, const struct tfs_command *command,
                            bool *took_turn, struct tfs_error *error);

/* The commit store. */
int tfs_commits_schema(const struct tfs_schema **out, struct tfs_error *error);
int tfs_commits_add(const struct tfs_layout *commits, const struct tfs_command *command,
                    uint64_t version, struct tfs_error *error);
/* Appends the lowest key above that of `version`. */
void tfs_commits_key_after(const struct tfs_layout *commits, uint64_t version,
                           struct tfs_buffer *out);
