/* The leader's locks on one tablet's keys. Rivals are served in the order that they came. */
#pragma once

#include "base/monitor.h"
#include "engine/bulk/staged.h"

/* How long a batch that has been checked, and not yet closed, keeps its keys. */
#define TFS_RESERVATION_US (2 * TFS_SECOND_US)

/* The keys that a batch wants. They must last while it holds or waits for them. */
struct tfs_key_set {
    bool whole_tablet;
    const struct tfs_staged *staged; /* of a bulk batch, which is sealed; or else: */
    const struct tfs_slice *keys;    /* ascending */
    size_t count;
};

/* All zero holds nothing. Its members are guarded by the locks' monitor. */
struct tfs_hold {
    struct tfs_key_set keys;
    int64_t until_us; /* 0 until it is granted */
    bool queued;
    bool prepared; /* only its decider can end it */
    struct tfs_hold *next;
};

struct tfs_locks {
    struct tfs_monitor monitor;
    struct tfs_hold *queue;
    bool closed;
    atomic_uint_least64_t term; /* in which the prepared batches were last given their keys */
    /* For succession.h: when these last happened. */
    atomic_int_least64_t stranger_us;  /* a batch that passed another leader's check was heard of */
    atomic_int_least64_t confirmed_us; /* a majority confirmed this leader for a check */
};

/* Gives up what the hold had, so that nobody waits while holding, and joins the queue. */
void tfs_locks_request(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys);

enum tfs_grant {
    TFS_GRANTED,
    TFS_GRANT_LAPSED, /* or never requested */
    TFS_GRANT_QUEUED,
    TFS_GRANT_BEHIND_PREPARED,
    TFS_GRANT_CLOSED,
};

/* A hold that is behind this many waiters for its keys does not wait. It would keep a thread that
 * those ahead of it need, to take their turn and to commit. */
enum {
    TFS_NEAR_WAITERS = 16
};

/* Waits, at most until the monotonic deadline, for no rival to have any of the keys. The hold keeps
 * its place either way. Unless a call is `firm`, a grant lapses after TFS_RESERVATION_US. */
enum tfs_grant tfs_locks_await(struct tfs_locks *locks, struct tfs_hold *hold, bool firm,
                               int64_t deadline_us);

/* Grants the keys of a batch that the log has as prepared, whoever else has them. */
void tfs_locks_seize(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys);

/* Accepts a hold that has nothing. */
void tfs_locks_release(struct tfs_locks *locks, struct tfs_hold *hold);

/* Refuses everyone from now on. */
void tfs_locks_close(struct tfs_locks *locks);
