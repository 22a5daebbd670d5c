/* Many Raft groups over one write-ahead log. Every call is safe from any thread. */
#pragma once

#include "base/arena.h"
#include "base/runtime.h"
#include "base/voters.h"
#include "raftlog/machine.h"
#include "raftlog/transport.h"

#define TFS_MAX_ENTRY_BYTES (256 * TFS_MIB)

enum {
    TFS_SEED_INDEX = 1,                      /* of the stamp that tfs_group_seed gives */
    TFS_MAX_GROUP_SIZE = 2 * TFS_MAX_VOTERS, /* voters and learners, while the voters change */
    TFS_TICK_MS = 50,
    TFS_HEARTBEAT_MS = 100,
    TFS_ELECTION_MS = 700, /* a leader or a server is given up after this much silence */
};

struct tfs_raftlog;
struct tfs_group;

/* Reads the log in `directory`, which is made if missing. */
int tfs_raftlog_open(struct tfs_runtime *runtime, const char *directory, uint64_t server_id,
                     struct tfs_raftlog **out, struct tfs_error *error);
/* Every group must have been closed. */
void tfs_raftlog_destroy(struct tfs_raftlog *raftlog);

/* Allows groups of several voters, and starts the threads that they share. Call it once, before
 * any of those is opened and before the next two calls. The transport must outlive the raftlog. */
int tfs_raftlog_connect(struct tfs_raftlog *raftlog, struct tfs_transport *transport,
                        struct tfs_error *error);
/* Sends the heartbeats and starts the elections that are due by the env's clock. Call it every
 * TFS_TICK_MS. It never waits for the disk or a machine. */
void tfs_raftlog_tick(struct tfs_raftlog *raftlog);
/* Takes a packet of either lane that `server_id` sent, and likewise never waits. One that is
 * malformed (EPROTO) or of an unknown version (ENOTSUP) changes nothing. Messages for groups that
 * are not open are dropped. */
int tfs_raftlog_receive(struct tfs_raftlog *raftlog, uint64_t server_id, struct tfs_slice packet,
                        struct tfs_error *error);

/* Lets the log drop the entries of a group that is not open. It may come back only as a newcomer,
 * and only once this server's removal from it is committed. */
void tfs_raftlog_forget(struct tfs_raftlog *raftlog, uint64_t group_id);
/* The same for every group that is not open. Until then, their entries are kept. */
void tfs_raftlog_forget_closed(struct tfs_raftlog *raftlog);
/* Forgotten entries stay on the disk, and a restart finds them again. This ends those of a group
 * that is not open, durably. Call it before making the machine of a newcomer, which would otherwise
 * take them for its own. EIO if the log has failed. */
int tfs_raftlog_bury(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_error *error);
/* Entries that a snapshot covers are kept for members that lack them, but only within the newest
 * `bytes` of the whole log. That is 256 MiB unless this is called. */
void tfs_raftlog_retain(struct tfs_raftlog *raftlog, uint64_t bytes);
/* Removes the files that no group needs, and asks for snapshots if the rest is too long. Call it
 * now and then; it is quick when there is nothing to do. */
int tfs_raftlog_trim(struct tfs_raftlog *raftlog, struct tfs_error *error);
/* EIO once the log takes no more writes. */
int tfs_raftlog_health(struct tfs_raftlog *raftlog, struct tfs_error *error);
/* Reads the whole log. Damage is logged, and is no failure: trims then ask for snapshots until the
 * damaged file can go. `damaged` is true until it has, and so long a start would fail. */
int tfs_raftlog_scrub(struct tfs_raftlog *raftlog, bool *damaged, struct tfs_error *error);

/* Starts a group with this server as its one voter. `stamp` is the one stored with the machine's
 * state, or empty if the machine has applied nothing. Returns once every entry after it has been
 * applied; EIO if some are missing. Group ids are never reused. `*out` is set before the first
 * apply, so that the machine may use it, and is NULL after a failure. */
int tfs_group_open(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_slice stamp,
                   struct tfs_machine *machine, struct tfs_group **out, struct tfs_error *error);

/* Distinct servers, in any order. */
struct tfs_voters {
    size_t count;
    uint64_t ids[TFS_MAX_VOTERS];
    /* Tells a server's replica from an earlier one that was removed. A newcomer is opened with a
     * number above any that was given while the earlier one was a member, and tfs_group_set_voters
     * is given at least that of each newcomer. Founders have 0. */
    uint64_t revision;
    /* Only for tfs_group_set_voters: other servers, whose disks are known to be gone. */
    size_t lost_count;
    uint64_t lost_ids[TFS_MAX_GROUP_SIZE];
};

/* The same, for a group that began with `voters`. Its founders, of which this server must be one,
 * must all give the same, and every time. A newcomer gives none, every time: it starts empty, and
 * waits for a leader to add it. Once the log or `stamp` says who the members are, `voters` is not
 * used. One of several starts as a follower, and applies entries as it learns that they are
 * committed. ENOTSUP if the group has other members, and the raftlog is not connected or the
 * machine cannot give and install snapshots. */
int tfs_group_open_among(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_voters voters,
                         struct tfs_slice stamp, struct tfs_machine *machine,
                         struct tfs_group **out, struct tfs_error *error);
