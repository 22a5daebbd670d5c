/* The ledger, as those outside the tablet use it. */
#include "engine/tablet/state.h"

#include <inttypes.h>

uint64_t tfs_tablet_safe_version(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    uint64_t version = TFS_MAX(tablet->ledger.clock, tablet->ledger.bound);
    tfs_unlock(&tablet->lock);
    return version;
}

int tfs_tablet_await(struct tfs_tablet *tablet, uint64_t version, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    while (!tablet->broken && tfs_ledger_undecided(&tablet->ledger, version))
        tfs_wait(&tablet->lock);
    bool undecided = tfs_ledger_undecided(&tablet->ledger, version);
    tfs_unlock(&tablet->lock);
    if (undecided)
        return tfs_fail(error, EIO,
                        "tablet %" PRIu64 " could not log how a batch ended; mount it again",
                        tablet->site.tablet_id);
    return 0;
}

bool tfs_tablet_undecided(struct tfs_tablet *tablet, struct tfs_batch_id *batch_id,
                          uint64_t *decider)
{
    tfs_lock(&tablet->lock);
    bool any = tablet->ledger.prepared.count > 0;
    if (any) {
        *batch_id = tablet->ledger.prepared.items[0].batch_id;
        *decider = tablet->ledger.prepared.items[0].decider;
    }
    tfs_unlock(&tablet->lock);
    return any;
}

uint64_t tfs_tablet_decision(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    uint64_t version = tfs_ledger_decision(&tablet->ledger, batch_id);
    tfs_unlock(&tablet->lock);
    return version;
}

void tfs_tablet_forget(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    tfs_ledger_forget(&tablet->ledger, batch_id);
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
}

void tfs_tablet_forget_decisions(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    tablet->ledger.decisions.count = 0;
    tfs_unlock(&tablet->lock);
}
