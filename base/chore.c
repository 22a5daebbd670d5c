#include "base/chore.h"

#include <string.h>

static void repeat(void *context)
{
    struct tfs_chore *chore = context;
    struct tfs_env *env = chore->monitor.env;
    for (bool stopping = false; !stopping;) {
        chore->run(chore->context);
        int64_t next_us = env->monotonic_us(env) + chore->pause_us;
        tfs_lock(&chore->monitor);
        while (!chore->poked && !chore->stopping && env->monotonic_us(env) < next_us)
            tfs_wait_until(&chore->monitor, next_us);
        chore->poked = false;
        stopping = chore->stopping;
        tfs_unlock(&chore->monitor);
    }
}

void tfs_chore_init(struct tfs_chore *chore, struct tfs_env *env, const char *name, void *context)
{
    *chore = (struct tfs_chore){.name = name, .context = context};
    tfs_monitor_init(&chore->monitor, env);
}

int tfs_chore_start(struct tfs_chore *chore, int64_t pause_us, void (*run)(void *context),
                    struct tfs_error *error)
{
    struct tfs_env *env = chore->monitor.env;
    chore->pause_us = pause_us;
    chore->run = run;
    int code = env->spawn(env, chore->name, repeat, chore, &chore->thread);
    if (code != 0)
        return tfs_fail(error, code, "cannot start a thread: %s", strerrordesc_np(code));
    return 0;
}

static void signal_chore(struct tfs_chore *chore, bool *flag)
{
    tfs_lock(&chore->monitor);
    *flag = true;
    tfs_wake_all(&chore->monitor);
    tfs_unlock(&chore->monitor);
}

void tfs_chore_poke(struct tfs_chore *chore)
{
    signal_chore(chore, &chore->poked);
}

void tfs_chore_stop(struct tfs_chore *chore)
{
    signal_chore(chore, &chore->stopping);
    if (chore->thread != NULL)
        chore->monitor.env->join(chore->monitor.env, chore->thread);
    chore->thread = NULL;
}
