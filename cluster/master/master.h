/* The catalog behind its Raft group. Every call is safe from any thread, and a change is durable
 * when it returns. Look-ups do no I/O. */
#pragma once

#include "meta/table.h"
#include "raftlog/raftlog.h"

/* The catalog's group. Tablets' groups have their tablet's id, which is always higher. */
enum {
    TFS_CATALOG_GROUP_ID = 1
};

struct tfs_master;

/* Opens the catalog in `directory`. Unless `create` is true, a missing one is EIO. */
int tfs_master_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog, const char *directory,
                    bool create, struct tfs_master **out, struct tfs_error *error);
/* The same, as one of several masters. A change then fails as tfs_group_propose_until does unless
 * this one leads, and look-ups may be behind. */
int tfs_master_open_among(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                          struct tfs_voters voters, const char *directory, bool create,
                          struct tfs_master **out, struct tfs_error *error);
void tfs_master_destroy(struct tfs_master *master);

/* These give a reference, or NULL if there is no such table. */
const struct tfs_table *tfs_master_find(struct tfs_master *master, const char *name);
const struct tfs_table *tfs_master_get(struct tfs_master *master, uint64_t table_id);
int tfs_master_list(struct tfs_master *master, struct tfs_tables *out, struct tfs_error *error);

/* A table with no schema. EEXIST, or EINVAL for a name that is not allowed. */
int tfs_master_create(struct tfs_master *master, const char *name, struct tfs_ownership ownership,
                      const struct tfs_table **out, struct tfs_error *error);
/* ENOENT, EEXIST or EINVAL. */
int tfs_master_rename(struct tfs_master *master, uint64_t table_id, const char *name,
                      struct tfs_error *error);
/* ENOENT, or ESTALE if the table's tablets are no longer those of `table`. */
int tfs_master_drop(struct tfs_master *master, const struct tfs_table *table,
                    struct tfs_error *error);

/* Gives `count` consecutive ids for new tablets. */
int tfs_master_allocate_ids(struct tfs_master *master, size_t count, uint64_t *first,
                            struct tfs_error *error);
/* True if the id was ever given out. */
bool tfs_master_allocated(struct tfs_master *master, uint64_t id);

/* Gives a table a schema and tablets in place of those it had. Fails as tfs_master_drop does. */
int tfs_master_define(struct tfs_master *master, const struct tfs_table *table,
                      const struct tfs_schema *schema, const uint64_t *tablet_ids,
                      size_t tablet_count, struct tfs_error *error);
