/* Finding a cluster from the addresses that a user gave, and the other requests of
 * TFS_SERVICE_NODE.
 *
 *     operation  reply
 *     hello      server_id  cluster_id:u64  count  seed:slice...  cluster
 *     reconcile  nothing, once the server's replicas match the catalog
 *     nudge      a message, which starts the same work
 *     split      nothing, once the tablet whose id and epoch follow has split, or has too few keys
 *     measure    as tfs_figures_encode
 */
#pragma once

#include "cluster/route/service.h"
#include "meta/cluster.h"

/* These numbers are sent. */
enum tfs_node_operation {
    TFS_NODE_HELLO = 1,
    TFS_NODE_RECONCILE,
    TFS_NODE_NUDGE,
    TFS_NODE_SPLIT,
    TFS_NODE_MEASURE
};

enum {
    TFS_MAX_SEEDS = 9
};

/* Addresses in their usual form, sorted. */
struct tfs_seeds {
    size_t count;
    char addresses[TFS_MAX_SEEDS][TFS_ADDRESS_BYTES];
};

/* Gives HOST:PORT its usual form. EINVAL for port 0. */
int tfs_address_normalize(const char *given, char address[TFS_ADDRESS_BYTES],
                          struct tfs_error *error);
/* Reads addresses that are separated by commas. */
int tfs_seeds_parse(const char *list, struct tfs_seeds *seeds, struct tfs_error *error);

struct tfs_hello {
    uint64_t server_id;
    uint64_t cluster_id;    /* 0 if it has yet to join one */
    struct tfs_seeds seeds; /* that it was started with */
    struct tfs_cluster cluster;
};

void tfs_hello_encode(struct tfs_buffer *out, const struct tfs_hello *hello);
/* One attempt. The caller destroys `hello->cluster`, after a failure too. */
int tfs_hello_ask(struct tfs_wire *wire, const char *address, int64_t deadline_us,
                  struct tfs_hello *hello, struct tfs_error *error);
