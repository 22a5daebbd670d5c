/* Keeps this client's holds alive on other servers. Safe from any thread. Private to this folder.
 */
#pragma once

#include "base/monitor.h"
#include "cluster/client/client.h"

/* Embed it, all zero. It must not move until it has ended. */
struct tfs_lease {
    uint64_t hold_id;
    uint64_t server_id; /* 0 until it has one; it changes under the lock of the leases */
    struct tfs_lease *prev, *next;
};

struct tfs_leases {
    struct tfs_client *client;
    atomic_uint_least64_t last_id;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_lease *remote;
    struct tfs_thread *renewer; /* started by the first of those */
    bool stopping;
};

void tfs_leases_init(struct tfs_leases *leases, struct tfs_client *client);
/* Every lease must have ended. */
void tfs_leases_destroy(struct tfs_leases *leases);

/* An id that no other hold of any client has. */
uint64_t tfs_leases_new_id(struct tfs_leases *leases);

/* Says which server has the hold now. One that had it before is told to let go. */
int tfs_lease_place(struct tfs_leases *leases, struct tfs_lease *lease, uint64_t server_id,
                    struct tfs_error *error);
uint64_t tfs_lease_server(struct tfs_leases *leases, const struct tfs_lease *lease);

/* Lets go of `count` holds, without waiting for another process. */
void tfs_leases_end(struct tfs_leases *leases, struct tfs_lease *ending, size_t count);
