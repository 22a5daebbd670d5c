/* Keeps up the leases of a client's open batches, and lends them threads to call tablets on. It
 * starts no thread until one is needed. Safe from any thread. Private to this folder. */
#pragma once

#include "cluster/client/party.h"

struct tfs_keeper;

int tfs_keeper_create(struct tfs_client *client, struct tfs_keeper **out, struct tfs_error *error);
/* Every lease must have been dropped. Accepts NULL. */
void tfs_keeper_destroy(struct tfs_keeper *keeper);

/* For tasks that wait for other processes, and so must not take the runtime's threads. */
struct tfs_tasks *tfs_keeper_callers(struct tfs_keeper *keeper);

/* All zero is one that is not kept. Its members are the keeper's, but for the first. */
struct tfs_batch_lease {
    atomic_bool passed; /* its writer has been told that the batch will be taken */
    struct tfs_batch_id batch_id;
    bool bulk, kept;
    TFS_LIST(uint64_t) tablet_ids;
    struct tfs_batch_lease *prev, *next;
};

/* From now on, tells the party's tablets that its batch is alive. */
int tfs_keeper_keep(struct tfs_keeper *keeper, struct tfs_batch_lease *lease,
                    const struct tfs_party *party, bool bulk, struct tfs_error *error);
void tfs_keeper_drop(struct tfs_keeper *keeper, struct tfs_batch_lease *lease);
