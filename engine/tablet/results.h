/* How recent batches ended, so that a repeat gets the first verdict. What is dropped depends on the
 * log alone. It has no lock of its own. */
#pragma once

#include "engine/tablet/command.h"

struct tfs_result {
    struct tfs_batch_id batch_id;
    uint64_t clock;   /* the tablet's, after the entry that ended the batch; it only ascends */
    uint64_t version; /* of the commit, or 0 */
    uint64_t skipped;
    int code;      /* of the refusal, or 0 */
    char *message; /* of the refusal */
};

/* All zero is an empty one. */
struct tfs_results {
    uint64_t forgotten;               /* the clock of the last result that was dropped */
    TFS_LIST(struct tfs_result) list; /* oldest first */
    size_t first;                     /* those before it have been dropped */
    size_t weight;
};

void tfs_results_destroy(struct tfs_results *results);

/* `refusal` is NULL for a commit, and takes the place of the result's own code and message. */
int tfs_results_add(struct tfs_results *results, struct tfs_result result,
                    const struct tfs_error *refusal, struct tfs_error *error);
/* Looks among the batches that ended after the clock read `since`. It lasts until the next add. */
const struct tfs_result *tfs_results_find(const struct tfs_results *results,
                                          struct tfs_batch_id batch_id, uint64_t since);

void tfs_results_encode(struct tfs_buffer *out, const struct tfs_results *results);
/* Into an empty one. The caller checks the cursor. */
int tfs_results_decode(struct tfs_cursor *cursor, struct tfs_results *results,
                       struct tfs_error *error);
