/* Requests of TFS_SERVICE_MASTER, from the asker's side. Only the leading master answers.
 *
 *     operation  request after the u8   reply
 *     fetch      since                  cluster_id:u64  total_bytes  free_bytes  revision  [export]
 *     change     command                table_id
 *     beat       heartbeat              revision  taken:u8  full_id...  0  (tablet_id  heir_id)...
 *     census                            census
 *     order      order:u8 address:slice
 *
 * The export, as in meta/catalog.h, is there if the revision is above `since`. */
#pragma once

#include "cluster/master/census.h"
#include "cluster/master/heartbeat.h"
#include "cluster/master/master.h"
#include "cluster/master/orders.h"
#include "cluster/route/router.h"

/* These numbers are sent. */
enum tfs_master_operation {
    TFS_MASTER_FETCH = 1,
    TFS_MASTER_CHANGE,
    TFS_MASTER_BEAT,
    TFS_MASTER_CENSUS,
    TFS_MASTER_ORDER
};

/* Deadlines are as in struct tfs_request. */

/* Gives a reference to the catalog with every change that had been acknowledged when the call
 * began, and the space of the servers that are up. EXDEV from the master of another cluster, and
 * ESTALE from one whose catalog does not follow from `base`. */
int tfs_masters_fetch(struct tfs_router *router, uint64_t cluster_id,
                      const struct tfs_catalog *base, int64_t deadline_us,
                      const struct tfs_catalog **out, struct tfs_space *space,
                      struct tfs_error *error);

/* The master places the tablets of a TFS_MASTER_DEFINE. `table_id` may be NULL. `in_doubt` says
 * that the command may take effect although the call failed. */
int tfs_masters_offer(struct tfs_router *router, const struct tfs_master_command *command,
                      int64_t deadline_us, uint64_t *table_id, bool *in_doubt,
                      struct tfs_error *error);
/* The same, with the doubt in the message. */
int tfs_masters_change(struct tfs_router *router, const struct tfs_master_command *command,
                       int64_t deadline_us, uint64_t *table_id, struct tfs_error *error);

/* Makes every drop or new schema that relies on the table being empty, and has yet to take effect,
 * fail. ENOENT if the catalog no longer names the tablet. */
int tfs_masters_bar(struct tfs_router *router, uint64_t table_id, uint64_t tablet_id,
                    int64_t deadline_us, struct tfs_error *error);

enum {
    TFS_MAX_BEAT_HANDOVERS = 64,
    TFS_MAX_BEAT_FULL = 64
};

/* Advice to a tablet's leader, which it may fail to take. */
struct tfs_handover {
    uint64_t tablet_id, leader_id, heir_id;
};

struct tfs_beat_reply {
    uint64_t revision; /* of that master's catalog */
    bool taken;        /* false if it lacks the heartbeat's base, or wants a newer heartbeat */
    size_t full_count; /* servers that have only their reserve of disk left */
    uint64_t full_ids[TFS_MAX_BEAT_FULL];
    size_t handover_count;
    struct tfs_handover handovers[TFS_MAX_BEAT_HANDOVERS];
};

int tfs_masters_beat(struct tfs_router *router, const struct tfs_heartbeat *heartbeat,
                     int64_t deadline_us, struct tfs_beat_reply *reply, struct tfs_error *error);

/* `address` is as the census gives it. */
int tfs_masters_order(struct tfs_router *router, enum tfs_order order, struct tfs_slice address,
                      int64_t deadline_us, struct tfs_error *error);

int tfs_masters_census(struct tfs_router *router, int64_t deadline_us, struct tfs_arena *arena,
                       struct tfs_census *census, struct tfs_error *error);
