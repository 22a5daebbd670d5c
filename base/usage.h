/* How much memory the process uses, and how well its cache serves. */
#pragma once

#include "base/cache.h"

struct tfs_cache_usage {
    uint64_t hits, misses;
    uint64_t used_bytes, limit_bytes;
};

struct tfs_cache_usage tfs_cache_usage(struct tfs_cache *cache);

/* 0 if the system does not say. */
uint64_t tfs_resident_bytes(void);
