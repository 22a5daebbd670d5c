/* A thread that calls a function at each interval, under a lock of its owner's. */
#pragma once

#include "base/error.h"
#include "base/monitor.h"

/* Set the first three members, and zero the rest. The monitor guards it. */
struct tfs_ticker {
    struct tfs_monitor *monitor;
    int64_t interval_us;
    void (*tick)(struct tfs_ticker *ticker);
    struct tfs_thread *thread;
    bool stopping;
};

/* Call it with the lock. It does nothing if the thread is running. */
int tfs_ticker_start(struct tfs_ticker *ticker, struct tfs_error *error);

/* Call it without the lock. It waits for a tick that has begun. */
void tfs_ticker_stop(struct tfs_ticker *ticker);
