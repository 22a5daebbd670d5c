/* What a group needs only when it has other members. For this layer only. */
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

/* Another server. */
struct tfs_contact {
    uint64_t server_id;
    atomic_size_t flight_bytes; /* of entries that it was sent and has not acknowledged */
    atomic_bool silent;
    _Atomic uint64_t epoch;
    atomic_bool unsettled; /* from a change until the tick after the one that tells the groups */
    bool has_news;         /* for the length of one tick, whose thread owns it */

    /* Guarded by the peering. */
    struct tfs_buffer packet; /* urgent messages, from any groups */
    size_t users;             /* groups of which it is a member */
    uint64_t heard_ms;
    bool changed; /* it has fallen silent, come back or begun an epoch */
};

/* A server's share. */
struct tfs_peering {
    struct tfs_transport *transport;
    struct tfs_pool pools[TFS_WORK_KINDS];
    struct tfs_tail_totals totals;
    atomic_size_t snapshot_bytes; /* that groups hold */
    atomic_size_t installs;       /* that are running */
    _Atomic uint64_t epoch;       /* groups of other servers may rest on this one only within it */
    atomic_bool epoch_ended;      /* so the next tick begins another */

    /* The ticking thread's. */
    uint64_t ticked_ms;
    bool epoch_is_new;

    struct tfs_monitor lock; /* guards the rest, and is taken after a group's */
    uint64_t now_ms;         /* it moves only with ticks */
    uint64_t beat_ms;
    TFS_LIST(struct tfs_contact *) contacts;
};

/* Another member. Times are the core's. */
struct tfs_peer {
    uint64_t id;
    bool votes;
    struct tfs_contact *contact;

    /* The rest is a leader's, and begins again with each term. */
    uint64_t heard_ms, pulsed_ms;
    uint64_t probe_index;             /* that the library last named */
    uint64_t acked_index, sent_index; /* the entries between these are in flight */
    size_t flight_bytes;
    uint64_t moved_ms, rewound_ms, snapshot_ms;
    bool installing; /* it has rejected nothing since it was sent a snapshot */
    bool regressed;  /* it lacks entries that it had acknowledged */
    uint64_t told_commit, told_everywhere;
    uint64_t fence_round;  /* the last that it confirmed */
    uint64_t hushed_index; /* at which it has agreed to rest, or 0 */
};

/* A group's share, guarded by the group's lock. */
struct tfs_peers {
    size_t count;
    struct tfs_peer items[TFS_MAX_GROUP_SIZE];
    struct tfs_job jobs[TFS_WORK_KINDS];
    struct tfs_tail tail;
    uint64_t queued_term, queued_vote; /* the last that went into the tail */
    size_t unsaved_votes;
    int pause_code;            /* why the log has no room for the tail, or 0 */
    uint64_t retry_ms;         /* when to ask a machine that lacked room again, or 0 */
    uint64_t everywhere_index; /* every member has stored this much */
    bool interrupted, closing;

    /* A leader's. */
    uint64_t led_term;
    struct tfs_messages bulk;          /* waiting for their bodies */
    uint64_t wanted_round, sent_round; /* of fences */
    uint64_t private_index;            /* the last command from when the group was alone */
    uint64_t asked_ms;                 /* for a snapshot that covers it */
    struct tfs_voters target;          /* none unless the voters are changing */
    uint64_t heir_id, handover_ms;
    bool invited; /* since the last tick */
    bool has_hushed;

    /* A follower's. */
    struct tfs_held *snapshot; /* the body of one that is to be installed */
    uint64_t snapshot_sender;
    struct tfs_message withheld; /* an acknowledgement, unless its kind is 0 */
    uint64_t hushed_term;        /* in which it has agreed to rest, or 0 */
};

static inline struct tfs_peer *tfs_peers_find(struct tfs_peers *peers, uint64_t server_id)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i].id == server_id)
            return &peers->items[i];
    return NULL;
}

/* It counts this replica as one. */
static inline size_t tfs_peers_voters(const struct tfs_peers *peers)
{
    size_t count = 1;
    for (size_t i = 0; i < peers->count; i++)
        count += peers->items[i].votes;
    return count;
}

/* peering.c */

void tfs_peering_destroy(struct tfs_peering *network);

/* contacts.c */

/* Exchanges beats with the server until the last user lets go. NULL if memory runs out. */
struct tfs_contact *tfs_contact_use(struct tfs_peering *network, uint64_t server_id);
void tfs_contact_let_go(struct tfs_peering *network, struct tfs_contact *contact);
/* Notes a packet from the server, or a beat within one. */
void tfs_contact_hear(struct tfs_peering *network, uint64_t server_id,
                      const struct tfs_message *beat);
/* Sends the beats that are due. True if the epoch is new or a contact has news. */
bool tfs_contacts_tick(struct tfs_peering *network, uint64_t elapsed_ms);
void tfs_contacts_destroy(struct tfs_peering *network);
/* Adds an urgent message to its server's next packet. */
void tfs_peering_post(struct tfs_peering *network, const struct tfs_message *message);
/* Sends those packets. Whoever may have posted calls it, once done with every group. */
void tfs_peering_flush(struct tfs_peering *network);

/* company.c. With the group's lock, but for the first three. */

