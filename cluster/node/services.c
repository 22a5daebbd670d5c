/* Hands each request to the part of the node that serves it. */
#include "cluster/node/parts.h"

static int serve_raft(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_node *node = context;
    (void)reply;
    return tfs_raftlog_receive(node->raftlog, request->sender, request->body, error);
}

tfs_wire_handler *const tfs_node_services[TFS_SERVICE_COUNT] = {
    [TFS_SERVICE_RAFT] = serve_raft,
};
