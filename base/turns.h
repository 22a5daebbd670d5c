/* Lets only a few threads at once do work that needs much memory. A turn that is not renewed
 * lapses, because its holder may be waiting for a majority that the next one does not need. So
 * nobody waits for ever, and no deadlock is possible. Safe from any thread. */
#pragma once

#include "base/monitor.h"

enum {
    TFS_MAX_TURNS = 64
};

struct tfs_turns {
    size_t count;
    int64_t term_us;
    struct tfs_monitor monitor;      /* guards the rest */
    int64_t until_us[TFS_MAX_TURNS]; /* 0 if it is free */
};

/* Zeroed, it is no turn, which the calls below accept. */
struct tfs_turn {
    struct tfs_turns *turns;
    size_t index;
    int64_t until_us;
};

/* It holds no resource, so there is nothing to destroy. */
void tfs_turns_init(struct tfs_turns *turns, struct tfs_env *env, size_t count, int64_t term_us);

/* Waits for one. With NULL, it gives no turn at once. */
struct tfs_turn tfs_turn_take(struct tfs_turns *turns);
void tfs_turn_renew(struct tfs_turn *turn);
void tfs_turn_end(struct tfs_turn *turn);