/* ENOTSUP if the group cannot have other members. */
int tfs_peers_open(struct tfs_group *group, struct tfs_error *error);
/* Sets a group going once it can be reached. */
void tfs_peers_begin(struct tfs_group *group);
/* Waits for the group's jobs, once no message or tick can reach it. */
void tfs_peers_close(struct tfs_group *group);
/* Has a group that is alone use the shared threads, once its proposals are done. */
int tfs_peers_join(struct tfs_group *group, struct tfs_error *error);
/* True if the others have left a group, and then true if it has also nothing under way. */
bool tfs_peers_are_gone(const struct tfs_group *group);
bool tfs_peers_can_part(const struct tfs_group *group);
/* Makes it alone again. */
void tfs_peers_part(struct tfs_group *group);
/* Brings the list of peers into line with the core's configuration and leadership. */
void tfs_peers_update(struct tfs_group *group);

/* settle.c. With the group's lock. */

/* False if the replica is to take no message and no tick. */
bool tfs_peers_active(const struct tfs_group *group);
/* False if proposers must wait. */
bool tfs_peers_take_proposals(struct tfs_group *group);
/* The sender of a message in the term that this replica leads, or NULL. */
struct tfs_peer *tfs_peers_answering(struct tfs_group *group, const struct tfs_message *message);
/* A message from this replica in its present term. */
struct tfs_message tfs_peers_message(const struct tfs_group *group, enum tfs_message_kind kind,
                                     uint64_t server_id);
/* Says that this server lacks room, so that one which has some takes over. */
void tfs_peers_make_way(struct tfs_group *group);
void tfs_peers_ask_for_work(struct tfs_group *group);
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

/* replicate.c. With the group's lock, and all but the first on a leader. */

/* Notes a message that is on its way to the core. */
void tfs_replicate_hear(struct tfs_group *group, const struct tfs_message *message);
/* Sends an append or a snapshot that the core has asked for, if it is of use. */
void tfs_replicate_route(struct tfs_group *group, const struct tfs_message *message);
/* Sends each peer the entries and the commit index that it lacks. */
void tfs_replicate(struct tfs_group *group);
void tfs_replicate_tick(struct tfs_group *group);
/* Tells the peer the commit index, whether or not it has been told. */
void tfs_replicate_announce(struct tfs_group *group, struct tfs_peer *peer);
/* Gives up on what is in flight, and will send again from after `index`. */
void tfs_peer_rewind(struct tfs_peer *peer, uint64_t index);
/* False for a peer that has long been silent. */
bool tfs_peer_is_reachable(const struct tfs_group *group, const struct tfs_peer *peer);
/* True if it is reachable, and all that it lacks is on its way. */
bool tfs_peer_is_near(const struct tfs_group *group, const struct tfs_peer *peer);

/* send.c */

void tfs_send_run(struct tfs_job **jobs, size_t count);

/* members.c. With the group's lock, on a leader. */

/* Takes the next step towards the target, if one is safe. */
void tfs_members_advance(struct tfs_group *group);

/* lead.c. With the group's lock. */

/* These three are a leader's. The first begins a handover, unless one has lately failed. */
bool tfs_lead_hand_over(struct tfs_group *group, const struct tfs_peer *heir);
/* Invites the heir, if there is one and it lacks nothing. */
void tfs_lead_invite(struct tfs_group *group);
void tfs_lead_tick(struct tfs_group *group);
/* Hears that another founder has been opened. */
void tfs_lead_greet(struct tfs_group *group, const struct tfs_message *message);

/* quiet.c. With the group's lock. */

/* Asks the followers of a leader that is idle to rest. */
void tfs_quiet_tick(struct tfs_group *group);
void tfs_quiet_answer(struct tfs_group *group, const struct tfs_message *message);
void tfs_quiet_confirm(struct tfs_group *group, const struct tfs_message *message);
/* Notes a message that is on its way to the core. */
void tfs_quiet_hear(struct tfs_group *group, const struct tfs_message *message);
/* Wakes the group if this tick's news concerns it. */
void tfs_quiet_take_news(struct tfs_group *group);
/* Decides whether the group rests. */
void tfs_quiet_review(struct tfs_group *group);

/* follow.c */

/* Takes the body of a snapshot to install, unless too many wait. With the group's lock. */
bool tfs_follow_accept(struct tfs_group *group, struct tfs_held *snapshot, uint64_t sender_id);
/* False while it must wait, in which case each tick looks again. With the group's lock. */
bool tfs_follow_can_install(const struct tfs_group *group);
/* True if the machine has too much to apply. With the group's lock. */
bool tfs_follow_is_behind(struct tfs_group *group);
/* True if newcomers wait for one, and the machine has not lately been asked. With the lock. */
bool tfs_follow_wants_snapshot(const struct tfs_group *group);
/* Lets go of the snapshot, if there is one. */
void tfs_follow_release(struct tfs_group *group);
/* Installs, applies, and tells the machine who leads. */
void tfs_follow_run(struct tfs_job **jobs, size_t count);

/* fence.c. With the group's lock. */

void tfs_fence_answer(struct tfs_group *group, const struct tfs_message *message);
void tfs_fence_confirm(struct tfs_group *group, const struct tfs_message *message);
bool tfs_fence_is_pending(const struct tfs_group *group);
/* Starts another round if a reader still waits, since messages may be lost. */
void tfs_fence_repeat(struct tfs_group *group);
