/* Keeps what malloc holds for later within `memory=`. */
#pragma once

#include "base/chore.h"

struct tfs_heap {
    struct tfs_chore chore; /* the rest is its thread's */
    uint64_t memory_bytes;
    uint64_t seen_bytes;    /* resident, at the last look */
    uint64_t trimmed_bytes; /* the least resident since the last trim */
    unsigned still_looks;
};

/* Sets malloc up, for the whole process. `heap` must not move until it is stopped. */
int tfs_heap_start(struct tfs_heap *heap, struct tfs_env *env, uint64_t memory_bytes,
                   struct tfs_error *error);
/* It accepts one that is all zero. */
void tfs_heap_stop(struct tfs_heap *heap);
