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
    struct tfs_hold *next;
};

struct tfs_locks {
    struct tfs_monitor monitor;
    struct tfs_hold *queue;
    bool closed;
};

/* Gives up what the hold had, so that nobody waits while holding, and then waits until no rival has
 * any of the keys. Unless `firm`, the hold lapses after TFS_RESERVATION_US. ENOENT once the locks
 * are closed. */
int tfs_locks_acquire(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys,
                      bool firm, struct tfs_error *error);

/* Makes a reservation firm, unless it has lapsed. */
bool tfs_locks_confirm(struct tfs_locks *locks, struct tfs_hold *hold);

/* Accepts a hold that has nothing. */
void tfs_locks_release(struct tfs_locks *locks, struct tfs_hold *hold);

/* Refuses everyone from now on. */
void tfs_locks_close(struct tfs_locks *locks);
