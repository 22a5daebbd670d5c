/* A writer that commits with fsync sends it straight after a write, and often writes again straight
 * after that. Waking a thread for each can cost more than the commit's own work, most of all in a
 * virtual machine. So the one that has replied stays awake for a moment. Safe from any thread. */
#pragma once

#include "base/runtime.h"

/* Set the first two members, and zero the rest. */
struct tfs_linger {
    const struct tfs_runtime *runtime;
    int device;
    atomic_bool taken; /* by one thread, which then owns what follows */
    unsigned misses;   /* in a row */
    unsigned skips;    /* before the next try */
};

/* Returns when the device has a request, or very soon. It tries less often while that fails. */
void tfs_linger(struct tfs_linger *linger);
