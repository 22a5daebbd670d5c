/* The replicas that a server has. Safe from any thread. */
#pragma once

#include "cluster/replica/replica.h"

/* It holds a reference to each. */
typedef TFS_LIST(struct tfs_replica *) tfs_replicas;

/* Leaves an empty list. */
void tfs_replicas_destroy(tfs_replicas *replicas);
/* In a list by id: that of the first replica whose id is not below `id`. */
size_t tfs_replicas_position(const tfs_replicas *replicas, uint64_t id);

struct tfs_roster {
    struct tfs_monitor lock;
    tfs_replicas replicas; /* by id */
    struct tfs_round_queue queues[TFS_ROUND_KINDS];
};

/* Takes another reference. */
int tfs_roster_add(struct tfs_roster *roster, struct tfs_replica *replica, struct tfs_error *error);
void tfs_roster_remove(struct tfs_roster *roster, uint64_t id);
/* A reference, or NULL. */
struct tfs_replica *tfs_roster_find(struct tfs_roster *roster, uint64_t id);
/* A reference to the working replica with the lowest id above `id`, or NULL. */
struct tfs_replica *tfs_roster_after(struct tfs_roster *roster, uint64_t id);
/* Appends a reference to each replica, damaged or not. */
int tfs_roster_list(struct tfs_roster *roster, tfs_replicas *out, struct tfs_error *error);
