/* A node's wire, and TFS_SERVICE_NODE. */
#include "cluster/node/measure.h"
#include "cluster/node/parts.h"

static void say_hello(struct tfs_node *node, struct tfs_buffer *reply)
{
    tfs_lock(&node->lock);
    struct tfs_hello hello = {node->id, node->identity.cluster_id, node->mirror.seeds,
                              node->identity.cluster};
    tfs_hello_encode(reply, &hello);
    tfs_unlock(&node->lock);
}

static int check_open(struct tfs_node *node, struct tfs_error *error)
{
    return node->is_open ? 0 : tfs_fail(error, TFS_ELSEWHERE, "the server is still starting");
}

int tfs_node_serve(void *context, const struct tfs_wire_request *request, struct tfs_buffer *reply,
                   struct tfs_error *error)
{
    struct tfs_node *node = context;
    struct tfs_cursor cursor = tfs_cursor_of(request->body);
    unsigned operation = tfs_cursor_u8(&cursor);
    if (operation == TFS_NODE_HELLO) {
        say_hello(node, reply);
        return 0;
    }
    TFS_TRY(check_open(node, error));
    if (operation == TFS_NODE_RECONCILE)
        return tfs_node_reconcile(node, request->deadline_us, error);
    if (operation == TFS_NODE_SPLIT)
        return tfs_node_serve_split(node, &cursor, error);
    if (operation == TFS_NODE_MEASURE)
        return tfs_node_serve_measure(node, reply, error);
    if (operation != TFS_NODE_NUDGE)
        return tfs_fail(error, ENOSYS, "node request %u is unknown; use a newer tabletfs",
                        operation);
    node->nudged = true;
    tfs_chore_poke(&node->keeper);
    return 0;
}

/* A connection made before this node had a cluster may be from any. */
static int gate(void *context, const struct tfs_wire_request *request, struct tfs_buffer *reply,
                struct tfs_error *error)
{
    struct tfs_node *node = context;
    bool is_open = node->is_open;
    if (request->kind != TFS_SERVICE_NODE && !is_open)
        return tfs_fail(error, TFS_ELSEWHERE, "the server is still starting");
    if (is_open && request->cluster != 0 && request->cluster != node->mirror.cluster_id)
        return tfs_fail(error, EXDEV, "%s belongs to another cluster", node->address);
    return tfs_node_services[request->kind](node, request, reply, error);
}

static void send_packet(struct tfs_transport *transport, uint64_t server_id, enum tfs_lane lane,
                        struct tfs_slice packet)
{
    struct tfs_node *node = TFS_CONTAINER(transport, struct tfs_node, transport);
    tfs_router_send(node->router, server_id, TFS_SERVICE_RAFT, lane, packet);
}

int tfs_node_listen(struct tfs_node *node, const struct tfs_node_options *options,
                    struct tfs_error *error)
{
    if (tfs_address_normalize(options->listen, node->address, error) != 0)
        return tfs_context(error, "--listen");
    if (tfs_seeds_parse(options->masters, &node->mirror.seeds, error) != 0)
        return tfs_context(error, "--masters");
    for (size_t i = 0; i < TFS_SERVICE_COUNT; i++)
        node->gates[i] = tfs_node_services[i] != NULL ? gate : NULL;
    node->transport.send = send_packet;
    struct tfs_wire_options wiring = {
        .cluster = node->identity.cluster_id,
        .sender = node->id,
        .listen = options->listen,
        .key_file = options->key_file,
        .insecure = options->insecure,
        .handlers = node->gates,
        .handler_count = TFS_SERVICE_COUNT,
        .context = node,
    };
    int code = tfs_wire_create(node->runtime->env, &wiring, &node->wire, error);
    if (code == EADDRINUSE)
        return tfs_fail(error, code,
                        "another process listens on %s; stop it, or give --listen another port",
                        node->address);
    TFS_TRY(code);
    node->mirror.wire = node->wire;
    tfs_router_connect(node->router, node->wire);
    return 0;
}
