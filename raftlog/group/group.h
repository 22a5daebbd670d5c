/* The inside of a group and of the set of groups, for this layer only. */
#pragma once

#include "base/hash.h"
#include "raftlog/peers/peers.h"
#include "raftlog/raftlog.h"
#include "raftlog/wal/wal.h"

struct tfs_raftlog {
    struct tfs_runtime *runtime;
    uint64_t server_id;
    struct tfs_wal *wal;
    struct tfs_peering *network; /* NULL until connected */
    _Atomic uint64_t retained_bytes;
    atomic_bool short_of_room;   /* so the next trim retains nothing */
    struct tfs_monitor trimming; /* keeps groups from being closed, and is taken first */
    struct tfs_monitor lock;     /* guards `groups`, and is taken before a group's */
    struct tfs_group *groups;
};

/* A group's first records: its term, and its configuration as entry 1. */
enum {
    TFS_BOOTSTRAP_RECORDS = 2
};

struct tfs_group {
    uint64_t id;
    struct tfs_raftlog *raftlog;
    struct tfs_machine *machine;
    struct tfs_wal_group *log;
    struct tfs_buffer first_configuration;
    UT_hash_handle hh;

    /* Guarded by being the one thread that applies. */
    uint64_t configuration_index;
    struct tfs_buffer configuration;
    struct tfs_buffer stamp;

    /* Changed with `lock`, and read without. */
    atomic_bool alone;   /* it has no other member, so its proposers write and apply */
    atomic_bool resting; /* it needs no ticks */
    atomic_bool retains; /* it holds entries that its snapshot covers */

    /* Guards the rest. It is taken before the log's locks, and never held for I/O or an apply. */
    struct tfs_monitor lock;
    struct tfs_core core;
    struct tfs_peers peers;
    bool unwritten;                       /* its first records will go with its next */
    struct tfs_group_proposal *proposals; /* submitted and not yet applied, by index */
    bool applying;
    bool leaving; /* it ceases to be alone once its proposals are done, so new ones wait */
    uint64_t applied_index;
    uint64_t told_term;        /* what the machine last heard of its leadership */
    struct tfs_error *failure; /* what ended this replica; NULL if it lives or memory ran out */
    bool failed;
};

/* It lives on its proposer's stack. */
struct tfs_group_proposal {
    struct tfs_record records[TFS_BOOTSTRAP_RECORDS + 1]; /* the command is last */
    void *reply;
    bool claimed; /* it is being applied, so its proposer cannot leave */
    bool applied; /* and off the list */
    struct tfs_group_proposal *prev, *next;
};

static inline struct tfs_record *tfs_group_proposal_command(struct tfs_group_proposal *proposal)
{
    return &proposal->records[TFS_BOOTSTRAP_RECORDS];
}

static inline struct tfs_group *tfs_group_of(struct tfs_job *job, enum tfs_work work)
{
    return TFS_CONTAINER(job - work, struct tfs_group, peers.jobs);
}

/* The records point into the group. */
void tfs_group_bootstrap(const struct tfs_group *group,
                         struct tfs_record records[TFS_BOOTSTRAP_RECORDS]);

/* EINVAL unless there are 1 to 5, all distinct. */
int tfs_voters_check(const struct tfs_voters *voters, struct tfs_error *error);

static inline bool tfs_voters_include(const struct tfs_voters *voters, uint64_t server_id)
{
    for (size_t i = 0; i < voters->count; i++)
        if (voters->ids[i] == server_id)
            return true;
    return false;
}

/* retain.c */

/* An entry after the floor, with no I/O. Its data has a size, and maybe no bytes. With `lock`. */
struct tfs_record tfs_group_outline(struct tfs_group *group, uint64_t index);
/* The term of such an entry, of the snapshot's, or of entry 0. With `lock`. */
uint64_t tfs_group_term_at(struct tfs_group *group, uint64_t index);
/* The last command after the snapshot and up to `index`, or 0. With `lock`. */
uint64_t tfs_group_last_command(struct tfs_group *group, uint64_t index);
/* Lets go of the entries behind the snapshot that no member needs, and of those in `segment` or an
 * older one. With `lock`. */
void tfs_group_release(struct tfs_group *group, uint64_t segment);

/* apply.c */

/* What keeps a fetched entry's data. All zero is ready for use. */
struct tfs_fetch {
    struct tfs_held *held;
    struct tfs_wal_reader reader;
};

/* From the tail, or else from the log. The data lasts until the next fetch. Without `lock`. */
int tfs_group_fetch(struct tfs_group *group, uint64_t index, struct tfs_fetch *fetch,
                    struct tfs_record *entry, struct tfs_error *error);
void tfs_fetch_destroy(struct tfs_fetch *fetch);

/* These two are for the one thread that applies. They give up `lock` to call the machine. */

/* It stops at what was committed when it began, so that one thread is never kept for long. */
int tfs_group_apply_committed(struct tfs_group *group, struct tfs_error *error);
/* Tells the machine if its leadership has changed. */
void tfs_group_tell(struct tfs_group *group);

/* standing.c. With `lock`. */

/* Stops this replica until a restart. */
void tfs_group_end(struct tfs_group *group, const struct tfs_error *cause);
/* The term in which this replica leads and has applied its barrier, or 0. */
uint64_t tfs_group_serving_term(const struct tfs_group *group);
/* EIO if the replica has ended. */
int tfs_group_check_alive(const struct tfs_group *group, struct tfs_error *error);
/* That, EREMOTE on a follower, or the cause of a sole voter's pause. */
int tfs_group_check_leads(const struct tfs_group *group, struct tfs_error *error);
/* EIO, or ENOLINK if it leads in `term` no longer. */
int tfs_group_check_term(const struct tfs_group *group, uint64_t term, struct tfs_error *error);
