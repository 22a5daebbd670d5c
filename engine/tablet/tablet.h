/* One replica's copy of a tablet: its stores, its history and its manifest. It knows neither Raft
 * nor the network. Every call is safe from any thread, unless it says otherwise. */
#pragma once

#include "base/voters.h"
#include "engine/compact/compaction.h"
#include "engine/tablet/command.h"
#include "engine/tablet/history.h"

struct tfs_tablet;

/* Where a node keeps its tablets. It must outlive them. */
struct tfs_tablet_home {
    struct tfs_runtime *runtime;
    struct tfs_blocks *blocks;
    const char *directory; /* of the manifests */
};

#define TFS_MANIFEST_SUFFIX ".manifest"

/* Follow this with tfs_tablets_format or tfs_tablet_load. */
int tfs_tablet_create(const struct tfs_tablet_home *home, uint64_t id, struct tfs_tablet **out,
                      struct tfs_error *error);
/* It writes nothing: what is in memory is also in the log. */
void tfs_tablet_destroy(struct tfs_tablet *tablet);

/* What a tablet begins as. Every replica must be given the same, but for the voters of one that
 * joins later. */
struct tfs_tablet_origin {
    uint64_t table_id;
    const struct tfs_schema *schema;
    uint64_t version; /* at which its history begins */
    /* The servers that its group began with, of which the first should lead. None for a replica
     * that joins a running group: it is filled by the leader before it may vote. */
    size_t voter_count;
    uint64_t voters[TFS_MAX_VOTERS];
    uint64_t revision; /* the catalog's, when it gave this server the replica */
    bool late_founder; /* it joins empty, as a voter that missed the group's birth */
};

/* Durably makes them empty tablets, with their waits for the disk shared. */
int tfs_tablets_format(struct tfs_tablet *const *tablets, const struct tfs_tablet_origin *origins,
                       size_t count, struct tfs_error *error);
/* Reads the manifest. After a failure, it can only be erased or destroyed, and until then it holds
 * the blocks that it found. */
int tfs_tablet_load(struct tfs_tablet *tablet, struct tfs_error *error);
/* For a sole voter whose log has been replayed: drops what is staged and not prepared. */
void tfs_tablet_end_recovery(struct tfs_tablet *tablet);
/* Removes the manifest, so the blocks go when the tablet does: sync the directory before that. It
 * can still be read. */
int tfs_tablet_erase(struct tfs_tablet *tablet, struct tfs_error *error);

const struct tfs_tablet_origin *tfs_tablet_origin(const struct tfs_tablet *tablet);
/* A reference to its schema as it is now, which its origin does not have. */
const struct tfs_schema *tfs_tablet_schema(struct tfs_tablet *tablet);
struct tfs_site *tfs_tablet_site(struct tfs_tablet *tablet);

struct tfs_tablet_stat {
    uint64_t epoch;
    bool split_unsaved; /* a restart would apply its last split again */
    uint64_t version;   /* of the last commit */
    uint64_t clock;     /* the highest version that its log has used */
    uint64_t rows;
    size_t prepared, decisions, staged; /* how many batches */
    uint64_t stored_bytes;
    uint64_t row_bytes;    /* the part of that which a split would divide */
    uint64_t active_bytes; /* in the memory stores that take writes */
    uint64_t frozen_bytes;
    size_t overlap;
    uint64_t applied_index;
    uint64_t saved_index; /* of the manifest on disk */
    bool expires;         /* it has a family with a TTL */
    bool maintaining, erased, broken;
    bool wants_flush;      /* its manifest is behind in a way that holds space, or recovery time */
    uint64_t layout_count; /* changes whenever the best compaction may have */
};

/* It also moves the history floor, so call it a few times a second. */
struct tfs_tablet_stat tfs_tablet_stat(struct tfs_tablet *tablet);

/* Appends the stamp of the last entry that the manifest on disk includes, and gives its index. */
uint64_t tfs_tablet_saved_stamp(struct tfs_tablet *tablet, struct tfs_buffer *stamp);

/* Writing. */

struct tfs_verdict {
    uint64_t version;         /* of the commit, or proposed for it; 0 if there is none */
    uint64_t skipped;         /* lines, under `ignore` */
    bool prepared;            /* it waits for its outcome */
    struct tfs_error refusal; /* code 0 unless it was refused */
};

/* Applies the next entry of the log, from one thread at a time. The verdict depends on the log
 * alone. After ENOSPC nothing has changed, and the entry may be applied again. After any other
 * failure the tablet takes no more entries, but can be read. */
int tfs_tablet_apply(struct tfs_tablet *tablet, uint64_t index, struct tfs_slice stamp,
                     struct tfs_slice entry, struct tfs_verdict *verdict, struct tfs_error *error);

/* True, with the verdict that a repeat would get, if the batch is prepared, has ended, or is
 * TFS_FORGOTTEN. Ask before checking a batch that may be a repeat. `since` is the command's. */
