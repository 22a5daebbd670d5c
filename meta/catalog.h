/* Every table, in memory for look-ups and in LMDB for the next start. A change is made in memory
 * and stored by the next save; the caller's log must keep it until then. Safe from any thread. */
#pragma once

#include "base/env.h"
#include "meta/record.h"

/* Ids below this stand for the catalog itself. */
enum {
    TFS_FIRST_CATALOG_ID = 2
};

struct tfs_catalog;

/* Unless `create` is true, a missing catalog is EIO. The stamp of the last change that was saved is
 * appended to `stamp`. */
int tfs_catalog_open(struct tfs_env *env, const char *directory, bool create,
                     struct tfs_buffer *stamp, struct tfs_catalog **out, struct tfs_error *error);
/* It does not save. */
void tfs_catalog_destroy(struct tfs_catalog *catalog);

/* These give references, or NULL if there is no such table. They never wait for the disk. */
const struct tfs_table *tfs_catalog_find(struct tfs_catalog *catalog, const char *name);
const struct tfs_table *tfs_catalog_get(struct tfs_catalog *catalog, uint64_t table_id);
int tfs_catalog_list(struct tfs_catalog *catalog, struct tfs_tables *out, struct tfs_error *error);
/* The lowest id that has not been given out. */
uint64_t tfs_catalog_next_id(struct tfs_catalog *catalog);

struct tfs_catalog_change {
    uint64_t table_id;             /* 0 if no table changes */
    const struct tfs_table *table; /* its new state, with a name that no other has; NULL drops it */
    uint64_t ids_taken;
    struct tfs_slice stamp;
};

/* Readers see all of it or none. It does no I/O. */
int tfs_catalog_change(struct tfs_catalog *catalog, const struct tfs_catalog_change *change,
                       struct tfs_error *error);

/* Stores every change so far, with the last one's stamp, in one transaction. It appends that stamp
 * to `stamp`, unless there was nothing to store. After a failure, a later save catches up. */
int tfs_catalog_save(struct tfs_catalog *catalog, struct tfs_buffer *stamp,
                     struct tfs_error *error);
