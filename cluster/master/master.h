/* The catalog behind its Raft group. Every call is safe from any thread. */
#pragma once

#include "cluster/master/command.h"
#include "raftlog/raftlog.h"

/* The catalog's group. Tablets' groups have their tablet's id, which is always higher. */
enum {
    TFS_CATALOG_GROUP_ID = 1
};

struct tfs_master;

/* Opens the catalog in `directory`. Unless `create` is true, a missing one is EIO. `voters` are as
 * for tfs_group_open_among. */
int tfs_master_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_voters voters, const char *directory, bool create,
                    struct tfs_master **out, struct tfs_error *error);
void tfs_master_destroy(struct tfs_master *master);

struct tfs_group *tfs_master_group(struct tfs_master *master);

/* A reference to what this master has applied, which may be behind unless a fence came first. */
const struct tfs_catalog *tfs_master_catalog(struct tfs_master *master);

/* Fails as tfs_group_propose_until does, or with the command's refusal. `table_id` may be NULL. */
int tfs_master_propose(struct tfs_master *master, const struct tfs_master_command *command,
                       int64_t deadline_us, uint64_t *table_id, struct tfs_error *error);

/* Writes the catalog's file anew, from memory. */
int tfs_master_rewrite(struct tfs_master *master, struct tfs_error *error);
