/* An operator, who changes the cluster's members while the faults go on. */
#include "cluster/client/client_state.h"
#include "sim/cluster/run.h"

enum {
    MAX_SERVERS = 6
};

static struct host *host_of(const struct tfs_census_server *server)
{
    size_t i = 0;
    while (strcmp(run.hosts[i].machine->address, server->address) != 0)
        i++;
    return &run.hosts[i];
}

static bool order(enum tfs_order kind, const struct tfs_census_server *server)
{
    struct tfs_error error;
    int code =
        tfs_client_order(run.admin->life->client, kind, tfs_slice_of(server->address), &error);
    sim_log("order %d for %s: %s", kind, server->address, code == 0 ? "taken" : error.message);
    return code == 0;
}

static void add_server(void)
{
    size_t servers = 0;
    for (size_t i = 0; i < run.host_count; i++)
        servers += run.hosts[i].serves;
    if (servers == MAX_SERVERS)
        return;
    sim_log("%s is added", host_add(true, false)->machine->name);
    sim_count(SIM_ADD_SERVER);
}

static void replace_server(void)
{
    if (run.rotten == NULL || run.rotten->retired)
        return;
    run.rotten->wipes = true;
    sim_machine_cut_power(run.rotten->machine);
}

/* A drained server that was forgotten during a restart has joined again as an ordinary one. To stop
 * that for good would be the loss of a server, on top of the one that a seed may lose. */
static bool stays_empty(const struct tfs_census_server *server)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_census census;
    const struct tfs_census_server *now = NULL;
    if (order(TFS_ORDER_DRAIN, server) &&
        tfs_client_census(run.admin->life->client, &arena, &census, &error) == 0)
        now = tfs_census_server(&census, server->id);
    bool empty = now != NULL && now->tablets == 0;
    tfs_arena_destroy(&arena);
    return empty;
}

/* The founders go on running, since they are how a new process finds the cluster. */
static void retire_drained(const struct tfs_census *census)
{
    for (size_t i = 0; i < census->server_count; i++) {
        const struct tfs_census_server *server = &census->servers[i];
        struct host *host = host_of(server);
        host->joined = true;
        if (host->drained_id != server->id || server->tablets > 0 || !stays_empty(server))
            continue;
        sim_log("%s has been drained", host->machine->name);
        sim_count(SIM_DRAIN);
        host->drained_id = 0;
        if (host->machine->number >= run.founders)
            host_retire(host);
    }
}

/* A census also counts a master that is on its way out. */
static bool has_spare_master(void)
{
    struct tfs_error error;
    struct tfs_mirror *mirror = run.admin->life->client->mirror;
    if (tfs_mirror_fetch(mirror, 0, &error) != 0)
        return false;
    const struct tfs_catalog *catalog = tfs_mirror_catalog(mirror);
    bool spare = !catalog->cluster.masters.moving && catalog->cluster.masters.count > run.founders;
    tfs_catalog_release(catalog);
    return spare;
}

/* Three servers stay, since a table may yet ask for as many replicas. */
static void drain(const struct tfs_census_server *server)
{
    struct host *host = host_of(server);
    size_t others = 0;
    for (const struct host *other = run.hosts; other < run.hosts + run.host_count; other++)
        others += other != host && other->serves && other->joined && !other->shunned;
    if (others < 3)
        return;
    host->shunned = true;
    if (order(TFS_ORDER_DRAIN, server))
        host->drained_id = server->id;
}

static void change_members(const struct tfs_census *census)
{
    const struct tfs_census_server *server = &census->servers[sim_below(census->server_count)];

    if (sim_one_in(6)) {
        add_server();
    } else if (sim_one_in(6)) {
        replace_server();
    } else if (sim_one_in(8)) {
        order(TFS_ORDER_BALANCE, &(struct tfs_census_server){0});
    } else if (server->role != TFS_ROLE_NONE) {
        if (has_spare_master() && order(TFS_ORDER_REMOVE_MASTER, server))
            sim_count(SIM_REMOVE_MASTER);
    } else if (sim_one_in(2)) {
        if (order(TFS_ORDER_ADD_MASTER, server))
            sim_count(SIM_ADD_MASTER);
    } else {
        drain(server);
    }
}

void give_orders(void *unused)
{
    (void)unused;
    for (sim_sleep(sim_spread(TFS_MILLISECOND_US, TFS_SECOND_US));
         !run.calm && sim.now_us < run.last_fault_us + 10 * TFS_SECOND_US;
         sim_sleep((int64_t)sim_below(3 * TFS_SECOND_US))) {
        struct tfs_error error;
        struct tfs_arena arena = {0};
        struct tfs_census census;
        if (tfs_client_census(run.admin->life->client, &arena, &census, &error) == 0) {
            retire_drained(&census);
            change_members(&census);
        }
        tfs_arena_destroy(&arena);
    }
}
