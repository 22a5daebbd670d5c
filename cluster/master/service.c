/* Answers the requests of protocol.h. */
#include "cluster/master/steward.h"
#include "column/partition.h"

#include <stdlib.h>

enum {
    USUAL_SERVERS = 3
};

struct call {
    struct tfs_steward *steward;
    const struct tfs_catalog *catalog;
    int64_t deadline_us;
    struct tfs_cursor body;
    struct tfs_buffer *reply;
};

static int serve_fetch(struct call *call, struct tfs_error *error)
{
    uint64_t since = tfs_cursor_varint(&call->body);
    TFS_TRY(tfs_cursor_check(&call->body, "a request for the catalog", error));
    struct tfs_space space = tfs_watch_space(tfs_steward_lock(call->steward));
    tfs_unlock(&call->steward->lock);
    tfs_buffer_put_u64(call->reply, call->steward->cluster_id);
    tfs_buffer_put_varint(call->reply, space.total_bytes);
    tfs_buffer_put_varint(call->reply, space.free_bytes);
    tfs_buffer_put_varint(call->reply, call->catalog->revision);
    if (call->catalog->revision > since)
        tfs_catalog_export(call->reply, call->catalog, since);
    return 0;
}

static int not_yet(struct tfs_error *error)
{
    return tfs_fail(error, TFS_ELSEWHERE, "the master is waiting to hear from the servers");
}

static int weigh_servers(struct call *call, size_t setting, tfs_loads *loads,
                         struct tfs_error *error)
{
    const struct tfs_cluster *cluster = &call->catalog->cluster;
    struct tfs_watch *watch = tfs_steward_lock(call->steward);
    bool gathering = !call->steward->alone && watch->now_us - watch->began_us < TFS_GATHERING_US &&
                     cluster->servers.count < (setting != 0 ? setting : USUAL_SERVERS);
    int code = gathering || !tfs_watch_is_complete(watch, cluster)
                   ? not_yet(error)
                   : tfs_watch_loads(watch, call->catalog, loads, error);
    tfs_unlock(&call->steward->lock);
    return code;
}

/* Replaces the command's table with one that has placements. */
static int place(struct call *call, struct tfs_master_command *command, struct tfs_error *error)
{
    const struct tfs_table *wanted = command->table;
    bool alters = command->kind == TFS_MASTER_ALTER;
    size_t count = (alters ? tfs_partition_count_added : tfs_partition_count)(wanted->schema);
    if (count == 0)
        return 0;
    size_t setting = wanted->schema->settings.replicas;
    struct tfs_placement *placements = calloc(count + 1, sizeof *placements);
    tfs_loads loads = {0};
    int code =
        placements == NULL ? tfs_no_memory(error) : weigh_servers(call, setting, &loads, error);
    if (code == 0)
        code =
            tfs_place_new(&loads, tfs_replicas_wanted(&loads, setting), placements, count, error);
    struct tfs_table placed = {.id = wanted->id,
                               .name = "",
                               .first_version = wanted->first_version,
                               .bar_count = wanted->bar_count,
                               .schema = wanted->schema,
                               .tablet_count = count,
                               .placements = placements};
    if (code == 0)
        code = tfs_table_make(&placed, &command->table, error);
    if (code == 0)
        tfs_table_release(wanted);
    free(loads.items);
    free(placements);
    return code;
}

static int change(struct call *call, struct tfs_master_command *command, struct tfs_error *error)
{
    const struct tfs_receipt *receipt = tfs_master_receipt(call->catalog, command->token);
    uint64_t table_id = receipt != NULL ? receipt->table_id : 0;
    bool has_tablets = command->kind == TFS_MASTER_DEFINE || command->kind == TFS_MASTER_ALTER;
    if (receipt == NULL && has_tablets && command->table->schema != NULL)
        TFS_TRY(place(call, command, error));
    if (receipt == NULL && !call->steward->alone &&
        tfs_monotonic_us(call->steward->runtime) >= call->deadline_us)
        return tfs_fail(error, ETIMEDOUT, "the request came too late");
    if (receipt == NULL)
        TFS_TRY(tfs_master_propose(call->steward->master, command, call->deadline_us, &table_id,
                                   error));
    tfs_buffer_put_varint(call->reply, table_id);
    return 0;
}

