/* The leader's side of one batch for one tablet: stage, prepare, commit. */
#pragma once

#include "cluster/replica/replica.h"

/* For one thread at a time, but for tfs_proposal_stage. */
struct tfs_proposal;

/* Of `command`, the batch id, schema version and condition are read. */
int tfs_proposal_create(struct tfs_replica *replica, const struct tfs_command *command,
                        struct tfs_proposal **out, struct tfs_error *error);
/* Gives up its keys, and what it has staged unless that is committed. */
void tfs_proposal_destroy(struct tfs_proposal *proposal);

/* Makes these rows, which may be NULL, the small batch, and keeps them until the next call. Checks
 * them, and reserves their keys. */
int tfs_proposal_check(struct tfs_proposal *proposal, const struct tfs_batch *rows,
                       struct tfs_error *error);
/* Forgets the small batch, and gives up its keys. */
void tfs_proposal_withdraw(struct tfs_proposal *proposal);

/* Adds a group of a bulk batch; `number` and `operation` are as in struct tfs_staged_group. */
int tfs_proposal_stage(struct tfs_proposal *proposal, const struct tfs_rowset_image *image,
                       uint64_t number, enum tfs_operation operation, struct tfs_error *error);

/* Commits what was staged, or else the small batch that was last checked. `operation` and `lines`
 * are for the list of commits. */
int tfs_proposal_commit(struct tfs_proposal *proposal, enum tfs_operation operation, uint64_t lines,
                        uint64_t *version, struct tfs_error *error);
