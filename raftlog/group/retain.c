/* Which entries a group holds, and when it lets go of them. */
#include "raftlog/group/group.h"

#include <inttypes.h>

struct tfs_record tfs_group_outline(struct tfs_group *group, uint64_t index)
{
    const struct tfs_held *held = tfs_tail_find(&group->peers.tail, index);
    return held != NULL ? held->record : tfs_wal_peek(group->log, index);
}

uint64_t tfs_group_term_at(struct tfs_group *group, uint64_t index)
{
    if (index == group->core.snapshot_index)
        return group->core.snapshot_term;
    return index == 0 ? 0 : tfs_group_outline(group, index).term;
}

uint64_t tfs_group_last_command(struct tfs_group *group, uint64_t index)
{
    /* Entry 1 is a configuration, and may not be written yet. */
    for (; index > TFS_MAX(group->core.snapshot_index, 1); index--)
        if (tfs_group_outline(group, index).kind == TFS_RECORD_COMMAND)
            return index;
    return 0;
}

static uint64_t choose_floor(struct tfs_group *group, uint64_t snapshot_index, uint64_t segment)
{
    const struct tfs_peers *peers = &group->peers;
    if (peers->count == 0 || peers->everywhere_index >= snapshot_index)
        return snapshot_index;
    /* An append names the term of the entry before it. */
    uint64_t floor = TFS_MAX(peers->everywhere_index, 1) - 1;
    floor = TFS_MAX(floor, TFS_MAX(group->core.floor_index, peers->private_index));
    uint64_t too_old = tfs_wal_last_in(group->log, segment);
    return TFS_MIN(TFS_MAX(floor, too_old), snapshot_index);
}

static int move_floor(struct tfs_group *group, uint64_t index, uint64_t term, uint64_t segment,
                      struct tfs_error *error)
{
    uint64_t floor = choose_floor(group, index, segment);
    if (index > group->core.snapshot_index || floor > group->core.floor_index) {
        bool rises = floor > group->core.floor_index;
        TFS_TRY(tfs_core_snapshot(&group->core, index, term, floor, error));
        if (rises)
            tfs_wal_release(group->log, floor);
    }
    group->retains = floor < index;
    return 0;
}

void tfs_group_release(struct tfs_group *group, uint64_t segment)
{
    struct tfs_error error;
    if (move_floor(group, group->core.snapshot_index, group->core.snapshot_term, segment, &error) !=
        0)
        tfs_group_end(group, &error);
}

static int take_snapshot(struct tfs_group *group, const struct tfs_stamp *stamp,
                         struct tfs_error *error)
{
    if (stamp->index <= group->core.snapshot_index)
        return 0;
    /* One that is being installed is reported when that is done. */
    if (stamp->index > tfs_core_applicable_index(&group->core))
        return group->peers.snapshot != NULL
                   ? 0
                   : tfs_fail(error, EINVAL, "entry %" PRIu64 " is not committed", stamp->index);
    uint64_t segment = tfs_wal_excess(group->raftlog->wal, group->raftlog->retained_bytes);
    return move_floor(group, stamp->index, stamp->term, segment, error);
}

int tfs_group_snapshot_taken(struct tfs_group *group, struct tfs_slice stamp,
                             struct tfs_error *error)
{
    struct tfs_stamp decoded;
    TFS_TRY(tfs_stamp_decode(stamp, &decoded, error));
    tfs_lock(&group->lock);
    int code = take_snapshot(group, &decoded, error);
    tfs_unlock(&group->lock);
    return code;
}
