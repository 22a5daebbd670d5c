/* The proposals that a server's leaders have in hand, and how long each may stay. They are only
 * memory: a writer whose session is gone sends its batch again. Safe from any thread. */
#pragma once

#include "base/hash.h"
#include "cluster/replica/proposal.h"

struct tfs_session_key {
    struct tfs_batch_id batch_id;
    uint64_t tablet_id, term;
};

struct tfs_session {
    struct tfs_proposal proposal; /* its visitor's; with none, guarded as the rest is */
    struct tfs_session_key key;
    bool visited;
    int64_t lease_us;   /* when it ends */
    int64_t excused_us; /* the same, if that was put off for this server's own pause */
    UT_hash_handle hh;
};

struct tfs_sessions {
    struct tfs_runtime *runtime;
    struct tfs_budget keys;
    struct tfs_monitor adopting; /* held while a new leader takes the keys of prepared batches */
    struct tfs_monitor monitor;  /* guards the rest */
    struct tfs_session *table;
    int64_t swept_us;
    int64_t searched_us; /* for orphans */
};

void tfs_sessions_init(struct tfs_sessions *sessions, struct tfs_runtime *runtime);
void tfs_sessions_destroy(struct tfs_sessions *sessions);

/* Gives the term in which the replica leads, once each of its prepared batches has a session. */
int tfs_sessions_lead(struct tfs_sessions *sessions, struct tfs_replica *replica, uint64_t *term,
                      struct tfs_error *error);

/* Finds or makes a batch's session, for this thread alone. If another request has it for long, or
 * there are too many, `*out` is NULL and `progress` says why. */
int tfs_sessions_enter(struct tfs_sessions *sessions, struct tfs_replica *replica,
                       struct tfs_session_key key, struct tfs_session **out,
                       enum tfs_progress *progress, struct tfs_error *error);
/* It stays until `lease_us`, if it wants any keys. */
void tfs_sessions_leave(struct tfs_sessions *sessions, struct tfs_session *session,
                        int64_t lease_us);

/* False if there is no such session. */
bool tfs_sessions_renew(struct tfs_sessions *sessions, struct tfs_session_key key);

/* Ends those whose term is over, and those whose lease is, unless they are prepared. Unless it is
 * `urgent`, it does nothing soon after the last time. */
void tfs_sessions_sweep(struct tfs_sessions *sessions, bool urgent);
/* Ends those that keep a tablet's keys firmly, and are neither prepared nor at work. */
void tfs_sessions_evict(struct tfs_sessions *sessions, uint64_t tablet_id);

/* A prepared batch whose writer has gone. */
struct tfs_orphan {
    struct tfs_batch_id batch_id;
    uint64_t tablet_id, table_id, decider;
    struct tfs_members decider_servers;
};

typedef TFS_LIST(struct tfs_orphan) tfs_orphans;

/* Appends those whose lease ends by that monotonic time. Call it several times in a lease: after a
 * longer gap, writers get a little more time to be heard. */
int tfs_sessions_orphans(struct tfs_sessions *sessions, int64_t by_us, tfs_orphans *orphans,
                         struct tfs_error *error);
