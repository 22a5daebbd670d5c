/* A tablet behind its Raft group. It is shared by counting references, and safe from any thread. */
#pragma once

#include "cluster/replica/fence.h"
#include "cluster/replica/locks.h"
#include "engine/tablet/tablet.h"
#include "raftlog/raftlog.h"

struct tfs_scheduler;

struct tfs_replica {
    uint64_t id;
    struct tfs_runtime *runtime;
    struct tfs_scheduler *scheduler;
    struct tfs_tablet *tablet;
    struct tfs_error failure; /* if it could not be opened; then nothing else may be used */
    struct tfs_locks locks;
    struct tfs_fence fence;
    struct tfs_machine machine;
    tfs_references references;

    /* Guards this group. A proposer needs no lock for `group`: it holds keys, which keeps the
     * replica from being dropped. */
    struct tfs_monitor log_lock;
    struct tfs_group *group; /* NULL once dropped */
    uint64_t reported_index;

    /* For the scheduler. */
    atomic_bool flush_requested;
    atomic_int_least64_t written_us;
    atomic_int_least64_t retry_us;    /* after a step has failed */
    atomic_int flush_code;            /* of the last flush */
    uint64_t settled_count;           /* the compactor's: nothing was worth doing at this... */
    enum tfs_urgency settled_urgency; /* ...layout count and urgency */
};

/* One that is not yet open. */
int tfs_replica_create(const struct tfs_tablet_home *home, struct tfs_scheduler *scheduler,
                       uint64_t id, struct tfs_replica **out, struct tfs_error *error);
struct tfs_replica *tfs_replica_retain(struct tfs_replica *replica);
/* Accepts NULL. */
void tfs_replica_release(struct tfs_replica *replica);

/* Starts the group of a tablet that has been formatted or loaded, and replays its log. */
int tfs_replica_start(struct tfs_replica *replica, struct tfs_raftlog *raftlog,
                      struct tfs_error *error);
/* Closes the group. Nothing may be proposing. */
void tfs_replica_stop(struct tfs_replica *replica);

/* Logs a command and applies it. The caller holds keys of the tablet, or `log_lock`. Only after EIO
 * may the entry be in the log though this failed. A refusal is in the verdict. */
int tfs_replica_propose(struct tfs_replica *replica, const struct tfs_command *command,
                        const struct tfs_batch *rows, struct tfs_verdict *verdict,
                        struct tfs_error *error);

/* Ends a prepared batch: commits it at `version`, or with 0 aborts it, which cannot fail. */
int tfs_replica_settle(struct tfs_replica *replica, struct tfs_batch_id batch_id, uint64_t version,
                       struct tfs_error *error);

/* Returns once all that will ever commit at or below `version` has been applied. */
int tfs_replica_fence(struct tfs_replica *replica, uint64_t version, struct tfs_error *error);

/* Tells the log how far the manifest has come. Call it after anything that may have flushed. */
int tfs_replica_report(struct tfs_replica *replica, struct tfs_error *error);

/* All zero once dropped. */
struct tfs_group_status tfs_replica_log_status(struct tfs_replica *replica);
/* As tfs_group_read. */
int tfs_replica_read_log(struct tfs_replica *replica,
                         int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                         void *context, struct tfs_error *error);
