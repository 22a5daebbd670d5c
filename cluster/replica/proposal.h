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

uint64_t tfs_proposal_tablet(const struct tfs_proposal *proposal);
uint64_t tfs_proposal_skipped(const struct tfs_proposal *proposal);
bool tfs_proposal_is_bulk(const struct tfs_proposal *proposal);
bool tfs_proposal_has_rows(const struct tfs_proposal *proposal);

/* The steps of a commit, in order, of what was staged or else of the small batch last checked.
 * Once the first has been called, tfs_proposal_end must be. See cluster/commit/commit.h. */

/* Waits for the batch's keys, and keeps them. */
int tfs_proposal_lock(struct tfs_proposal *proposal, struct tfs_error *error);
/* Checks a bulk batch, and makes it durable. */
int tfs_proposal_ready(struct tfs_proposal *proposal, struct tfs_error *error);

/* What all the tablets of a batch are told. */
struct tfs_ballot {
    uint64_t decider; /* as in struct tfs_command */
    uint64_t earliest_version;
    enum tfs_operation operation;
    uint64_t lines;
};

/* Commits the batch, or if another tablet decides, prepares it and proposes a version. */
int tfs_proposal_log(struct tfs_proposal *proposal, const struct tfs_ballot *ballot,
                     uint64_t *version, struct tfs_error *error);
/* `version` is the commit's, or 0 if there was none or that is `in_doubt`. False if the tablet is
 * left with the batch prepared. */
bool tfs_proposal_end(struct tfs_proposal *proposal, uint64_t version, bool in_doubt);
/* For the decider, once every tablet has logged the outcome. */
void tfs_proposal_forget_decision(struct tfs_proposal *proposal);
