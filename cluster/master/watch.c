#include "cluster/master/watch.h"

#include <stdlib.h>

static void forget_all(struct tfs_watch *watch)
{
    while (watch->heard.count > 0)
        free(watch->heard.items[--watch->heard.count].reports.items);
}

void tfs_watch_destroy(struct tfs_watch *watch)
{
    forget_all(watch);
    free(watch->heard.items);
}

void tfs_watch_advance(struct tfs_watch *watch, uint64_t term, int64_t now_us)
{
    if (term != watch->term || now_us - watch->now_us > TFS_DOWN_US) {
        forget_all(watch);
        watch->term = term;
        watch->began_us = now_us;
    }
    watch->now_us = now_us;
}

static struct tfs_heard *find(const struct tfs_watch *watch, uint64_t server_id)
{
    for (size_t i = 0; i < watch->heard.count; i++)
        if (watch->heard.items[i].server_id == server_id)
            return &watch->heard.items[i];
    return NULL;
}

static bool is_recent(const struct tfs_watch *watch, const struct tfs_heard *heard)
{
    return heard != NULL &&
           (heard->server_id == watch->own_id || watch->now_us - heard->time_us < TFS_DOWN_US);
}

int tfs_watch_hear(struct tfs_watch *watch, const struct tfs_heartbeat *heartbeat, bool *taken,
                   struct tfs_error *error)
{
    struct tfs_heard *heard = find(watch, heartbeat->server.id);
    *taken = heartbeat->base == 0 || (heard != NULL && heard->serial == heartbeat->base);
    if (!*taken)
        return 0;
    if (heard == NULL) {
        TFS_TRY(TFS_RESERVE(&watch->heard, 1, error));
        heard = &watch->heard.items[watch->heard.count++];
        *heard = (struct tfs_heard){.server_id = heartbeat->server.id};
    }
    if (heartbeat->base == 0)
        heard->reports.count = 0;
    heard->serial = 0;
    TFS_TRY(tfs_reports_patch(&heard->reports, &heartbeat->changes, error));
    heard->serial = heartbeat->serial;
    heard->time_us = watch->now_us;
    heard->space = heartbeat->space;
    heard->full = heartbeat->full;
    return 0;
}

enum tfs_liveness tfs_watch_liveness(const struct tfs_watch *watch,
                                     const struct tfs_server_record *server)
{
    const struct tfs_heard *heard = find(watch, server->id);
    int64_t silent_us = watch->now_us - (heard != NULL ? heard->time_us : watch->began_us);
    if (server->replaced)
        return TFS_SERVER_DEAD;
    bool fallen = heard == NULL && server->id == watch->fallen_id;
    if (server->id == watch->own_id || (silent_us < TFS_DOWN_US && !fallen))
        return TFS_SERVER_UP;
    return silent_us < watch->dead_after_us ? TFS_SERVER_DOWN : TFS_SERVER_DEAD;
}

bool tfs_watch_is_complete(const struct tfs_watch *watch, const struct tfs_cluster *cluster)
{
    for (size_t i = 0; i < cluster->servers.count; i++) {
        const struct tfs_server_record *server = &cluster->servers.items[i];
        if (server->id != watch->own_id && find(watch, server->id) == NULL &&
            tfs_watch_liveness(watch, server) == TFS_SERVER_UP)
            return false;
    }
    return true;
}

int tfs_watch_loads(const struct tfs_watch *watch, const struct tfs_catalog *catalog,
                    tfs_loads *loads, struct tfs_error *error)
{
    TFS_TRY(tfs_loads_count(catalog, loads, error));
    for (size_t i = 0; i < loads->count; i++)
        loads->items[i].liveness = tfs_watch_liveness(watch, &catalog->cluster.servers.items[i]);
    return 0;
}

struct tfs_space tfs_watch_space(const struct tfs_watch *watch)
{
    struct tfs_space space = {0};
    for (size_t i = 0; i < watch->heard.count; i++) {
        if (is_recent(watch, &watch->heard.items[i])) {
            space.total_bytes += watch->heard.items[i].space.total_bytes;
            space.free_bytes += watch->heard.items[i].space.free_bytes;
        }
    }
    return space;
}

void tfs_watch_put_full(const struct tfs_watch *watch, size_t most, struct tfs_buffer *out)
{
    for (size_t i = 0; most > 0 && i < watch->heard.count; i++) {
        const struct tfs_heard *heard = &watch->heard.items[i];
        if (heard->full && is_recent(watch, heard)) {
            tfs_buffer_put_varint(out, heard->server_id);
            most--;
        }
    }
    tfs_buffer_put_varint(out, 0);
}

