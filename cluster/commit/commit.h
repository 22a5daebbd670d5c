/* Commits one batch on all its tablets, or on none.
 *
 * Every tablet but one logs the batch as prepared, and proposes a version. The last, the decider,
 * logs its own share as committed at a version no lower than any of those: that entry is the
 * decision. The others then log the outcome. With one tablet, only the decider's entry is left. */
#pragma once

#include "cluster/replica/proposal.h"
#include "cluster/replica/server.h"

/* The proposals are in partition order, which is the order in which locks are taken. `operation`
 * and `lines` are for the list of commits. After EIO, a restart decides whether it committed. */
int tfs_commit(struct tfs_runtime *runtime, struct tfs_proposal *const *proposals, size_t count,
               enum tfs_operation operation, uint64_t lines, uint64_t *version,
               struct tfs_error *error);

/* At start-up, once a table's tablets have replayed their logs: ends each batch that is still
 * prepared as its decider says. Its writer is gone, so one with no decision is aborted. */
void tfs_commit_recover(struct tfs_server *server, const uint64_t *tablet_ids, size_t count);
