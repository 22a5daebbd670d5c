/* A read of several tablets needs each to promise that it will commit nothing new at or below the
 * read's version. The leader keeps that promise in memory, and logs a bound a little ahead of it,
 * so that it outlasts a restart without costing every read a sync. */
#pragma once

#include "base/monitor.h"

/* An entry on its way to the log. */
struct tfs_passage {
    uint64_t version;
    struct tfs_passage *prev, *next;
};

struct tfs_fence {
    struct tfs_monitor monitor; /* guards the rest */
    uint64_t promised;
    uint64_t doubted; /* the lowest at which a batch may turn out to have committed, or 0 */
    struct tfs_passage *passing;
};

/* Gives an entry a version of at least `earliest`. Leave once it is applied, or has failed. */
void tfs_fence_enter(struct tfs_fence *fence, struct tfs_passage *passage, uint64_t earliest);
void tfs_fence_leave(struct tfs_fence *fence, struct tfs_passage *passage);

/* Before leaving: a sole voter's disk has failed, and only a restart will tell if it has the entry.
 */
void tfs_fence_doubt(struct tfs_fence *fence, uint64_t version);

/* Gives no later entry a version at or below this. */
void tfs_fence_promise(struct tfs_fence *fence, uint64_t version);
/* Makes that promise, and waits for the entries that had already been given lower versions. False
 * if one of those is in doubt. */
bool tfs_fence_raise(struct tfs_fence *fence, uint64_t version);
