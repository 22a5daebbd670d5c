/* What a tablet has promised: the batches that it has prepared, those that it has decided for other
 * tablets, how recent ones ended, and the versions that it will not use. It has no lock of its own.
 */
#pragma once

#include "engine/tablet/results.h"
#include "engine/tablet/tablet.h"

/* A batch that is prepared or decided. */
struct tfs_promise {
    struct tfs_batch_id batch_id;
    uint64_t version; /* proposed, or decided */
    uint64_t skipped;
    struct tfs_buffer bytes; /* the prepared entry, or the decision's participants */
};

typedef TFS_LIST(struct tfs_promise) tfs_promises;

/* `bytes` is copied into the promise. */
int tfs_promises_add(tfs_promises *promises, struct tfs_promise promise, struct tfs_slice bytes,
                     struct tfs_error *error);
/* NULL if there is none. It lasts until the list changes, and its bytes until it is removed. */
const struct tfs_promise *tfs_promises_find(const tfs_promises *promises,
                                            struct tfs_batch_id batch_id);
void tfs_promises_remove(tfs_promises *promises, struct tfs_batch_id batch_id);

/* All zero is an empty one. */
struct tfs_ledger {
    uint64_t clock; /* nothing new commits at or below it */
    uint64_t bound; /* readers may have been promised that nothing new commits up to this */
    tfs_promises prepared, decisions;
    struct tfs_results results;
};

void tfs_ledger_destroy(struct tfs_ledger *ledger);

/* As tfs_tablet_recall. */
bool tfs_ledger_recall(const struct tfs_ledger *ledger, struct tfs_batch_id batch_id,
                       uint64_t since, struct tfs_verdict *verdict);

/* The lowest version at which a prepared batch might commit, or TFS_LATEST. */
uint64_t tfs_ledger_undecided(const struct tfs_ledger *ledger);

void tfs_ledger_encode(struct tfs_buffer *out, const struct tfs_ledger *ledger);
/* Into an empty ledger; destroy it even if this fails. */
int tfs_ledger_decode(struct tfs_slice bytes, struct tfs_ledger *ledger, struct tfs_error *error);
