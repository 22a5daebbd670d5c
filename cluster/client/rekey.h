/* Copies a table with no key into its successor, which has one, and then keeps the copy up with the
 * table's changes. Nothing here holds a writer back. Private to this folder. */
#pragma once

#include "cluster/client/snapshot.h"
#include "cluster/client/successor.h"

/* Set the first two members and the successor's client, and zero the rest. */
struct tfs_rekey {
    struct tfs_client *client;
    const struct tfs_table *table;
    struct tfs_successor successor; /* its columns are some of the table's */
    struct tfs_snapshot *copied;    /* what the successor has, or NULL */
    uint64_t version;               /* of the successor's last commit, which is above that */
    uint64_t lines;                 /* of the last round */
};

/* One round: gives the successor the table's rows as of `version`, in one batch. EEXIST or EINVAL
 * if they do not fit the key. */
int tfs_rekey_advance(struct tfs_rekey *rekey, uint64_t version, struct tfs_error *error);
