#include "fs/kernel/linger.h"

#include <poll.h>
#include <sched.h>

enum {
    PATIENCE_US = 150,
    /* A writer that pauses between its commits misses every other time. */
    FORGIVEN_MISSES = 2,
    MAX_MISSES = 8
};

static bool await_request(const struct tfs_linger *linger)
{
    struct pollfd device = {.fd = linger->device, .events = POLLIN};
    int64_t deadline_us = tfs_monotonic_us(linger->runtime) + PATIENCE_US;
    while (poll(&device, 1, 0) == 0) {
        if (tfs_monotonic_us(linger->runtime) >= deadline_us)
            return false;
        /* The writer may be waiting for this very core. */
        sched_yield();
    }
    return true;
}

void tfs_linger(struct tfs_linger *linger)
{
    if (atomic_exchange(&linger->taken, true))
        return;
    if (linger->skips > 0)
        linger->skips--;
    else if (await_request(linger))
        linger->misses = 0;
    else if ((linger->misses = TFS_MIN(linger->misses + 1, (unsigned)MAX_MISSES)) > FORGIVEN_MISSES)
        linger->skips = 1U << (linger->misses - FORGIVEN_MISSES);
    atomic_store(&linger->taken, false);
}
