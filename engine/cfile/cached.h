/* What the readers of a CFile keep in the cache. */
#pragma once

#include "base/cache.h"
#include "engine/cfile/cfile.h"
#include "format/parquet/reader.h"

#include <stdlib.h>

/* An index or a dictionary, and its memory. */
struct tfs_cached {
    union {
        struct tfs_cfile_index index;
        struct tfs_parquet_dictionary dictionary;
    };
    struct tfs_arena arena;
};

static inline void tfs_cached_destroy(void *data)
{
    struct tfs_cached *cached = data;
    tfs_arena_destroy(&cached->arena);
    free(cached);
}

/* Ends a load whose result is `code`, and returns that. */
static inline int tfs_cached_hand_over(struct tfs_cached *cached, int code,
                                       struct tfs_cache_value *value)
{
    if (code != 0)
        tfs_cached_destroy(cached);
    else
        *value = (struct tfs_cache_value){cached, sizeof *cached + cached->arena.bytes,
                                          tfs_cached_destroy};
    return code;
}
