/* The two threads of maintenance, and the work that is done on request. */
#include "cluster/replica/scheduler_state.h"

#include "base/frame.h"

#include <inttypes.h>
#include <stdlib.h>

/* A `compact` ends after this many steps for each rowset, even if writers keep making more. */
enum {
    STEPS_PER_ROWSET = 16
};

void tfs_scheduler_wake(struct tfs_scheduler_worker *worker)
{
    tfs_lock(&worker->lock);
    worker->woken = true;
    tfs_wake_one(&worker->lock);
    tfs_unlock(&worker->lock);
}

bool tfs_scheduler_end_step(struct tfs_scheduler *scheduler, struct tfs_replica *replica,
                            const char *step, int code, struct tfs_error *error)
{
    struct tfs_runtime *runtime = scheduler->options.runtime;
    if (code == 0)
        code = tfs_replica_report(replica, error);
    if (code != 0 && code != EBUSY && code != ENOENT) {
        tfs_log(runtime, TFS_LOG_ERROR,
                "tablet %" PRIu64 ": a %s failed, and will be retried: %s%s", replica->id, step,
                error->message, tfs_disk_advice(error, "; check the disk and its free space"));
        replica->retry_us = tfs_monotonic_us(runtime) + TFS_SCHEDULER_RETRY_US;
        tfs_meter_add(replica->host->meters, TFS_METER_UPKEEP_FAILURES, 1);
    }
    tfs_lock(&scheduler->progress);
    tfs_wake_all(&scheduler->progress);
    tfs_unlock(&scheduler->progress);
    return code == 0;
}

static void run_worker(void *context)
{
    struct tfs_scheduler_worker *worker = context;
    struct tfs_runtime *runtime = worker->scheduler->options.runtime;
    for (bool stopping = false; !stopping;) {
        bool more = worker->step(worker->scheduler);
        tfs_lock(&worker->lock);
        if (!more && !worker->woken && !worker->stopping)
            tfs_wait_until(&worker->lock, tfs_monotonic_us(runtime) + TFS_SCHEDULER_TICK_US);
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
    for (size_t i = 0; i < TFS_SCHEDULER_WORKERS; i++) {
        scheduler->workers[i].scheduler = scheduler;
        scheduler->workers[i].step = i == TFS_FLUSHER ? tfs_flusher_step : tfs_compactor_step;
        tfs_monitor_init(&scheduler->workers[i].lock, options->runtime->env);
    }
    *out = scheduler;
    return 0;
}

int tfs_scheduler_start(struct tfs_scheduler *scheduler, struct tfs_error *error)
{
    struct tfs_env *env = scheduler->options.runtime->env;
    for (size_t i = 0; i < TFS_SCHEDULER_WORKERS; i++) {
        struct tfs_scheduler_worker *worker = &scheduler->workers[i];
        int code = env->spawn(env, i == TFS_FLUSHER ? "flusher" : "compactor", run_worker, worker,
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
    for (size_t i = TFS_SCHEDULER_WORKERS; i-- > 0;) {
        struct tfs_scheduler_worker *worker = &scheduler->workers[i];
        tfs_lock(&worker->lock);
        worker->stopping = true;
        tfs_wake_one(&worker->lock);
        tfs_unlock(&worker->lock);
        if (worker->thread != NULL)
            env->join(env, worker->thread);
    }
    free(scheduler);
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
