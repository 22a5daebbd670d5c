/* What the catalog knows of servers, and of which of them hold a Raft group. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/list.h"
#include "base/network.h"

enum {
    TFS_MAX_PLACED = 7, /* five voters, and two on their way in or out */
    TFS_HEIR_GENERATION =
        1, /* a split's upper half begins at it, since it cannot be founded empty */
    TFS_MAX_SERVERS = 1000,
    TFS_ADDRESS_BYTES = TFS_HOST_BYTES + sizeof "[]:65535"
};

struct tfs_holder {
    uint64_t server_id;
    uint64_t since; /* the catalog's revision that gave it the replica */
    bool leaving;   /* it keeps its replica until the group has let it go */
};

/* The servers that should hold a group's replicas. */
struct tfs_placement {
    size_t count;
    struct tfs_holder members[TFS_MAX_PLACED]; /* a new group's first leader comes first */
    uint64_t generation; /* 0 while these are the servers that founded the group */
    bool moving;         /* the group's voters are not yet the members that stay */
};

/* NULL if the server is no member. */
const struct tfs_holder *tfs_placement_find(const struct tfs_placement *placement,
                                            uint64_t server_id);

/* True if no member has been one for longer. A newcomer outlasts the others only by becoming a
 * voter, so a senior member that has yet to make its replica is a founder, and has never voted. */
bool tfs_placement_is_senior(const struct tfs_placement *placement,
                             const struct tfs_holder *member);

/*     count  (server_id  since  leaving:u8)...  generation  moving:u8
 */
void tfs_placement_encode(struct tfs_buffer *out, const struct tfs_placement *placement);
void tfs_placement_decode(struct tfs_cursor *cursor, struct tfs_placement *placement);

struct tfs_server_record {
    uint64_t id;
    char address[TFS_ADDRESS_BYTES]; /* empty for a directory that has only been mounted */
    bool may_be_master;
    bool replaced; /* a new server has its address */
    bool drained;  /* it is to hold nothing */
};

/* All zero is empty. */
struct tfs_cluster {
    uint64_t revision; /* the catalog's, at the last change; 0 before the catalog has it */
    TFS_LIST(struct tfs_server_record) servers;
    struct tfs_placement masters;
};

/* NULL if there is none. */
struct tfs_server_record *tfs_cluster_find(const struct tfs_cluster *cluster, uint64_t server_id);
/* A failure leaves `to` as it was. */
int tfs_cluster_copy(struct tfs_cluster *to, const struct tfs_cluster *from,
                     struct tfs_error *error);
void tfs_cluster_destroy(struct tfs_cluster *cluster);

/*     revision  count  (id  address:slice  may_be_master:u8  replaced:u8  drained:u8)...  placement
 */
void tfs_cluster_encode(struct tfs_buffer *out, const struct tfs_cluster *cluster);
/* The caller destroys `cluster`, after a failure too. */
int tfs_cluster_decode(struct tfs_cursor *cursor, struct tfs_cluster *cluster,
                       struct tfs_error *error);

void tfs_address_decode(struct tfs_cursor *cursor, char address[TFS_ADDRESS_BYTES]);
