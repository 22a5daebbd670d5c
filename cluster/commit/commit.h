/* Commits one batch on all its tablets, or on none. It does no I/O: it names the next step and the
 * tablets that it is for, and is told how that went.
 *
 * Every tablet but one logs the batch as prepared, and proposes a version. The last, the decider,
 * logs its own share as committed at a version no lower than any of those: that entry is the
 * decision. The others then log the outcome. With one tablet, only the decider's entry is left.
 *
 * Keys are waited for in partition order only, so rivals cannot deadlock. A batch that finds its
 * keys taken later on, because a leader or a lease was lost, lets go of everything and starts over.
 * A bulk batch that may be prepared somewhere cannot, and so goes before those who can. */
#pragma once

#include "cluster/commit/message.h"

enum tfs_commit_result {
    TFS_COMMIT_PENDING,
    TFS_COMMIT_DONE,
    TFS_COMMIT_REFUSED, /* nothing of it will ever be seen */
    TFS_COMMIT_AGAIN, /* the same, but perhaps only for want of its keys: send it under a new id */
    TFS_COMMIT_SPLIT, /* a bulk batch must be handed to a tablet's heirs, and then go on */
    TFS_COMMIT_UNKNOWN, /* the decider, or a tablet that must hear of the commit, did not answer */
};

/* Tablets are numbered from 0 in partition order. */
struct tfs_commit {
    size_t count;
    bool bulk;
    /* While it is pending: take this step on the tablets from `first` up to `end`, all at once. */
    enum tfs_write_step step;
    enum tfs_claim claim;
    size_t first, end;
    uint64_t version; /* for the step: the least that it may take, or the outcome */
    enum tfs_commit_result result;
    /* Private. */
    enum tfs_commit_result ending;
};

/* How a step went on all of its tablets together. */
struct tfs_commit_news {
    int code;         /* of a failure */
    bool lost;        /* some tablet's keys were not to be had at once */
    bool in_doubt;    /* an attempt may have been logged, though it was not answered */
    uint64_t version; /* the highest in the answers */
};

/* `reserved` says that every tablet was asked for the batch's keys, and granted them. */
struct tfs_commit tfs_commit_begin(size_t count, bool bulk, bool reserved);
/* After TFS_COMMIT_SPLIT in TFS_STEP_LOG: the batch may be prepared somewhere, so its decider must
 * still come last. After one in any other step, it lets go of its keys and begins again. */
struct tfs_commit tfs_commit_resume(size_t count);
/* For a batch whose result was TFS_COMMIT_UNKNOWN. It ends as done, refused or unknown. */
struct tfs_commit tfs_commit_inquire(size_t count);

void tfs_commit_hear(struct tfs_commit *commit, struct tfs_commit_news news);
