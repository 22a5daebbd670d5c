/* A DeltaMem holds unflushed changes to rows on disk. All the rowsets of a store share one memory
 * store, keyed by (rowset id, row), so a first change to a rowset costs nothing extra. */
#pragma once

#include "engine/delta/file.h"
#include "engine/memory/memstore.h"

struct tfs_delta_key {
    char bytes[12];
};

struct tfs_delta_key tfs_delta_key(uint64_t rowset_id, uint32_t row);

static inline struct tfs_slice tfs_delta_key_slice(const struct tfs_delta_key *key)
{
    return (struct tfs_slice){key->bytes, sizeof key->bytes};
}

/* Walks the changed rows of one rowset. It must not be moved once it is started. */
struct tfs_deltamem_cursor {
    struct tfs_delta_key lower, upper;
    struct tfs_memcursor rows;
};

/* The rows from `start` up to `end` that changed after a version. `deltas` may be NULL. */
void tfs_deltamem_start(struct tfs_deltamem_cursor *cursor, struct tfs_memstore *deltas,
                        uint64_t rowset_id, uint32_t start, uint32_t end, uint64_t changed_after);
/* The next row's newest revision, or NULL at the end. */
const struct tfs_revision *tfs_deltamem_next(struct tfs_deltamem_cursor *cursor, uint32_t *row);

typedef int tfs_change_visitor(void *context, const struct tfs_change *change,
                               struct tfs_error *error);

/* Visits the revisions above `base` (which may be NULL), oldest first, each as what it changed. */
int tfs_revisions_replay(const struct tfs_revision *newest, const struct tfs_revision *base,
                         uint32_t row, tfs_change_visitor *visit, void *context,
                         struct tfs_error *error);

/* Visits every change to a rowset, in the order of a redo file. */
int tfs_deltamem_replay(struct tfs_memstore *deltas, const struct tfs_rowset *rowset,
                        tfs_change_visitor *visit, void *context, struct tfs_error *error);
