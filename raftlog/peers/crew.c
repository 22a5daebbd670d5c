#include "raftlog/peers/crew.h"

#include <assert.h>
#include <string.h>
#include <utlist.h>

static void run_some(struct tfs_crew *crew)
{
    struct tfs_job *jobs[TFS_CREW_MAX_JOBS];
    size_t count = 0;
    while (crew->queue != NULL && count < crew->plan->jobs_at_once) {
        struct tfs_job *job = jobs[count++] = crew->queue;
        DL_DELETE(crew->queue, job);
        *job = (struct tfs_job){.running = true};
    }
    tfs_unlock(&crew->lock);
    crew->plan->run(jobs, count);
    tfs_lock(&crew->lock);
    for (size_t i = 0; i < count; i++) {
        jobs[i]->running = false;
        if (jobs[i]->wanted)
            DL_APPEND(crew->queue, jobs[i]);
    }
    if (crew->withdrawing > 0)
        tfs_wake_all(&crew->lock);
}

static void work(void *context)
{
    struct tfs_crew *crew = context;
    tfs_lock(&crew->lock);
    while (!crew->stopping) {
        if (crew->queue == NULL)
            tfs_wait(&crew->lock);
        else
            run_some(crew);
    }
    tfs_unlock(&crew->lock);
}

int tfs_crew_start(struct tfs_crew *crew, struct tfs_env *env, const struct tfs_crew_plan *plan,
                   struct tfs_error *error)
{
    assert(plan->threads <= TFS_CREW_MAX_THREADS && plan->jobs_at_once <= TFS_CREW_MAX_JOBS);
    crew->plan = plan;
    tfs_monitor_init(&crew->lock, env);
    for (; crew->thread_count < plan->threads; crew->thread_count++) {
        int code = env->spawn(env, plan->name, work, crew, &crew->threads[crew->thread_count]);
        if (code != 0)
            return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
    }
    return 0;
}

void tfs_crew_stop(struct tfs_crew *crew)
{
    if (crew->plan == NULL)
        return;
    tfs_lock(&crew->lock);
    crew->stopping = true;
    tfs_wake_all(&crew->lock);
    tfs_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++)
        crew->lock.env->join(crew->lock.env, crew->threads[i]);
}

void tfs_crew_ask(struct tfs_crew *crew, struct tfs_job *job)
{
    tfs_lock(&crew->lock);
    if (!job->wanted && !job->running) {
        DL_APPEND(crew->queue, job);
        if (crew->withdrawing > 0)
            tfs_wake_all(&crew->lock);
        else
            tfs_wake_one(&crew->lock);
    }
    job->wanted = true;
    tfs_unlock(&crew->lock);
}

void tfs_crew_withdraw(struct tfs_crew *crew, struct tfs_job *job)
{
    tfs_lock(&crew->lock);
    if (job->wanted && !job->running)
        DL_DELETE(crew->queue, job);
    job->wanted = false;
    crew->withdrawing++;
    while (job->running)
        tfs_wait(&crew->lock);
    crew->withdrawing--;
    tfs_unlock(&crew->lock);
}
