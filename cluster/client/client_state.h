/* The inside of a client. Private to this folder. */
#pragma once

#include "cluster/client/leases.h"
#include "cluster/node/parts.h"

struct tfs_client {
    struct tfs_runtime *runtime;
    struct tfs_router *router;
    struct tfs_node *node;     /* in this process, or NULL */
    struct tfs_mirror *mirror; /* the node's, or its own */
    struct tfs_chore poller;
    struct tfs_leases leases;
    bool follower_reads;
    uint64_t nonce;                       /* sets this client's batch ids apart */
    atomic_uint_least64_t last_batch_us;  /* so that they ascend */
    atomic_uint_least64_t seen_version;   /* its later commits are above this */
    atomic_uint_least64_t met_tables[64]; /* ids, by remainder, of those whose version it saw */
    struct tfs_keeper *keeper;
    struct tfs_doubts *doubts;
};

/* Between two looks at something that only another process can change. */
static inline void tfs_client_pause(struct tfs_client *client)
{
    tfs_pause_until(client->runtime->env,
                    tfs_monotonic_us(client->runtime) + 20 * TFS_MILLISECOND_US);
}
