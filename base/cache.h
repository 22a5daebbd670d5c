/* Immutable values that are dear to make, dropped least recently used first. Safe from any thread.
 */
#pragma once

#include "base/env.h"
#include "base/error.h"

struct tfs_cache;
struct tfs_cache_entry;

enum tfs_cache_kind {
    TFS_CACHE_CFILE,      /* a CFile's index */
    TFS_CACHE_DICTIONARY, /* a chunk's dictionary */
    TFS_CACHE_BLOOM,
    TFS_CACHE_KEY_INDEX,
    TFS_CACHE_KEY_PAGE,   /* encoded keys */
    TFS_CACHE_KEY_VALUES, /* the same rows, for finding one */
    TFS_CACHE_VALUE_PAGE,
    TFS_CACHE_DELTA_PAGE,
    TFS_CACHE_OPEN_PAGE, /* checked and decompressed, but not decoded */
    TFS_CACHE_RAW_PAGE,  /* checked, and as it is stored */
    TFS_CACHE_TEXT_MAP,  /* where each segment of a text file begins */
    TFS_CACHE_FILE_SIZE,
};

struct tfs_cache_key {
    uint64_t kind;
    uint64_t owner; /* such as a block id */
    uint64_t item;  /* such as a page number */
};

struct tfs_cache_value {
    void *data;
    size_t bytes;
    void (*destroy)(void *data);
};

typedef int tfs_cache_loader(void *context, struct tfs_cache_value *value, struct tfs_error *error);

int tfs_cache_create(struct tfs_env *env, size_t limit_bytes, struct tfs_cache **out,
                     struct tfs_error *error);
/* Every entry must have been released. */
void tfs_cache_destroy(struct tfs_cache *cache);

/* Finds the value, or calls `load` with no lock held. Two threads may both load; one value wins.
 * The value lives until the entry is released. */
int tfs_cache_get(struct tfs_cache *cache, struct tfs_cache_key key, tfs_cache_loader *load,
                  void *context, struct tfs_cache_entry **out, struct tfs_error *error);
const void *tfs_cache_data(const struct tfs_cache_entry *entry);
/* Accepts NULL. */
void tfs_cache_release(struct tfs_cache_entry *entry);
