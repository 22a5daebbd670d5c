/* What a server keeps alive for readers, under ids that they choose. Safe from any thread. */
#pragma once

#include "base/hash.h"
#include "cluster/replica/replica.h"

/* These are bits. */
enum tfs_hold_kind {
    TFS_HOLD_VERSION = 1 << 0,
    TFS_HOLD_LAYOUT = 1 << 1,
    TFS_HOLD_BLOCK = 1 << 2
};

/* Once it has been added, only tfs_moment_settle changes what it holds. */
struct tfs_read_hold {
    uint64_t id;
    enum tfs_hold_kind kind;
    struct tfs_replica *replica; /* but for a block */
    struct tfs_moment moment;
    struct tfs_layout *layout;
    struct tfs_block *block;

    tfs_references references;
    int64_t expires_us; /* these are guarded by the table */
    struct tfs_read_hold *next_expired;
    UT_hash_handle hh;
};

/* One that holds only `replica`, which may be NULL. The caller fills in what its kind needs. */
int tfs_hold_create(uint64_t id, enum tfs_hold_kind kind, struct tfs_replica *replica,
                    struct tfs_read_hold **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_hold_release(struct tfs_read_hold *hold);

struct tfs_holds {
    struct tfs_runtime *runtime;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_read_hold *table;
    size_t expiring;
    struct tfs_thread *reaper; /* started by the first hold that expires */
    bool stopping;
};

void tfs_holds_init(struct tfs_holds *holds, struct tfs_runtime *runtime);
void tfs_holds_destroy(struct tfs_holds *holds);

/* Takes a reference of its own, unless a repeated request has already added that id. One that
 * `expires` is dropped TFS_HOLD_LIFE_US after it was last found. */
int tfs_holds_add(struct tfs_holds *holds, struct tfs_read_hold *hold, bool expires,
                  struct tfs_error *error);
/* A reference, or NULL. */
struct tfs_read_hold *tfs_holds_find(struct tfs_holds *holds, uint64_t id);
void tfs_holds_drop(struct tfs_holds *holds, uint64_t id);
