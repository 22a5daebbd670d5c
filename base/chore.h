/* A thread that does one thing again and again. */
#pragma once

#include "base/error.h"
#include "base/monitor.h"

struct tfs_chore {
    const char *name;
    void (*run)(void *context);
    void *context;
    int64_t pause_us;
    struct tfs_thread *thread;
    struct tfs_monitor monitor; /* guards the rest */
    bool poked, stopping;
};

/* The other calls may follow, whether or not it is ever started. */
void tfs_chore_init(struct tfs_chore *chore, struct tfs_env *env, const char *name, void *context);
/* It runs at once, and then after each pause. */
int tfs_chore_start(struct tfs_chore *chore, int64_t pause_us, void (*run)(void *context),
                    struct tfs_error *error);
/* Cuts the present or next pause short. */
void tfs_chore_poke(struct tfs_chore *chore);
/* Waits for a run that has begun. */
void tfs_chore_stop(struct tfs_chore *chore);
