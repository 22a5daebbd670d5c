#include "base/tasks.h"

#include "base/monitor.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    IDLE,
    QUEUED,
    RUNNING
};
enum {
    MAX_HELPERS = 63
};

struct tfs_tasks {
    struct tfs_env *env;
    /* Guards `queue`, `stopping` and every task's links; workers wait on it. */
    struct tfs_monitor work;
    struct tfs_task *queue;
    bool stopping;
    /* A task's state leaves RUNNING under both locks, so that waiters need not wake workers. */
    struct tfs_monitor finished;
    size_t thread_count;
    struct tfs_thread *threads[];
};

/* A task that the pool owns. Its `task.run` is NULL. */
struct handed_task {
    struct tfs_task task;
    void (*run)(void *context);
    void *context;
};

static void take_from_queue(struct tfs_tasks *tasks, struct tfs_task *task, int state)
{
    DL_DELETE2(tasks->queue, task, previous, next);
    task->state = state;
}

/* Called, and returns, with `work` held. */
static void run_queued(struct tfs_tasks *tasks, struct tfs_task *task)
{
    take_from_queue(tasks, task, RUNNING);
    tfs_unlock(&tasks->work);
    task->run(task);
    tfs_lock(&tasks->work);
    tfs_lock(&tasks->finished);
    task->state = IDLE;
    tfs_wake_all(&tasks->finished);
    tfs_unlock(&tasks->finished);
}

/* Likewise. */
static void run_handed(struct tfs_tasks *tasks, struct handed_task *handed)
{
    take_from_queue(tasks, &handed->task, RUNNING);
    tfs_unlock(&tasks->work);
    handed->run(handed->context);
    free(handed);
    tfs_lock(&tasks->work);
}

static void run_worker(void *context)
{
    struct tfs_tasks *tasks = context;
    tfs_lock(&tasks->work);
    while (!tasks->stopping || tasks->queue != NULL) {
        if (tasks->queue == NULL)
            tfs_wait(&tasks->work);
        else if (tasks->queue->run == NULL)
            run_handed(tasks, TFS_CONTAINER(tasks->queue, struct handed_task, task));
        else
            run_queued(tasks, tasks->queue);
    }
    tfs_unlock(&tasks->work);
}

int tfs_tasks_create(struct tfs_env *env, size_t threads, struct tfs_tasks **out,
                     struct tfs_error *error)
{
    struct tfs_tasks *tasks = calloc(1, sizeof *tasks + threads * sizeof(struct tfs_thread *));
    if (tasks == NULL)
        return tfs_no_memory(error);
    tasks->env = env;
    tfs_monitor_init(&tasks->work, env);
    tfs_monitor_init(&tasks->finished, env);
    for (; tasks->thread_count < threads; tasks->thread_count++) {
        int code =
            env->spawn(env, "worker", run_worker, tasks, &tasks->threads[tasks->thread_count]);
        if (code != 0) {
            tfs_tasks_destroy(tasks);
            return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
        }
    }
    *out = tasks;
    return 0;
}

void tfs_tasks_destroy(struct tfs_tasks *tasks)
{
    if (tasks == NULL)
        return;
    tfs_lock(&tasks->work);
    for (const struct tfs_task *task = tasks->queue; task != NULL; task = task->next)
        assert(task->run == NULL);
    tasks->stopping = true;
    tfs_wake_all(&tasks->work);
    tfs_unlock(&tasks->work);
    for (size_t i = 0; i < tasks->thread_count; i++)
        tasks->env->join(tasks->env, tasks->threads[i]);
    free(tasks);
}

size_t tfs_tasks_width(const struct tfs_tasks *tasks)
{
    return TFS_MAX(tasks->thread_count, (size_t)1);
}

void tfs_task_submit(struct tfs_tasks *tasks, struct tfs_task *task)
{
    tfs_lock(&tasks->work);
    assert(task->state == IDLE);
    task->state = QUEUED;
    DL_APPEND2(tasks->queue, task, previous, next);
    tfs_unlock(&tasks->work);
    tfs_wake_one(&tasks->work);
}

void tfs_tasks_hand_off(struct tfs_tasks *tasks, void (*run)(void *context), void *context)
{
    struct handed_task *handed = tasks->thread_count > 0 ? malloc(sizeof *handed) : NULL;
    if (handed == NULL) {
        run(context);
        return;
    }
    *handed = (struct handed_task){.run = run, .context = context};
    tfs_task_submit(tasks, &handed->task);
}

bool tfs_task_done(struct tfs_tasks *tasks, struct tfs_task *task)
{
    tfs_lock(&tasks->work);
    bool done = task->state == IDLE;
    tfs_unlock(&tasks->work);
    return done;
}

/* Called with `work` held, which it gives up. */
static void wait_for_running(struct tfs_tasks *tasks, const struct tfs_task *task)
{
    tfs_lock(&tasks->finished);
    tfs_unlock(&tasks->work);
    while (task->state == RUNNING)
        tfs_wait(&tasks->finished);
    tfs_unlock(&tasks->finished);
}

void tfs_task_wait(struct tfs_tasks *tasks, struct tfs_task *task)
{
    tfs_lock(&tasks->work);
    if (task->state == QUEUED)
        run_queued(tasks, task);
    wait_for_running(tasks, task);
}

bool tfs_task_cancel(struct tfs_tasks *tasks, struct tfs_task *task)
{
    tfs_lock(&tasks->work);
    bool withdrawn = task->state == QUEUED;
    if (withdrawn)
        take_from_queue(tasks, task, IDLE);
    wait_for_running(tasks, task);
    return withdrawn;
}

struct loop {
    int (*run)(void *context, size_t index, struct tfs_error *error);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    struct tfs_error *error; /* written by whoever sets `failed` */
};

struct helper {
    struct tfs_task task;
    struct loop *loop;
};

static void run_loop(struct loop *loop)
{
    struct tfs_error error;
    while (!atomic_load(&loop->failed)) {
        size_t index = atomic_fetch_add(&loop->next, 1);
        if (index >= loop->count)
            return;
        if (loop->run(loop->context, index, &error) != 0 && !atomic_exchange(&loop->failed, true))
            *loop->error = error;
    }
}

static void run_helper(struct tfs_task *task)
{
    run_loop(TFS_CONTAINER(task, struct helper, task)->loop);
}

int tfs_tasks_for_each(struct tfs_tasks *tasks, size_t count, size_t width,
                       int (*run)(void *context, size_t index, struct tfs_error *error),
                       void *context, struct tfs_error *error)
{
    struct loop loop = {.run = run, .context = context, .count = count, .error = error};
    struct helper helpers[MAX_HELPERS];
    size_t threads = TFS_MIN(TFS_MIN(count, width), tfs_tasks_width(tasks));
    size_t helper_count = threads > 1 ? TFS_MIN(threads - 1, (size_t)MAX_HELPERS) : 0;
    for (size_t i = 0; i < helper_count; i++) {
        helpers[i] = (struct helper){.task.run = run_helper, .loop = &loop};
        tfs_task_submit(tasks, &helpers[i].task);
    }
    run_loop(&loop);
    for (size_t i = 0; i < helper_count; i++)
        tfs_task_cancel(tasks, &helpers[i].task);
    return atomic_load(&loop.failed) ? tfs_error_code(error) : 0;
}
