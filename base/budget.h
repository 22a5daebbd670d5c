/* A share of the process's memory. It never blocks, so it cannot deadlock: a job takes the least
 * that it needs to make progress, and tries for more (read-ahead, a longer sort run). When refused,
 * it finishes some of its own work first. Safe from any thread. */
#pragma once

#include "base/util.h"

struct tfs_budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
};

static inline void tfs_budget_take(struct tfs_budget *budget, size_t bytes)
{
    atomic_fetch_add(&budget->used_bytes, bytes);
}

static inline void tfs_budget_release(struct tfs_budget *budget, size_t bytes)
{
    atomic_fetch_sub(&budget->used_bytes, bytes);
}

/* Takes the bytes only if they fit. */
static inline bool tfs_budget_try(struct tfs_budget *budget, size_t bytes)
{
    if (atomic_fetch_add(&budget->used_bytes, bytes) + bytes <= budget->limit_bytes)
        return true;
    tfs_budget_release(budget, bytes);
    return false;
}
