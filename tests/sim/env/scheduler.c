#include "sim/env/scheduler.h"

#include "sim/env/fiber.h"
#include "sim/env/machine.h"

#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    MAX_THREADS = 4096,
    MAX_FRAMES = 32
};

struct tfs_thread {
    struct sim_fiber fiber;
    uint64_t id;
    const char *name;
    struct sim_process *process;
    void (*run)(void *);
    void *context;
    bool parked, done;
    int64_t until_us;
    size_t timer; /* its place in `timers`, or 0 */
    struct tfs_thread *joiner;
    struct tfs_thread *prev, *next; /* among all */
};

static struct {
    struct tfs_thread root; /* the OS thread's own stack */
    struct tfs_thread *current, *all;
    struct tfs_thread *ready[MAX_THREADS];
    struct tfs_thread *timers[MAX_THREADS + 1]; /* a heap, from 1 */
    size_t thread_count, ready_count, timer_count;
    uint64_t last_id, locks_to_go;
    struct tfs_thread *printer;
} scheduler;

static void place_timer(struct tfs_thread *thread, size_t at)
{
    struct tfs_thread **timers = scheduler.timers;
    for (; at > 1 && timers[at / 2]->until_us > thread->until_us; at /= 2)
        (timers[at] = timers[at / 2])->timer = at;
    for (size_t child; (child = 2 * at) <= scheduler.timer_count; at = child) {
        child +=
            child < scheduler.timer_count && timers[child + 1]->until_us < timers[child]->until_us;
        if (timers[child]->until_us >= thread->until_us)
            break;
        (timers[at] = timers[child])->timer = at;
    }
    (timers[at] = thread)->timer = at;
}

static void set_timer(struct tfs_thread *thread, int64_t until_us)
{
    thread->until_us = until_us;
    if (until_us != TFS_NO_DEADLINE)
        place_timer(thread, thread->timer != 0 ? thread->timer : ++scheduler.timer_count);
}

static void make_ready(struct tfs_thread *thread)
{
    if (thread->timer != 0) {
        struct tfs_thread *last = scheduler.timers[scheduler.timer_count--];
        if (last != thread)
            place_timer(last, thread->timer);
        thread->timer = 0;
    }
    thread->parked = false;
    scheduler.ready[scheduler.ready_count++] = thread;
}

static struct tfs_thread *pick(void)
{
    for (sim.now_us++;;) {
        if (scheduler.ready_count == 0 && scheduler.timer_count == 0)
            sim_fail("deadlock: every thread waits, and none has a deadline");
        if (scheduler.ready_count == 0)
            sim.now_us = TFS_MAX(sim.now_us, scheduler.timers[1]->until_us);
        while (scheduler.timer_count > 0 && scheduler.timers[1]->until_us <= sim.now_us)
            make_ready(scheduler.timers[1]);
        size_t index = sim_below(scheduler.ready_count);
        struct tfs_thread *thread = scheduler.ready[index];
        scheduler.ready[index] = scheduler.ready[--scheduler.ready_count];
        if (thread->process == NULL || thread->process->paused_until_us <= sim.now_us)
            return thread;
        set_timer(thread, thread->process->paused_until_us);
    }
}

static void print_thread(void)
{
    extern const char image_start[] __asm__("__executable_start");
    void *frames[MAX_FRAMES];
    const struct sim_process *process = sim_process();
    int count = backtrace(frames, MAX_FRAMES);
    fprintf(stderr, "thread %s%s/%s", process != NULL ? process->machine->name : "",
            process != NULL && process->dead ? "(dead)" : "", sim_thread_name());
    for (int i = 0; i < count && frames[i] != NULL; i++)
        fprintf(stderr, " %#tx", (char *)frames[i] - image_start - 1);
    fprintf(stderr, "\n");
}

static void switch_to(struct tfs_thread *next)
{
    struct tfs_thread *thread = scheduler.current;
    scheduler.current = next;
    if (next != thread)
        sim_fiber_switch(&thread->fiber, &next->fiber, thread->done);
}

