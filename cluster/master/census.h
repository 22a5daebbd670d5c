/* The cluster's servers and tablets, as they last reported to the leading master. */
#pragma once

#include "base/arena.h"
#include "meta/cluster.h"

/* These numbers are sent. */
enum tfs_master_role {
    TFS_ROLE_NONE,
    TFS_ROLE_FOLLOWER,
    TFS_ROLE_LEADER
};

struct tfs_census_server {
    uint64_t id;
    char address[TFS_ADDRESS_BYTES]; /* empty for a directory that has only been mounted */
    enum tfs_master_role role;
    bool up;
    bool full;        /* only its reserve of disk is left */
    uint64_t tablets; /* that the catalog gives it */
    uint64_t leaders;
    uint64_t bytes;
};

/* These numbers are sent. */
enum tfs_tablet_health {
    TFS_TABLET_OK,
    TFS_TABLET_DEGRADED,   /* a replica is down, cannot be opened, or is still being made */
    TFS_TABLET_DAMAGED,    /* a replica that still answers has a damaged block */
    TFS_TABLET_UNAVAILABLE /* it has no leader with a majority */
};

struct tfs_census_tablet {
    uint64_t id;
    uint64_t table_id;
    uint64_t leader_id; /* or 0 */
    struct tfs_placement placement;
    uint64_t rows; /* the leader's, or else those of some replica */
    uint64_t bytes;
    enum tfs_tablet_health health;
};

struct tfs_census {
    size_t server_count;
    struct tfs_census_server *servers; /* in the order that they joined */
    size_t tablet_count;
    struct tfs_census_tablet *tablets; /* by their table's name, then in partition order */
};

/* NULL if there is none. */
struct tfs_census_server *tfs_census_server(const struct tfs_census *census, uint64_t server_id);

void tfs_census_encode(struct tfs_buffer *out, const struct tfs_census *census);
int tfs_census_decode(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_census *census,
                      struct tfs_error *error);
