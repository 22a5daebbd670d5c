/* The ledger, as those outside the tablet use it. */
#include "engine/tablet/state.h"

#include <inttypes.h>

bool tfs_tablet_recall(struct tfs_tablet *tablet, struct tfs_batch_id batch_id, uint64_t since,
                       struct tfs_verdict *verdict)
{
    tfs_lock(&tablet->lock);
    bool known = tfs_ledger_recall(&tablet->ledger, batch_id, since, verdict);
    tfs_unlock(&tablet->lock);
    return known;
}

uint64_t tfs_tablet_safe_version(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    uint64_t version = TFS_MAX(tablet->ledger.clock, tablet->ledger.bound);
    tfs_unlock(&tablet->lock);
    return version;
}

/* With `lock`. */
static uint64_t settled_version(const struct tfs_tablet *tablet)
{
    bool blank = tablet->origin.voter_count == 0 && tablet->applied.index == 0;
    if (blank || tablet->applied.version < tablet->history.oldest)
        return 0;
    return TFS_MIN(tablet->ledger.clock, tfs_ledger_undecided(&tablet->ledger) - 1);
}

uint64_t tfs_tablet_settled_version(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    uint64_t version = settled_version(tablet);
    tfs_unlock(&tablet->lock);
    return version;
}

/* With `lock`. */
static int await(struct tfs_tablet *tablet, uint64_t version, bool settled, int64_t deadline_us,
                 struct tfs_error *error)
{
    uint64_t id = tablet->site.tablet_id;
    while (version >
           (settled ? settled_version(tablet) : tfs_ledger_undecided(&tablet->ledger) - 1)) {
        if (tablet->erased)
            return tfs_fail(error, ENOENT, "the table has been dropped");
        if (tablet->broken)
            return tfs_fail(error, EIO,
                            "tablet %" PRIu64 " could not log how a batch ended; mount it again",
                            id);
        if (tablet->lacks_room)
            return tfs_fail(error, ENOSPC,
                            "tablet %" PRIu64
                            " has no room to log how a batch ended; remove a table or other files",
                            id);
        if (tfs_monotonic_us(tablet->site.runtime) >= deadline_us)
            return tfs_fail(error, ETIMEDOUT,
                            "tablet %" PRIu64
                            " has yet to learn what committed by version %" PRIu64,
                            id, version);
        tablet->awaiting++;
        tfs_wait_until(&tablet->lock, deadline_us);
        tablet->awaiting--;
    }
    return 0;
}

void tfs_tablet_lack_room(struct tfs_tablet *tablet)
{
    tfs_lock(&tablet->lock);
    tablet->lacks_room = true;
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
}

int tfs_tablet_await(struct tfs_tablet *tablet, uint64_t version, bool settled, int64_t deadline_us,
                     struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    int code = await(tablet, version, settled, deadline_us, error);
    tfs_unlock(&tablet->lock);
    return code;
}

/* The bytes of each are left in `participants`. */
static int list(struct tfs_tablet *tablet, const tfs_promises *promises, struct tfs_arena *arena,
                struct tfs_pending **items, size_t *count, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    *count = promises->count;
    *items = TFS_ARENA_NEW(arena, struct tfs_pending, *count);
    bool copied = *items != NULL;
    for (size_t i = 0; copied && i < *count; i++) {
        struct tfs_pending *pending = &(*items)[i];
        pending->version = promises->items[i].version;
        pending->command.batch_id = promises->items[i].batch_id;
        pending->command.participants = tfs_buffer_slice(&promises->items[i].bytes);
        copied = tfs_arena_keep(arena, &pending->command.participants);
    }
    tfs_unlock(&tablet->lock);
    return copied ? 0 : tfs_no_memory(error);
}

int tfs_tablet_list_prepared(struct tfs_tablet *tablet, struct tfs_arena *arena,
                             struct tfs_pending **items, size_t *count, struct tfs_error *error)
{
    TFS_TRY(list(tablet, &tablet->ledger.prepared, arena, items, count, error));
    for (size_t i = 0; i < *count; i++)
        TFS_TRY(tfs_command_decode((*items)[i].command.participants, &(*items)[i].command, error));
    return 0;
}

int tfs_tablet_list_decisions(struct tfs_tablet *tablet, struct tfs_arena *arena,
                              struct tfs_pending **items, size_t *count, struct tfs_error *error)
{
    return list(tablet, &tablet->ledger.decisions, arena, items, count, error);
}

void tfs_tablet_forget(struct tfs_tablet *tablet, struct tfs_batch_id batch_id)
{
    tfs_lock(&tablet->lock);
    tfs_promises_remove(&tablet->ledger.prepared, batch_id);
    tfs_promises_remove(&tablet->ledger.decisions, batch_id);
    tfs_tablet_drop_staging(tablet, batch_id);
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
}
