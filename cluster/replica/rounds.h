/* Which replicas a server's background threads look at, so that idle ones cost nothing. A round
 * visits those that have been marked since their last visit, and patrols a few of the others in
 * turn, for what falls due by time alone. Safe from any thread. */
#pragma once

#include "base/util.h"

struct tfs_replica;
struct tfs_roster;

/* Each is walked by one thread at a time. */
enum tfs_round_kind {
    TFS_ROUND_FLUSHER,
    TFS_ROUND_COMPACTOR,
    TFS_ROUND_RESOLVER,
    TFS_ROUND_SPLITTER,
    TFS_ROUND_WARDEN,
    TFS_ROUND_KINDS
};

enum {
    TFS_PATROL_REPLICAS = 64
};

/* A roster's and a replica's parts. They are private, and guarded by the roster's lock. */
struct tfs_round_queue {
    struct tfs_replica *marked;
    size_t count;
    uint64_t patrolled_id;
};

struct tfs_round_marks {
    atomic_uint unmarked; /* a bit for each kind; none outside a roster */
    struct {
        struct tfs_replica *prev, *next;
    } links[TFS_ROUND_KINDS];
};

struct tfs_round {
    struct tfs_roster *roster;
    enum tfs_round_kind kind;
    size_t left;
};

/* It patrols up to `patrol` replicas: TFS_PATROL_REPLICAS, or SIZE_MAX for all. */
struct tfs_round tfs_round_begin(struct tfs_roster *roster, enum tfs_round_kind kind,
                                 size_t patrol);
/* A reference to a working replica, which is no longer marked; or NULL at the end. What a round
 * does not come to stays marked. */
struct tfs_replica *tfs_round_next(struct tfs_round *round);
/* Releases it. If it is `unfinished`, the next round visits it too. */
void tfs_round_leave(struct tfs_round *round, struct tfs_replica *replica, bool unfinished);

/* Marks it for a round of every kind. Call it after a change that may bring work. */
void tfs_rounds_mark(struct tfs_replica *replica);

/* For the roster, with its lock. A replica that joins is marked. */
void tfs_rounds_join(struct tfs_roster *roster, struct tfs_replica *replica);
void tfs_rounds_quit(struct tfs_roster *roster, struct tfs_replica *replica);
