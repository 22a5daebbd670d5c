/* Stacks, and the switch between them. Private to the scheduler. */
#pragma once

#include "base/util.h"

/* All zero is the stack that the program began on. */
struct sim_fiber {
    void *stack_pointer;
    char *stack;
    size_t stack_bytes;
};

/* `entry` must call sim_fiber_begin first, and never return. */
void sim_fiber_init(struct sim_fiber *fiber, void (*entry)(void));
void sim_fiber_begin(void);
/* If it is `last`, this does not return, and the stack of `from` is used again. */
void sim_fiber_switch(struct sim_fiber *from, struct sim_fiber *to, bool last);
