/* What a tablet has promised: the batches that it has prepared, those that it has decided for other
 * tablets, and the versions that it will not use. It has no lock of its own. */
#pragma once

#include "engine/tablet/command.h"

/* A batch that has been checked and waits for its outcome. */
struct tfs_prepared {
    struct tfs_batch_id batch_id;
    uint64_t decider;
    uint64_t version; /* it will commit at this or above */
    struct tfs_buffer entry;
};

struct tfs_decision {
    struct tfs_batch_id batch_id;
    uint64_t version;
};

/* All zero is an empty one. */
struct tfs_ledger {
    uint64_t clock; /* the highest version prepared or committed */
    uint64_t bound; /* readers may have been promised that nothing new commits up to this */
    TFS_LIST(struct tfs_prepared) prepared;
    TFS_LIST(struct tfs_decision) decisions;
};

void tfs_ledger_destroy(struct tfs_ledger *ledger);

/* `entry` is copied. */
int tfs_ledger_prepare(struct tfs_ledger *ledger, struct tfs_batch_id batch_id, uint64_t decider,
                       uint64_t version, struct tfs_slice entry, struct tfs_error *error);
/* NULL if there is none. It lasts until the ledger changes, and its entry until it is forgotten. */
const struct tfs_prepared *tfs_ledger_prepared(const struct tfs_ledger *ledger,
                                               struct tfs_batch_id batch_id);
/* The version that the batch was given, or 0 if there is no such decision. */
uint64_t tfs_ledger_decision(const struct tfs_ledger *ledger, struct tfs_batch_id batch_id);
/* Drops whatever it has about a batch. */
void tfs_ledger_forget(struct tfs_ledger *ledger, struct tfs_batch_id batch_id);

/* True if a prepared batch might yet commit at or below `version`. */
bool tfs_ledger_undecided(const struct tfs_ledger *ledger, uint64_t version);

void tfs_ledger_encode(struct tfs_buffer *out, const struct tfs_ledger *ledger);
/* Into an empty ledger; destroy it even if this fails. */
int tfs_ledger_decode(struct tfs_slice bytes, struct tfs_ledger *ledger, struct tfs_error *error);
