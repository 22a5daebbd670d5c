/* Takes one safeguard out of the product, at link time, to show that the checks can fail. */
#include "base/file.h"
#include "cluster/replica/replica.h"
#include "engine/tablet/ledger.h"
#include "sim/cluster/run.h"
#include "sim/env/wrap.h"

SIM_WRAP(tfs_file_open);
SIM_WRAP(tfs_file_sync);
SIM_WRAP(tfs_blocks_sync);
SIM_WRAP(tfs_ledger_recall);
SIM_WRAP(tfs_replica_confirm);
SIM_WRAP(tfs_replica_fence);

enum {
    NOTHING,
    LOG_SYNC,
    BLOCK_SYNC,
    RETRIES,
    READ_FENCE,
    VERSION_FENCE
};

static size_t missing;
static const struct tfs_file *logs[SIM_MAX_MACHINES]; /* the segment that each is writing */

bool sabotage(const char *name)
{
    static const char *const names[] = {"nothing", "log-sync",   "block-sync",
                                        "retries", "read-fence", "version-fence"};
    for (missing = 0; missing < TFS_COUNT(names) && strcmp(names[missing], name) != 0;)
        missing++;
    return missing < TFS_COUNT(names);
}

static const struct tfs_file **own_log(void)
{
    return &logs[sim_process()->machine->number];
}

int wrap_tfs_file_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode,
                       struct tfs_file **out, struct tfs_error *error)
{
    TFS_TRY(real_tfs_file_open(env, path, mode, out, error));
    if (missing != LOG_SYNC)
        return 0;
    if (mode != TFS_OPEN_READ && strstr(path, "/wal/") != NULL)
        *own_log() = *out;
    else if (*own_log() == *out)
        *own_log() = NULL;
    return 0;
}

int wrap_tfs_file_sync(struct tfs_file *file, struct tfs_error *error)
{
    return missing == LOG_SYNC && run.working && file == *own_log()
               ? 0
               : real_tfs_file_sync(file, error);
}

int wrap_tfs_blocks_sync(struct tfs_blocks *blocks, struct tfs_error *error)
{
    return missing == BLOCK_SYNC ? 0 : real_tfs_blocks_sync(blocks, error);
}

/* Only commits are forgotten, so the steps of one attempt still find each other. */
bool wrap_tfs_ledger_recall(const struct tfs_ledger *ledger, struct tfs_batch_id batch_id,
                            uint64_t since, struct tfs_verdict *verdict)
{
    if (!real_tfs_ledger_recall(ledger, batch_id, since, verdict))
        return false;
    if (missing != RETRIES || verdict->prepared || verdict->refusal.code != 0)
        return true;
    *verdict = (struct tfs_verdict){0};
    return false;
}

int wrap_tfs_replica_confirm(struct tfs_replica *replica, int64_t deadline_us,
                             struct tfs_error *error)
{
    uint64_t term;
    return missing == READ_FENCE ? tfs_replica_leads(replica, &term, error)
                                 : real_tfs_replica_confirm(replica, deadline_us, error);
}

int wrap_tfs_replica_fence(struct tfs_replica *replica, uint64_t version, int64_t deadline_us,
                           struct tfs_error *error)
{
    return missing == VERSION_FENCE ? 0
                                    : real_tfs_replica_fence(replica, version, deadline_us, error);
}
