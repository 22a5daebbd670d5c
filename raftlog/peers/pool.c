#include "raftlog/peers/pool.h"

#include <assert.h>
#include <string.h>
#include <utlist.h>

static void run_some(struct tfs_pool *pool)
{
    struct tfs_job *jobs[TFS_POOL_MAX_JOBS];
    size_t count = 0;
    while (pool->queue != NULL && count < pool->plan->jobs_at_once) {
        struct tfs_job *job = jobs[count++] = pool->queue;
        DL_DELETE(pool->queue, job);
        *job = (struct tfs_job){.running = true};
    }
    tfs_unlock(&pool->lock);
    pool->plan->run(jobs, count);
    tfs_lock(&pool->lock);
    for (size_t i = 0; i < count; i++) {
        jobs[i]->running = false;
        if (jobs[i]->wanted)
            DL_APPEND(pool->queue, jobs[i]);
    }
    if (pool->withdrawing > 0)
        tfs_wake_all(&pool->lock);
}

static void work(void *context)
{
    struct tfs_pool *pool = context;
    tfs_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->queue == NULL)
            tfs_wait(&pool->lock);
        else
            run_some(pool);
    }
    tfs_unlock(&pool->lock);
}

int tfs_pool_start(struct tfs_pool *pool, struct tfs_env *env, const struct tfs_pool_plan *plan,
                   struct tfs_error *error)
{
    assert(plan->threads <= TFS_POOL_MAX_THREADS && plan->jobs_at_once <= TFS_POOL_MAX_JOBS);
    pool->plan = plan;
    tfs_monitor_init(&pool->lock, env);
    for (; pool->thread_count < plan->threads; pool->thread_count++) {
        int code = env->spawn(env, plan->name, work, pool, &pool->threads[pool->thread_count]);
        if (code != 0)
            return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
    }
    return 0;
}

void tfs_pool_stop(struct tfs_pool *pool)
{
    if (pool->plan == NULL)
        return;
    tfs_lock(&pool->lock);
    pool->stopping = true;
    tfs_wake_all(&pool->lock);
    tfs_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pool->lock.env->join(pool->lock.env, pool->threads[i]);
}

void tfs_pool_ask(struct tfs_pool *pool, struct tfs_job *job)
{
    tfs_lock(&pool->lock);
    if (!job->wanted && !job->running) {
        DL_APPEND(pool->queue, job);
        if (pool->withdrawing > 0)
            tfs_wake_all(&pool->lock);
        else
            tfs_wake_one(&pool->lock);
    }
    job->wanted = true;
    tfs_unlock(&pool->lock);
}

void tfs_pool_withdraw(struct tfs_pool *pool, struct tfs_job *job)
{
    tfs_lock(&pool->lock);
    if (job->wanted && !job->running)
        DL_DELETE(pool->queue, job);
    job->wanted = false;
    pool->withdrawing++;
    while (job->running)
        tfs_wait(&pool->lock);
    pool->withdrawing--;
    tfs_unlock(&pool->lock);
}
