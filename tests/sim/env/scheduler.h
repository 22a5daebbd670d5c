/* Threads as fibers. The seed picks which of the ready ones runs, and when none is ready the time
 * jumps to the next deadline. */
#pragma once

#include "base/monitor.h"
#include "sim/env/world.h"

struct sim_process;

/* `process` is NULL for a thread of the simulation's own. `name` must outlive the thread. */
struct tfs_thread *sim_spawn(struct sim_process *process, const char *name, void (*run)(void *),
                             void *context);
void sim_join(struct tfs_thread *thread);

/* Of the thread that is running. */
struct tfs_thread *sim_thread(void);
struct sim_process *sim_process(void);
const char *sim_thread_name(void);

void sim_sleep(int64_t duration_us);
/* Waits until that time, which may be TFS_NO_DEADLINE, or a sim_wake_by. */
void sim_park(int64_t until_us);
/* Makes a thread that is parked go on no later than that. */
void sim_wake_by(struct tfs_thread *thread, int64_t when_us);
/* A point at which the seed may let other threads run. */
void sim_preempt(void);

/* The env's monitors, but the deadline is in the world's time. */
void sim_lock(struct tfs_monitor *monitor);
void sim_unlock(struct tfs_monitor *monitor);
void sim_wait(struct tfs_monitor *monitor, int64_t until_us);
void sim_wake(struct tfs_monitor *monitor, bool all);

/* A line of return addresses for each, for addr2line. No thread can go on afterwards. */
void sim_print_threads(void);
