/* How a client reaches a table's tablets. Private to this folder. */
#pragma once

#include "cluster/client/client.h"
#include "cluster/node/parts.h"

struct tfs_client {
    struct tfs_runtime *runtime;
    struct tfs_router *router;
    struct tfs_node *node;     /* in this process, or NULL */
    struct tfs_mirror *mirror; /* the node's, or its own */
    struct tfs_chore poller;
    bool follower_reads;
    uint64_t nonce;                      /* sets this client's batch ids apart */
    atomic_uint_least64_t last_batch_us; /* so that they ascend */
};

/* A reference to the leader of one partition's tablet. EINVAL if the table has no schema. */
int tfs_client_route(struct tfs_client *client, const struct tfs_table *table, size_t partition,
                     struct tfs_replica **out, struct tfs_error *error);

struct tfs_held_tablet {
    struct tfs_replica *replica;
    struct tfs_moment moment;
};

struct tfs_snapshot {
    struct tfs_client *client;
    const struct tfs_table *table;
    uint64_t version;
    uint64_t oldest;     /* that every tablet could be read at when it was taken */
    size_t first, count; /* the partitions that it holds */
    struct tfs_held_tablet held[];
};

/* It lasts as long as the snapshot. ENOENT unless the tablet is one of the table's. */
int tfs_snapshot_replica(const struct tfs_snapshot *snapshot, uint64_t tablet_id,
                         struct tfs_replica **out, struct tfs_error *error);

/* The spec, with its version no later than the snapshot's. */
struct tfs_scan_spec tfs_snapshot_bound(const struct tfs_snapshot *snapshot,
                                        const struct tfs_scan_spec *spec);
