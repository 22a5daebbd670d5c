/* The calls of a tablet server with replicated tablets, over one whose tablets have a sole voter.
 */
#pragma once

#include "base/file.h"
#include "cluster/replica/server.h"

#include <stdlib.h>

struct tfs_tablet_origin {
    uint64_t table_id;
    const struct tfs_schema *schema;
    uint64_t version;
    size_t voter_count;
    uint64_t voters[TFS_MAX_VOTERS];
    bool joins;
};

struct tfs_replica_report {
    uint64_t tablet_id;
    bool leads, damaged;
    uint64_t term, rows, bytes;
};

typedef TFS_LIST(struct tfs_replica_report) tfs_replica_reports;

static inline int tfs_server_list(struct tfs_server *server, tfs_replica_reports *reports,
                                  struct tfs_error *error)
{
    tfs_lock(&server->roster.lock);
    const tfs_replicas *all = &server->roster.replicas;
    int code = TFS_RESERVE(reports, all->count + 1, error);
    for (size_t i = 0; code == 0 && i < all->count; i++) {
        bool damaged = all->items[i]->failure.code != 0;
        struct tfs_tablet_stat stat =
            damaged ? (struct tfs_tablet_stat){0} : tfs_tablet_stat(all->items[i]->tablet);
        reports->items[reports->count++] = (struct tfs_replica_report){
            all->items[i]->id, !damaged, damaged, 1, stat.rows, stat.stored_bytes};
    }
    tfs_unlock(&server->roster.lock);
    return code;
}

static inline int tfs_server_remove(struct tfs_server *server, const uint64_t *ids, size_t count,
                                    struct tfs_error *error)
{
    return tfs_server_drop(server, ids, count, NULL, NULL, error);
}

static inline int tfs_sole_add(struct tfs_server *server, const uint64_t *ids,
                               const struct tfs_tablet_origin *origins, size_t count,
                               struct tfs_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (origins[i].voter_count != 1)
            return tfs_fail(error, ENOTSUP, "a tablet has one replica: give WITH (replicas = 1)");
        TFS_TRY(tfs_server_add(server, ids[i], origins[i].table_id, origins[i].schema,
                               origins[i].version, error));
    }
    return 0;
}

static inline int tfs_sole_replay(struct tfs_server *server, struct tfs_error *error)
{
    uint64_t *ids = NULL;
    size_t count = 0;
    int code = tfs_directory_numbers(server->home.runtime->env, server->home.directory,
                                     TFS_MANIFEST_SUFFIX, &ids, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++) {
        struct tfs_replica *replica = tfs_roster_find(&server->roster, ids[i]);
        code = replica == NULL ? tfs_server_load(server, ids[i], error) : 0;
        tfs_replica_release(replica);
    }
    free(ids);
    return code != 0 ? code : tfs_server_replay(server, NULL, NULL, error);
}

#define tfs_server_add tfs_sole_add
#define tfs_server_replay(server, was_dropped, context, error) tfs_sole_replay(server, error)
