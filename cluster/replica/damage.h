/* What a replica does about its damaged blocks. It is given up, and so rebuilt, only once another
 * has read all of its own copy and found it sound; until then it may hold the last copy of
 * something. Safe from any thread. */
#pragma once

#include "cluster/copy/copy.h"

#include <stdatomic.h>

struct tfs_replica;

enum tfs_condition_of_blocks {
    TFS_BLOCKS_SOUND,
    TFS_BLOCKS_DAMAGED,  /* it has yet to hear from the others */
    TFS_BLOCKS_STRANDED, /* they cannot replace it, so far */
    TFS_BLOCKS_GIVEN_UP
};

/* All zero, with a lock, is a sound replica's. */
struct tfs_damage {
    _Atomic(enum tfs_condition_of_blocks) condition;
    atomic_uint_least64_t heir_id; /* a server whose replica is sound, or 0 */
    struct tfs_monitor lock;       /* held to change those two, and guards the rest */
    int64_t retry_us, pause_us;
    /* It had no suspect at this count of suspicions. This needs no lock. */
    atomic_uint_least64_t cleared_at;
};

/* Reads its suspect blocks again, unless `news` is false and it is too soon. It then asks the
 * others, and hands its lead to a sound one. Quick for a sound replica with no news. */
void tfs_replica_tend(struct tfs_replica *replica, bool news);

/* Logs a damaged manifest, and writes it again. */
int tfs_replica_mend_manifest(struct tfs_replica *replica, struct tfs_error *error);
/* Reads all that it has stored. EIO, naming a block, for damage that the others cannot heal. */
int tfs_replica_scrub(struct tfs_replica *replica, struct tfs_error *error);

/* True if another server's replica has every commit up to `version`, and all its blocks are sound.
 * With 0 it must have every commit that there is: it must lead, and a majority must answer it now.
 * `answered` may be NULL. */
bool tfs_ask_to_vouch(struct tfs_router *router, uint64_t server_id, uint64_t tablet_id,
                      uint64_t version, bool *answered);
/* The same, for this replica's tablet and version. */
bool tfs_replica_ask_to_vouch(struct tfs_replica *replica, uint64_t server_id, bool *answered);

/* Answers a request of TFS_SERVICE_COPY. */
int tfs_replica_serve_copy(struct tfs_replica *replica, struct tfs_copy_request request,
                           struct tfs_buffer *reply, struct tfs_error *error);

/* True from the moment that a read meets a bad block. It does no I/O. */
bool tfs_replica_is_damaged(struct tfs_replica *replica);
/* True if it has such a block, and another replica may be sound. */
bool tfs_replica_defers(struct tfs_replica *replica);
/* Passes a leader's result on, but as TFS_ELSEWHERE if it met damage and may yet find an heir. */
int tfs_replica_excuse(struct tfs_replica *replica, int code, struct tfs_error *error);
