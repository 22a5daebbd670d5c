/* Keeps every group at its number of replicas. The master only changes placements: the servers make
 * the replicas, and each group's leader changes its voters and reports when that is done. */
#include "cluster/master/steward.h"

#include <stdlib.h>

enum {
    MAX_MOVES = 32 /* of tablets at once, so that copying leaves room for other work */
};

/* One pass over the catalog. */
struct round {
    struct tfs_steward *steward;
    const struct tfs_catalog *catalog;
    tfs_loads loads;
    size_t moves;
};

static bool is_proven(struct round *round, uint64_t group_id, uint64_t leader_id)
{
    struct tfs_steward *steward = round->steward;
    return group_id == TFS_CATALOG_GROUP_ID ||
           tfs_proofs_take(&steward->proofs, group_id, leader_id, steward->watch.now_us);
}

static bool has_unfit_member(const tfs_loads *loads, const struct tfs_placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        const struct tfs_workload *load = tfs_loads_find(loads, placement->members[i].server_id);
        if (load != NULL && load->unfit && !placement->members[i].leaving)
            return true;
    }
    return false;
}

/* A group with no leader cannot change its voters, and has nothing to copy from. */
static bool tend_group(struct round *round, tfs_loads *loads, uint64_t group_id, size_t wanted,
                       struct tfs_placement *placement)
{
    struct tfs_group_view view = tfs_watch_group(&round->steward->watch, group_id, placement);
    bool was_moving = placement->moving;
    if (view.leader_id == 0)
        return false;
    if (was_moving && view.report.generation == placement->generation) {
        tfs_place_settle(placement);
        return true;
    }
    bool whole = view.working == placement->count && placement->count >= wanted;
    if (whole || (!was_moving && round->moves >= MAX_MOVES))
        return false;
    tfs_watch_mark_unfit(&round->steward->watch, loads, group_id, placement);
    if (has_unfit_member(loads, placement) && !is_proven(round, group_id, view.leader_id))
        return false;
    if (!tfs_place_repair(loads, wanted, placement))
        return false;
    round->moves += !was_moving;
    return true;
}

/* Only a setting takes replicas away, and only from a group that is whole. */
static bool trim_group(struct round *round, const struct tfs_table *table, size_t index,
                       struct tfs_placement *placement)
{
    size_t setting = table->schema->settings.replicas;
    if (setting == 0 || placement->count <= setting)
        return false;
    struct tfs_group_view view =
        tfs_watch_group(&round->steward->watch, table->tablet_ids[index], placement);
    return view.leader_id != 0 && view.working == placement->count && !placement->moving &&
           is_proven(round, table->tablet_ids[index], view.leader_id) &&
           tfs_place_trim(setting, view.leader_id, placement);
}

static int tend_table(struct round *round, const struct tfs_table *table, struct tfs_error *error)
{
    struct tfs_placement *placements = calloc(table->tablet_count, sizeof *placements);
    if (placements == NULL)
        return tfs_no_memory(error);
    size_t wanted = tfs_replicas_wanted(&round->loads, table->schema->settings.replicas);
    bool changed = false;
    tfs_loads_focus(&round->loads, table);
    tfs_steward_lock(round->steward);
    for (size_t i = 0; i < table->tablet_count; i++) {
        placements[i] = table->placements[i];
        changed |= tend_group(round, &round->loads, table->tablet_ids[i], wanted, &placements[i]) ||
                   trim_group(round, table, i, &placements[i]);
    }
    tfs_unlock(&round->steward->lock);
    int code = changed ? tfs_steward_place(round->steward, table, placements, error) : 0;
    free(placements);
    return code;
}

