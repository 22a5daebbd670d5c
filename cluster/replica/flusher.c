/* When a tablet is flushed. The same rounds end leases and give space back. */
#include "cluster/replica/scheduler_state.h"
#include "engine/tablet/partial_flush.h"

#define IDLE_FLUSH_US (120 * TFS_SECOND_US)
enum {
    /* Once the memory stores fill this much of their budget, the largest is flushed. */
    FLUSH_PERCENT = 60,
    /* Quiet families keep at most this share of `flush_size` in memory, and no more than
     * MAX_QUIET_BYTES, since every manifest repeats their rows. */
    QUIET_SHARE = 8
};
#define MAX_QUIET_BYTES TFS_MIB

/* Only a flush that size alone has started leaves a wide table's quiet families in memory. */
int tfs_flusher_flush(struct tfs_scheduler *scheduler, struct tfs_tablet *tablet, bool requested,
                      bool wait, struct tfs_error *error)
{
    size_t flush_bytes = scheduler->options.flush_bytes;
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    bool partial = tfs_schema_is_wide(schema) && !requested &&
                   !tfs_scheduler_memory_over(scheduler, FLUSH_PERCENT) &&
                   tfs_tablet_stat(tablet).active_bytes >= flush_bytes;
    tfs_schema_release(schema);
    size_t quiet_bytes = TFS_MIN(flush_bytes / QUIET_SHARE, MAX_QUIET_BYTES);
    return partial ? tfs_tablet_flush_busy(tablet, quiet_bytes, wait, error)
                   : tfs_tablet_flush(tablet, wait, error);
}

static bool flush(struct tfs_scheduler *scheduler, struct tfs_replica *replica)
{
    struct tfs_error error;
    bool requested = atomic_exchange(&replica->flush_requested, false);
    int code = tfs_flusher_flush(scheduler, replica->tablet, requested, false, &error);
    if (code != 0 && requested)
        replica->flush_requested = true;
    if (code != EBUSY)
        replica->flush_code = code;
    bool flushed = tfs_scheduler_end_step(scheduler, replica, "flush", code, &error);
    if (flushed)
        tfs_scheduler_wake(&scheduler->workers[TFS_COMPACTOR]);
    return flushed;
}

static bool flush_is_due(const struct tfs_scheduler *scheduler, const struct tfs_replica *replica,
                         const struct tfs_tablet_stat *stat, int64_t now_us)
{
    bool unflushed = stat->applied_index > stat->saved_index || stat->active_bytes > 0;
    bool idle = unflushed && now_us - replica->written_us > IDLE_FLUSH_US;
    return stat->active_bytes >= scheduler->options.flush_bytes || stat->frozen_bytes > 0 ||
           stat->wants_flush || replica->flush_requested || idle;
}

static void sweep_in_background(struct tfs_scheduler *scheduler)
{
    struct tfs_runtime *runtime = scheduler->options.runtime;
    struct tfs_error error;
    if (tfs_monotonic_us(runtime) < scheduler->sweep_us ||
        tfs_scheduler_sweep(scheduler, &error) == 0)
        return;
    tfs_log(runtime, TFS_LOG_ERROR, "cannot give space back, and will retry: %s; check the disk",
            error.message);
    scheduler->sweep_us = tfs_monotonic_us(runtime) + TFS_SCHEDULER_RETRY_US;
}

/* Ends the leases that have run out: of a staged batch, and of blocks held for a copy. */
static void expire(struct tfs_replica *replica, const struct tfs_tablet_stat *stat, int64_t now_us)
{
    tfs_copier_expire(&replica->copier, now_us - TFS_COPY_LEASE_US);
    /* Only the leader hears of renewals, so a new one gives each batch a whole lease. */
    int64_t since_us = now_us - TFS_STAGING_LEASE_US;
    struct tfs_batch_id batch_id;
    struct tfs_error ignored;
    if (stat->staged > 0 && tfs_replica_term(replica) != 0 && replica->led_us < since_us &&
        tfs_tablet_abandoned(replica->tablet, since_us, &batch_id))
        tfs_replica_unstage(replica, batch_id, now_us + TFS_SCHEDULER_TICK_US, &ignored);
}

bool tfs_flusher_step(struct tfs_scheduler *scheduler)
{
    bool flushed = false;
    uint64_t largest_id = 0;
    uint64_t largest_bytes = 0;
    struct tfs_roster *roster = scheduler->options.roster;
    struct tfs_round round = tfs_round_begin(roster, TFS_ROUND_FLUSHER, TFS_PATROL_REPLICAS);
    struct tfs_replica *replica;
    while ((replica = tfs_round_next(&round)) != NULL) {
        int64_t now_us = tfs_monotonic_us(scheduler->options.runtime);
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        bool may_try = now_us >= replica->retry_us;
        expire(replica, &stat, now_us);
        /* An apply may have flushed, for a bulk batch. */
        struct tfs_error error;
        if (may_try && stat.saved_index > replica->reported_index)
            tfs_scheduler_end_step(scheduler, replica, "flush", 0, &error);
        bool due = flush_is_due(scheduler, replica, &stat, now_us);
        if (may_try && due) {
            flushed |= flush(scheduler, replica);
        } else if (may_try && !stat.maintaining && stat.active_bytes > largest_bytes) {
            largest_id = replica->id;
            largest_bytes = stat.active_bytes;
        }
        /* Large stores stay in view, for when memory runs short. */
        tfs_round_leave(&round, replica,
                        due || !may_try || stat.active_bytes >= TFS_MIN_FORCED_FLUSH_BYTES ||
                            stat.staged > 0 || replica->copier.holding);
    }
    if (tfs_scheduler_memory_over(scheduler, FLUSH_PERCENT) &&
        (replica = tfs_roster_find(roster, largest_id)) != NULL) {
        flushed |= flush(scheduler, replica);
        tfs_replica_release(replica);
    }
    sweep_in_background(scheduler);
    return flushed;
}

void tfs_scheduler_written(struct tfs_scheduler *scheduler, struct tfs_replica *replica)
{
    replica->written_us = tfs_monotonic_us(scheduler->options.runtime);
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    if (stat.active_bytes >= scheduler->options.flush_bytes || stat.wants_flush ||
        tfs_scheduler_memory_over(scheduler, FLUSH_PERCENT)) {
        tfs_rounds_mark(replica);
        tfs_scheduler_wake(&scheduler->workers[TFS_FLUSHER]);
    }
}
