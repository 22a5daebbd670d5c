/* The work on one piece, which may be done on any thread, and what it yields. */
#pragma once

#include "cluster/client/claim.h"
#include "format/input/survey.h"
#include "fs/write/loader.h"
#include "fs/write/top_lines.h"

/* What all the pieces of a batch share. */
struct tfs_loader_work {
    const struct tfs_loader_options *options;
    const struct tfs_csv_layout *layout;
    struct tfs_write *write;         /* where the rows go, */
    struct tfs_type_survey *survey;  /* or else what is learned of them, */
    struct tfs_table_claim *claim;   /* under this claim, */
    const struct tfs_top_lines *top; /* and below these */
    uint64_t rows;                   /* these three change as pieces are added */
    uint64_t skipped;
    size_t listed;
};

/* All zero is nothing. */
struct tfs_loader_yield {
    struct tfs_batch *batch; /* prepared; after a refusal, the rows before it */
    struct tfs_type_survey *survey;
    struct tfs_skips *skips;
};

int tfs_loader_work_on(const struct tfs_loader_work *work, const struct tfs_csv_piece *piece,
                       struct tfs_loader_yield *yield, struct tfs_error *error);

/* Hints at with/skip-bad if a refusal is for an empty value, and returns its code. */
int tfs_loader_offer_skipping(struct tfs_error *error);

/* Adds a yield, and destroys it. Call it in the order of the pieces, on one thread at a time. */
int tfs_loader_work_add(struct tfs_loader_work *work, struct tfs_loader_yield *yield,
                        struct tfs_error *error);

void tfs_loader_yield_destroy(struct tfs_loader_yield *yield);

/* After a commit: tells of the skipped lines that were not listed. */
void tfs_loader_work_sum_up(struct tfs_loader_work *work);
