#include "cluster/replica/scheduler.h"

#include "engine/tablet/partial_flush.h"

#include <inttypes.h>
#include <stdlib.h>

#define TICK_US (250 * TFS_MILLISECOND_US)
#define IDLE_COMPACTION_US (2 * TFS_SECOND_US)
#define IDLE_FLUSH_US (120 * TFS_SECOND_US)
#define RETRY_US (5 * TFS_SECOND_US)
/* For each rowset of overlap past the limit, a batch waits this long for compaction. */
#define SMALL_DELAY_US (5 * TFS_MILLISECOND_US)
#define BULK_DELAY_US (500 * TFS_MILLISECOND_US)
/* Whatever else holds memory, an apply does not stop to flush less than this. */
#define MIN_FORCED_FLUSH_BYTES (TFS_MIB / 4)
enum {
    OVERLAP_LIMIT = 10
};
/* Quiet families keep at most this share of `flush_size` in memory, and no more than this, since
 * every manifest repeats their rows. */
enum {
    QUIET_SHARE = 8
};
#define MAX_QUIET_BYTES TFS_MIB
/* A `compact` ends after this many steps for each rowset, even if writers keep making more. */
enum {
    STEPS_PER_ROWSET = 16
};

enum {
    FLUSHER,
    COMPACTOR,
    WORKERS
};

struct worker {
    struct tfs_scheduler *scheduler;
    bool (*step)(struct tfs_scheduler *scheduler); /* true if there may be more to do */
    struct tfs_monitor lock;                       /* guards the next two */
    bool woken, stopping;
    struct tfs_thread *thread;
};

struct tfs_scheduler {
    struct tfs_scheduler_options options;
    struct worker workers[WORKERS];
    struct tfs_monitor progress; /* writers that are held back wait here */
    int64_t sweep_us;            /* the flusher's: when to try again */
};

static void wake(struct worker *worker)
{
    tfs_lock(&worker->lock);
    worker->woken = true;
    tfs_wake_one(&worker->lock);
    tfs_unlock(&worker->lock);
}

static bool memory_is_over(const struct tfs_scheduler *scheduler, size_t percent)
{
    const struct tfs_budget *stores = &scheduler->options.runtime->stores;
    return atomic_load(&stores->used_bytes) > stores->limit_bytes / 100 * percent;
}

/* True if the step did something. */
static bool end_step(struct tfs_scheduler *scheduler, struct tfs_replica *replica, const char *step,
                     int code, struct tfs_error *error)
{
    struct tfs_runtime *runtime = scheduler->options.runtime;
    if (code == 0)
        code = tfs_replica_report(replica, error);
    if (code != 0 && code != EBUSY && code != ENOENT) {
        tfs_log(runtime, TFS_LOG_ERROR,
                "tablet %" PRIu64
                ": a %s failed, and will be retried: %s; check the disk and its free space",
                replica->id, step, error->message);
        replica->retry_us = tfs_monotonic_us(runtime) + RETRY_US;
        tfs_meter_add(replica->host->meters, TFS_METER_UPKEEP_FAILURES, 1);
    }
    tfs_lock(&scheduler->progress);
    tfs_wake_all(&scheduler->progress);
    tfs_unlock(&scheduler->progress);
    return code == 0;
}

/* Only a flush that size alone has started leaves a wide table's quiet families in memory. */
static int flush_tablet(struct tfs_scheduler *scheduler, struct tfs_tablet *tablet, bool requested,
                        bool wait, struct tfs_error *error)
{
    size_t flush_bytes = scheduler->options.flush_bytes;
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    bool partial = tfs_schema_is_wide(schema) && !requested && !memory_is_over(scheduler, 60) &&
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
    int code = flush_tablet(scheduler, replica->tablet, requested, false, &error);
    if (code != 0 && requested)
        replica->flush_requested = true;
    if (code != EBUSY)
        replica->flush_code = code;
    bool flushed = end_step(scheduler, replica, "flush", code, &error);
    if (flushed)
        wake(&scheduler->workers[COMPACTOR]);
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
    scheduler->sweep_us = tfs_monotonic_us(runtime) + RETRY_US;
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
        tfs_replica_unstage(replica, batch_id, now_us + TICK_US, &ignored);
}

static bool flush_step(struct tfs_scheduler *scheduler)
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
            end_step(scheduler, replica, "flush", 0, &error);
        bool due = flush_is_due(scheduler, replica, &stat, now_us);
        if (may_try && due) {
            flushed |= flush(scheduler, replica);
        } else if (may_try && !stat.maintaining && stat.active_bytes > largest_bytes) {
            largest_id = replica->id;
            largest_bytes = stat.active_bytes;
        }
        /* Large stores stay in view, for when memory runs short. */
        tfs_round_leave(&round, replica,
                        due || !may_try || stat.active_bytes >= MIN_FORCED_FLUSH_BYTES ||
                            stat.staged > 0 || replica->copier.holding);
    }
    if (memory_is_over(scheduler, 60) && (replica = tfs_roster_find(roster, largest_id)) != NULL) {
        flushed |= flush(scheduler, replica);
        tfs_replica_release(replica);
    }
    sweep_in_background(scheduler);
    return flushed;
}