bool tfs_tablet_recall(struct tfs_tablet *tablet, struct tfs_batch_id batch_id, uint64_t since,
                       struct tfs_verdict *verdict);

/* Returns the refusal that a small batch would get now. `rows` has keys, and may be NULL. */
int tfs_tablet_check(struct tfs_tablet *tablet, const struct tfs_command *command,
                     const struct tfs_batch *rows, struct tfs_error *error);

/* TFS_SPLIT unless that is the tablet's epoch. */
int tfs_tablet_check_epoch(struct tfs_tablet *tablet, uint64_t epoch, struct tfs_error *error);

/* Bulk batches. Those that are staged last until they end, or are aborted. */

/* Stages a piece with no entry in the log, which only a sole voter may do. An empty piece, here or
 * in an entry, only begins the batch. */
int tfs_tablet_stage(struct tfs_tablet *tablet, struct tfs_batch_id batch_id,
                     struct tfs_slice piece, struct tfs_error *error);
/* Drops at once a batch that was staged that way, unless it is prepared. */
void tfs_tablet_unstage(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
/* True if some of the batch was staged that way. */
bool tfs_tablet_staged_alone(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
/* Notes, in this replica's memory, that the batch's writer lives. False if it is not staged. */
bool tfs_tablet_renew(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
/* Names a batch that is not prepared, and has had no piece or renewal since that monotonic time. */
bool tfs_tablet_abandoned(struct tfs_tablet *tablet, int64_t since_us,
                          struct tfs_batch_id *batch_id);

/* A reference to the sealed batch that a commit names. ECANCELED if a piece is missing. */
int tfs_tablet_staged(struct tfs_tablet *tablet, const struct tfs_command *command,
                      struct tfs_staged **out, struct tfs_error *error);
/* Returns the refusal that a commit would get, and makes its batch durable. Nothing else may change
 * the batch's keys from now until tfs_tablet_end_prepare, which must follow a success. The work is
 * kept for the entry, and background maintenance stands back for a while; no lock is held. */
int tfs_tablet_prepare(struct tfs_tablet *tablet, const struct tfs_command *command,
                       struct tfs_error *error);
/* Drops that work, unless the batch is prepared in the log. */
void tfs_tablet_end_prepare(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);

/* For when the log may hold an entry that was not applied, or lacks one that it needs. Nothing more
 * is written or saved, so that the next start finds the tablet as the log has it. */
void tfs_tablet_break(struct tfs_tablet *tablet);

/* Batches of several tablets. */

/* By its log alone, a leader that has just started may use only versions above this. */
uint64_t tfs_tablet_safe_version(struct tfs_tablet *tablet);
/* The highest version at which this replica has all that will ever commit, whoever leads. 0 while
 * it is still applying what came before its history floor. */
uint64_t tfs_tablet_settled_version(struct tfs_tablet *tablet);
/* Waits until no prepared batch can commit at or below `version`, and with `settled` until that is
 * a settled version. ETIMEDOUT at the monotonic deadline, and EIO if it never will be so. */
int tfs_tablet_await(struct tfs_tablet *tablet, uint64_t version, bool settled, int64_t deadline_us,
                     struct tfs_error *error);

/* A sole voter could not log an outcome. Until it logs something, that wait fails with ENOSPC. */
void tfs_tablet_lack_room(struct tfs_tablet *tablet);

/* A batch that is prepared here, or one that was decided here and is not yet forgotten. */
struct tfs_pending {
    /* Of a decision, only `batch_id` and `participants` are set. */
    struct tfs_command command;
    uint64_t version; /* proposed, or decided */
};

/* These give copies, in `arena`. */
int tfs_tablet_list_prepared(struct tfs_tablet *tablet, struct tfs_arena *arena,
                             struct tfs_pending **items, size_t *count, struct tfs_error *error);
int tfs_tablet_list_decisions(struct tfs_tablet *tablet, struct tfs_arena *arena,
                              struct tfs_pending **items, size_t *count, struct tfs_error *error);
/* For a sole voter, with no entry: drops a decision that all have logged, or a prepared batch that
 * can no longer be committed. The next start may find either again. */
void tfs_tablet_forget(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);

/* Copying a replica. */

typedef TFS_LIST(struct tfs_block *) tfs_block_list;

/* Releases the blocks, and leaves an empty list. */
void tfs_block_list_destroy(tfs_block_list *blocks);

/* Appends the manifest on disk and its stamp, and a reference to each block that it names. */
int tfs_tablet_give(struct tfs_tablet *tablet, struct tfs_buffer *stamp,
                    struct tfs_buffer *manifest, tfs_block_list *blocks, struct tfs_error *error);

/* Gives a reference to a block here with the bytes of the one that a manifest names. Unless it
 * is `whole`, pieces have yet to be written to it. EIO is only for this server's own disk. */
struct tfs_block_source {
    int (*fetch)(void *context, uint64_t block_id, const struct tfs_block_label *label, bool whole,
                 struct tfs_block **out, struct tfs_error *error);
    void *context;
};

/* Durably becomes what another replica gave. Not during an apply. Unless it fails with EIO, a
 * failure changes nothing. */
int tfs_tablet_install(struct tfs_tablet *tablet, struct tfs_slice manifest,
                       struct tfs_block_source source, struct tfs_error *error);

/* Scrubbing. */

/* Appends a reference to each block of its rows and commits, by ascending id. */
int tfs_tablet_list_blocks(struct tfs_tablet *tablet, tfs_block_list *blocks,
                           struct tfs_error *error);
/* Reads the manifest on disk. After a failure, the next flush writes it again. */
int tfs_tablet_check_manifest(struct tfs_tablet *tablet, struct tfs_error *error);

/* Maintenance. One step runs at a time; unless `wait`, these return EBUSY instead of waiting, and
 * also while a bulk batch is about to commit. */

/* Writes all that has been applied to disk, with a manifest. */
int tfs_tablet_flush(struct tfs_tablet *tablet, bool wait, struct tfs_error *error);
/* The score of the best step of compaction, or 0 if none is worth taking. */
int tfs_tablet_score(struct tfs_tablet *tablet, enum tfs_urgency urgency, double *score,
                     struct tfs_error *error);
/* Takes that step, and says which kind it was. */
int tfs_tablet_compact(struct tfs_tablet *tablet, enum tfs_urgency urgency, bool wait,
                       enum tfs_compaction_kind *kind, struct tfs_error *error);

/* Picks a step for each store in place of tfs_compaction_choose; the highest score wins. Tests take
 * steps this way that the scores would reach only on far more data. */
struct tfs_chooser {
    int (*choose)(void *context, const struct tfs_layout *layout, const struct tfs_horizon *horizon,
                  struct tfs_compaction *compaction, struct tfs_error *error);
    void *context;
};

int tfs_tablet_compact_by(struct tfs_tablet *tablet, struct tfs_chooser chooser, bool wait,
                          enum tfs_compaction_kind *kind, struct tfs_error *error);

/* Reading. */

/* A tablet with a TTL logs the time, and is swept, about this often at most. */
#define TFS_EXPIRY_PERIOD_US (600 * TFS_SECOND_US)

/* The time at which a read judges TTLs now. It goes back with the clock only as far as the log has
 * come, so a leader logs it first. */
uint64_t tfs_tablet_time(struct tfs_tablet *tablet);

/* Holds versions readable. It must not be moved while it is open. */
struct tfs_moment {
    uint64_t oldest, newest; /* that could be asked for when it was opened */
    uint64_t time_us;        /* its reader judges TTLs at this time, or a later one */
    bool counted;
    uint64_t rows; /* if `counted` */
    struct tfs_pin pin;
    struct tfs_layout *layout; /* the last before a split that came while it was open */
};

/* Holds the versions from the newest on, or `with_past` from the oldest. */
void tfs_moment_open(struct tfs_tablet *tablet, bool with_past, struct tfs_moment *moment);
/* Makes it hold the versions that have left the history, and that other moments still hold. */
void tfs_moment_reach_back(struct tfs_tablet *tablet, struct tfs_moment *moment);
/* Lets go of those below `earliest`, and counts the rows as of `version` if that is free. Nothing
 * more may commit at or below that. */
void tfs_moment_settle(struct tfs_tablet *tablet, struct tfs_moment *moment, uint64_t earliest,
                       uint64_t version);
void tfs_moment_close(struct tfs_tablet *tablet, struct tfs_moment *moment);

/* An install may bring a history that does not reach back to a moment, which is then lost. Call
 * this after taking a layout or opening a list of commits: EREMOTE says to ask another replica. */
int tfs_moment_check(struct tfs_tablet *tablet, const struct tfs_moment *moment,
                     struct tfs_error *error);

/* A reference to a layout of the keys that the tablet had when the moment was opened. */
struct tfs_layout *tfs_moment_layout(struct tfs_tablet *tablet, const struct tfs_moment *moment);
/* A reference to the newest layout of the rows. */
struct tfs_layout *tfs_tablet_layout(struct tfs_tablet *tablet);

/* Its commits above `after`, up to `until`, oldest first: version, operation and lines. */
int tfs_tablet_commits(struct tfs_tablet *tablet, uint64_t after, uint64_t until,
                       struct tfs_source **out, struct tfs_error *error);

/* The description, in `arena`, points into the layout. */
int tfs_tablet_describe(struct tfs_tablet *tablet, const struct tfs_layout *layout,
                        uint64_t version, struct tfs_arena *arena,
                        struct tfs_tablet_description *out, struct tfs_error *error);
