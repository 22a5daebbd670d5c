#include "engine/memory/memstore.h"

#include "base/monitor.h"

#include <stdlib.h>

enum {
    FANOUT = 32,
    CACHE_LINE_BYTES = 64,
    PREFETCH_BYTES = 3 * CACHE_LINE_BYTES
};

/* In an inner node, child i holds the keys from keys[i] up to keys[i + 1]; keys[0] is not used. */
struct node {
    bool leaf;
    size_t count;
    uint64_t newest_version; /* of a leaf, so that a search for recent changes can skip it */
    struct node *next_leaf;
    struct tfs_slice keys[FANOUT];
    union {
        struct node *child;
        const struct tfs_revision *newest;
    } values[FANOUT];
};

struct tfs_memstore {
    tfs_references references;
    struct tfs_budget *budget;
    struct tfs_monitor lock; /* guards the rest */
    struct tfs_arena arena;
    struct node *root;
    struct tfs_memstore_stat stat;
    bool frozen;
};

int tfs_memstore_create(struct tfs_runtime *runtime, struct tfs_memstore **out,
                        struct tfs_error *error)
{
    struct tfs_memstore *store = calloc(1, sizeof *store);
    if (store == NULL)
        return tfs_no_memory(error);
    store->references = 1;
    store->budget = &runtime->stores;
    tfs_monitor_init(&store->lock, runtime->env);
    *out = store;
    return 0;
}

struct tfs_memstore *tfs_memstore_retain(struct tfs_memstore *store)
{
    if (store != NULL)
        tfs_reference_add(&store->references);
    return store;
}

void tfs_memstore_release(struct tfs_memstore *store)
{
    if (store == NULL || !tfs_reference_drop(&store->references))
        return;
    tfs_budget_release(store->budget, store->stat.bytes);
    tfs_arena_destroy(&store->arena);
    free(store);
}

struct tfs_memstore_stat tfs_memstore_stat(struct tfs_memstore *store)
{
    if (store == NULL)
        return (struct tfs_memstore_stat){0};
    tfs_lock(&store->lock);
    struct tfs_memstore_stat stat = store->stat;
    tfs_unlock(&store->lock);
    return stat;
}

void tfs_memstore_freeze(struct tfs_memstore *store)
{
    tfs_lock(&store->lock);
    store->frozen = true;
    tfs_unlock(&store->lock);
}

