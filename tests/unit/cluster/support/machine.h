/* The computer that a tested node runs on: a faulty disk, clocks that move only when told to,
 * seeded random numbers, and a way to act in the middle of a flush or a compaction. */
#pragma once

#include "support/faulty_disk.h"

#include <pthread.h>

enum {
    MACHINE_MAX_HANDLES = 1024
};

struct machine {
    struct tfs_env env;
    struct faulty_disk *disk;
    atomic_int_least64_t wall_us, monotonic_us;
    atomic_uint_least64_t bytes_read;
    /* Private. */
    pthread_t main_thread;
    atomic_uint_least64_t main_waits;
    atomic_uint_least64_t random_seed;
    atomic_bool is_log[MACHINE_MAX_HANDLES];
    atomic_int_least64_t writes_to_go;
    void (*interrupt)(void *context);
    void *context;
};

struct machine *machine_create(uint64_t seed, bool real_clocks);
void machine_destroy(struct machine *machine);

/* Moves both clocks. */
void machine_pass_time(struct machine *machine, int64_t duration_us);

/* From another thread, with clocks that stand still: returns true once the thread that made the
 * machine has looked at the clock and chosen to go on waiting, or false once `*done` is set. */
bool machine_sees_main_wait(struct machine *machine, const atomic_bool *done);

/* Calls `interrupt` once, on the writing thread, before the `nth` write from now to a file that is
 * not the log's. An `nth` of 0 cancels that. */
void machine_interrupt(struct machine *machine, uint64_t nth, void (*interrupt)(void *context),
                       void *context);