static void print_if_asked(void)
{
    if (scheduler.printer == NULL)
        return;
    print_thread();
    switch_to(scheduler.printer);
}

static void give_way(void)
{
    struct tfs_thread *next = pick();
    sim_trace(next->id ^ ((uint64_t)sim.now_us << 16));
    switch_to(next);
    print_if_asked();
}

static void run_thread(void)
{
    sim_fiber_begin();
    print_if_asked();
    struct tfs_thread *thread = scheduler.current;
    thread->run(thread->context);
    thread->done = true;
    if (thread->joiner != NULL)
        sim_wake_by(thread->joiner, 0);
    give_way();
}

struct tfs_thread *sim_spawn(struct sim_process *process, const char *name, void (*run)(void *),
                             void *context)
{
    if (++scheduler.thread_count == MAX_THREADS)
        sim_fail("there are %d threads", MAX_THREADS);
    struct tfs_thread *thread = sim_allocate(sizeof *thread);
    *thread = (struct tfs_thread){.id = ++scheduler.last_id,
                                  .name = name,
                                  .process = process,
                                  .run = run,
                                  .context = context};
    if (process != NULL)
        process->thread_count++;
    sim_fiber_init(&thread->fiber, run_thread);
    DL_APPEND(scheduler.all, thread);
    make_ready(thread);
    return thread;
}

void sim_join(struct tfs_thread *thread)
{
    thread->joiner = scheduler.current;
    while (!thread->done)
        sim_park(TFS_NO_DEADLINE);
    if (thread->process != NULL)
        thread->process->thread_count--;
    scheduler.thread_count--;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is on this list */
    DL_DELETE(scheduler.all, thread);
    free(thread);
}

void sim_run(uint64_t seed, void (*run)(void *context), void *context)
{
    sim = (struct sim_world){
        .seed = seed, .random = seed, .verbose = sim.verbose, .traces_bytes = sim.traces_bytes};
    sim.random = sim_random();
    scheduler.root.name = "root";
    scheduler.current = &scheduler.root;
    scheduler.last_id = scheduler.locks_to_go = 0;
    sim_join(sim_spawn(NULL, "main", run, context));
    if (scheduler.all != NULL)
        sim_fail("the thread %s was never joined", scheduler.all->name);
}

struct tfs_thread *sim_thread(void)
{
    return scheduler.current;
}

struct sim_process *sim_process(void)
{
    return scheduler.current != NULL ? scheduler.current->process : NULL;
}

const char *sim_thread_name(void)
{
    return scheduler.current != NULL ? scheduler.current->name : "";
}

void sim_park(int64_t until_us)
{
    scheduler.current->parked = true;
    set_timer(scheduler.current, until_us);
    give_way();
}

void sim_wake_by(struct tfs_thread *thread, int64_t when_us)
{
    if (thread->parked && when_us <= sim.now_us)
        make_ready(thread);
    else if (thread->parked && when_us < thread->until_us)
        set_timer(thread, when_us);
}

void sim_sleep(int64_t duration_us)
{
    for (int64_t until_us = sim.now_us + duration_us; sim.now_us < until_us;)
        sim_park(until_us);
}

void sim_preempt(void)
{
    if (sim.preempt_one_in == 0 || scheduler.locks_to_go-- > 0)
        return;
    scheduler.locks_to_go = sim_below(2 * (uint64_t)sim.preempt_one_in);
    if (sim_one_in(sim.stall_one_in)) {
        sim_count(SIM_STALL);
        sim_sleep(sim_spread(100, 100 * TFS_MILLISECOND_US));
        return;
    }
    make_ready(scheduler.current);
    give_way();
}

void sim_print_threads(void)
{
    struct tfs_thread *thread;
    scheduler.printer = scheduler.current;
    scheduler.printer->done = false;
    print_thread();
    DL_FOREACH(scheduler.all, thread)
    {
        if (thread != scheduler.printer && !thread->done)
            switch_to(thread);
    }
}
