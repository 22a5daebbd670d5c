/* A monitor's state lies in the bytes of its pthread mutex, which begin as zeros. */
#include "sim/env/scheduler.h"

#include <utlist.h>

/* On the stack of a thread that waits. */
struct waiter {
    struct waiter *prev, *next;
    struct tfs_thread *thread; /* NULL once it is off its list */
};

struct __attribute__((may_alias)) state {
    struct tfs_thread *owner;
    struct waiter *lockers, *sleepers;
};

_Static_assert(sizeof(struct state) <= sizeof(pthread_mutex_t), "the state must fit");

static struct state *state_of(struct tfs_monitor *monitor)
{
    return (struct state *)&monitor->mutex;
}

static void wait_in(struct waiter **list, int64_t until_us)
{
    struct waiter waiter = {.thread = sim_thread()};
    DL_APPEND(*list, &waiter);
    sim_park(until_us);
    if (waiter.thread != NULL)
        DL_DELETE(*list, &waiter);
}

static void wake_first(struct waiter **list)
{
    struct waiter *waiter = *list;
    DL_DELETE(*list, waiter);
    sim_wake_by(waiter->thread, 0);
    waiter->thread = NULL;
}

void sim_lock(struct tfs_monitor *monitor)
{
    struct state *state = state_of(monitor);
    sim_preempt();
    if (state->owner == sim_thread())
        sim_fail("deadlock: a thread takes a lock that it holds");
    while (state->owner != NULL)
        wait_in(&state->lockers, TFS_NO_DEADLINE);
    state->owner = sim_thread();
}

static void release(struct state *state)
{
    if (state->owner != sim_thread())
        sim_fail("a thread gives up a lock that it does not hold");
    state->owner = NULL;
    if (state->lockers != NULL)
        wake_first(&state->lockers);
}

void sim_unlock(struct tfs_monitor *monitor)
{
    release(state_of(monitor));
    sim_preempt();
}

void sim_wait(struct tfs_monitor *monitor, int64_t until_us)
{
    release(state_of(monitor));
    wait_in(&state_of(monitor)->sleepers, until_us);
    sim_lock(monitor);
}

void sim_wake(struct tfs_monitor *monitor, bool all)
{
    struct state *state = state_of(monitor);
    for (bool more = true; more && state->sleepers != NULL; more = all)
        wake_first(&state->sleepers);
}
