/* Hands each request to the part of the node that serves it. */
#include "cluster/node/parts.h"

static int serve_raft(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_node *node = context;
    (void)reply;
    return tfs_raftlog_receive(node->raftlog, request->sender, request->body, error);
}

static int serve_master(void *context, const struct tfs_wire_request *request,
                        struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_node *node = context;
    if (!node->is_master)
        return tfs_fail(error, TFS_ELSEWHERE, "%s is not a master", node->address);
    return tfs_steward_serve(&node->steward, request, reply, error);
}

static int serve_read(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_node *node = context;
    return tfs_reads_serve(node->reads, request, reply, error);
}

static int serve_copy(void *context, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct tfs_node *node = context;
    return tfs_server_serve_copy(node->server, request->body, reply, error);
}

static int serve_write(void *context, const struct tfs_wire_request *request,
                       struct tfs_buffer *reply, struct tfs_error *error)
{
    const struct tfs_node *node = context;
    return tfs_writes_serve(node->writes, request, reply, error);
}

tfs_wire_handler *const tfs_node_services[TFS_SERVICE_COUNT] = {
    [TFS_SERVICE_RAFT] = serve_raft,   [TFS_SERVICE_MASTER] = serve_master,
    [TFS_SERVICE_WRITE] = serve_write, [TFS_SERVICE_READ] = serve_read,
    [TFS_SERVICE_COPY] = serve_copy,   [TFS_SERVICE_NODE] = tfs_node_serve,
};
