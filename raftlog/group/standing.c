/* Whether a replica lives, and whether it leads. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_group_check_alive(const struct tfs_group *group, struct tfs_error *error)
{
    if (!group->failed)
        return 0;
    return tfs_fail(error, EIO, "group %" PRIu64 " has stopped until a restart: %s", group->id,
                    group->failure != NULL ? group->failure->message : "out of memory");
}

/* The entry is in the log whatever the cause was, so proposers hear EIO and never ENOSPC. */
void tfs_group_end(struct tfs_group *group, const struct tfs_error *cause)
{
    if (group->failed)
        return;
    group->failed = true;
    group->failure = malloc(sizeof *group->failure);
    if (group->failure != NULL)
        *group->failure = *cause;
    tfs_log(group->raftlog->runtime, TFS_LOG_ERROR,
            "group %" PRIu64 " has stopped on this server: %s; remove the cause, then restart it",
            group->id, cause->message);
}

static bool is_interrupted(const struct tfs_group *group)
{
    return group->peers.interrupted && !group->alone;
}

void tfs_group_interrupt(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    group->peers.interrupted = true;
    tfs_peers_settle(group);
    tfs_unlock(&group->lock);
}

bool tfs_group_is_alone(struct tfs_group *group)
{
    return group->alone;
}

uint64_t tfs_group_serving_term(const struct tfs_group *group)
{
    bool ready = !group->failed && group->applied_index >= group->core.barrier_index;
    return ready ? tfs_core_leading_term(&group->core) : 0;
}

int tfs_group_check_leads(const struct tfs_group *group, struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_alive(group, error));
    int pause_code = group->peers.pause_code;
    if (pause_code != 0)
        return tfs_fail(error, tfs_peers_voters(&group->peers) > 1 ? EREMOTE : pause_code,
                        "group %" PRIu64 " is paused here: %s", group->id,
                        strerrordesc_np(pause_code));
    uint64_t leader_id = is_interrupted(group) ? 0 : tfs_core_leader(&group->core);
    if (leader_id == 0)
        return tfs_fail(error, EREMOTE, "group %" PRIu64 " has no known leader", group->id);
    if (leader_id != group->raftlog->server_id)
        return tfs_fail(error, EREMOTE, "group %" PRIu64 " is led by server %" PRIu64, group->id,
                        leader_id);
    return 0;
}

int tfs_group_check_term(const struct tfs_group *group, uint64_t term, struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_alive(group, error));
    if (tfs_core_leading_term(&group->core) != term || is_interrupted(group))
        return tfs_fail(error, ENOLINK, "this server has ceased to lead group %" PRIu64, group->id);
    return 0;
}

uint64_t tfs_group_leader(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    uint64_t leader_id = tfs_peers_active(group) ? tfs_core_leader(&group->core) : 0;
    tfs_unlock(&group->lock);
    return leader_id;
}
