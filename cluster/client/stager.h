/* Sends the pieces of a bulk batch while its next groups are encoded. Private to this folder. */
#pragma once

#include "cluster/client/party.h"

/* Set `party` and make the monitor. Safe from any thread. */
struct tfs_stager {
    const struct tfs_party *party;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_parcel *parcels; /* on their way, oldest first */
    size_t bytes;
};

/* It waits while too much is on its way, and may return the failure of an earlier piece. `number`
 * and `operation` are as in struct tfs_staged_group. */
int tfs_stager_send(struct tfs_stager *stager, struct tfs_share *share,
                    const struct tfs_rowset_image *image, uint64_t number,
                    enum tfs_operation operation, struct tfs_error *error);

/* The same for a piece that is encoded, which it copies. */
int tfs_stager_pass_on(struct tfs_stager *stager, struct tfs_share *share, struct tfs_slice piece,
                       struct tfs_error *error);

/* Returns once the tablets have every piece. */
int tfs_stager_finish(struct tfs_stager *stager, struct tfs_error *error);
/* Drops the pieces that have not left, and waits for the others. */
void tfs_stager_cancel(struct tfs_stager *stager);