/* What a server that is up last said of a group, or NULL. */
static const struct tfs_report *last_report(const struct tfs_watch *watch, uint64_t server_id,
                                            uint64_t group_id)
{
    const struct tfs_heard *heard = find(watch, server_id);
    return is_recent(watch, heard) ? tfs_reports_find(&heard->reports, group_id) : NULL;
}

void tfs_watch_mark_unfit(const struct tfs_watch *watch, tfs_loads *loads, uint64_t group_id,
                          const struct tfs_placement *placement)
{
    for (size_t i = 0; i < loads->count; i++) {
        struct tfs_workload *load = &loads->items[i];
        const struct tfs_report *report = last_report(watch, load->server_id, group_id);
        load->unfit = report != NULL && (report->state == TFS_REPLICA_DAMAGED ||
                                         tfs_placement_find(placement, load->server_id) == NULL);
    }
}

struct tfs_group_view tfs_watch_group(const struct tfs_watch *watch, uint64_t group_id,
                                      const struct tfs_placement *placement)
{
    struct tfs_group_view view = {0};
    for (size_t i = 0; i < placement->count; i++) {
        uint64_t server_id = placement->members[i].server_id;
        const struct tfs_report *report = last_report(watch, server_id, group_id);
        if (report == NULL || report->state != TFS_REPLICA_WORKING)
            continue;
        if (view.working++ == 0 || report->term > view.report.term) {
            view.report = *report;
            view.leader_id = report->term != 0 ? server_id : 0;
        }
    }
    return view;
}

static void count_server(const struct tfs_watch *watch, const struct tfs_cluster *cluster,
                         const struct tfs_server_record *record, struct tfs_census_server *server)
{
    const struct tfs_heard *heard = find(watch, record->id);
    server->id = record->id;
    memcpy(server->address, record->address, sizeof server->address);
    server->up = tfs_watch_liveness(watch, record) == TFS_SERVER_UP;
    server->full = server->up && heard != NULL && heard->full;
    if (tfs_placement_find(&cluster->masters, record->id) != NULL)
        server->role = record->id == watch->own_id ? TFS_ROLE_LEADER : TFS_ROLE_FOLLOWER;
    for (size_t i = 0; heard != NULL && i < heard->reports.count; i++)
        server->bytes += heard->reports.items[i].bytes;
}

static void count_tablet(const struct tfs_watch *watch, const struct tfs_table *table,
                         size_t partition, struct tfs_census *census)
{
    const struct tfs_placement *placement = &table->placements[partition];
    struct tfs_group_view view = tfs_watch_group(watch, table->tablet_ids[partition], placement);
    enum tfs_tablet_health health = TFS_TABLET_OK;
    if (view.leader_id == 0 || (!placement->moving && 2 * view.working <= placement->count))
        health = TFS_TABLET_UNAVAILABLE;
    else if (placement->moving || view.working < placement->count)
        health = TFS_TABLET_DEGRADED;
    census->tablets[census->tablet_count++] =
        (struct tfs_census_tablet){table->tablet_ids[partition],
                                   table->id,
                                   view.leader_id,
                                   *placement,
                                   view.report.rows,
                                   view.report.bytes,
                                   health};
    for (size_t i = 0; i < placement->count; i++) {
        struct tfs_census_server *server =
            tfs_census_server(census, placement->members[i].server_id);
        if (server != NULL) {
            server->tablets++;
            server->leaders += server->id == view.leader_id;
        }
    }
}

int tfs_watch_census(const struct tfs_watch *watch, const struct tfs_catalog *catalog,
                     struct tfs_arena *arena, struct tfs_census *census, struct tfs_error *error)
{
    const struct tfs_cluster *cluster = &catalog->cluster;
    const tfs_table_list *tables = &catalog->tables.by_name;
    size_t tablet_count = 0;
    for (size_t i = 0; i < tables->count; i++)
        tablet_count += tables->items[i]->tablet_count;
    *census = (struct tfs_census){
        .server_count = cluster->servers.count,
        .servers = TFS_ARENA_NEW(arena, struct tfs_census_server, cluster->servers.count),
        .tablets = TFS_ARENA_NEW(arena, struct tfs_census_tablet, tablet_count),
    };
    if (census->servers == NULL || census->tablets == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < census->server_count; i++)
        count_server(watch, cluster, &cluster->servers.items[i], &census->servers[i]);
    for (size_t i = 0; i < tables->count; i++)
        for (size_t j = 0; j < tables->items[i]->tablet_count; j++)
            count_tablet(watch, tables->items[i], j, census);
    return 0;
}