/* The first slot, from `low` on, whose key is above `key`. */
static size_t slot_above(const struct node *node, size_t low, struct tfs_slice key)
{
    size_t high = node->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tfs_slice_compare(node->keys[middle], key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t child_slot(const struct node *node, struct tfs_slice key)
{
    return slot_above(node, 1, key) - 1;
}

/* Where the key is, or would go. */
static size_t leaf_slot(const struct node *leaf, struct tfs_slice key, bool *found)
{
    size_t above = slot_above(leaf, 0, key);
    *found = above > 0 && tfs_slice_equal(leaf->keys[above - 1], key);
    return *found ? above - 1 : above;
}

static const struct node *find_leaf(const struct tfs_memstore *store, struct tfs_slice key)
{
    const struct node *node = store->root;
    while (node != NULL && !node->leaf)
        node = node->values[child_slot(node, key)].child;
    return node;
}

const struct tfs_revision *tfs_memstore_get(struct tfs_memstore *store, struct tfs_slice key)
{
    if (store == NULL)
        return NULL;
    tfs_lock(&store->lock);
    const struct node *leaf = find_leaf(store, key);
    bool found = false;
    size_t slot = leaf == NULL ? 0 : leaf_slot(leaf, key, &found);
    const struct tfs_revision *newest = found ? leaf->values[slot].newest : NULL;
    tfs_unlock(&store->lock);
    return newest;
}

static void open_slot(struct node *node, size_t slot, struct tfs_slice key)
{
    size_t moved = node->count++ - slot;
    memmove(&node->keys[slot + 1], &node->keys[slot], moved * sizeof node->keys[0]);
    memmove(&node->values[slot + 1], &node->values[slot], moved * sizeof node->values[0]);
    node->keys[slot] = key;
}

static bool split_child(struct tfs_memstore *store, struct node *parent, size_t slot)
{
    struct node *left = parent->values[slot].child;
    struct node *right = TFS_ARENA_NEW(&store->arena, struct node, 1);
    if (right == NULL)
        return false;
    *right = *left;
    left->count = right->count = FANOUT / 2;
    left->next_leaf = right;
    memcpy(right->keys, &left->keys[FANOUT / 2], sizeof left->keys / 2);
    memcpy(right->values, &left->values[FANOUT / 2], sizeof left->values / 2);
    open_slot(parent, slot + 1, right->keys[0]);
    parent->values[slot + 1].child = right;
    return true;
}

static bool grow_root(struct tfs_memstore *store)
{
    struct node *root = TFS_ARENA_NEW(&store->arena, struct node, 1);
    if (root == NULL)
        return false;
    root->leaf = store->root == NULL;
    root->count = root->leaf ? 0 : 1;
    root->values[0].child = store->root;
    store->root = root;
    return true;
}

/* Splits full nodes on the way down, so that running out of memory leaves a sound tree. */
static struct node *leaf_with_room(struct tfs_memstore *store, struct tfs_slice key)
{
    if ((store->root == NULL || store->root->count == FANOUT) && !grow_root(store))
        return NULL;
    struct node *node = store->root;
    while (!node->leaf) {
        size_t slot = child_slot(node, key);
        if (node->values[slot].child->count < FANOUT)
            node = node->values[slot].child;
        else if (!split_child(store, node, slot))
            return NULL;
    }
    return node;
}

static bool set_newest(struct tfs_memstore *store, struct tfs_slice key,
                       const struct tfs_revision *newest)
{
    struct node *leaf = leaf_with_room(store, key);
    if (leaf == NULL)
        return false;
    bool found;
    size_t slot = leaf_slot(leaf, key, &found);
    if (!found) {
        if (!tfs_arena_keep(&store->arena, &key))
            return false;
        open_slot(leaf, slot, key);
        store->stat.keys++;
    }
    leaf->values[slot].newest = newest;
    leaf->newest_version = TFS_MAX(leaf->newest_version, newest->version);
    store->stat.newest_version = TFS_MAX(store->stat.newest_version, newest->version);
    if (store->stat.oldest_version == 0 || newest->version < store->stat.oldest_version)
        store->stat.oldest_version = newest->version;
    return true;
}

static int account_and_unlock(struct tfs_memstore *store, bool done, struct tfs_error *error)
{
    tfs_budget_take(store->budget, store->arena.bytes - store->stat.bytes);
    store->stat.bytes = store->arena.bytes;
    tfs_unlock(&store->lock);
    return done ? 0 : tfs_no_memory(error);
}

int tfs_memstore_link(struct tfs_memstore *store, struct tfs_slice key,
                      const struct tfs_revision *newest, struct tfs_error *error)
{
    tfs_lock(&store->lock);
    return account_and_unlock(store, set_newest(store, key, newest), error);
}

int tfs_memstore_put(struct tfs_memstore *store, struct tfs_slice key, uint64_t version,
                     enum tfs_change_kind kind, struct tfs_slice cells, struct tfs_error *error)
{
    const struct tfs_revision *older = tfs_memstore_get(store, key);
    struct tfs_buffer merged = {0};
    if (kind == TFS_CHANGE_UPDATE && older != NULL) {
        tfs_cells_overlay(&merged, older->cells, cells);
        cells = tfs_buffer_slice(&merged);
    }
    tfs_lock(&store->lock);
    struct tfs_revision *revision = TFS_ARENA_NEW(&store->arena, struct tfs_revision, 1);
    bool done = !merged.failed && revision != NULL && tfs_arena_keep(&store->arena, &cells);
    if (done) {
        *revision = (struct tfs_revision){older, version, cells, kind, store->frozen};
        done = set_newest(store, key, revision);
    }
    tfs_buffer_destroy(&merged);
    return account_and_unlock(store, done, error);
}

/* A leaf's revisions lie in the order of their writes, each followed by its cells, so every one is
 * a cache miss. Asked for together, they arrive in about the time of one. */
static void prefetch_revisions(const struct node *leaf, size_t start, size_t end)
{
    for (size_t slot = start; slot < end; slot++) {
        const char *revision = (const char *)leaf->values[slot].newest;
        for (size_t offset = 0; offset < PREFETCH_BYTES; offset += CACHE_LINE_BYTES)
            __builtin_prefetch(revision + offset);
    }
}

/* The first slot whose key is not below `upper`, which is no bound if it is empty. */
static size_t leaf_end(const struct node *leaf, struct tfs_slice upper)
{
    bool found;
    if (upper.size == 0 || leaf->count == 0 ||
        tfs_slice_compare(leaf->keys[leaf->count - 1], upper) < 0)
        return leaf->count;
    return leaf_slot(leaf, upper, &found);
}

/* False once the cursor is full, or the range has ended. */
static bool read_leaf(struct tfs_memcursor *cursor, const struct node *leaf, size_t slot)
{
    size_t end = leaf_end(leaf, cursor->range.upper);
    if (leaf->newest_version <= cursor->changed_after)
        slot = end;
    prefetch_revisions(leaf, slot, end);
    for (; slot < end; slot++) {
        if (leaf->values[slot].newest->version <= cursor->changed_after)
            continue;
        if (cursor->count == TFS_MEMCURSOR_ROWS) {
            cursor->range.lower = leaf->keys[slot];
            cursor->ended = false;
            return false;
        }
        cursor->rows[cursor->count++] =
            (struct tfs_memrow){leaf->keys[slot], leaf->values[slot].newest};
    }
    return end == leaf->count;
}

/* The lock is held for a few rows at a time, so a slow reader never holds up the writer. */
static void refill(struct tfs_memcursor *cursor)
{
    cursor->count = cursor->next = 0;
    cursor->ended = true;
    tfs_lock(&cursor->store->lock);
    const struct node *leaf = find_leaf(cursor->store, cursor->range.lower);
    bool found;
    size_t slot = leaf == NULL ? 0 : leaf_slot(leaf, cursor->range.lower, &found);
    for (; leaf != NULL && read_leaf(cursor, leaf, slot); slot = 0)
        leaf = leaf->next_leaf;
    tfs_unlock(&cursor->store->lock);
}

const struct tfs_memrow *tfs_memcursor_next(struct tfs_memcursor *cursor)
{
    if (cursor->next == cursor->count && !cursor->ended && cursor->store != NULL)
        refill(cursor);
    return cursor->next < cursor->count ? &cursor->rows[cursor->next++] : NULL;
}
