/* One replica's copy of a tablet: its stores, its history and its manifest. It knows neither Raft
 * nor the network. Every call is safe from any thread, unless it says otherwise. */
#pragma once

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

/* Follow this with tfs_tablet_format or tfs_tablet_load. */
int tfs_tablet_create(const struct tfs_tablet_home *home, uint64_t id, struct tfs_tablet **out,
                      struct tfs_error *error);
/* It writes nothing: what is in memory is also in the log. */
void tfs_tablet_destroy(struct tfs_tablet *tablet);

/* Durably makes it an empty tablet, whose history begins at `version`. */
int tfs_tablet_format(struct tfs_tablet *tablet, uint64_t table_id, const struct tfs_schema *schema,
                      uint64_t version, struct tfs_error *error);
/* Reads the manifest. After a failure, it can only be erased or destroyed, and until then it holds
 * the blocks that it found. */
int tfs_tablet_load(struct tfs_tablet *tablet, struct tfs_error *error);
/* Call it once the log has been replayed and no batch is prepared: one that is still staged was
 * never committed. */
void tfs_tablet_end_recovery(struct tfs_tablet *tablet);
/* Removes the manifest, so the blocks go when the tablet does. It can still be read. */
int tfs_tablet_erase(struct tfs_tablet *tablet, struct tfs_error *error);

const struct tfs_schema *tfs_tablet_schema(const struct tfs_tablet *tablet);
struct tfs_site *tfs_tablet_site(struct tfs_tablet *tablet);

struct tfs_tablet_stat {
    uint64_t epoch;
    uint64_t version;
    uint64_t rows;
    uint64_t stored_bytes;
    uint64_t active_bytes; /* in the memory stores that take writes */
    uint64_t frozen_bytes;
    size_t overlap;
    uint64_t applied_index;
    uint64_t saved_index; /* of the manifest on disk */
    bool maintaining, erased;
    bool wants_flush;      /* its manifest is behind in a way that holds space, or recovery time */
    uint64_t layout_count; /* changes whenever the best compaction may have */
};

/* It also moves the history floor, so call it a few times a second. */
struct tfs_tablet_stat tfs_tablet_stat(struct tfs_tablet *tablet);

/* Appends the stamp of the last entry that the manifest on disk includes, and gives its index. */
uint64_t tfs_tablet_saved_stamp(struct tfs_tablet *tablet, struct tfs_buffer *stamp);

/* Writing. */

struct tfs_verdict {
    uint64_t version;         /* of the commit, or proposed for it; 0 if it was refused */
    uint64_t skipped;         /* lines, under `ignore` */
    struct tfs_error refusal; /* why */
};

/* Applies the next entry of the log, from one thread at a time. The verdict depends on the log
 * alone. After a failure the tablet takes no more entries, but can be read. */
int tfs_tablet_apply(struct tfs_tablet *tablet, uint64_t index, struct tfs_slice stamp,
                     struct tfs_slice entry, struct tfs_verdict *verdict, struct tfs_error *error);

/* Returns the refusal that a small batch would get now. `rows` has keys, and may be NULL. */
int tfs_tablet_check(struct tfs_tablet *tablet, const struct tfs_command *command,
                     const struct tfs_batch *rows, struct tfs_error *error);

/* Checks a sealed bulk batch, whose keys nothing else may change from now on, and makes it durable.
 * On success the caller logs the command, and then calls tfs_tablet_end_prepare; flushes,
 * compactions and other bulk batches wait for that. */
int tfs_tablet_prepare(struct tfs_tablet *tablet, const struct tfs_command *command,
                       struct tfs_staged *staged, struct tfs_error *error);
void tfs_tablet_end_prepare(struct tfs_tablet *tablet);

/* For when the log may hold an entry that was not applied, or lacks one that it needs. Nothing more
 * is written or saved, so that the next start finds the tablet as the log has it. */
void tfs_tablet_break(struct tfs_tablet *tablet);

/* Batches of several tablets. */

/* By its log alone, a leader that has just started may use only versions above this. */
uint64_t tfs_tablet_safe_version(struct tfs_tablet *tablet);
/* Waits until no prepared batch can commit at or below `version`. EIO if one never will end. */
int tfs_tablet_await(struct tfs_tablet *tablet, uint64_t version, struct tfs_error *error);
/* Names a batch that is prepared, if there is any. */
bool tfs_tablet_undecided(struct tfs_tablet *tablet, struct tfs_batch_id *batch_id,
                          uint64_t *decider);
/* The version at which this tablet committed a batch for others too, or 0. */
uint64_t tfs_tablet_decision(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
/* These need no entry in the log, because keeping such a record is never wrong. They are for a
 * decision that all have logged, and for a prepared batch that can no longer be committed. */
void tfs_tablet_forget(struct tfs_tablet *tablet, struct tfs_batch_id batch_id);
void tfs_tablet_forget_decisions(struct tfs_tablet *tablet);

/* Maintenance. One step runs at a time; unless `wait`, these return EBUSY instead of waiting. */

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

/* Holds versions readable. It must not be moved while it is open. */
struct tfs_moment {
    uint64_t oldest, newest; /* that could be asked for when it was opened */
    bool counted;
    uint64_t rows; /* if `counted` */
    struct tfs_pin pin;
};

/* Holds the versions from the newest on, or `with_past` from the oldest. */
void tfs_moment_open(struct tfs_tablet *tablet, bool with_past, struct tfs_moment *moment);
/* Lets go of those below `earliest`, and counts the rows as of `version` if that is free. Nothing
 * more may commit at or below that. */
void tfs_moment_settle(struct tfs_tablet *tablet, struct tfs_moment *moment, uint64_t earliest,
                       uint64_t version);
void tfs_moment_close(struct tfs_tablet *tablet, struct tfs_moment *moment);

/* A reference to the newest layout of the rows, good for every moment that is already open. */
struct tfs_layout *tfs_tablet_layout(struct tfs_tablet *tablet);

/* Their commits above `after`, up to `until`, oldest first: version, operation and lines. */
int tfs_tablets_commits(struct tfs_tablet *const *tablets, size_t count, uint64_t after,
                        uint64_t until, struct tfs_source **out, struct tfs_error *error);

/* The description, in `arena`, points into the layout. */
int tfs_tablet_describe(struct tfs_tablet *tablet, const struct tfs_layout *layout,
                        uint64_t version, struct tfs_arena *arena,
                        struct tfs_tablet_description *out, struct tfs_error *error);
