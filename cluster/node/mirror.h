/* A process's copy of the catalog. It fetches only what has changed, and teaches the router where
 * every server and group is. Safe from any thread. */
#pragma once

#include "base/monitor.h"
#include "cluster/master/protocol.h"
#include "cluster/node/hello.h"

/* Set the first group of members, and then call tfs_mirror_init. */
struct tfs_mirror {
    struct tfs_runtime *runtime;
    struct tfs_router *router;
    struct tfs_wire *wire; /* NULL if the only master is in this process */
    struct tfs_seeds seeds;
    uint64_t cluster_id;

    struct tfs_monitor lock; /* guards the next three; never held for I/O */
    const struct tfs_catalog *catalog;
    uint64_t taught_revision; /* of the newest list of servers that the router has */
    struct tfs_space space;

    atomic_size_t locatings;
    atomic_bool cut_off; /* the owner has found that no master answers, and is asking again */
    atomic_bool behind;  /* a fetch has failed since the last one began */
};

int tfs_mirror_init(struct tfs_mirror *mirror, struct tfs_error *error);
/* Accepts one that is all zero. */
void tfs_mirror_destroy(struct tfs_mirror *mirror);

/* Says where the masters and servers are, unless the mirror knows better. */
int tfs_mirror_teach(struct tfs_mirror *mirror, const struct tfs_cluster *cluster,
                     struct tfs_error *error);

/* Brings in every change that had been acknowledged when the call began. */
int tfs_mirror_fetch(struct tfs_mirror *mirror, int64_t deadline_us, struct tfs_error *error);

/* A reference. It is at revision 0 until a fetch has worked. */
const struct tfs_catalog *tfs_mirror_catalog(struct tfs_mirror *mirror);
/* Of all the servers that were up at the last fetch. */
struct tfs_space tfs_mirror_space(struct tfs_mirror *mirror);

/* The router's `locate`. */
int tfs_mirror_locate(struct tfs_mirror *mirror, uint64_t group_id, int64_t deadline_us,
                      struct tfs_error *error);
