/* What a group needs only when it has several voters. For this layer only. */
#pragma once

#include "raftlog/group/core.h"
#include "raftlog/group/tail.h"
#include "raftlog/peers/pool.h"
#include "raftlog/raftlog.h"

enum tfs_work {
    TFS_WORK_SAVE,
    TFS_WORK_SEND,
    TFS_WORK_APPLY,
    TFS_WORK_KINDS
};

/* Urgent messages for one server, from any groups. */
struct tfs_outbox {
    uint64_t server_id;
    struct tfs_buffer packet;
};

/* A server's share. */
struct tfs_peering {
    struct tfs_transport *transport;
    struct tfs_pool pools[TFS_WORK_KINDS];
    struct tfs_tail_totals totals;
    atomic_size_t installs;  /* groups that hold a snapshot */
    struct tfs_monitor lock; /* guards `outboxes`, and is taken after a group's */
    TFS_LIST(struct tfs_outbox) outboxes;
};

/* Another voter, as a leader sees it. */
struct tfs_peer {
    uint64_t id;
    int64_t heard_us;
    int64_t pulsed_us;
    uint64_t fence_round; /* the last that it confirmed */
};

/* A group's share, guarded by the group's lock. */
struct tfs_peers {
    size_t count; /* 0 for a sole voter */
    struct tfs_peer items[TFS_MAX_VOTERS - 1];
    struct tfs_job jobs[TFS_WORK_KINDS];
    struct tfs_tail tail;
    uint64_t queued_term, queued_vote; /* the last that went into the tail */
    size_t unsaved_votes;
    int pause_code;            /* why the log has no room for the tail, or 0 */
    struct tfs_messages bulk;  /* waiting for their bodies */
    struct tfs_held *snapshot; /* the body of one that is to be installed */
    uint64_t snapshot_sender;
    uint64_t wanted_round, sent_round; /* of fences */
    bool closing;
};

static inline struct tfs_peer *tfs_peers_find(struct tfs_peers *peers, uint64_t server_id)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i].id == server_id)
            return &peers->items[i];
    return NULL;
}

/* network.c */

void tfs_peering_destroy(struct tfs_peering *network);
/* Adds an urgent message to its server's next packet. */
void tfs_peering_post(struct tfs_peering *network, const struct tfs_message *message);
/* Sends those packets. Whoever may have posted calls it, once done with every group. */
void tfs_peering_flush(struct tfs_peering *network);

/* settle.c. With the group's lock, but for the first two. */

/* Finds the peers of a group whose core has started. */
int tfs_peers_open(struct tfs_group *group, struct tfs_error *error);
/* Waits for the group's jobs, once no message or tick can reach it. */
void tfs_peers_close(struct tfs_group *group);
/* False if the replica is to take no message and no tick. */
bool tfs_peers_active(const struct tfs_group *group);
/* Acts on what the last steps of the core have changed. Call it after any of them. */
void tfs_peers_settle(struct tfs_group *group);

/* save.c. With the group's lock, but for the job. */

/* Queues the term and vote if they have changed, and then `held` unless it is NULL. A failure ends
 * the replica, because the core cannot take a step back. */
void tfs_save_held(struct tfs_group *group, struct tfs_held *held);
/* The same for a record that has no data. */
void tfs_save_mark(struct tfs_group *group, enum tfs_record_kind kind, uint64_t term,
                   uint64_t index);
void tfs_save_run(struct tfs_job **jobs, size_t count);

/* send.c */

/* Puts a message of the core on its lane. With the group's lock. */
void tfs_send_route(struct tfs_group *group, const struct tfs_message *message);
/* False for a peer that has long been silent. With the group's lock. */
bool tfs_send_reaches(const struct tfs_group *group, const struct tfs_peer *peer);
void tfs_send_run(struct tfs_job **jobs, size_t count);

/* follow.c */

/* Takes the body of a snapshot to install, unless too many groups have one. With the group's lock.
 */
bool tfs_follow_accept(struct tfs_group *group, struct tfs_held *snapshot, uint64_t sender_id);
/* Lets go of it, if there is one. */
void tfs_follow_release(struct tfs_group *group);
/* Installs, applies, and tells the machine who leads. */
void tfs_follow_run(struct tfs_job **jobs, size_t count);

/* fence.c. With the group's lock. */

void tfs_fence_receive(struct tfs_group *group, const struct tfs_message *message);
/* Starts another round if a reader still waits, since messages may be lost. */
void tfs_fence_repeat(struct tfs_group *group);
