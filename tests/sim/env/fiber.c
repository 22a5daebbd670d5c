/* swapcontext makes a system call for each switch, and a seed has a million switches. */
#include "sim/env/fiber.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define STACK_BYTES (2 * TFS_MIB)
#define GUARD_BYTES (64 * TFS_KIB)

enum {
    SAVED_REGISTERS = 6,
    MAX_SPARE_STACKS = 4096
};

static char *spare_stacks[MAX_SPARE_STACKS];
static size_t spare_count;

void sim_swap_stacks(void **save, void *load);
__asm__(".text\n"
        ".globl sim_swap_stacks\n"
        ".type sim_swap_stacks, @function\n"
        "sim_swap_stacks:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n");

#ifdef __SANITIZE_ADDRESS__
static struct sim_fiber *left; /* the fiber that the last switch came from */

static void announce(struct sim_fiber *from, const struct sim_fiber *to, void **state)
{
    left = from;
    __sanitizer_start_switch_fiber(state, to->stack, to->stack_bytes);
}

static void arrive(void *state)
{
    __sanitizer_finish_switch_fiber(state, (const void **)&left->stack, &left->stack_bytes);
}
#else
#define announce(from, to, state) ((void)0)
#define arrive(state) ((void)(state))
#endif

static char *take_stack(void)
{
    if (spare_count > 0) {
        char *stack = spare_stacks[--spare_count];
        ASAN_UNPOISON_MEMORY_REGION(stack + STACK_BYTES - GUARD_BYTES, GUARD_BYTES);
        return stack;
    }
    char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) != 0)
        abort();
    return memory + GUARD_BYTES;
}

void sim_fiber_init(struct sim_fiber *fiber, void (*entry)(void))
{
    /* What the switch pops, then `entry`, then a return address of 0 to end backtraces. */
    uintptr_t frame[SAVED_REGISTERS + 2] = {[SAVED_REGISTERS] = (uintptr_t)entry};
    fiber->stack = take_stack();
    fiber->stack_bytes = STACK_BYTES;
    /* Stacks that all began at one offset in a page would compete for the same lines of cache. */
    size_t stagger = (uintptr_t)fiber->stack / GUARD_BYTES * 7 % 64 * 64;
    fiber->stack_pointer = fiber->stack + STACK_BYTES - stagger - sizeof frame;
    memcpy(fiber->stack_pointer, frame, sizeof frame);
}

void sim_fiber_begin(void)
{
    arrive(NULL);
}

void sim_fiber_switch(struct sim_fiber *from, struct sim_fiber *to, bool last)
{
    void *state = NULL;
    if (last && spare_count < MAX_SPARE_STACKS)
        spare_stacks[spare_count++] = from->stack;
    announce(from, to, last ? NULL : &state);
    sim_swap_stacks(&from->stack_pointer, to->stack_pointer);
    arrive(state);
}
