/* A lock and its condition, scheduled by the env. */
#pragma once

#include "base/env.h"

#include <pthread.h>

struct tfs_monitor {
    struct tfs_env *env;
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

/* It holds no resource, so there is nothing to destroy. */
static inline void tfs_monitor_init(struct tfs_monitor *monitor, struct tfs_env *env)
{
    *monitor = (struct tfs_monitor){env, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

static inline void tfs_lock(struct tfs_monitor *monitor)
{
    monitor->env->lock(monitor);
}

static inline void tfs_unlock(struct tfs_monitor *monitor)
{
    monitor->env->unlock(monitor);
}

/* Gives up the lock until woken, or until the monotonic deadline. It may return early. */
static inline void tfs_wait_until(struct tfs_monitor *monitor, int64_t deadline_us)
{
    monitor->env->wait(monitor, deadline_us);
}

static inline void tfs_wait(struct tfs_monitor *monitor)
{
    tfs_wait_until(monitor, TFS_NO_DEADLINE);
}

static inline void tfs_wake_one(struct tfs_monitor *monitor)
{
    monitor->env->wake(monitor, false);
}

static inline void tfs_wake_all(struct tfs_monitor *monitor)
{
    monitor->env->wake(monitor, true);
}

/* Sleeps until the monotonic deadline. It may return early. */
static inline void tfs_pause_until(struct tfs_env *env, int64_t deadline_us)
{
    struct tfs_monitor nobody;
    tfs_monitor_init(&nobody, env);
    tfs_lock(&nobody);
    tfs_wait_until(&nobody, deadline_us);
    tfs_unlock(&nobody);
}
