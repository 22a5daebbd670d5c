#include "cluster/master/protocol.h"

struct call {
    struct tfs_buffer body;
    struct tfs_request request;
    struct tfs_cursor reply;
};

static int ask(struct tfs_router *router, struct call *call, enum tfs_lane lane,
               int64_t deadline_us, struct tfs_error *error)
{
    call->request = (struct tfs_request){.service = TFS_SERVICE_MASTER,
                                         .lane = lane,
                                         .body = &call->body,
                                         .deadline_us = deadline_us};
    int code = tfs_router_ask_group(router, TFS_CATALOG_GROUP_ID, &call->request, error);
    call->reply = tfs_cursor_of(tfs_buffer_slice(&call->request.reply));
    return code == ETIMEDOUT ? tfs_context(error, "the masters") : code;
}

static int finish(struct call *call, int code, struct tfs_error *error)
{
    tfs_buffer_destroy(&call->body);
    tfs_buffer_destroy(&call->request.reply);
    return code != 0 ? code : tfs_cursor_check(&call->reply, "a master's reply", error);
}

static int read_catalog(struct tfs_cursor *reply, uint64_t cluster_id,
                        const struct tfs_catalog *base, const struct tfs_catalog **out,
                        struct tfs_space *space, struct tfs_error *error)
{
    uint64_t their_cluster_id = tfs_cursor_u64(reply);
    space->total_bytes = tfs_cursor_varint(reply);
    space->free_bytes = tfs_cursor_varint(reply);
    uint64_t revision = tfs_cursor_varint(reply);
    TFS_TRY(tfs_cursor_check(reply, "a master's reply", error));
    if (their_cluster_id != cluster_id)
        return tfs_fail(error, EXDEV, "the master belongs to another cluster");
    const struct tfs_catalog *catalog = NULL;
    if (revision > base->revision)
        TFS_TRY(tfs_catalog_import(reply, base, &catalog, error));
    else
        catalog = tfs_catalog_retain(base);
    if (revision >= base->revision && tfs_catalog_follows(catalog, tfs_catalog_point(base))) {
        *out = catalog;
        return 0;
    }
    tfs_catalog_release(catalog);
    return tfs_fail(error, ESTALE,
                    "the catalog is older than one that was seen before; restore every directory "
                    "from one backup");
}

int tfs_masters_fetch(struct tfs_router *router, uint64_t cluster_id,
                      const struct tfs_catalog *base, int64_t deadline_us,
                      const struct tfs_catalog **out, struct tfs_space *space,
                      struct tfs_error *error)
{
    struct call call = {0};
    tfs_buffer_put_u8(&call.body, TFS_MASTER_FETCH);
    tfs_buffer_put_varint(&call.body, base->revision);
    int code = ask(router, &call, TFS_LANE_CONTROL, deadline_us, error);
    if (code == 0)
        code = read_catalog(&call.reply, cluster_id, base, out, space, error);
    return finish(&call, code, error);
}

int tfs_masters_offer(struct tfs_router *router, const struct tfs_master_command *command,
                      int64_t deadline_us, uint64_t *table_id, bool *in_doubt,
                      struct tfs_error *error)
{
    struct call call = {0};
    tfs_buffer_put_u8(&call.body, TFS_MASTER_CHANGE);
    tfs_master_command_encode(&call.body, command);
    int code = ask(router, &call, TFS_LANE_BULK, deadline_us, error);
    uint64_t id = tfs_cursor_varint(&call.reply);
    if (table_id != NULL)
        *table_id = id;
    *in_doubt = code == EIO || code == ETIMEDOUT ||
                (code != 0 && !call.request.answered && call.request.in_doubt);
    return finish(&call, code, error);
}

int tfs_masters_change(struct tfs_router *router, const struct tfs_master_command *command,
                       int64_t deadline_us, uint64_t *table_id, struct tfs_error *error)
{
    bool in_doubt = false;
    int code = tfs_masters_offer(router, command, deadline_us, table_id, &in_doubt, error);
    return in_doubt ? tfs_context(error, "the change may or may not be made") : code;
}

int tfs_masters_bar(struct tfs_router *router, uint64_t table_id, uint64_t tablet_id,
                    int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_table table = {.id = table_id, .name = ""};
    struct tfs_master_command command = {TFS_MASTER_BAR, .expected = tablet_id, .table = &table};
    return tfs_masters_change(router, &command, deadline_us, NULL, error);
}

int tfs_masters_beat(struct tfs_router *router, const struct tfs_heartbeat *heartbeat,
                     int64_t deadline_us, struct tfs_beat_reply *reply, struct tfs_error *error)
{
    struct call call = {0};
    tfs_buffer_put_u8(&call.body, TFS_MASTER_BEAT);
    tfs_heartbeat_encode(&call.body, heartbeat);
    int code = ask(router, &call, TFS_LANE_CONTROL, deadline_us, error);
    reply->revision = tfs_cursor_varint(&call.reply);
    reply->taken = tfs_cursor_u8(&call.reply) != 0;
    reply->full_count = reply->handover_count = 0;
    for (uint64_t id; (id = tfs_cursor_varint(&call.reply)) != 0 && !call.reply.failed;)
        if (reply->full_count < TFS_MAX_BEAT_FULL)
            reply->full_ids[reply->full_count++] = id;
    while (call.reply.left > 0 && reply->handover_count < TFS_MAX_BEAT_HANDOVERS) {
        struct tfs_handover *handover = &reply->handovers[reply->handover_count++];
        handover->tablet_id = tfs_cursor_varint(&call.reply);
        handover->leader_id = heartbeat->server.id;
        handover->heir_id = tfs_cursor_varint(&call.reply);
    }
    return finish(&call, code, error);
}

int tfs_masters_order(struct tfs_router *router, enum tfs_order order, struct tfs_slice address,
                      int64_t deadline_us, struct tfs_error *error)
{
    struct call call = {0};
    tfs_buffer_put_u8(&call.body, TFS_MASTER_ORDER);
    tfs_buffer_put_u8(&call.body, order);
    tfs_buffer_put_slice(&call.body, address);
    return finish(&call, ask(router, &call, TFS_LANE_BULK, deadline_us, error), error);
}

int tfs_masters_census(struct tfs_router *router, int64_t deadline_us, struct tfs_arena *arena,
                       struct tfs_census *census, struct tfs_error *error)
{
    struct call call = {0};
    tfs_buffer_put_u8(&call.body, TFS_MASTER_CENSUS);
    int code = ask(router, &call, TFS_LANE_BULK, deadline_us, error);
    if (code == 0)
        code = tfs_census_decode(&call.reply, arena, census, error);
    return finish(&call, code, error);
}
