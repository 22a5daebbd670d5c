/* Copies a table with no key into its successor, which has one, and then keeps the copy up with the
 * table's changes. Nothing here holds a writer back. Private to this folder. */
#pragma once

#include "cluster/client/shares.h"
#include "cluster/client/snapshot.h"

/* Set the first two members and zero the rest. */
struct tfs_rekey {
    struct tfs_client *client;
    const struct tfs_table *table;
    const struct tfs_table *successor; /* its columns are some of the table's */
    uint64_t successor_id;             /* known first, and a rival may drop it at once */
    struct tfs_shares lease;     /* no batch: it only tells the successor's servers that we live */
    struct tfs_snapshot *copied; /* what the successor has, or NULL */
    uint64_t version;            /* of the successor's last commit, which is above that */
    uint64_t lines;              /* of the last round */
};

/* One round: gives the successor the table's rows as of `version`, in one batch. EEXIST or EINVAL
 * if they do not fit the key. */
int tfs_rekey_advance(struct tfs_rekey *rekey, uint64_t version, struct tfs_error *error);
