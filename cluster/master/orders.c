#include "cluster/master/orders.h"

#include "cluster/master/placement.h"
#include "raftlog/raftlog.h"

struct order {
    const struct tfs_catalog *catalog;
    const tfs_loads *loads;
    const struct tfs_cluster *cluster;
    struct tfs_placement *masters;
    struct tfs_server_record *server;
    struct tfs_holder *master; /* the server's place among the masters, or NULL */
};

static bool is_up(const struct order *order, uint64_t server_id)
{
    const struct tfs_workload *load = tfs_loads_find(order->loads, server_id);
    return load != NULL && load->liveness == TFS_SERVER_UP;
}

static size_t count_staying(const struct tfs_placement *placement)
{
    size_t count = 0;
    for (size_t i = 0; i < placement->count; i++)
        count += !placement->members[i].leaving;
    return count;
}

static int check_others_suffice(const struct order *order, struct tfs_error *error)
{
    size_t others = 0;
    for (size_t i = 0; i < order->loads->count; i++) {
        const struct tfs_workload *load = &order->loads->items[i];
        others += load->eligible && load->liveness != TFS_SERVER_DEAD &&
                  load->server_id != order->server->id;
    }
    const tfs_table_list *tables = &order->catalog->tables.by_name;
    for (size_t i = 0; i < tables->count; i++) {
        for (size_t j = 0; j < tables->items[i]->tablet_count; j++) {
            const struct tfs_placement *placement = &tables->items[i]->placements[j];
            if (tfs_placement_find(placement, order->server->id) != NULL &&
                count_staying(placement) > others)
                return tfs_fail(error, EINVAL,
                                "table %s needs %zu servers, and %zu would be left; start another "
                                "with tabletfs serve first",
                                tables->items[i]->name, count_staying(placement), others);
        }
    }
    return 0;
}

static int drain(struct order *order, struct tfs_error *error)
{
    if (order->master != NULL && !order->master->leaving)
        return tfs_fail(
            error, EINVAL,
            "it is a master; write add-master for another server, and remove-master for "
            "this one, first");
    if (!order->server->drained)
        TFS_TRY(check_others_suffice(order, error));
    order->server->drained = true;
    return 0;
}

static void begin_move(struct tfs_placement *masters)
{
    masters->generation++;
    masters->moving = true;
}

/* A master whose disk was replaced never returns, and waits for a spare. If the new master were
 * added beside it, no spare might come, and the loss of any one would stop the rest. */
static void relieve_replaced(struct order *order)
{
    for (size_t i = 0; i < order->masters->count; i++) {
        struct tfs_holder *master = &order->masters->members[i];
        const struct tfs_server_record *record =
            tfs_cluster_find(order->cluster, master->server_id);
        if (!master->leaving && record != NULL && record->replaced) {
            master->leaving = true;
            return;
        }
    }
}

static int add_master(struct order *order, struct tfs_error *error)
{
    struct tfs_placement *masters = order->masters;
    if (order->master != NULL && !order->master->leaving)
        return 0;
    if (order->server->drained)
        return tfs_fail(error, EINVAL, "it has been drained");
    if (!is_up(order, order->server->id))
        return tfs_fail(error, EINVAL, "it is down");
    if (count_staying(masters) >= TFS_MAX_VOTERS)
        return tfs_fail(error, EINVAL, "there can be only %d masters; remove one first",
                        TFS_MAX_VOTERS);
    if (order->master != NULL || masters->count == TFS_MAX_PLACED)
        return tfs_fail(error, EBUSY, "the masters are still changing; try again");
    relieve_replaced(order);
    order->server->may_be_master = true;
    masters->members[masters->count++] = (struct tfs_holder){.server_id = order->server->id};
    begin_move(masters);
    return 0;
}

static int remove_master(struct order *order, struct tfs_error *error)
{
    struct tfs_placement *masters = order->masters;
    order->server->may_be_master = false;
    if (order->master == NULL || order->master->leaving)
        return 0;
    order->master->leaving = true;
    size_t up = 0;
    for (size_t i = 0; i < masters->count; i++)
        up += !masters->members[i].leaving && is_up(order, masters->members[i].server_id);
    if (2 * up <= count_staying(masters))
        return tfs_fail(error, EINVAL,
                        "the masters that are left would have no majority; add another first");
    begin_move(masters);
    return 0;
}

int tfs_order_apply(enum tfs_order order, const char *address, const struct tfs_catalog *catalog,
                    const tfs_loads *loads, struct tfs_cluster *cluster, struct tfs_error *error)
{
    static int (*const rules[])(struct order *, struct tfs_error *) = {
        [TFS_ORDER_DRAIN] = drain,
        [TFS_ORDER_ADD_MASTER] = add_master,
        [TFS_ORDER_REMOVE_MASTER] = remove_master,
    };
    if ((size_t)order >= TFS_COUNT(rules) || rules[order] == NULL)
        return tfs_fail(error, ENOSYS, "order %u is unknown; use a newer tabletfs", order);
    struct order given = {
        .catalog = catalog, .loads = loads, .cluster = cluster, .masters = &cluster->masters};
    for (size_t i = 0; i < cluster->servers.count; i++)
        if (!cluster->servers.items[i].replaced &&
            strcmp(cluster->servers.items[i].address, address) == 0)
            given.server = &cluster->servers.items[i];
    if (given.server == NULL)
        return tfs_fail(error, EINVAL,
                        "no server has that address; .cluster/servers.csv lists them");
    given.master = (struct tfs_holder *)tfs_placement_find(given.masters, given.server->id);
    return rules[order](&given, error);
}
