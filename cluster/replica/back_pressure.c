/* Holds writers back until maintenance has caught up. */
#include "cluster/replica/scheduler_state.h"

/* For each rowset of overlap past the limit, a batch waits this long for compaction. */
#define SMALL_DELAY_US (5 * TFS_MILLISECOND_US)
#define BULK_DELAY_US (500 * TFS_MILLISECOND_US)

static void wait_for_progress(struct tfs_scheduler *scheduler, size_t worker, int64_t deadline_us)
{
    tfs_lock(&scheduler->progress);
    tfs_scheduler_wake(&scheduler->workers[worker]);
    tfs_wait_until(&scheduler->progress, deadline_us);
    tfs_unlock(&scheduler->progress);
}

static bool memory_is_full(const struct tfs_scheduler *scheduler,
                           const struct tfs_tablet_stat *stat)
{
    /* A compaction keeps the flush waiting, and until it ends the stores may use the whole budget.
     */
    bool compacting = stat->maintaining && stat->frozen_bytes == 0;
    if (!compacting && stat->active_bytes >= 2 * scheduler->options.flush_bytes)
        return true;
    /* A tablet with nothing in memory is not held for what other tablets, or readers, hold. */
    return stat->active_bytes > 0 && tfs_scheduler_memory_over(scheduler, 100);
}

int tfs_scheduler_admit(struct tfs_scheduler *scheduler, struct tfs_replica *replica, bool bulk,
                        struct tfs_error *error)
{
    struct tfs_runtime *runtime = scheduler->options.runtime;
    int64_t start_us = tfs_monotonic_us(runtime);
    while (scheduler->workers[TFS_FLUSHER].thread != NULL) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        int64_t excess = (int64_t)stat.overlap - TFS_OVERLAP_LIMIT;
        int64_t until_us = start_us + excess * (bulk ? BULK_DELAY_US : SMALL_DELAY_US);
        int64_t now_us = tfs_monotonic_us(runtime);
        if (!bulk && !stat.erased && memory_is_full(scheduler, &stat)) {
            int code = replica->flush_code;
            if (code != 0)
                return tfs_fail(error, code, "memory is full, and cannot be flushed: %s",
                                strerrordesc_np(code));
            tfs_rounds_mark(replica);
            wait_for_progress(scheduler, TFS_FLUSHER, now_us + TFS_SCHEDULER_TICK_US);
        } else if (now_us < until_us) {
            wait_for_progress(scheduler, TFS_COMPACTOR, until_us);
        } else {
            break;
        }
    }
    return 0;
}

void tfs_scheduler_make_room(struct tfs_scheduler *scheduler, struct tfs_replica *replica)
{
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    struct tfs_error error;
    /* The entry is committed, so it is applied even if this fails. */
    if (stat.active_bytes >= TFS_MIN_FORCED_FLUSH_BYTES && memory_is_full(scheduler, &stat) &&
        tfs_monotonic_us(replica->runtime) >= replica->retry_us)
        tfs_scheduler_end_step(scheduler, replica, "flush",
                               tfs_flusher_flush(scheduler, replica->tablet, false, true, &error),
                               &error);
}
