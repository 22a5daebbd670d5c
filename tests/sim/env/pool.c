#include "sim/env/pool.h"

#include "sim/env/world.h"

#include <string.h>
#include <sys/mman.h>

#define POOL_BYTES (512 * TFS_MIB)
#define MAX_BLOCK_BYTES (16 * TFS_MIB)

enum {
    CLASS_COUNT = 4 * 64 /* four sizes to each doubling */
};

struct block {
    uint32_t size, size_class;
    struct block *next; /* among the free ones, or itself while it is in use */
    char bytes[];
};

static struct {
    char *begin, *next, *end;
    struct block *free[CLASS_COUNT];
} pool;

void sim_pool_reset(void)
{
    if (pool.begin == NULL) {
        char *memory = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            return;
        madvise(memory, POOL_BYTES, MADV_HUGEPAGE);
        pool.begin = memory;
        pool.end = memory + POOL_BYTES;
    }
    pool.next = pool.begin;
    memset(pool.free, 0, sizeof pool.free);
}

void *sim_pool_take(size_t size)
{
    if (size > MAX_BLOCK_BYTES)
        return NULL;
    size_t last = size - (size > 0);
    unsigned shift = 61 - (unsigned)__builtin_clzll(last | 64);
    size_t steps = (last >> shift) + 1;
    uint32_t size_class = 4 * shift + (uint32_t)steps;
    struct block *block = pool.free[size_class];
    if (block != NULL) {
        pool.free[size_class] = block->next;
    } else if ((uintptr_t)pool.end - (uintptr_t)pool.next >= sizeof *block + (steps << shift)) {
        block = (struct block *)pool.next;
        *block = (struct block){(uint32_t)(steps << shift), size_class, NULL};
        pool.next = block->bytes + block->size;
    } else {
        return NULL;
    }
    block->next = block;
    return block->bytes;
}

static struct block *block_of(const void *memory)
{
    if ((uintptr_t)memory < (uintptr_t)pool.begin || (uintptr_t)memory >= (uintptr_t)pool.end)
        return NULL;
    struct block *block = (struct block *)memory - 1;
    if (block->next != block)
        sim_fail("a block of memory is freed twice, or its neighbour has been overrun");
    return block;
}

size_t sim_pool_size(const void *memory)
{
    const struct block *block = block_of(memory);
    return block != NULL ? block->size : 0;
}

bool sim_pool_give(void *memory)
{
    struct block *block = block_of(memory);
    if (block == NULL)
        return false;
    block->next = pool.free[block->size_class];
    pool.free[block->size_class] = block;
    return true;
}
