#include "fs/write/ticker.h"

static void run(void *context)
{
    struct tfs_ticker *ticker = context;
    struct tfs_env *env = ticker->monitor->env;
    tfs_lock(ticker->monitor);
    while (!ticker->stopping) {
        /* The interval follows the last tick's end, so that a slow one leaves time for writes. */
        int64_t now_us = env->monotonic_us(env);
        int64_t due_us = now_us + TFS_MIN(ticker->interval_us, TFS_NO_DEADLINE - now_us);
        while (!ticker->stopping && env->monotonic_us(env) < due_us)
            tfs_wait_until(ticker->monitor, due_us);
        if (!ticker->stopping)
            ticker->tick(ticker);
    }
    tfs_unlock(ticker->monitor);
}

int tfs_ticker_start(struct tfs_ticker *ticker, struct tfs_error *error)
{
    struct tfs_env *env = ticker->monitor->env;
    int code =
        ticker->thread != NULL ? 0 : env->spawn(env, "tfs-stream", run, ticker, &ticker->thread);
    return code == 0 ? 0 : tfs_fail(error, code, "cannot start the thread that commits a stream");
}

void tfs_ticker_stop(struct tfs_ticker *ticker)
{
    if (ticker->thread == NULL)
        return;
    tfs_lock(ticker->monitor);
    ticker->stopping = true;
    tfs_wake_all(ticker->monitor);
    tfs_unlock(ticker->monitor);
    ticker->monitor->env->join(ticker->monitor->env, ticker->thread);
}
