/* Decides which servers hold which replicas. It reads no clock and does no I/O. */
#pragma once

#include "cluster/master/orders.h"
#include "meta/catalog.h"

/* These run from best to worst. */
enum tfs_liveness {
    TFS_SERVER_UP,
    TFS_SERVER_DOWN,
    TFS_SERVER_DEAD /* silent for `dead_after`, or replaced */
};

struct tfs_workload {
    uint64_t server_id;
    enum tfs_liveness liveness;
    bool eligible; /* to take new replicas */
    bool unfit; /* for the group in hand: its replica is damaged, or has left and is still there */
    size_t replicas, leaders;
    size_t table_replicas, table_leaders; /* of the table in hand, which is spread first */
};

typedef TFS_LIST(struct tfs_workload) tfs_loads;

/* NULL if there is none. */
struct tfs_workload *tfs_loads_find(const tfs_loads *loads, uint64_t server_id);
/* Appends one for each server of the catalog, in its order. They are up unless replaced. */
int tfs_loads_count(const struct tfs_catalog *catalog, tfs_loads *loads, struct tfs_error *error);
/* Takes a table in hand. NULL stands for one with no tablets. */
void tfs_loads_focus(tfs_loads *loads, const struct tfs_table *table);

/* How many replicas each tablet should have. `setting` is the schema's, or 0. */
size_t tfs_replicas_wanted(const tfs_loads *loads, size_t setting);

/* Places the tablets of a new table, and adds them to the loads. Servers that are not up are used
 * last. EINVAL if there are too few. */
int tfs_place_new(tfs_loads *loads, size_t replicas, struct tfs_placement *placements, size_t count,
                  struct tfs_error *error);

/* Replaces members that are dead or unfit, and adds members up to `wanted`, if servers that are up
 * can take them, or else keeps a sound member that was leaving. An unfit one leaves in any case, so
 * that its server can join anew. True if it changed the placement, which is then moving, and the
 * loads. */
bool tfs_place_repair(tfs_loads *loads, size_t wanted, struct tfs_placement *placement);

/* Has members leave until `wanted` stay, but never the leader. True as for tfs_place_repair. */
bool tfs_place_trim(size_t wanted, uint64_t leader_id, struct tfs_placement *placement);

/* Ends a move: the group's voters have become the members that stay. */
void tfs_place_settle(struct tfs_placement *placement);

/* Changes `cluster`, a copy of the catalog's, as an order about the server at `address` asks.
 * `loads` are those of the catalog's servers. A refusal is EINVAL, or EBUSY if it will pass. It
 * reads no clock and does no I/O. */
int tfs_order_apply(enum tfs_order order, const char *address, const struct tfs_catalog *catalog,
                    const tfs_loads *loads, struct tfs_cluster *cluster, struct tfs_error *error);
