/* Calls within the product that the linker sends here. */
#include "cluster/client/pile.h"
#include "engine/tablet/partial_flush.h"
#include "sim/cluster/run.h"
#include "sim/env/wrap.h"

SIM_WRAP(tfs_pile_add);
SIM_WRAP(tfs_tablet_flush);
SIM_WRAP(tfs_tablet_flush_busy);
SIM_WRAP(tfs_tablet_compact);
SIM_WRAP(tfs_tablet_install);

static bool forced;

void force_bulk(void)
{
    forced = true;
}

/* Real bulk batches, of megabytes, would take most of a seed's time. */
int wrap_tfs_pile_add(struct tfs_pile *pile, struct tfs_batch *piece, struct tfs_error *error)
{
    bool bulk = forced;
    forced = false;
    pile->small_bytes += bulk ? 1024 * TFS_MIB : 0;
    int code = real_tfs_pile_add(pile, piece, error);
    if (code == 0 && bulk && !pile->shares->bulk)
        sim_fail("a batch can no longer be made a bulk one in this way");
    return code;
}

int wrap_tfs_tablet_flush(struct tfs_tablet *tablet, bool wait, struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_flush(tablet, wait, error));
    sim_count(SIM_FLUSH);
    return 0;
}

int wrap_tfs_tablet_flush_busy(struct tfs_tablet *tablet, size_t quiet_bytes, bool wait,
                               struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_flush_busy(tablet, quiet_bytes, wait, error));
    sim_count(SIM_FLUSH);
    return 0;
}

int wrap_tfs_tablet_compact(struct tfs_tablet *tablet, enum tfs_urgency urgency, bool wait,
                            enum tfs_compaction_kind *kind, struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_compact(tablet, urgency, wait, kind, error));
    sim.counts[SIM_COMPACTION] += *kind != 0;
    return 0;
}

int wrap_tfs_tablet_install(struct tfs_tablet *tablet, struct tfs_slice manifest,
                            struct tfs_block_source source, struct tfs_error *error)
{
    TFS_TRY(real_tfs_tablet_install(tablet, manifest, source, error));
    sim_log("a replica has been copied");
    sim_count(SIM_COPY);
    return 0;
}
