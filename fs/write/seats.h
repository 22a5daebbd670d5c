/* Bounds the memory of a crowd of large batches, each of which needs some MiB however little is
 * left of the budget. Only those with a seat are parsed as they arrive. A writer may stall in its
 * seat for ever, so nobody waits for one: the others' bytes go to a scratch file, and at its close
 * each of those waits for a turn. Safe from any thread. */
#pragma once

#include "base/runtime.h"

struct tfs_seats {
    const struct tfs_runtime *runtime;
    atomic_size_t taken;
    struct tfs_turns turns;
};

/* It holds no resource, so there is nothing to destroy. */
void tfs_seats_init(struct tfs_seats *seats, const struct tfs_runtime *runtime);

/* False if all are taken, unless the batch cannot do without. */
bool tfs_seats_take(struct tfs_seats *seats, bool needed);
void tfs_seats_leave(struct tfs_seats *seats);
