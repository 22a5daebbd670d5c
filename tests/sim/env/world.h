/* What a run shares: its time, its random numbers and its record. There is one OS thread, so
 * nothing in the simulation needs a lock. */
#pragma once

#include "base/env.h"
#include "sim/env/tally.h"

struct sim_world {
    uint64_t seed;
    uint64_t random;
    int64_t now_us; /* since the run began */
    uint64_t trace; /* a hash of every switch, write and message so far */
    uint64_t counts[SIM_TALLY_COUNT];
    bool verbose;
    bool traces_bytes; /* or else only their number */
    /* A thread that takes a lock gives way about once in this many times, or never if 0. */
    unsigned preempt_one_in;
    /* And of those times, once in this many it stalls for milliseconds. */
    unsigned stall_one_in;
};

extern struct sim_world sim;

/* Runs `run` as the first thread. Every other must have been joined when it returns. */
void sim_run(uint64_t seed, void (*run)(void *context), void *context);

uint64_t sim_random(void);
/* From 0 to `bound` - 1. */
uint64_t sim_below(uint64_t bound);
/* From `least` to `most`, with each order of magnitude about as likely as another. */
int64_t sim_spread(int64_t least, int64_t most);

/* Never, for 0. */
static inline bool sim_one_in(uint64_t count)
{
    return count != 0 && sim_below(count) == 0;
}

static inline void sim_count(enum sim_tally tally)
{
    sim.counts[tally]++;
}

static inline void sim_trace(uint64_t value)
{
    sim.trace = (sim.trace ^ value) * UINT64_C(0x9e3779b97f4a7c15) + (sim.trace >> 29);
}

void sim_trace_bytes(const void *data, size_t size);

/* Prints a line with the time and the thread, if the run is verbose. */
void sim_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends the OS process. A verbose run first prints where each thread is. */
_Noreturn void sim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The simulation's own memory, zeroed. It never fails, and is freed with free. */
void *sim_allocate(size_t size);
void *sim_reallocate(void *memory, size_t size);
/* How many blocks the product and the simulation have taken from malloc, and not freed. */
int64_t sim_live_blocks(void);

/* Appends to a TFS_LIST. */
#define SIM_PUSH(list, item)                                                                       \
    do {                                                                                           \
        if ((list)->count == (list)->capacity) {                                                   \
            (list)->capacity = 2 * (list)->capacity + 8;                                           \
            (list)->items = sim_reallocate((list)->items,                                          \
                                           (list)->capacity * sizeof(__typeof__(*(list)->items))); \
        }                                                                                          \
        (list)->items[(list)->count++] = (item);                                                   \
    } while (0)
