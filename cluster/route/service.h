/* What one process may ask of a node. A request to the node in the same process is a function call
 * with the same bytes, so a local mount runs the code that a cluster does.
 *
 * But for Raft's, each body begins with a u8 that picks a row in that service's own table. Any
 * request may arrive twice, or long after its sender gave up. */
#pragma once

#include "cluster/wire/wire.h"

/* The kinds of wire request. These numbers are sent. */
enum tfs_service {
    TFS_SERVICE_RAFT = 1,
    TFS_SERVICE_MASTER,
    TFS_SERVICE_WRITE,
    TFS_SERVICE_READ,
    TFS_SERVICE_COPY, /* of blocks, from one replica to another */
    TFS_SERVICE_NODE,
    TFS_SERVICE_COUNT
};

/* A handler's answer when this server has no such replica, or is not the one to ask just now. */
#define TFS_ELSEWHERE EREMOTE
