#include "cluster/replica/replica.h"

#include <stdlib.h>

/* A restart within this long of a read takes versions that are ahead of the clock. */
#define FENCE_AHEAD_US TFS_SECOND_US

static int apply(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error)
{
    struct tfs_replica *replica = TFS_CONTAINER(machine, struct tfs_replica, machine);
    struct tfs_verdict unheard;
    return tfs_tablet_apply(replica->tablet, entry->index, entry->stamp, entry->data,
                            reply != NULL ? reply : &unheard, error);
}

static void request_snapshot(struct tfs_machine *machine)
{
    TFS_CONTAINER(machine, struct tfs_replica, machine)->flush_requested = true;
}

int tfs_replica_create(const struct tfs_tablet_home *home, struct tfs_scheduler *scheduler,
                       uint64_t id, struct tfs_replica **out, struct tfs_error *error)
{
    struct tfs_replica *replica = calloc(1, sizeof *replica);
    if (replica == NULL)
        return tfs_no_memory(error);
    replica->id = id;
    replica->runtime = home->runtime;
    replica->scheduler = scheduler;
    replica->machine = (struct tfs_machine){.apply = apply, .snapshot = request_snapshot};
    replica->references = 1;
    replica->written_us = tfs_monotonic_us(home->runtime);
    tfs_monitor_init(&replica->locks.monitor, home->runtime->env);
    tfs_monitor_init(&replica->fence.monitor, home->runtime->env);
    tfs_monitor_init(&replica->log_lock, home->runtime->env);
    int code = tfs_tablet_create(home, id, &replica->tablet, error);
    if (code == 0)
        *out = replica;
    else
        free(replica);
    return code;
}

struct tfs_replica *tfs_replica_retain(struct tfs_replica *replica)
{
    tfs_reference_add(&replica->references);
    return replica;
}

void tfs_replica_release(struct tfs_replica *replica)
{
    if (replica == NULL || !tfs_reference_drop(&replica->references))
        return;
    tfs_group_close(replica->group);
    tfs_tablet_destroy(replica->tablet);
    free(replica);
}

int tfs_replica_start(struct tfs_replica *replica, struct tfs_raftlog *raftlog,
                      struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    replica->reported_index = tfs_tablet_saved_stamp(replica->tablet, &stamp);
    int code = tfs_buffer_check(&stamp, error);
    if (code == 0)
        code = tfs_group_open(raftlog, replica->id, tfs_buffer_slice(&stamp), &replica->machine,
                              &replica->group, error);
    tfs_buffer_destroy(&stamp);
    replica->fence.promised = tfs_tablet_safe_version(replica->tablet);
    return code;
}

void tfs_replica_stop(struct tfs_replica *replica)
{
    tfs_lock(&replica->log_lock);
    tfs_group_close(replica->group);
    replica->group = NULL;
    tfs_unlock(&replica->log_lock);
}

int tfs_replica_propose(struct tfs_replica *replica, const struct tfs_command *command,
                        const struct tfs_batch *rows, struct tfs_verdict *verdict,
                        struct tfs_error *error)
{
    struct tfs_buffer entry = {0};
    tfs_command_encode(&entry, command, rows);
    int code = tfs_buffer_check(&entry, error);
    if (code == 0)
        code = tfs_group_propose(replica->group, tfs_buffer_slice(&entry), verdict, error);
    tfs_buffer_destroy(&entry);
    if (code != 0 && code != ENOSPC && code != ENOMEM && code != EFBIG)
        code = error->code = EIO;
    return code;
}

int tfs_replica_settle(struct tfs_replica *replica, struct tfs_batch_id batch_id, uint64_t version,
                       struct tfs_error *error)
{
    struct tfs_command outcome = {
        .kind = TFS_COMMAND_OUTCOME, .batch_id = batch_id, .version = version};
    struct tfs_verdict verdict;
    int code = tfs_replica_propose(replica, &outcome, NULL, &verdict, error);
    if (code == 0 || version != 0)
        return code;
    /* So a full disk, which is what refused the batch, does not also keep readers waiting. */
    tfs_tablet_forget(replica->tablet, batch_id);
    return 0;
}

/* Without the entry the promise still holds while this process lives, and afterwards unless the
 * clock is set back. So a log that is full, or has failed, does not stop reads. */
static void log_bound(struct tfs_replica *replica, uint64_t version)
{
    int64_t now_us = tfs_wall_us(replica->runtime);
    struct tfs_command fence = {.kind = TFS_COMMAND_FENCE};
    fence.version = (uint64_t)(TFS_MAX(now_us, (int64_t)version) + FENCE_AHEAD_US);
    struct tfs_verdict verdict;
    struct tfs_error error;
    tfs_lock(&replica->log_lock);
    if (replica->group != NULL && tfs_tablet_safe_version(replica->tablet) < version)
        tfs_replica_propose(replica, &fence, NULL, &verdict, &error);
    tfs_unlock(&replica->log_lock);
}

int tfs_replica_fence(struct tfs_replica *replica, uint64_t version, struct tfs_error *error)
{
    tfs_fence_raise(&replica->fence, version);
    if (tfs_tablet_safe_version(replica->tablet) < version)
        log_bound(replica, version);
    return tfs_tablet_await(replica->tablet, version, error);
}

int tfs_replica_report(struct tfs_replica *replica, struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    tfs_lock(&replica->log_lock);
    uint64_t index = tfs_tablet_saved_stamp(replica->tablet, &stamp);
    int code = tfs_buffer_check(&stamp, error);
    if (code == 0 && replica->group != NULL && index > replica->reported_index)
        code = tfs_group_snapshot_taken(replica->group, tfs_buffer_slice(&stamp), error);
    if (code == 0)
        replica->reported_index = index;
    tfs_unlock(&replica->log_lock);
    tfs_buffer_destroy(&stamp);
    return code;
}

struct tfs_group_status tfs_replica_log_status(struct tfs_replica *replica)
{
    struct tfs_group_status status = {0};
    tfs_lock(&replica->log_lock);
    if (replica->group != NULL)
        status = tfs_group_status(replica->group);
    tfs_unlock(&replica->log_lock);
    return status;
}

int tfs_replica_read_log(struct tfs_replica *replica,
                         int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                         void *context, struct tfs_error *error)
{
    tfs_lock(&replica->log_lock);
    int code = replica->group == NULL ? 0 : tfs_group_read(replica->group, visit, context, error);
    tfs_unlock(&replica->log_lock);
    return code;
}
