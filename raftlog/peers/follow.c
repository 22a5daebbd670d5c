/* The one job that changes a replicated machine, so an install never meets an apply. */
#include "raftlog/group/group.h"

#include <inttypes.h>

enum {
    MAX_INSTALLS = 2 /* fewer than the threads that apply, so other groups go on */
};

bool tfs_follow_accept(struct tfs_group *group, struct tfs_held *snapshot, uint64_t sender_id)
{
    if (++group->raftlog->network->installs > MAX_INSTALLS) {
        group->raftlog->network->installs--;
        return false;
    }
    group->peers.snapshot = snapshot;
    group->peers.snapshot_sender = sender_id;
    return true;
}

void tfs_follow_release(struct tfs_group *group)
{
    group->raftlog->network->installs -= group->peers.snapshot != NULL;
    tfs_held_release(group->peers.snapshot);
    group->peers.snapshot = NULL;
}

/* Without the group's lock. */
static int install_in_machine(struct tfs_group *group, struct tfs_stamp *stamp,
                              struct tfs_error *error)
{
    struct tfs_cursor body = tfs_cursor_of(group->peers.snapshot->record.data);
    struct tfs_slice stamp_bytes = tfs_cursor_slice(&body);
    TFS_TRY(tfs_stamp_decode(stamp_bytes, stamp, error));
    if (stamp->configuration_index != group->configuration_index ||
        !tfs_slice_equal(stamp->configuration, tfs_buffer_slice(&group->configuration)))
        return tfs_fail(error, EPROTO, "it has other voters");
    return group->machine->install(group->machine, group->peers.snapshot_sender, stamp_bytes,
                                   tfs_cursor_slice(&body), error);
}

/* The machine's copy is durable before the core hears of it, and so before the leader does. The
 * reset may follow at leisure: opening the group makes up for one that a crash lost. */
static int install_then_deliver(struct tfs_group *group, struct tfs_error *error)
{
    struct tfs_peers *peers = &group->peers;
    struct tfs_stamp stamp;
    tfs_unlock(&group->lock);
    int code = install_in_machine(group, &stamp, error);
    tfs_lock(&group->lock);
    if (code == 0 && !group->failed) {
        group->applied_index = stamp.index;
        if (tfs_core_installed(&group->core, peers->snapshot_sender, &stamp, error) != 0)
            code = EIO;
        else
            tfs_save_mark(group, TFS_RECORD_RESET, stamp.term, stamp.index);
    }
    tfs_follow_release(group);
    if (code == 0 || code == EIO)
        return code;
    tfs_log(group->raftlog->runtime, TFS_LOG_WARNING,
            "group %" PRIu64 " cannot install the snapshot from server %" PRIu64 ": %s", group->id,
            peers->snapshot_sender, error->message);
    return 0;
}

static int advance(struct tfs_group *group, struct tfs_error *error)
{
    if (group->failed || group->peers.closing)
        return 0;
    if (group->peers.snapshot == NULL)
        return tfs_group_apply_committed(group, error);
    /* The log must never be in an earlier term than the machine. */
    return group->peers.unsaved_votes > 0 ? 0 : install_then_deliver(group, error);
}

void tfs_follow_run(struct tfs_job **jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tfs_error error;
        struct tfs_group *group = tfs_group_of(jobs[i], TFS_WORK_APPLY);
        tfs_lock(&group->lock);
        tfs_group_tell(group);
        if (advance(group, &error) != 0)
            tfs_group_end(group, &error);
        tfs_peers_settle(group);
        tfs_unlock(&group->lock);
        tfs_peering_flush(group->raftlog->network);
    }
}
