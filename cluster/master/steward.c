/* Leading, and admitting servers. */
#include "cluster/master/steward.h"

#include <inttypes.h>
#include <stdlib.h>

/* Few threads serve heartbeats, so none waits long for a majority. */
#define PATIENCE_US TFS_SECOND_US

void tfs_steward_init(struct tfs_steward *steward, int64_t dead_after_us)
{
    tfs_monitor_init(&steward->lock, steward->runtime->env);
    steward->watch =
        (struct tfs_watch){.own_id = steward->server_id, .dead_after_us = dead_after_us};
}

void tfs_steward_destroy(struct tfs_steward *steward)
{
    tfs_master_destroy(steward->master);
    tfs_watch_destroy(&steward->watch);
    free(steward->spread.handovers.items);
    tfs_cluster_destroy(&steward->founders);
}

static uint64_t fallen_leader(struct tfs_steward *steward)
{
    struct tfs_membership masters = tfs_group_members(tfs_master_group(steward->master));
    for (size_t i = 0; i < masters.count; i++) {
        if (masters.items[i].id == steward->predecessor_id && !masters.items[i].reachable)
            return masters.items[i].id;
    }
    return 0;
}

struct tfs_watch *tfs_steward_lock(struct tfs_steward *steward)
{
    uint64_t term = tfs_group_status(tfs_master_group(steward->master)).term;
    uint64_t fallen_id = fallen_leader(steward);
    tfs_lock(&steward->lock);
    steward->watch.fallen_id = fallen_id;
    tfs_watch_advance(&steward->watch, term, tfs_monotonic_us(steward->runtime));
    return &steward->watch;
}

int tfs_steward_propose(struct tfs_steward *steward, const struct tfs_master_command *command,
                        struct tfs_error *error)
{
    int64_t deadline_us = tfs_monotonic_us(steward->runtime) + PATIENCE_US;
    return tfs_master_propose(steward->master, command, deadline_us, NULL, error);
}

int tfs_steward_place(struct tfs_steward *steward, const struct tfs_table *table,
                      const struct tfs_placement *placements, struct tfs_error *error)
{
    struct tfs_table placed = {.id = table->id,
                               .name = "",
                               .tablet_count = table->tablet_count,
                               .tablet_ids = table->tablet_ids,
                               .placements = placements};
    struct tfs_master_command command = {TFS_MASTER_PLACE, .expected = table->revision,
                                         .table = &placed};
    int code = tfs_steward_propose(steward, &command, error);
    return code == ESTALE || code == ENOENT ? 0 : code;
}

int tfs_steward_lead(struct tfs_steward *steward, bool fenced, const struct tfs_catalog **out,
                     struct tfs_error *error)
{
    struct tfs_group *group = tfs_master_group(steward->master);
    uint64_t leader_id = tfs_group_leader(group);
    if (leader_id != 0 && leader_id != steward->server_id)
        steward->predecessor_id = leader_id;
    if (fenced || leader_id != steward->server_id)
        TFS_TRY(tfs_group_fence(group, tfs_monotonic_us(steward->runtime) + PATIENCE_US, error));
    const struct tfs_catalog *catalog = tfs_master_catalog(steward->master);
    if (catalog->revision == 0) {
        tfs_catalog_release(catalog);
        struct tfs_master_command command = {TFS_MASTER_SERVERS, .cluster = steward->founders};
        int code = tfs_steward_propose(steward, &command, error);
        if (code != 0 && code != ESTALE)
            return code;
        catalog = tfs_master_catalog(steward->master);
    }
    *out = catalog;
    return 0;
}

static bool is_up(struct tfs_steward *steward, const struct tfs_server_record *server)
{
    bool up = tfs_watch_liveness(tfs_steward_lock(steward), server) == TFS_SERVER_UP;
    tfs_unlock(&steward->lock);
    return up;
}

/* Two processes that claim one id or one address would otherwise take it from each other in turn.
 * A server that replaces a master may be one, whatever its own --masters said. */
static int make_room(struct tfs_steward *steward, struct tfs_cluster *cluster,
                     struct tfs_server_record *server, struct tfs_error *error)
{
    for (size_t i = 0; i < cluster->servers.count; i++) {
        struct tfs_server_record *other = &cluster->servers.items[i];
        bool same_id = other->id == server->id;
        if (same_id == (strcmp(other->address, server->address) == 0))
            continue;
        if (!(same_id && other->id == steward->server_id) && is_up(steward, other))
            return tfs_fail(error, EBUSY,
                            "server %" PRIu64 " at %s has this %s and may still be running; the "
                            "masters admit this one once that has stopped",
                            other->id, other->address,
                            same_id ? "directory's identity" : "address");
        other->replaced |= !same_id;
        server->may_be_master |= other->may_be_master;
    }
    return 0;
}

static int enter(struct tfs_cluster *cluster, const struct tfs_server_record *server,
                 struct tfs_error *error)
{
    struct tfs_server_record *known = tfs_cluster_find(cluster, server->id);
    if (known != NULL) {
        memcpy(known->address, server->address, sizeof known->address);
        known->replaced = false;
        return 0;
    }
    if (cluster->servers.count == TFS_MAX_SERVERS)
        return tfs_fail(error, EFBIG, "a cluster has at most %d servers", TFS_MAX_SERVERS);
    return TFS_PUSH(&cluster->servers, *server, error);
}

int tfs_steward_admit(struct tfs_steward *steward, const struct tfs_catalog *catalog,
                      const struct tfs_heartbeat *heartbeat, bool *admitted,
                      struct tfs_error *error)
{
    const struct tfs_server_record *server = &heartbeat->server;
    const struct tfs_server_record *known = tfs_cluster_find(&catalog->cluster, server->id);
    bool is_listed = steward->alone || (known != NULL && !known->replaced &&
                                        strcmp(known->address, server->address) == 0);
    *admitted = is_listed || heartbeat->revision >= catalog->cluster.revision;
    if (is_listed || !*admitted)
        return 0;
    struct tfs_master_command command = {TFS_MASTER_SERVERS, .expected = catalog->cluster.revision};
    struct tfs_server_record newcomer = *server;
    int code = tfs_cluster_copy(&command.cluster, &catalog->cluster, error);
    if (code == 0)
        code = make_room(steward, &command.cluster, &newcomer, error);
    if (code == 0)
        code = enter(&command.cluster, &newcomer, error);
    if (code == 0)
        code = tfs_steward_propose(steward, &command, error);
    if (code == 0)
        tfs_log(steward->runtime, TFS_LOG_INFO, "server %" PRIu64 " has joined at %s", server->id,
                server->address);
    tfs_cluster_destroy(&command.cluster);
    return code == ESTALE ? (error->code = TFS_ELSEWHERE) : code;
}
