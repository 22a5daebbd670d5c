/* The inside of a node, for a client in the same process. */
#pragma once

#include "base/file.h"
#include "cluster/master/master.h"
#include "cluster/node/node.h"
#include "cluster/replica/server.h"

struct tfs_node {
    struct tfs_runtime *runtime;
    struct tfs_path directory;
    struct tfs_file *claim;
    struct tfs_raftlog *raftlog;
    struct tfs_router *router;
    struct tfs_master *master;
    struct tfs_server *server;
};

/* By enum tfs_service. Their context is the node. */
extern tfs_wire_handler *const tfs_node_services[TFS_SERVICE_COUNT];
