/* Buffers of about a MiB come and go all the time. By default each would be mapped anew, and pay a
 * fault for every page, so malloc is told to keep them. But what is free between those in use stays
 * resident, and after a crowd has passed that is most of the heap. So it is given back whenever the
 * process nears its budget. */
#include "cli/heap.h"

#include "base/usage.h"

#include <limits.h>
#include <malloc.h>

#define MMAP_THRESHOLD_BYTES (16 * TFS_MIB)
#define STILL_BYTES (256 * TFS_KIB) /* less growth than this between looks is none */
#define GROWTH_BYTES_A_US (4 * TFS_KIB)
#define LEAST_PAUSE_US (5 * TFS_MILLISECOND_US)
#define IDLE_PAUSE_US (100 * TFS_MILLISECOND_US)

enum {
    MALLOC_ARENAS = 2, /* few, to keep what is free in reach of every thread */
    SHARES = 16,       /* of `memory=` */
    UNTRIMMED_SHARES = 11,
    STILL_LOOKS = 40 /* after which the process counts as idle */
};

static void look(void *context)
{
    struct tfs_heap *heap = context;
    uint64_t share = heap->memory_bytes / SHARES;
    uint64_t resident = tfs_resident_bytes();
    heap->still_looks = resident < heap->seen_bytes + STILL_BYTES ? heap->still_looks + 1 : 0;
    heap->trimmed_bytes = TFS_MIN(heap->trimmed_bytes, resident);
    /* Memory that is all in use is not searched again until there is more of it. */
    if (resident > UNTRIMMED_SHARES * share && resident > heap->trimmed_bytes + share / 2) {
        malloc_trim(0);
        resident = heap->trimmed_bytes = tfs_resident_bytes();
    }
    heap->seen_bytes = resident;
    /* It looks again by the time that the room could be used up. */
    uint64_t room = UNTRIMMED_SHARES * share - TFS_MIN(resident, UNTRIMMED_SHARES * share);
    int64_t pause_us = TFS_MAX((int64_t)(room / GROWTH_BYTES_A_US), LEAST_PAUSE_US);
    heap->chore.pause_us =
        heap->still_looks < STILL_LOOKS ? pause_us : TFS_MAX(pause_us, IDLE_PAUSE_US);
}

int tfs_heap_start(struct tfs_heap *heap, struct tfs_env *env, uint64_t memory_bytes,
                   struct tfs_error *error)
{
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, (int)TFS_MIN(memory_bytes / SHARES, INT_MAX));
    *heap = (struct tfs_heap){.memory_bytes = memory_bytes};
    tfs_chore_init(&heap->chore, env, "heap", heap);
    return tfs_chore_start(&heap->chore, LEAST_PAUSE_US, look, error);
}

void tfs_heap_stop(struct tfs_heap *heap)
{
    if (heap->chore.thread != NULL)
        tfs_chore_stop(&heap->chore);
}
