/* A split's heir must not be born on a server that has deleted it, and so forgotten its votes. That
 * does harm only with other faults, which few seeds would draw, so it is checked by itself. */
#include "engine/tablet/split.h"
#include "sim/cluster/run.h"
#include "sim/env/wrap.h"

#include <inttypes.h>

SIM_WRAP(tfs_tablet_erase);
SIM_WRAP(tfs_tablet_bear);

int wrap_tfs_tablet_erase(struct tfs_tablet *tablet, struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_erase(tablet, error));
    uint64_t id = tfs_tablet_site(tablet)->tablet_id;
    if (id < TFS_COUNT(run.erased_on) && !sim_process()->dead)
        run.erased_on[id] |= 1U << sim_process()->machine->number;
    return 0;
}

int wrap_tfs_tablet_bear(struct tfs_tablet *tablet, const struct tfs_split *split, uint64_t index,
                         struct tfs_slice stamp, struct tfs_tablet *heir, struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_bear(tablet, split, index, stamp, heir, error));
    uint64_t id = split->heir_id;
    if (id < TFS_COUNT(run.erased_on) && run.erased_on[id] & 1U << sim_process()->machine->number)
        sim_fail("tablet %" PRIu64 " is born again where it was deleted", id);
    return 0;
}
