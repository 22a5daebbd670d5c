/* One batch, divided among a table's tablets. Private to this folder. */
#pragma once

#include "cluster/client/keeper.h"
#include "cluster/client/staging.h"
#include "cluster/client/write.h"

/* For one thread at a time, but for staging. It must not be moved. */
struct tfs_shares {
    const struct tfs_table *table;
    struct tfs_party party;  /* the tablets that it has come to */
    struct tfs_share *items; /* by partition */
    bool *needed;            /* by partition: takes part even with no row; NULL for none */
    struct tfs_staging staging;
    struct tfs_batch_lease lease;
    bool bulk;
    bool claimed;  /* some tablets of the party may have given it keys */
    bool reserved; /* all have, for the batch as it now is */
    bool ended;
    bool in_doubt; /* the commit timed out, and may yet take effect */
};

/* `request` has the batch id and the options. Destroy it even if this fails. */
int tfs_shares_init(struct tfs_shares *shares, struct tfs_client *client,
                    const struct tfs_table *table, const struct tfs_write_request *request,
                    struct tfs_error *error);
/* Unless the batch has ended, it is aborted. */
void tfs_shares_destroy(struct tfs_shares *shares);

/* Brings in every tablet that may have a row that matches. */
int tfs_shares_need(struct tfs_shares *shares, struct tfs_filter filter, struct tfs_error *error);

/* Makes these rows, which may be NULL, the small batch. Keys that are held stay so. */
int tfs_shares_fill(struct tfs_shares *shares, const struct tfs_batch *rows,
                    struct tfs_error *error);
/* Gives up the keys, so that they can be taken from nothing and in partition order. */
int tfs_shares_release(struct tfs_shares *shares, struct tfs_error *error);
/* Fills it, checks it and reserves its keys. */
int tfs_shares_check(struct tfs_shares *shares, const struct tfs_batch *rows,
                     struct tfs_error *error);
/* Takes every key of the tablets that are needed, and gives the highest of their versions. */
int tfs_shares_hold(struct tfs_shares *shares, uint64_t *version, struct tfs_error *error);

/* Drops the small batch, and gets ready to stage. */
int tfs_shares_become_bulk(struct tfs_shares *shares, struct tfs_error *error);
int tfs_shares_stage(struct tfs_shares *shares, const struct tfs_sorted_group *group,
                     struct tfs_error *error);

/* Of what was staged, or else of the small batch. */
int tfs_shares_commit(struct tfs_shares *shares, enum tfs_operation operation, uint64_t lines,
                      uint64_t *version, struct tfs_error *error);
/* Lets a small batch that has ended, and was not committed, be sent again. */
void tfs_shares_start_over(struct tfs_shares *shares);
