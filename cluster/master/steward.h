/* What a master does while it leads: it answers TFS_SERVICE_MASTER, admits servers, and keeps every
 * group at its number of replicas. Safe from any thread. */
#pragma once

#include "base/monitor.h"
#include "cluster/master/proofs.h"
#include "cluster/master/protocol.h"
#include "cluster/master/watch.h"

/* What balancing remembers between passes. */
struct tfs_spread {
    uint64_t fingerprint; /* of the servers that are up */
    int64_t changed_us, hurried_until_us, planned_us;
    TFS_LIST(struct tfs_handover) handovers; /* that their leaders have yet to be told of */
};

/* Set the first group of members, and then call tfs_steward_init. */
struct tfs_steward {
    struct tfs_runtime *runtime;
    struct tfs_master *master;
    uint64_t server_id;
    uint64_t cluster_id;
    bool alone;                  /* no other server can join */
    struct tfs_cluster founders; /* which it owns; they become an empty catalog's servers */

    atomic_uint_least64_t predecessor_id; /* the last other master that it saw lead */

    struct tfs_monitor lock; /* guards the rest; never held for I/O */
    struct tfs_watch watch;
    struct tfs_spread spread;
    struct tfs_proofs proofs;
};

void tfs_steward_init(struct tfs_steward *steward, int64_t dead_after_us);
/* It also destroys the master. */
void tfs_steward_destroy(struct tfs_steward *steward);

int tfs_steward_serve(struct tfs_steward *steward, const struct tfs_wire_request *request,
                      struct tfs_buffer *reply, struct tfs_error *error);

/* Starts and ends moves of replicas. Call it a few times a second. TFS_ELSEWHERE unless it leads.
 */
int tfs_steward_tend(struct tfs_steward *steward, struct tfs_error *error);
/* The same for draining and balancing. */
int tfs_steward_spread(struct tfs_steward *steward, struct tfs_error *error);

/* The rest is for this folder. */

/* Gives a reference to the newest catalog, or fails as a fence does. Unless `fenced`, it only
 * believes that it leads. */
int tfs_steward_lead(struct tfs_steward *steward, bool fenced, const struct tfs_catalog **out,
                     struct tfs_error *error);
/* Takes the lock, and brings the watch up to now. */
struct tfs_watch *tfs_steward_lock(struct tfs_steward *steward);
/* Proposes a command that nobody waits for. */
int tfs_steward_propose(struct tfs_steward *steward, const struct tfs_master_command *command,
                        struct tfs_error *error);
/* Proposes placements for a table. It is no failure if the table has changed meanwhile. */
int tfs_steward_place(struct tfs_steward *steward, const struct tfs_table *table,
                      const struct tfs_placement *placements, struct tfs_error *error);
/* Balances now, without waiting for calm. */
void tfs_steward_hurry(struct tfs_steward *steward);
/* Appends the handovers that the server is to make, and forgets them. */
void tfs_steward_put_handovers(struct tfs_steward *steward, uint64_t server_id,
                               struct tfs_buffer *reply);
/* Puts the server in the catalog, unless it is there as it describes itself. It is not
 * `admitted` by a heartbeat that may be older than the list of servers: one that was held up would
 * bring back a server that has since been stopped and forgotten. A live one just asks again. */
int tfs_steward_admit(struct tfs_steward *steward, const struct tfs_catalog *catalog,
                      const struct tfs_heartbeat *heartbeat, bool *admitted,
                      struct tfs_error *error);