/* A server that has been replaced, or drained and stopped, is forgotten once it holds nothing. */
static bool forget_gone(const struct round *round, struct tfs_cluster *cluster)
{
    size_t count = cluster->servers.count;
    cluster->servers.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tfs_server_record *server = &cluster->servers.items[i];
        bool gone = server->replaced ||
                    (server->drained && round->loads.items[i].liveness != TFS_SERVER_UP);
        if (!gone || round->loads.items[i].replicas > 0 ||
            tfs_placement_find(&cluster->masters, server->id) != NULL)
            cluster->servers.items[cluster->servers.count++] = *server;
    }
    return cluster->servers.count < count;
}

/* With no spare master, any server takes a dead one's place. One that has been replaced at its
 * address has a spare on the way. */
static bool promote(struct round *round, tfs_loads *loads, struct tfs_cluster *cluster)
{
    struct tfs_placement *masters = &cluster->masters;
    bool needed = false;
    for (size_t i = 0; i < loads->count; i++) {
        const struct tfs_holder *member = tfs_placement_find(masters, loads->items[i].server_id);
        loads->items[i].eligible = round->loads.items[i].eligible;
        needed |= member != NULL && !member->leaving && !cluster->servers.items[i].replaced &&
                  loads->items[i].liveness == TFS_SERVER_DEAD;
    }
    if (!needed || !tend_group(round, loads, TFS_CATALOG_GROUP_ID, 0, masters))
        return false;
    for (size_t i = 0; i < masters->count; i++) {
        if (!masters->members[i].leaving)
            tfs_cluster_find(cluster, masters->members[i].server_id)->may_be_master = true;
    }
    return true;
}

static int tend_masters(struct round *round, struct tfs_error *error)
{
    const struct tfs_cluster *cluster = &round->catalog->cluster;
    struct tfs_master_command command = {TFS_MASTER_SERVERS, .expected = cluster->revision};
    tfs_loads loads = {0};
    int code = tfs_cluster_copy(&command.cluster, cluster, error);
    for (size_t i = 0; code == 0 && i < round->loads.count; i++) {
        struct tfs_workload load = round->loads.items[i];
        load.eligible &= cluster->servers.items[i].may_be_master;
        code = TFS_PUSH(&loads, load, error);
    }
    if (code == 0) {
        tfs_steward_lock(round->steward);
        bool changed = tend_group(round, &loads, TFS_CATALOG_GROUP_ID, TFS_MAX_VOTERS,
                                  &command.cluster.masters) ||
                       promote(round, &loads, &command.cluster);
        tfs_unlock(&round->steward->lock);
        if (changed || forget_gone(round, &command.cluster))
            code = tfs_steward_propose(round->steward, &command, error);
    }
    free(loads.items);
    tfs_cluster_destroy(&command.cluster);
    return code == ESTALE ? 0 : code;
}

static int tend_all(struct round *round, struct tfs_error *error)
{
    struct tfs_watch *watch = tfs_steward_lock(round->steward);
    bool complete = tfs_watch_is_complete(watch, &round->catalog->cluster);
    int code = complete ? tfs_watch_loads(watch, round->catalog, &round->loads, error) : 0;
    tfs_unlock(&round->steward->lock);
    if (code != 0 || !complete)
        return code;
    TFS_TRY(tend_masters(round, error));
    const tfs_table_list *tables = &round->catalog->tables.by_id;
    for (size_t i = 0; i < tables->count; i++) {
        for (size_t j = 0; j < tables->items[i]->tablet_count; j++) {
            const struct tfs_placement *placement = &tables->items[i]->placements[j];
            round->moves += placement->moving;
        }
    }
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i]->tablet_count > 0)
            TFS_TRY(tend_table(round, tables->items[i], error));
    return 0;
}

int tfs_steward_tend(struct tfs_steward *steward, struct tfs_error *error)
{
    struct round round = {.steward = steward};
    int code = tfs_steward_lead(steward, false, &round.catalog, error);
    if (code == 0)
        code = tend_all(&round, error);
    free(round.loads.items);
    tfs_catalog_release(round.catalog);
    return code;
}
