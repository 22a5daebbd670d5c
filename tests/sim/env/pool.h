/* A malloc for one OS thread, which takes a fraction of the time of libc's. It never gives memory
 * back to the kernel, so the next seed finds its pages mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Until this, sim_pool_take gives NULL. Each later call forgets every block. */
void sim_pool_reset(void);
/* NULL if it has no room. */
void *sim_pool_take(size_t size);
/* How many bytes the block can hold, or 0 if it is not from the pool. */
size_t sim_pool_size(const void *memory);
/* False if it is not from the pool. */
bool sim_pool_give(void *memory);
