/* A B+tree from keys to revisions, in an arena: the MemRowSet, and the DeltaMem. One thread writes
 * while any number read. Nothing is ever removed, so keys and revisions live as long as the store.
 */
#pragma once

#include "base/runtime.h"
#include "column/scan.h"
#include "engine/memory/cells.h"

/* A row as of one version. Its cells include those of the older revisions, so a read of a hot row
 * costs no more than any other. A delete has none. */
struct tfs_revision {
    const struct tfs_revision *older;
    uint64_t version;
    struct tfs_slice cells;
    enum tfs_change_kind kind;
    bool late; /* made after the store was frozen */
};

/* The newest revision at or below `version`, or NULL. */
static inline const struct tfs_revision *tfs_revision_at(const struct tfs_revision *revision,
                                                         uint64_t version)
{
    while (revision != NULL && revision->version > version)
        revision = revision->older;
    return revision;
}

static inline bool tfs_revision_live(const struct tfs_revision *revision)
{
    return revision != NULL && revision->kind != TFS_CHANGE_DELETE;
}

struct tfs_memstore;

/* It counts itself in the runtime's budget for stores. */
int tfs_memstore_create(struct tfs_runtime *runtime, struct tfs_memstore **out,
                        struct tfs_error *error);
/* These two accept NULL. */
struct tfs_memstore *tfs_memstore_retain(struct tfs_memstore *store);
void tfs_memstore_release(struct tfs_memstore *store);

struct tfs_memstore_stat {
    size_t keys;
    size_t bytes;
    uint64_t oldest_version;
    uint64_t newest_version;
};

/* All zero for NULL. */
struct tfs_memstore_stat tfs_memstore_stat(struct tfs_memstore *store);

/* The key's newest revision, or NULL. `store` may be NULL. */
const struct tfs_revision *tfs_memstore_get(struct tfs_memstore *store, struct tfs_slice key);

/* Adds a revision. For an update, `cells` need only be those that change. */
int tfs_memstore_put(struct tfs_memstore *store, struct tfs_slice key, uint64_t version,
                     enum tfs_change_kind kind, struct tfs_slice cells, struct tfs_error *error);

/* Gives a new key the revisions that another key of this store has. */
int tfs_memstore_link(struct tfs_memstore *store, struct tfs_slice key,
                      const struct tfs_revision *newest, struct tfs_error *error);

/* Marks every later revision as late. */
void tfs_memstore_freeze(struct tfs_memstore *store);

struct tfs_memrow {
    struct tfs_slice key;
    const struct tfs_revision *newest;
};

enum {
    TFS_MEMCURSOR_ROWS = 64
};

/* Walks a range in key order. Set the first three members and zero the rest. */
struct tfs_memcursor {
    struct tfs_memstore *store; /* may be NULL */
    struct tfs_key_range range;
    uint64_t changed_after; /* rows with no revision above this version are skipped */
    struct tfs_memrow rows[TFS_MEMCURSOR_ROWS];
    size_t count, next;
    bool ended;
};

/* NULL at the end. The row lasts until the next call. */
const struct tfs_memrow *tfs_memcursor_next(struct tfs_memcursor *cursor);