/* Versions expire by the log's time, which moves no further while nobody reads or writes. */
static void log_time(struct tfs_replica *replica, const struct tfs_tablet_stat *stat,
                     int64_t now_us)
{
    struct tfs_error not_leader;
    uint64_t time_us = stat->expires && stat->rows > 0 ? tfs_tablet_time(replica->tablet) : 0;
    if (time_us > stat->clock + TFS_EXPIRY_PERIOD_US && now_us >= replica->retry_us &&
        tfs_replica_term(replica) != 0 &&
        tfs_replica_advance(replica, time_us, now_us + TFS_SECOND_US, &not_leader) != 0)
        replica->retry_us = now_us + IDLE_COMPACTION_US;
}

static bool is_settled(const struct tfs_replica *replica, const struct tfs_tablet_stat *stat,
                       enum tfs_urgency urgency)
{
    return stat->layout_count == replica->settled_count && urgency <= replica->settled_urgency;
}

/* The score of a replica's best step. It is worked out again only if something has changed. */
static double rate(struct tfs_scheduler *scheduler, struct tfs_replica *replica,
                   const struct tfs_tablet_stat *stat, enum tfs_urgency *urgency)
{
    int64_t now_us = tfs_monotonic_us(scheduler->options.runtime);
    log_time(replica, stat, now_us);
    bool idle = now_us - replica->written_us > IDLE_COMPACTION_US;
    *urgency = idle || stat->overlap > OVERLAP_LIMIT ? TFS_WHILE_IDLE : TFS_WHILE_BUSY;
    if (now_us < replica->retry_us || (now_us < replica->split_due_us && stat->staged == 0) ||
        stat->maintaining || is_settled(replica, stat, *urgency))
        return 0;
    /* Its flush would otherwise find it busy again, and hold its writers back. */
    if (stat->active_bytes >= scheduler->options.flush_bytes)
        return 0;
    struct tfs_error error;
    double score = 0;
    if (tfs_tablet_score(replica->tablet, *urgency, &score, &error) == 0 && score == 0) {
        replica->settled_count = stat->layout_count;
        replica->settled_urgency = *urgency;
    }
    replica->compaction_due = score > 0;
    return score;
}

static bool compaction_step(struct tfs_scheduler *scheduler)
{
    struct tfs_replica *best = NULL;
    double best_score = 0;
    enum tfs_urgency best_urgency = TFS_WHILE_BUSY;
    struct tfs_round round =
        tfs_round_begin(scheduler->options.roster, TFS_ROUND_COMPACTOR, TFS_PATROL_REPLICAS);
    for (struct tfs_replica *replica; (replica = tfs_round_next(&round)) != NULL;) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        enum tfs_urgency urgency;
        double score = rate(scheduler, replica, &stat, &urgency);
        if (score > best_score) {
            tfs_replica_release(best);
            best = tfs_replica_retain(replica);
            best_score = score;
            best_urgency = urgency;
        }
        tfs_round_leave(&round, replica, !is_settled(replica, &stat, TFS_WHILE_IDLE));
    }
    if (best == NULL)
        return false;
    struct tfs_error error;
    enum tfs_compaction_kind kind;
    int code = tfs_tablet_compact(best->tablet, best_urgency, false, &kind, &error);
    bool compacted = end_step(scheduler, best, "compaction", code, &error);
    tfs_replica_release(best);
    wake(&scheduler->workers[FLUSHER]);
    return compacted;
}

static void run_worker(void *context)
{
    struct worker *worker = context;
    struct tfs_runtime *runtime = worker->scheduler->options.runtime;
    for (bool stopping = false; !stopping;) {
        bool more = worker->step(worker->scheduler);
        tfs_lock(&worker->lock);
        if (!more && !worker->woken && !worker->stopping)
            tfs_wait_until(&worker->lock, tfs_monotonic_us(runtime) + TICK_US);
        worker->woken = false;
        stopping = worker->stopping;
        tfs_unlock(&worker->lock);
    }
}

int tfs_scheduler_create(const struct tfs_scheduler_options *options, struct tfs_scheduler **out,
                         struct tfs_error *error)
{
    struct tfs_scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (scheduler == NULL)
        return tfs_no_memory(error);
    scheduler->options = *options;
    tfs_monitor_init(&scheduler->progress, options->runtime->env);
    for (size_t i = 0; i < WORKERS; i++) {
        scheduler->workers[i].scheduler = scheduler;
        scheduler->workers[i].step = i == FLUSHER ? flush_step : compaction_step;
        tfs_monitor_init(&scheduler->workers[i].lock, options->runtime->env);
    }
    *out = scheduler;
    return 0;
}

