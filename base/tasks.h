/* A pool of threads for work that keeps a core busy. */
#pragma once

#include "base/env.h"
#include "base/error.h"

struct tfs_tasks;

/* Embed it in the job, set `run`, and zero the rest. */
struct tfs_task {
    void (*run)(struct tfs_task *task);
    struct tfs_task *previous, *next; /* the pool's, as is `state` */
    int state;
};

/* With no threads, a task runs when it is waited for. */
int tfs_tasks_create(struct tfs_env *env, size_t threads, struct tfs_tasks **out,
                     struct tfs_error *error);
/* Every task must have been waited for or cancelled. */
void tfs_tasks_destroy(struct tfs_tasks *tasks);

/* How many tasks can run at once; at least 1. */
size_t tfs_tasks_width(const struct tfs_tasks *tasks);

/* Tasks start in order. The task must live until a wait or cancel returns, or it is seen done. */
void tfs_task_submit(struct tfs_tasks *tasks, struct tfs_task *task);
bool tfs_task_done(struct tfs_tasks *tasks, struct tfs_task *task);
/* Runs the task here if no thread has begun it, so a task may wait for another. */
void tfs_task_wait(struct tfs_tasks *tasks, struct tfs_task *task);
/* Withdraws the task and returns true, or waits for it if it has begun. */
bool tfs_task_cancel(struct tfs_tasks *tasks, struct tfs_task *task);

/* Calls `run` once, and no later than tfs_tasks_destroy. Nobody waits for it, unless there is no
 * thread or no memory: then it runs here. */
void tfs_tasks_hand_off(struct tfs_tasks *tasks, void (*run)(void *context), void *context);

/* Calls `run` for each index below `count`, on up to `width` threads, the caller's among them.
 * It stops at the first failure, and returns that. */
int tfs_tasks_for_each(struct tfs_tasks *tasks, size_t count, size_t width,
                       int (*run)(void *context, size_t index, struct tfs_error *error),
                       void *context, struct tfs_error *error);
