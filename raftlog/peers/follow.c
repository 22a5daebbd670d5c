/* The one job that changes a replicated machine, so an install never meets an apply. */
#include "raftlog/group/group.h"

#include <inttypes.h>

enum {
    MAX_INSTALLS = 2, /* fewer than the threads that apply, so other groups go on */
    WAITING_SNAPSHOT_BYTES = 16 * 1024 * 1024,
    BACKLOG_ENTRIES = 4096,
    BACKLOG_BYTES = 32 * 1024 * 1024,
};

bool tfs_follow_is_behind(struct tfs_group *group)
{
    uint64_t index = TFS_MAX(group->applied_index, group->core.snapshot_index);
    uint64_t last = tfs_core_applicable_index(&group->core);
    if (last > index + BACKLOG_ENTRIES)
        return true;
    size_t bytes = 0;
    while (index < last && bytes <= BACKLOG_BYTES)
        bytes += tfs_group_outline(group, ++index).data.size;
    return bytes > BACKLOG_BYTES;
}

bool tfs_follow_accept(struct tfs_group *group, struct tfs_held *snapshot, uint64_t sender_id)
{
    struct tfs_peering *network = group->raftlog->network;
    if (network->snapshot_bytes > WAITING_SNAPSHOT_BYTES)
        return false;
    network->snapshot_bytes += snapshot->record.data.size;
    group->peers.snapshot = snapshot;
    group->peers.snapshot_sender = sender_id;
    return true;
}

void tfs_follow_release(struct tfs_group *group)
{
    if (group->peers.snapshot != NULL)
        group->raftlog->network->snapshot_bytes -= group->peers.snapshot->record.data.size;
    tfs_held_release(group->peers.snapshot);
    group->peers.snapshot = NULL;
}

/* The log must never be in an earlier term than the machine. */
bool tfs_follow_can_install(const struct tfs_group *group)
{
    return group->peers.unsaved_votes == 0 && group->raftlog->network->installs < MAX_INSTALLS;
}

/* Without the group's lock. */
static int install_in_machine(struct tfs_group *group, struct tfs_stamp *stamp,
                              struct tfs_error *error)
{
    struct tfs_cursor body = tfs_cursor_of(group->peers.snapshot->record.data);
    struct tfs_slice stamp_bytes = tfs_cursor_slice(&body);
    TFS_TRY(tfs_stamp_decode(stamp_bytes, stamp, error));
    TFS_TRY(group->machine->install(group->machine, group->peers.snapshot_sender, stamp_bytes,
                                    tfs_cursor_slice(&body), error));
    group->configuration_index = stamp->configuration_index;
    group->configuration.size = 0;
    tfs_buffer_put(&group->configuration, stamp->configuration.data, stamp->configuration.size);
    return group->configuration.failed ? tfs_fail(error, EIO, "out of memory") : 0;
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
            "group %" PRIu64 " cannot install the snapshot from server %" PRIu64
            ", and will retry: %s; if this goes on, check both servers' disks",
            group->id, peers->snapshot_sender, error->message);
    return 0;
}

/* A machine that lacks room has changed nothing, and is asked again after a while. */
static int apply_or_wait(struct tfs_group *group, struct tfs_error *error)
{
    struct tfs_peers *peers = &group->peers;
    int code = tfs_group_apply_committed(group, error);
    if (code == ENOSPC && peers->retry_ms == 0)
        tfs_log(group->raftlog->runtime, TFS_LOG_WARNING,
                "group %" PRIu64 " waits for room: %s; it goes on once you free some disk",
                group->id, error->message);
    peers->retry_ms = code == ENOSPC ? group->core.now_ms + TFS_ELECTION_MS : 0;
    if (code != ENOSPC)
        return code;
    tfs_peers_make_way(group);
    return 0;
}

static int advance(struct tfs_group *group, struct tfs_error *error)
{
    if (group->failed || group->peers.closing)
        return 0;
    if (group->peers.snapshot == NULL)
        return apply_or_wait(group, error);
    if (!tfs_follow_can_install(group))
        return 0;
    struct tfs_peering *network = group->raftlog->network;
    int code = ++network->installs <= MAX_INSTALLS ? install_then_deliver(group, error) : 0;
    network->installs--;
    return code;
}

bool tfs_follow_wants_snapshot(const struct tfs_group *group)
{
    return group->core.snapshot_index < group->peers.private_index && group->peers.count > 0 &&
           group->core.now_ms - group->peers.asked_ms >= TFS_ELECTION_MS;
}

static void follow(struct tfs_group *group)
{
    struct tfs_error error;
    tfs_group_tell(group);
    if (tfs_follow_wants_snapshot(group)) {
        group->peers.asked_ms = group->core.now_ms;
        tfs_unlock(&group->lock);
        group->machine->snapshot(group->machine);
        tfs_lock(&group->lock);
    }
    if (advance(group, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
    /* Only this job knows that it is not in the machine. */
    if (tfs_peers_can_part(group))
        tfs_peers_part(group);
}

void tfs_follow_run(struct tfs_job **jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tfs_group *group = tfs_group_of(jobs[i], TFS_WORK_APPLY);
        tfs_lock(&group->lock);
        if (!group->alone)
            follow(group);
        tfs_unlock(&group->lock);
        tfs_peering_flush(group->raftlog->network);
    }
}
