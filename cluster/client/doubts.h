/* Batches that timed out in mid-commit, until a thread of its own has learnt how each ended. Safe
 * from any thread. Private to this folder. */
#pragma once

#include "cluster/client/party.h"

struct tfs_doubts;

int tfs_doubts_create(struct tfs_client *client, struct tfs_doubts **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_doubts_destroy(struct tfs_doubts *doubts);

/* Takes up the party's batch, and adds to `error`, the time-out, how to learn of its end. */
void tfs_doubts_add(struct tfs_doubts *doubts, uint64_t table_id, const struct tfs_party *party,
                    struct tfs_error *error);
/* The same for a first batch, whose successor may or may not have taken the table's place. */
void tfs_doubts_add_first(struct tfs_doubts *doubts, const struct tfs_table *successor,
                          uint64_t version, struct tfs_error *error);
