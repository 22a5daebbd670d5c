#include "cluster/node/parts.h"
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_of(uint64_t server_id)
{
    for (const struct host *host = run.hosts; host < run.hosts + run.host_count; host++) {
        if (host->serves && host_life(host) != NULL && host->life->node->id == server_id)
            return host->machine->name;
    }
    return "gone";
}

static void describe_group(uint64_t id, const struct tfs_placement *placement,
                           struct tfs_group_status status, const char *state)
{
    char members[256] = "";
    for (size_t i = 0, size = 0; i < placement->count; i++)
        size += (size_t)sprintf(members + size, " %s%s", name_of(placement->members[i].server_id),
                                placement->members[i].leaving ? "(leaving)" : "");
    sim_log("  group %" PRIu64 " on%s%s: term %" PRIu64 ", entries %" PRIu64 " saved, %" PRIu64
            " applied, %" PRIu64 " logged%s%s; %s",
            id, members, placement->moving ? ", moving" : "", status.term, status.snapshot_index,
            status.applied_index, status.last_index, status.paused ? ", paused" : "",
            status.failed ? ", failed" : "", state);
}

static void describe_replica(struct tfs_node *node, const struct tfs_table *table, size_t index)
{
    struct tfs_error error;
    struct tfs_group_status status = {0};
    struct tfs_replica *replica = NULL;
    uint64_t id = table->tablet_ids[index];
    int code = tfs_server_find(node->server, id, &replica, &error);
    if (code == ENOENT && tfs_placement_find(&table->placements[index], node->id) == NULL)
        return;
    if (code == 0) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        status = tfs_replica_log_status(replica);
        snprintf(error.message, sizeof error.message,
                 "%sepoch %" PRIu64 ", %zu prepared, %zu staged",
                 tfs_replica_term(replica) != 0 ? "LEADS, " : "", stat.epoch, stat.prepared,
                 stat.staged);
    }
    describe_group(id, &table->placements[index], status,
                   code == ENOENT ? "missing" : error.message);
    tfs_replica_release(replica);
}

static void describe_node(struct tfs_node *node)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(&node->mirror);
    struct tfs_group_status status = {0};
    if (node->is_master)
        status = tfs_group_status(tfs_master_group(node->steward.master));
    sim_log("%s is server %" PRIu64 ", at revision %" PRIu64, name_of(node->id), node->id,
            catalog->revision);
    describe_group(TFS_CATALOG_GROUP_ID, &catalog->cluster.masters, status, "the catalog");
    for (size_t i = 0; i < catalog->tables.by_id.count; i++) {
        for (size_t j = 0; j < catalog->tables.by_id.items[i]->tablet_count; j++)
            describe_replica(node, catalog->tables.by_id.items[i], j);
    }
    tfs_catalog_release(catalog);
}

void describe_cluster(void)
{
    for (const struct host *host = run.hosts; host < run.hosts + run.host_count; host++) {
        if (sim.verbose && host->serves && host_life(host) != NULL)
            describe_node(host->life->node);
    }
}
