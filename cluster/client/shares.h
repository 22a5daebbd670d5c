/* One batch, divided among a table's tablets. Private to this folder. */
#pragma once

#include "cluster/client/keeper.h"
#include "cluster/client/stager.h"
#include "cluster/client/write.h"

typedef TFS_LIST(struct tfs_share *) tfs_share_list;

/* For one thread at a time, but for staging. It must not be moved. */
struct tfs_shares {
    const struct tfs_table *table;
    /* guards `map`, `items` and the party's list while groups are staged */
    struct tfs_monitor mapping;
    const struct tfs_table *map; /* the table, with the splits that the batch has met */
    struct tfs_party party;      /* the tablets that it has come to */
    struct tfs_share **items;    /* one for each tablet of `map` */
    bool *needed;                /* by partition: takes part even with no row; NULL for none */
    struct tfs_stager stager;
    struct tfs_batch_lease lease;
    bool bulk;
    bool claimed;  /* some tablets of the party may have given it keys */
    bool reserved; /* all have, for the batch as it now is */
    bool ended;
    bool unsettled; /* the commit ended with nobody to say how */
    bool in_doubt;  /* the same, and the client will find out */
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
/* After a TFS_SPLIT: gives up the keys, and divides the batch among the tablets as they are now. */
int tfs_shares_remap(struct tfs_shares *shares, struct tfs_error *error);
/* Makes the party the tablets that have a part in the batch, or else all of them. */
void tfs_shares_choose(struct tfs_shares *shares, bool all);
/* Has the party's leases renewed. */
int tfs_shares_keep(struct tfs_shares *shares, struct tfs_error *error);
/* Begins a bulk batch on each tablet that is needed. */
int tfs_shares_open_needed(struct tfs_shares *shares, struct tfs_error *error);
/* The same, and gives the heirs of tablets that have split their part of what was staged before. No
 * piece may be on its way. */
int tfs_shares_bequeath(struct tfs_shares *shares, struct tfs_error *error);
/* Begins it on those of these tablets that lack it. After TFS_SPLIT the shares have been remapped,
 * and the caller chooses again. */
int tfs_shares_open(struct tfs_shares *shares, const tfs_share_list *wanted,
                    struct tfs_error *error);
/* Puts these of the rows in the share. */
int tfs_share_fill(struct tfs_share *share, const struct tfs_batch *rows,
                   const struct tfs_row_ref *refs, size_t count, struct tfs_error *error);
/* Makes the shares those of the tablets of `map`, and takes that reference. */
int tfs_shares_adopt(struct tfs_shares *shares, const struct tfs_table *map,
                     struct tfs_error *error);

/* Lets a small batch that has ended, and was not committed, be sent again. */
void tfs_shares_start_over(struct tfs_shares *shares);
