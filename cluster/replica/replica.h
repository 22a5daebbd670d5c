/* A tablet behind its Raft group. It is shared by counting references, and safe from any thread. */
#pragma once

#include "cluster/copy/copy.h"
#include "cluster/metrics/meters.h"
#include "cluster/replica/damage.h"
#include "cluster/replica/fence.h"
#include "cluster/replica/locks.h"
#include "cluster/replica/room.h"
#include "cluster/replica/rounds.h"
#include "engine/tablet/split.h"
#include "raftlog/raftlog.h"

/* A staged batch with no piece or renewal for this long is aborted by the leader. */
#define TFS_STAGING_LEASE_US (60 * TFS_SECOND_US)

struct tfs_replica;
struct tfs_scheduler;

/* What a server's replicas share. It must outlive them. */
struct tfs_replica_host {
    uint64_t server_id;
    struct tfs_tablet_home home;
    struct tfs_raftlog *raftlog;
    struct tfs_router *router;
    struct tfs_roster *roster;
    struct tfs_scheduler *scheduler;
    struct tfs_room *room;
    struct tfs_meters *meters;
    /* Gives the server the heir of a split that `parent` is applying, unless it has that tablet. */
    int (*bear)(const struct tfs_replica_host *host, struct tfs_replica *parent,
                const struct tfs_split *split, struct tfs_slice stamp, struct tfs_error *error);
};

struct tfs_replica {
    uint64_t id;
    const struct tfs_replica_host *host;
    struct tfs_runtime *runtime;
    struct tfs_scheduler *scheduler;
    struct tfs_tablet *tablet;
    struct tfs_error failure; /* if it could not be opened; then nothing else may be used */
    struct tfs_locks locks;
    struct tfs_fence fence;
    struct tfs_copier copier;
    struct tfs_damage damage;
    struct tfs_machine machine;
    struct tfs_round_marks marks;
    tfs_references references;

    struct tfs_monitor log_lock; /* guards this group, and is never held for long */
    struct tfs_group *group;
    size_t callers; /* that are using `group` */
    bool bounding;  /* a caller is logging a fence */
    atomic_bool stopped;
    bool alone;   /* when it last looked */
    bool newborn; /* a split made it since the server started; this never changes */

    atomic_uint_least64_t term;  /* in which it leads, or 0 */
    atomic_int_least64_t led_us; /* when that began */
    atomic_uint_least64_t reported_index;

    atomic_int_least64_t renewed_us; /* when a writer last renewed a lease here */
    atomic_bool splitting;
    /* Until then, compactions give way to a split. */
    atomic_int_least64_t split_due_us;
    int64_t split_retry_us;   /* these two are the splitter's */
    uint64_t announced_epoch; /* the catalog is known to have this one */

    /* For the scheduler. */
    atomic_int_least64_t written_us;
    atomic_int_least64_t retry_us;    /* after a step has failed */
    uint64_t settled_count;           /* the compactor's: nothing was worth doing at this... */
    enum tfs_urgency settled_urgency; /* ...layout count and urgency */
    atomic_int flush_code;            /* of the last flush */
    atomic_bool flush_requested;
    atomic_bool compaction_due; /* when it was last scored */
};

/* One that is not yet open. */
int tfs_replica_create(const struct tfs_replica_host *host, uint64_t id, struct tfs_replica **out,
                       struct tfs_error *error);
struct tfs_replica *tfs_replica_retain(struct tfs_replica *replica);
/* Accepts NULL. */
void tfs_replica_release(struct tfs_replica *replica);

/* Starts the group of a tablet that has been formatted or loaded. A sole voter replays its log, and
 * leads, before this returns. */
int tfs_replica_start(struct tfs_replica *replica, struct tfs_error *error);
/* Closes the group. Calls that wait for other servers, and later ones, fail with TFS_ELSEWHERE. */
void tfs_replica_stop(struct tfs_replica *replica);

/* True if its group has no other replica. */
bool tfs_replica_is_alone(struct tfs_replica *replica);
/* The term in which it believes that it leads, with all that earlier leaders logged applied; or 0.
 */
