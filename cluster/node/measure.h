/* How a node is doing. */
#pragma once

#include "cluster/metrics/meters.h"
#include "cluster/node/node.h"

/* It waits for no peer, and reads no data. The address lasts as long as the node. */
int tfs_node_measure(struct tfs_node *node, struct tfs_figures *figures, struct tfs_error *error);
/* Answers TFS_NODE_MEASURE. */
int tfs_node_serve_measure(struct tfs_node *node, struct tfs_buffer *reply,
                           struct tfs_error *error);