static int serve_change(struct call *call, struct tfs_error *error)
{
    struct tfs_master_command command;
    int code = tfs_master_command_decode(&call->body, &command, error);
    if (code == 0)
        code = change(call, &command, error);
    tfs_master_command_destroy(&command);
    return code;
}

static int serve_beat(struct call *call, struct tfs_error *error)
{
    struct tfs_heartbeat heartbeat;
    bool admitted = false, taken = false;
    int code = tfs_heartbeat_decode(&call->body, &heartbeat, error);
    if (code == 0)
        code = tfs_steward_admit(call->steward, call->catalog, &heartbeat, &admitted, error);
    if (code == 0 && admitted) {
        code = tfs_watch_hear(tfs_steward_lock(call->steward), &heartbeat, &taken, error);
        tfs_unlock(&call->steward->lock);
    }
    free(heartbeat.changes.items);
    tfs_buffer_put_varint(call->reply, call->catalog->revision);
    tfs_buffer_put_u8(call->reply, taken);
    tfs_watch_put_full(tfs_steward_lock(call->steward), TFS_MAX_BEAT_FULL, call->reply);
    tfs_unlock(&call->steward->lock);
    tfs_steward_put_handovers(call->steward, heartbeat.server.id, call->reply);
    return code;
}

static int serve_census(struct call *call, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_census census;
    struct tfs_watch *watch = tfs_steward_lock(call->steward);
    int code = tfs_watch_is_complete(watch, &call->catalog->cluster)
                   ? tfs_watch_census(watch, call->catalog, &arena, &census, error)
                   : not_yet(error);
    tfs_unlock(&call->steward->lock);
    if (code == 0)
        tfs_census_encode(call->reply, &census);
    tfs_arena_destroy(&arena);
    return code;
}

static int change_servers(struct call *call, enum tfs_order order, const char *address,
                          struct tfs_error *error)
{
    const struct tfs_cluster *cluster = &call->catalog->cluster;
    struct tfs_master_command command = {TFS_MASTER_SERVERS, .expected = cluster->revision};
    tfs_loads loads = {0};
    int code = weigh_servers(call, 1, &loads, error);
    if (code == 0)
        code = tfs_cluster_copy(&command.cluster, cluster, error);
    if (code == 0)
        code = tfs_order_apply(order, address, call->catalog, &loads, &command.cluster, error);
    if (code == 0)
        code = tfs_steward_propose(call->steward, &command, error);
    free(loads.items);
    tfs_cluster_destroy(&command.cluster);
    /* The client then asks again. */
    return code == ESTALE || code == EBUSY ? (error->code = TFS_ELSEWHERE) : code;
}

static int serve_order(struct call *call, struct tfs_error *error)
{
    char address[TFS_ADDRESS_BYTES];
    enum tfs_order order = tfs_cursor_u8(&call->body);
    tfs_address_decode(&call->body, address);
    TFS_TRY(tfs_cursor_check(&call->body, "an order", error));
    if (order != TFS_ORDER_BALANCE)
        return change_servers(call, order, address, error);
    tfs_steward_hurry(call->steward);
    return 0;
}

static const struct {
    int (*serve)(struct call *call, struct tfs_error *error);
    bool fenced;
} operations[] = {
    [TFS_MASTER_FETCH] = {serve_fetch, true}, [TFS_MASTER_CHANGE] = {serve_change, true},
    [TFS_MASTER_BEAT] = {serve_beat, false},  [TFS_MASTER_CENSUS] = {serve_census, true},
    [TFS_MASTER_ORDER] = {serve_order, true},
};

int tfs_steward_serve(struct tfs_steward *steward, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error)
{
    struct call call = {steward, NULL, request->deadline_us, tfs_cursor_of(request->body), reply};
    unsigned operation = tfs_cursor_u8(&call.body);
    if (operation >= TFS_COUNT(operations) || operations[operation].serve == NULL)
        return tfs_fail(error, ENOSYS, "master request %u is unknown; use a newer tabletfs",
                        operation);
    int code = tfs_steward_lead(steward, operations[operation].fenced, &call.catalog, error);
    /* A master that has stopped, or whose disk is full, leaves the work to the others. */
    bool stepped_aside = code != 0 && !steward->alone;
    if (code == 0)
        code = operations[operation].serve(&call, error);
    tfs_catalog_release(call.catalog);
    if (stepped_aside || code == ENOLINK || code == ETIMEDOUT)
        code = error->code = TFS_ELSEWHERE;
    return code;
}