/* Appends the first stamp of a machine that is not empty when its group begins. Founders open the
 * group with it, and a newcomer is then always sent a snapshot. */
int tfs_group_seed(struct tfs_buffer *stamp, struct tfs_voters founders, struct tfs_error *error);
/* Makes calls that wait for other servers, now or later, fail as if the lead were lost. A replica
 * that has others falls silent, so it is to be closed next. */
void tfs_group_interrupt(struct tfs_group *group);
/* No call on the group may be running. Accepts NULL. */
void tfs_group_close(struct tfs_group *group);

/* Returns once the entry is durable and applied, with `reply` filled in by the machine. Concurrent
 * proposals, of any group, share an fsync. After ENOSPC, ENOMEM or EFBIG the entry is not in the
 * log. After EIO it may be, and a restart will then apply it. */
int tfs_group_propose(struct tfs_group *group, struct tfs_slice data, void *reply,
                      struct tfs_error *error);
/* The same with a monotonic deadline, which a sole voter ignores. Among several voters, a majority
 * has the entry on success. After EREMOTE, which names the leader if one is known, the entry is not
 * in the log. After ETIMEDOUT, or ENOLINK for a lost leadership, it may yet be applied. An apply
 * that has begun is waited for. */
int tfs_group_propose_until(struct tfs_group *group, struct tfs_slice data, int64_t deadline_us,
                            void *reply, struct tfs_error *error);

/* True if the group has no other member. It takes no lock, and may change at any time. */
bool tfs_group_is_alone(struct tfs_group *group);
/* Proposes only if that is so, and otherwise fails with EXDEV. No other replica is ever sent such
 * an entry, only a snapshot that covers it, so it may refer to what this server alone has. */
int tfs_group_propose_alone(struct tfs_group *group, struct tfs_slice data, void *reply,
                            struct tfs_error *error);

/* Returns once this replica has applied all that any replica had applied when the call began, so
 * that reads may follow. Concurrent calls share their messages, and a sole voter needs none. It
 * fails as a proposal does. */
int tfs_group_fence(struct tfs_group *group, int64_t deadline_us, struct tfs_error *error);

/* The server that this replica takes for the leader, or 0. */
uint64_t tfs_group_leader(struct tfs_group *group);

/* Has this voter stand for election at once, unless it knows a leader. Call it on one founder of a
 * new group, which then leads as soon as a majority has been opened. It does not wait. */
void tfs_group_stand(struct tfs_group *group);
/* Lets a newcomer vote before it has been sent anything. It is only for a founder that lacks the
 * machine's first state, and so has never run; one that has lost its state has forgotten votes. */
void tfs_group_vote_while_empty(struct tfs_group *group);
/* Hands the lead to another voter, once the proposals that are under way have their results. New
 * ones wait meanwhile. It returns 0 once this replica has ceased to lead, and EINPROGRESS at the
 * deadline, which may be 0. EREMOTE on a follower, EINVAL if the server is no voter, and EAGAIN if
 * it is silent or far behind, or did not take over. */
int tfs_group_transfer(struct tfs_group *group, uint64_t server_id, int64_t deadline_us,
                       struct tfs_error *error);

/* Makes `voters`, of which there may be 1 to 5, the group's only members. The leader adds each new
 * one as a learner, promotes it once it has caught up, and removes the rest, a safe step at a time.
 * The caller opens the newcomers, and closes the replicas that were removed, which are not told.
 *
 * It returns 0 once that is committed, and EINPROGRESS at the deadline, which may be 0. The leader
 * then goes on by itself until it is given other voters or ceases to lead; so repeat the call, at
 * whichever replica leads, until it returns 0. A leader that is to go hands over first. It also
 * fails as a proposal does, and with ENOTSUP as tfs_group_open_among does. */
int tfs_group_set_voters(struct tfs_group *group, struct tfs_voters voters, int64_t deadline_us,
                         struct tfs_error *error);

struct tfs_group_member {
    uint64_t id;
    bool votes; /* a learner only follows */
    /* Only a leader knows these two. */
    bool reachable;
    uint64_t lag; /* the entries that it is not known to have stored */
};

/* A replica's newest configuration. A newcomer's is empty, and then for a while leaves it out. */
struct tfs_membership {
    uint64_t index;    /* of its entry, so the newer of two committed ones has the higher */
    uint64_t revision; /* the highest of any tfs_voters up to then */
    bool committed;
    size_t count;
    struct tfs_group_member items[TFS_MAX_GROUP_SIZE];
};

struct tfs_membership tfs_group_members(struct tfs_group *group);

/* Says that the machine's state up to `stamp` is durable, so the log up to there may go. */
int tfs_group_snapshot_taken(struct tfs_group *group, struct tfs_slice stamp,
                             struct tfs_error *error);

struct tfs_group_status {
    uint64_t term;
    uint64_t snapshot_index;
    uint64_t applied_index;
    uint64_t last_index;
    bool paused; /* its log has no room */
    bool failed; /* it has stopped until a restart */
};

struct tfs_group_status tfs_group_status(struct tfs_group *group);

/* Calls `visit` for each command after the last snapshot, in order. `stamp` is empty. */
int tfs_group_read(struct tfs_group *group,
                   int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                   void *context, struct tfs_error *error);
