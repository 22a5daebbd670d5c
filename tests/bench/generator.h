/* What the benchmark's generators share. Each writes a CSV to standard output:
 *
 *     gen_SHAPE ROWS [--shuffle] [--seed N]
 *
 * The keys depend on ROWS alone and the other columns on the seed, so a second seed gives an upsert
 * of the first. Values are spelled as both tabletfs and DuckDB print them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array, state) ((array)[next(state) % COUNT(array)])

struct key {
    uint64_t major;
    unsigned minor;
};

struct shape {
    const char *header;
    void (*fill_keys)(struct key *keys, size_t rows); /* in ascending order */
    void (*print_row)(struct key key, uint64_t seed);
};

/* The whole of a generator's `main`. */
int generate(const struct shape *shape, int argc, char **argv);

/* SplitMix64. */
static inline uint64_t next(uint64_t *state)
{
    uint64_t z = (*state += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

static inline unsigned between(uint64_t *state, unsigned low, unsigned high)
{
    return low + (unsigned)(next(state) % (high - low + 1));
}

/* These two end with a comma. They count from 1970. */
void print_date(unsigned day);
void print_timestamp(uint64_t time_ms);