uint64_t tfs_replica_term(struct tfs_replica *replica);
/* The same, but TFS_ELSEWHERE in place of 0. */
int tfs_replica_leads(struct tfs_replica *replica, uint64_t *term, struct tfs_error *error);

/* Deadlines are monotonic. All that follows fails with TFS_ELSEWHERE unless the replica leads. */

/* Logs a command and applies it; a refusal is in the verdict. After EIO, ETIMEDOUT or TFS_ELSEWHERE
 * the entry may yet be applied. Keys and versions are held for a write, a commit or an outcome, so
 * those ignore the deadline, and return only once they are applied or the term is over. */
int tfs_replica_propose(struct tfs_replica *replica, const struct tfs_command *command,
                        const struct tfs_batch *rows, int64_t deadline_us,
                        struct tfs_verdict *verdict, struct tfs_error *error);

/* Stages what tfs_image_piece_encode made. Among several voters it is then durable on a majority. A
 * sole voter writes it once, and loses it in a restart. An empty piece renews the lease. */
int tfs_replica_stage(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                      struct tfs_slice piece, int64_t deadline_us, struct tfs_error *error);
/* Begins a bulk batch. TFS_SPLIT if the tablet has left that epoch. */
int tfs_replica_open_batch(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                           uint64_t epoch, int64_t deadline_us, struct tfs_error *error);
/* Gives up what is staged of a batch that will not be committed, unless it is prepared. */
int tfs_replica_unstage(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                        int64_t deadline_us, struct tfs_error *error);

/* Ends a prepared batch: commits it at `version`, or with 0 aborts it. A sole voter's abort cannot
 * fail. */
int tfs_replica_settle(struct tfs_replica *replica, struct tfs_batch_id batch_id, uint64_t version,
                       struct tfs_error *error);

/* The Raft fence: returns once it has applied all that was acknowledged before the call. */
int tfs_replica_confirm(struct tfs_replica *replica, int64_t deadline_us, struct tfs_error *error);
/* The version fence: returns once all that will ever commit at or below `version` is applied, or
 * prepared. tfs_tablet_await waits for the latter. */
int tfs_replica_fence(struct tfs_replica *replica, uint64_t version, int64_t deadline_us,
                      struct tfs_error *error);
/* Lets the followers' tfs_tablet_settled_version reach `version`, though nothing is written. */
int tfs_replica_advance(struct tfs_replica *replica, uint64_t version, int64_t deadline_us,
                        struct tfs_error *error);

/* Splits the tablet at its median, unless it has left that epoch or has fewer than two keys. The
 * prepared batches must have been given their keys in `term`. `split` has the heir's id and the
 * revision. EBUSY if a batch's keys, or a change of voters, are in the way. */
int tfs_replica_split(struct tfs_replica *replica, uint64_t term, uint64_t epoch,
                      struct tfs_split split, struct tfs_error *error);

/* True if every other member has stored an entry, and so is running. */
bool tfs_replica_all_begun(struct tfs_replica *replica);

/* As tfs_group_set_voters, with no waiting: repeat it while it gives EINPROGRESS. Each new voter is
 * a replica that was added with no voters of its own. */
int tfs_replica_set_voters(struct tfs_replica *replica, struct tfs_voters voters,
                           struct tfs_error *error);
/* As tfs_group_transfer. */
int tfs_replica_transfer(struct tfs_replica *replica, uint64_t server_id, int64_t deadline_us,
                         struct tfs_error *error);

/* The rest is for any replica. */

void tfs_replica_request_flush(struct tfs_replica *replica);
/* Tells the log how far the manifest has come. Call it after anything that may have flushed. */
int tfs_replica_report(struct tfs_replica *replica, struct tfs_error *error);

/* All zero once dropped. */
struct tfs_group_status tfs_replica_log_status(struct tfs_replica *replica);
/* As tfs_group_read. */
int tfs_replica_read_log(struct tfs_replica *replica,
                         int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                         void *context, struct tfs_error *error);
