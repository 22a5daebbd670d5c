/* The linker sends the program's allocations here (--wrap), so a leak shows in any build. Shared
 * libraries go straight to malloc, and only LeakSanitizer sees theirs. */
#include "sim/env/heap.h"

#include "sim/env/pool.h"
#include "sim/env/world.h"
#include "sim/env/wrap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

SIM_WRAP(malloc);
SIM_WRAP(calloc);
SIM_WRAP(realloc);
SIM_WRAP(reallocarray);
SIM_WRAP(strdup);
SIM_WRAP(strndup);
SIM_WRAP(free);

bool (*sim_heap_intercept)(void);
static int64_t live_blocks;

static bool fails(void)
{
    if (sim_heap_intercept == NULL || !sim_heap_intercept())
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *memory)
{
    live_blocks += memory != NULL;
    return memory;
}

static void *take(size_t size)
{
    void *memory = sim_pool_take(size);
    return counted(memory != NULL ? memory : real_malloc(size));
}

static void *take_zeros(size_t size)
{
    void *memory = sim_pool_take(size);
    return counted(memory != NULL ? memset(memory, 0, size) : real_calloc(1, size));
}

static void *resize(void *memory, size_t size)
{
    size_t room = sim_pool_size(memory);
    if (room == 0)
        return memory == NULL ? take(size) : real_realloc(memory, size);
    if (size <= room)
        return memory;
    void *larger = take(size);
    if (larger != NULL) {
        memcpy(larger, memory, room);
        wrap_free(memory);
    }
    return larger;
}

void *wrap_malloc(size_t size)
{
    return fails() ? NULL : take(size);
}

void *wrap_calloc(size_t count, size_t size)
{
    size_t bytes;
    return fails() || __builtin_mul_overflow(count, size, &bytes) ? NULL : take_zeros(bytes);
}

void *wrap_realloc(void *memory, size_t size)
{
    return fails() ? NULL : resize(memory, size);
}

void *wrap_reallocarray(void *memory, size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : wrap_realloc(memory, bytes);
}

char *wrap_strdup(const char *text)
{
    return fails() ? NULL : counted(real_strdup(text));
}

char *wrap_strndup(const char *text, size_t size)
{
    return fails() ? NULL : counted(real_strndup(text, size));
}

void wrap_free(void *memory)
{
    live_blocks -= memory != NULL;
    if (memory != NULL && !sim_pool_give(memory))
        real_free(memory);
}

static void *required(void *memory)
{
    if (memory == NULL)
        sim_fail("the simulation is out of memory");
    return memory;
}

void *sim_allocate(size_t size)
{
    return required(take_zeros(size));
}

void *sim_reallocate(void *memory, size_t size)
{
    return required(resize(memory, size));
}

int64_t sim_live_blocks(void)
{
    return live_blocks;
}
