/* The leader's side of one batch for one tablet, in one term: its keys, its verdict and its entry.
 * It keeps no rows, because every request brings them. For one thread at a time. */
#pragma once

#include "cluster/commit/message.h"
#include "cluster/replica/replica.h"

/* How long a request waits for something else before it answers that it is still waiting. */
#define TFS_WAIT_SLICE_US (100 * TFS_MILLISECOND_US)

/* Set the first four members and zero the rest. */
struct tfs_proposal {
    struct tfs_replica *replica;
    uint64_t term;
    struct tfs_batch_id batch_id;
    struct tfs_budget *budget; /* for keys; when it is spent, a batch takes the whole tablet */

    bool wants_keys; /* it has them, or a place in the queue; otherwise it is as new */
    bool firm;       /* it has them, and for more than a reservation */
    bool prepared;
    uint64_t decider; /* of a prepared batch, which was then on these servers: */
    struct tfs_members decider_servers;
    atomic_bool logging; /* it waits for a majority */

    /* Private. */
    struct tfs_hold hold;
    struct tfs_key_set keys;
    struct tfs_arena key_arena;
    size_t budget_bytes;
    struct tfs_staged *staged;
    uint64_t rows_hash;
    bool checked, readied;
};

/* Gives up its keys. What is staged, or prepared in the log, stays. */
void tfs_proposal_withdraw(struct tfs_proposal *proposal);

/* Takes the keys of a batch that an earlier leader prepared. */
int tfs_proposal_adopt(struct tfs_proposal *proposal, const struct tfs_command *command,
                       struct tfs_error *error);

/* For a check, a lock or a ready: takes the keys, unless it has them, and returns the verdict. */
int tfs_proposal_take(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                      struct tfs_write_answer *answer, struct tfs_error *error);
/* The same, and then the entry; or the result of an earlier one. */
int tfs_proposal_log(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                     struct tfs_write_answer *answer, struct tfs_error *error);
int tfs_proposal_decide(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                        struct tfs_write_answer *answer, struct tfs_error *error);
int tfs_proposal_end(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                     struct tfs_error *error);
