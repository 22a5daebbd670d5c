/* The calls of a replicated tablet, over one that has a sole voter. */
#pragma once

#include "cluster/replica/replica.h"

struct tfs_pending {
    uint64_t version;
};

static inline int tfs_tablet_list_prepared(struct tfs_tablet *tablet, struct tfs_arena *arena,
                                           struct tfs_pending **items, size_t *count,
                                           struct tfs_error *error)
{
    struct tfs_batch_id batch_id;
    uint64_t decider;
    *count = tfs_tablet_undecided(tablet, &batch_id, &decider);
    *items = TFS_ARENA_NEW(arena, struct tfs_pending, 1);
    if (*items == NULL)
        return tfs_no_memory(error);
    (*items)->version = tfs_tablet_safe_version(tablet);
    return 0;
}

static inline uint64_t tfs_tablet_settled_version(struct tfs_tablet *tablet)
{
    struct tfs_batch_id batch_id;
    uint64_t decider, version = tfs_tablet_stat(tablet).version;
    return tfs_tablet_undecided(tablet, &batch_id, &decider) ? 1 : version;
}

#define tfs_replica_is_alone(replica) true
#define tfs_replica_leads(replica, term, error) ((void)(term), (void)(error), 0)
#define tfs_replica_confirm(replica, deadline_us, error) 0
#define tfs_replica_fence(replica, version, deadline_us, error) \
    tfs_replica_fence(replica, version, error)
#define tfs_replica_advance tfs_replica_fence
#define tfs_tablet_await(tablet, version, settled, deadline_us, error) \
    tfs_tablet_await(tablet, version, error)
#define tfs_moment_check(tablet, moment, error) ((void)(error), 0)