int tfs_scheduler_start(struct tfs_scheduler *scheduler, struct tfs_error *error)
{
    struct tfs_env *env = scheduler->options.runtime->env;
    for (size_t i = 0; i < WORKERS; i++) {
        struct worker *worker = &scheduler->workers[i];
        int code = env->spawn(env, i == FLUSHER ? "flusher" : "compactor", run_worker, worker,
                              &worker->thread);
        if (code != 0)
            return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
    }
    return 0;
}

void tfs_scheduler_destroy(struct tfs_scheduler *scheduler)
{
    if (scheduler == NULL)
        return;
    struct tfs_env *env = scheduler->options.runtime->env;
    for (size_t i = WORKERS; i-- > 0;) {
        struct worker *worker = &scheduler->workers[i];
        tfs_lock(&worker->lock);
        worker->stopping = true;
        tfs_wake_one(&worker->lock);
        tfs_unlock(&worker->lock);
        if (worker->thread != NULL)
            env->join(env, worker->thread);
    }
    free(scheduler);
}

static void wait_for_progress(struct tfs_scheduler *scheduler, size_t worker, int64_t deadline_us)
{
    tfs_lock(&scheduler->progress);
    wake(&scheduler->workers[worker]);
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
    return stat->active_bytes > 0 && memory_is_over(scheduler, 100);
}

int tfs_scheduler_admit(struct tfs_scheduler *scheduler, struct tfs_replica *replica, bool bulk,
                        struct tfs_error *error)
{
    struct tfs_runtime *runtime = scheduler->options.runtime;
    int64_t start_us = tfs_monotonic_us(runtime);
    while (scheduler->workers[FLUSHER].thread != NULL) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        int64_t excess = (int64_t)stat.overlap - OVERLAP_LIMIT;
        int64_t until_us = start_us + excess * (bulk ? BULK_DELAY_US : SMALL_DELAY_US);
        int64_t now_us = tfs_monotonic_us(runtime);
        if (!bulk && !stat.erased && memory_is_full(scheduler, &stat)) {
            int code = replica->flush_code;
            if (code != 0)
                return tfs_fail(error, code, "memory is full, and cannot be flushed: %s",
                                strerrordesc_np(code));
            tfs_rounds_mark(replica);
            wait_for_progress(scheduler, FLUSHER, now_us + TICK_US);
        } else if (now_us < until_us) {
            wait_for_progress(scheduler, COMPACTOR, until_us);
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
    if (stat.active_bytes >= MIN_FORCED_FLUSH_BYTES && memory_is_full(scheduler, &stat) &&
        tfs_monotonic_us(replica->runtime) >= replica->retry_us)
        end_step(scheduler, replica, "flush",
                 flush_tablet(scheduler, replica->tablet, false, true, &error), &error);
}

void tfs_scheduler_written(struct tfs_scheduler *scheduler, struct tfs_replica *replica)
{
    replica->written_us = tfs_monotonic_us(scheduler->options.runtime);
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    if (stat.active_bytes >= scheduler->options.flush_bytes || stat.wants_flush ||
        memory_is_over(scheduler, 60)) {
        tfs_rounds_mark(replica);
        wake(&scheduler->workers[FLUSHER]);
    }
}

int tfs_scheduler_run(struct tfs_scheduler *scheduler, struct tfs_replica *replica, bool compact,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_flush(replica->tablet, true, error));
    replica->flush_code = 0;
    struct tfs_layout *layout = tfs_tablet_layout(replica->tablet);
    size_t steps = compact ? (layout->rowsets.count + 4) * STEPS_PER_ROWSET : 0;
    tfs_layout_release(layout);
    for (enum tfs_compaction_kind kind; steps-- > 0;) {
        /* The flusher does not wait for its turn, so it might never get one. */
        if (tfs_tablet_stat(replica->tablet).active_bytes >= scheduler->options.flush_bytes)
            TFS_TRY(tfs_tablet_flush(replica->tablet, true, error));
        TFS_TRY(tfs_tablet_compact(replica->tablet, TFS_ON_REQUEST, true, &kind, error));
        if (kind == TFS_COMPACT_NOTHING)
            break;
        TFS_TRY(tfs_blocks_collect(scheduler->options.blocks, error));
    }
    return tfs_replica_report(replica, error);
}

int tfs_scheduler_sweep(struct tfs_scheduler *scheduler, struct tfs_error *error)
{
    int code = tfs_blocks_collect(scheduler->options.blocks, error);
    if (code == ENOSPC) {
        tfs_room_give_back(scheduler->options.room);
        code = tfs_blocks_collect(scheduler->options.blocks, error);
    }
    TFS_TRY(code);
    return tfs_raftlog_trim(scheduler->options.raftlog, error);
}
