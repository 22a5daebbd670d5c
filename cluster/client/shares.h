/* One batch, divided among a table's tablets. Private to this folder. */
#pragma once

#include "cluster/client/route.h"
#include "cluster/client/write.h"
#include "cluster/replica/proposal.h"

struct tfs_share {
    struct tfs_proposal *proposal; /* NULL until the tablet is involved */
    struct tfs_batch *rows;        /* its part of a small batch, if the table has other tablets */
};

/* Set the first three members and zero the rest. For one thread at a time, but for staging. */
struct tfs_shares {
    struct tfs_client *client;
    const struct tfs_table *table;
    struct tfs_command command; /* the batch id and the options */
    struct tfs_share *items;    /* by partition */
};

void tfs_shares_destroy(struct tfs_shares *shares);

/* As tfs_proposal_check, on each tablet that the rows or the options involve. */
int tfs_shares_check(struct tfs_shares *shares, const struct tfs_batch *rows,
                     struct tfs_error *error);

/* Withdraws the small batch, and gets ready to stage. */
int tfs_shares_become_bulk(struct tfs_shares *shares, struct tfs_error *error);
/* A tfs_group_consumer, whose context is the shares. */
int tfs_shares_stage(void *context, const struct tfs_sorted_group *group, struct tfs_error *error);

int tfs_shares_commit(struct tfs_shares *shares, enum tfs_operation operation, uint64_t lines,
                      uint64_t *version, struct tfs_error *error);
