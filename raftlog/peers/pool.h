/* Threads that do one kind of work for any group that asks. Unlike a task, a job may be asked for
 * again while it runs, and jobs may be taken several at a time. */
#pragma once

#include "base/error.h"
#include "base/monitor.h"

enum {
    TFS_POOL_MAX_THREADS = 4,
    TFS_POOL_MAX_JOBS = 256,
};

/* Embed it, all zero. It never runs on two threads at once. */
struct tfs_job {
    bool wanted, running;
    struct tfs_job *prev, *next;
};

struct tfs_pool_plan {
    const char *name;
    size_t threads;
    size_t jobs_at_once;
    void (*run)(struct tfs_job **jobs, size_t count);
};

/* All zero may be stopped. */
struct tfs_pool {
    const struct tfs_pool_plan *plan;
    struct tfs_thread *threads[TFS_POOL_MAX_THREADS];
    size_t thread_count;
    struct tfs_monitor lock; /* guards the rest, and the jobs; it is taken after any other */
    struct tfs_job *queue;
    size_t withdrawing;
    bool stopping;
};

/* Stop it after a failure too. */
int tfs_pool_start(struct tfs_pool *pool, struct tfs_env *env, const struct tfs_pool_plan *plan,
                   struct tfs_error *error);
void tfs_pool_stop(struct tfs_pool *pool);

/* The job will begin at least once after this call. */
void tfs_pool_ask(struct tfs_pool *pool, struct tfs_job *job);
/* Waits if the job is running. Nothing may ask for it again. */
void tfs_pool_withdraw(struct tfs_pool *pool, struct tfs_job *job);
