/* A real node with a table named "t", on a machine that the test controls. */
#pragma once

#include "cluster/client/shares.h"
#include "cluster/client/snapshot.h"
#include "cluster/client/write.h"
#include "support/unit.h"
#include "unit/cluster/support/machine.h"

struct rig_options {
    uint64_t seed;
    size_t memory_bytes; /* 0 for plenty */
    size_t flush_bytes;  /* if not 0, the scheduler runs */
    size_t threads;
    bool real_clocks;
};

struct rig {
    struct rig_options options;
    struct unit_world *world; /* for its directory */
    struct machine *machine;
    /* These are made anew at each start. */
    struct tfs_runtime *runtime;
    struct tfs_node *node;
    struct tfs_client *client;
    const struct tfs_table *table;
    struct tfs_replica *replica;
};

struct rig *rig_create(const struct tfs_schema *schema, struct rig_options options);
/* The same, from a CREATE TABLE. */
struct rig *rig_create_sql(const char *statement, struct rig_options options);
void rig_destroy(struct rig *rig);

void rig_add_table(struct rig *rig, const char *name, const struct tfs_schema *schema);
/* Points `table` and `replica` at another table, until the next start. */
int rig_use_table(struct rig *rig, const char *name, struct tfs_error *error);

/* Stopping checks that no memory store and no file is left open. Stop even after a failed start. */
int rig_start(struct rig *rig, struct tfs_error *error);
void rig_stop(struct rig *rig);
void rig_restart(struct rig *rig);
/* Cuts the power, loses some of what was not synced, and starts again. */
void rig_crash(struct rig *rig);

static inline struct tfs_tablet_stat rig_stat(const struct rig *rig)
{
    return tfs_tablet_stat(rig->replica->tablet);
}

/* Of the table's last commit, in whichever tablet. */
uint64_t rig_version(struct rig *rig);
/* As the catalog has it now. `table` is left as it was, like that of a client that lags. */
size_t rig_tablet_count(struct rig *rig);
/* Points `replica` at another of those. */
void rig_use_tablet(struct rig *rig, size_t index);

/* An empty piece of a batch. Its values are all TFS_ABSENT, and its lines count from 1. */
struct tfs_batch *rig_piece(const struct rig *rig, size_t capacity);

/* Through the client, as one piece, which it takes. */
int rig_commit(struct rig *rig, struct tfs_batch *piece, struct tfs_write_options options,
               uint64_t *version, struct tfs_error *error);

/* How a few rows are cut into the groups of a bulk batch. */
struct rig_cut {
    size_t group_rows;
    bool by_key; /* or else by line, so that the groups overlap */
};

/* Stages a piece that has rows, which it leaves prepared. Destroy `shares` even if this fails. */
int rig_stage(struct rig *rig, struct tfs_batch *piece, struct tfs_write_options options,
              struct rig_cut cut, struct tfs_shares *shares, struct tfs_error *error);

/* Lets the log and the containers drop what they can, as the scheduler does after each step. */
int rig_sweep(struct rig *rig, struct tfs_error *error);

/* Of all the blocks that are alive. */
uint64_t rig_block_bytes(const struct rig *rig);
