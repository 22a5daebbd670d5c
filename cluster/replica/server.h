/* The tablet server: one node's replicas, their blocks and their maintenance. */
#pragma once

#include "cluster/replica/scheduler.h"
#include "cluster/replica/warden.h"
#include "cluster/route/router.h"

struct tfs_server {
    uint64_t id;
    struct tfs_raftlog *raftlog;
    struct tfs_router *router;
    struct tfs_tablet_home home;
    struct tfs_roster roster;
    struct tfs_scheduler *scheduler;
    struct tfs_replica_host host;
    struct tfs_monitor changing; /* held while tablets are added or removed */
    /* Held while a tablet is made. A split cannot take `changing`: removals wait for applies. */
    struct tfs_monitor bearing;
    atomic_uint_least64_t heirs; /* how many splits have given it */
    atomic_bool doubtful; /* a manifest that was not understood may name blocks and need the log */
    struct tfs_room room;
    struct tfs_warden warden;
    struct tfs_meters meters;
    struct tfs_arena arena;
};

/* `directory` is the node's. */
int tfs_server_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_router *router, uint64_t id, const char *directory,
                    size_t flush_bytes, struct tfs_server **out, struct tfs_error *error);
void tfs_server_destroy(struct tfs_server *server);

/* Start-up, from one thread, in this order. A tablet that is damaged fails none of these; it fails
 * those who ask for it. */

/* Reads the manifest of a tablet that it should have, unless it has, so that a missing one counts
 * as damage. For a missing one it may also be called later. */
int tfs_server_load(struct tfs_server *server, uint64_t tablet_id, struct tfs_error *error);
/* Loads the other tablets in its directory, and starts all their groups. */
int tfs_server_replay(struct tfs_server *server, struct tfs_error *error);
/* Marks a tablet as damaged. */
void tfs_server_give_up(struct tfs_server *server, struct tfs_replica *replica,
                        const struct tfs_error *cause);

/* The rest is safe from any thread. */

/* A reference. ENOENT if there is none, or the cause if it is damaged. */
int tfs_server_find(struct tfs_server *server, uint64_t tablet_id, struct tfs_replica **out,
                    struct tfs_error *error);

/* The same for a request, so TFS_ELSEWHERE if there is none, or another server may have a replica
 * that works. */
int tfs_server_find_for(struct tfs_server *server, uint64_t tablet_id, bool remote,
                        struct tfs_replica **out, struct tfs_error *error);

/* Passes on the result of such a request. A replica that was removed meanwhile says ENOENT, but
 * only the catalog can tell a drop from a move, so that becomes TFS_ELSEWHERE. */
int tfs_server_unless_moved(bool remote, int code, struct tfs_error *error);

/* Durably makes and starts empty tablets, but for those that it has. A replica that may have voted
 * before, on this server's id, must come back only with no voters, as one that joins. */
int tfs_server_add(struct tfs_server *server, const uint64_t *tablet_ids,
                   const struct tfs_tablet_origin *origins, size_t count, struct tfs_error *error);
/* The `bear` of its replicas' host. */
int tfs_server_bear(const struct tfs_replica_host *host, struct tfs_replica *parent,
                    const struct tfs_split *split, struct tfs_slice stamp, struct tfs_error *error);
/* Durably removes those of the tablets that it has, damaged or not. */
int tfs_server_remove(struct tfs_server *server, const uint64_t *tablet_ids, size_t count,
                      struct tfs_error *error);

struct tfs_replica_report {
    uint64_t tablet_id, table_id;
    bool leads, damaged, newborn, split_unsaved;
    uint64_t epoch;
    uint64_t term;
    uint64_t rows, bytes, version;
};

typedef TFS_LIST(struct tfs_replica_report) tfs_replica_reports;

/* Appends one for each replica, by id. It waits for no disk and no peer. */
int tfs_server_list(struct tfs_server *server, tfs_replica_reports *reports,
                    struct tfs_error *error);
/* The same for one tablet, if it has that. */
int tfs_server_list_one(struct tfs_server *server, uint64_t tablet_id, tfs_replica_reports *reports,
                        struct tfs_error *error);

/* Answers a request of TFS_SERVICE_COPY. */
int tfs_server_serve_copy(struct tfs_server *server, struct tfs_slice body,
                          struct tfs_buffer *reply, struct tfs_error *error);
