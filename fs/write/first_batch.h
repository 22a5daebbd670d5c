/* The first batch of a table with no schema: its claim, its early check, and its second pass. */
#pragma once

#include "cluster/client/claim.h"
#include "fs/write/load.h"

/* Before the batch begins: waits briefly for a rival, and starts the file anew on the table as it
 * then is. If that still has no schema, `claim` is set, and the caller destroys it. */
int tfs_first_batch_claim(struct tfs_load *load, struct tfs_table_claim **claim,
                          struct tfs_error *error);

/* For each piece of a small batch, once it has been surveyed: refuses an empty, repeated or missing
 * key. */
int tfs_first_batch_check(const struct tfs_loader_work *work, const struct tfs_csv_piece *piece,
                          struct tfs_error *error);

/* As tfs_load_commit. It ends the claim, unless a stream has no row to commit yet. If a rival has
 * given the table a schema meanwhile, the batch is written under that one. */
int tfs_first_batch_commit(struct tfs_load *load, struct tfs_table_claim **claim, bool whole,
                           uint64_t *version, struct tfs_error *error);
