/* A replica that is removed with no copy made first may have held the last good one of some block.
 * So its group's leader, which has every commit, first reads all of its own. That takes long, and
 * is done on another thread than the one that asks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TFS_MAX_PROOFS = 256 /* further tablets wait for a place */
};

struct tfs_proof {
    uint64_t tablet_id, leader_id;
    int64_t wanted_us; /* when it was last asked for */
    int64_t ended_us;  /* when the leader last answered, or 0 */
    bool sound;
};

/* All zero is empty. Times are monotonic. It reads no clock and does no I/O. */
struct tfs_proofs {
    size_t count;
    struct tfs_proof items[TFS_MAX_PROOFS];
};

/* True, once, if that leader has just found its replica sound. Otherwise it is to be asked. */
bool tfs_proofs_take(struct tfs_proofs *proofs, uint64_t tablet_id, uint64_t leader_id,
                     int64_t now_us);
/* Gives the one that has waited longest. False if none is due. */
bool tfs_proofs_next(struct tfs_proofs *proofs, int64_t now_us, struct tfs_proof *out);
/* Records the leader's answer to that one, which has `ended_us` and `sound` set. */
void tfs_proofs_end(struct tfs_proofs *proofs, const struct tfs_proof *ended);
