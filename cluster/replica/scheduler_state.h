/* The inside of the scheduler. Private to this folder. */
#pragma once

#include "cluster/replica/scheduler.h"

#define TFS_SCHEDULER_TICK_US (250 * TFS_MILLISECOND_US)
#define TFS_SCHEDULER_RETRY_US (5 * TFS_SECOND_US)
/* Whatever else holds memory, an apply does not stop to flush less than this. */
#define TFS_MIN_FORCED_FLUSH_BYTES (TFS_MIB / 4)
enum {
    TFS_OVERLAP_LIMIT = 10 /* rowsets */
};

enum {
    TFS_FLUSHER,
    TFS_COMPACTOR,
    TFS_SCHEDULER_WORKERS
};

struct tfs_scheduler_worker {
    struct tfs_scheduler *scheduler;
    bool (*step)(struct tfs_scheduler *scheduler); /* true if there may be more to do */
    struct tfs_monitor lock;                       /* guards the next two */
    bool woken, stopping;
    struct tfs_thread *thread;
};

struct tfs_scheduler {
    struct tfs_scheduler_options options;
    struct tfs_scheduler_worker workers[TFS_SCHEDULER_WORKERS];
    struct tfs_monitor progress; /* writers that are held back wait here */
    int64_t sweep_us;            /* the flusher's: when to try again */
};

void tfs_scheduler_wake(struct tfs_scheduler_worker *worker);

/* Reports a step that ended with `code`, or logs its failure, and wakes the writers that are held
 * back. True if the step did something. */
bool tfs_scheduler_end_step(struct tfs_scheduler *scheduler, struct tfs_replica *replica,
                            const char *step, int code, struct tfs_error *error);

/* True if the memory stores fill more than this much of their budget. */
static inline bool tfs_scheduler_memory_over(const struct tfs_scheduler *scheduler, size_t percent)
{
    const struct tfs_budget *stores = &scheduler->options.runtime->stores;
    return atomic_load(&stores->used_bytes) > stores->limit_bytes / 100 * percent;
}

/* The workers' steps. */
bool tfs_flusher_step(struct tfs_scheduler *scheduler);
bool tfs_compactor_step(struct tfs_scheduler *scheduler);

/* Flushes on the caller's thread. `wait` is as for tfs_tablet_flush. */
int tfs_flusher_flush(struct tfs_scheduler *scheduler, struct tfs_tablet *tablet, bool requested,
                      bool wait, struct tfs_error *error);
