/* The tablet server: one node's replicas, their blocks and their maintenance. */
#pragma once

#include "cluster/replica/scheduler.h"
#include "cluster/route/router.h"

struct tfs_server {
    uint64_t id;
    struct tfs_raftlog *raftlog;
    struct tfs_router *router;
    struct tfs_tablet_home home;
    struct tfs_roster roster;
    struct tfs_scheduler *scheduler;
    bool doubtful; /* a manifest that was not understood may name blocks and need the log */
    struct tfs_arena arena;
};

/* `directory` is the node's. */
int tfs_server_open(struct tfs_runtime *runtime, struct tfs_raftlog *raftlog,
                    struct tfs_router *router, uint64_t id, const char *directory,
                    size_t flush_bytes, struct tfs_server **out, struct tfs_error *error);
void tfs_server_destroy(struct tfs_server *server);

/* Start-up, from one thread, in this order. A tablet that is damaged fails none of these; it fails
 * those who ask for it. */

/* Reads the manifest of a tablet that the catalog names. */
int tfs_server_load(struct tfs_server *server, uint64_t tablet_id, struct tfs_error *error);
/* Removes the other tablets, if the catalog is known to have dropped them, and replays the log. */
int tfs_server_replay(struct tfs_server *server, bool (*was_dropped)(void *, uint64_t id),
                      void *context, struct tfs_error *error);
/* Marks a tablet as damaged. */
void tfs_server_give_up(struct tfs_server *server, struct tfs_replica *replica,
                        const struct tfs_error *cause);

/* The rest is safe from any thread. */

/* A reference. ENOENT if there is none, or the cause if it is damaged. */
int tfs_server_find(struct tfs_server *server, uint64_t tablet_id, struct tfs_replica **out,
                    struct tfs_error *error);

/* Durably makes an empty tablet. Its history begins at `version`. */
int tfs_server_add(struct tfs_server *server, uint64_t tablet_id, uint64_t table_id,
                   const struct tfs_schema *schema, uint64_t version, struct tfs_error *error);

/* What some tablets hold together. */
struct tfs_holdings {
    uint64_t rows;
    bool damaged; /* so there may be more */
};

typedef int tfs_drop_decider(void *context, struct tfs_holdings holdings, struct tfs_error *error);

/* Keeps writers out of the tablets, given in partition order, while `decide` runs. If that returns
 * 0, or is NULL, it drops them. After EIO the next start may, so they take no more writes. */
int tfs_server_drop(struct tfs_server *server, const uint64_t *tablet_ids, size_t count,
                    tfs_drop_decider *decide, void *context, struct tfs_error *error);
