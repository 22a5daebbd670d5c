#include "base/cache.h"

#include "base/monitor.h"
#include "base/usage.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* The table does not grow: it has a bucket for each entry that this size would allow. */
#define TYPICAL_ENTRY_BYTES (2 * TFS_KIB)

struct tfs_cache_entry {
    struct tfs_cache_key key;
    struct tfs_cache_value value;
    struct tfs_cache *cache;
    size_t holders;
    struct tfs_cache_entry *next_in_bucket;
    struct tfs_cache_entry *prev, *next; /* in `unused` */
};

struct tfs_cache {
    struct tfs_monitor lock; /* guards all of this, and entries' holders and links */
    size_t limit_bytes;
    size_t used_bytes;
    uint64_t hits, misses;
    struct tfs_cache_entry *unused; /* entries with no holder, oldest first */
    size_t bucket_count;
    struct tfs_cache_entry *buckets[];
};

static size_t charge(const struct tfs_cache_entry *entry)
{
    return sizeof *entry + entry->value.bytes;
}

static struct tfs_cache_entry **find_link(struct tfs_cache *cache, struct tfs_cache_key key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t hash = ((key.owner * golden + key.item) * golden + key.kind) * golden;
    struct tfs_cache_entry **link = &cache->buckets[(hash >> 32) % cache->bucket_count];
    while (*link != NULL && memcmp(&(*link)->key, &key, sizeof key) != 0)
        link = &(*link)->next_in_bucket;
    return link;
}

static struct tfs_cache_entry *hold(struct tfs_cache *cache, struct tfs_cache_entry *entry)
{
    if (entry != NULL && entry->holders++ == 0)
        DL_DELETE(cache->unused, entry);
    return entry;
}

static void destroy_entries(struct tfs_cache_entry *entry)
{
    while (entry != NULL) {
        struct tfs_cache_entry *next = entry->next;
        entry->value.destroy(entry->value.data);
        free(entry);
        entry = next;
    }
}

/* Gives up the lock before it frees anything. */
static void shrink_and_unlock(struct tfs_cache *cache, size_t limit_bytes)
{
    struct tfs_cache_entry *dropped = NULL;
    while (cache->used_bytes > limit_bytes && cache->unused != NULL) {
        struct tfs_cache_entry *entry = cache->unused;
        DL_DELETE(cache->unused, entry);
        *find_link(cache, entry->key) = entry->next_in_bucket;
        cache->used_bytes -= charge(entry);
        LL_PREPEND(dropped, entry);
    }
    tfs_unlock(&cache->lock);
    destroy_entries(dropped);
}

int tfs_cache_create(struct tfs_env *env, size_t limit_bytes, struct tfs_cache **out,
                     struct tfs_error *error)
{
    size_t bucket_count = limit_bytes / TYPICAL_ENTRY_BYTES + 1;
    struct tfs_cache *cache =
        calloc(1, sizeof *cache + bucket_count * sizeof(struct tfs_cache_entry *));
    if (cache == NULL)
        return tfs_no_memory(error);
    tfs_monitor_init(&cache->lock, env);
    cache->limit_bytes = limit_bytes;
    cache->bucket_count = bucket_count;
    *out = cache;
    return 0;
}

void tfs_cache_destroy(struct tfs_cache *cache)
{
    if (cache == NULL)
        return;
    tfs_lock(&cache->lock);
    shrink_and_unlock(cache, 0);
    assert(cache->used_bytes == 0);
    free(cache);
}

/* Returns the entry that is in the cache afterwards, held. */
static struct tfs_cache_entry *insert(struct tfs_cache *cache, struct tfs_cache_entry *entry)
{
    tfs_lock(&cache->lock);
    struct tfs_cache_entry **link = find_link(cache, entry->key);
    struct tfs_cache_entry *rival = hold(cache, *link);
    if (rival == NULL) {
        *link = entry;
        cache->used_bytes += charge(entry);
    }
    shrink_and_unlock(cache, cache->limit_bytes);
    if (rival == NULL)
        return entry;
    destroy_entries(entry);
    return rival;
}

int tfs_cache_get(struct tfs_cache *cache, struct tfs_cache_key key, tfs_cache_loader *load,
                  void *context, struct tfs_cache_entry **out, struct tfs_error *error)
{
    tfs_lock(&cache->lock);
    *out = hold(cache, *find_link(cache, key));
    cache->hits += *out != NULL;
    cache->misses += *out == NULL;
    tfs_unlock(&cache->lock);
    if (*out != NULL)
        return 0;

    struct tfs_cache_entry *entry = malloc(sizeof *entry);
    if (entry == NULL)
        return tfs_no_memory(error);
    *entry = (struct tfs_cache_entry){.key = key, .cache = cache, .holders = 1};
    int code = load(context, &entry->value, error);
    if (code != 0) {
        free(entry);
        return code;
    }
    *out = insert(cache, entry);
    return 0;
}

struct tfs_cache_usage tfs_cache_usage(struct tfs_cache *cache)
{
    tfs_lock(&cache->lock);
    struct tfs_cache_usage usage = {cache->hits, cache->misses, cache->used_bytes,
                                    cache->limit_bytes};
    tfs_unlock(&cache->lock);
    return usage;
}

const void *tfs_cache_data(const struct tfs_cache_entry *entry)
{
    return entry->value.data;
}

void tfs_cache_release(struct tfs_cache_entry *entry)
{
    if (entry == NULL)
        return;
    struct tfs_cache *cache = entry->cache;
    tfs_lock(&cache->lock);
    if (--entry->holders == 0)
        DL_APPEND(cache->unused, entry);
    shrink_and_unlock(cache, cache->limit_bytes);
}
