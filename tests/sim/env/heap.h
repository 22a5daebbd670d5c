/* The product's allocations. The simulation's own never fail. */
#pragma once

#include <stdbool.h>

/* If set, it is asked before each, which fails if it returns true. */
extern bool (*sim_heap_intercept)(void);
