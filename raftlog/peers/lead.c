/* Choosing who leads: standing at once, and handing over. */
#include "raftlog/group/group.h"

#include <inttypes.h>

static void stand(struct tfs_group *group)
{
    struct tfs_error error;
    if (tfs_core_stand(&group->core, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
}

void tfs_group_stand(struct tfs_group *group)
{
    if (group->alone)
        return;
    tfs_lock(&group->lock);
    if (tfs_peers_active(group) && group->core.raft.state == RAFT_FOLLOWER &&
        tfs_core_leader(&group->core) == 0 && group->peers.snapshot == NULL) {
        group->core.eager_until_ms = group->core.now_ms + (uint64_t)2 * TFS_ELECTION_MS;
        stand(group);
    }
    tfs_unlock(&group->lock);
    tfs_peering_flush(group->raftlog->network);
}

void tfs_lead_greet(struct tfs_group *group, const struct tfs_message *message)
{
    (void)message;
    if (tfs_core_is_eager(&group->core))
        stand(group);
}

/* Proposers wait during a handover, so one that fails is followed by as long a time without. */
bool tfs_lead_hand_over(struct tfs_group *group, const struct tfs_peer *heir)
{
    struct tfs_peers *peers = &group->peers;
    if (peers->heir_id != 0)
        return peers->heir_id == heir->id;
    if (!tfs_peer_is_near(group, heir) ||
        group->core.now_ms - peers->handover_ms < (uint64_t)2 * TFS_ELECTION_MS)
        return false;
    peers->heir_id = heir->id;
    peers->handover_ms = group->core.now_ms;
    peers->invited = false;
    return true;
}

/* The library's own transfer can invite an heir that is still behind, and then only times out. */
void tfs_lead_invite(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    const struct tfs_peer *heir = tfs_peers_find(peers, peers->heir_id);
    uint64_t last = group->core.last_index;
    if (heir == NULL || peers->invited || heir->acked_index != last || group->proposals != NULL)
        return;
    struct tfs_message invitation = tfs_peers_message(group, TFS_MESSAGE_TAKE_OVER, heir->id);
    invitation.index = last;
    invitation.log_term = tfs_group_term_at(group, last);
    tfs_peering_post(group->raftlog->network, &invitation);
    peers->invited = true;
}

void tfs_lead_tick(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    peers->invited = false;
    if (peers->heir_id != 0 && group->core.now_ms - peers->handover_ms >= TFS_ELECTION_MS) {
        peers->heir_id = 0;
        tfs_wake_all(&group->lock);
    }
}

static int transfer(struct tfs_group *group, uint64_t server_id, int64_t deadline_us,
                    struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_leads(group, error));
    if (server_id == group->raftlog->server_id)
        return 0;
    const struct tfs_peer *heir = tfs_peers_find(&group->peers, server_id);
    if (heir == NULL || !heir->votes)
        return tfs_fail(error, EINVAL, "server %" PRIu64 " is no voter of group %" PRIu64,
                        server_id, group->id);
    uint64_t term = group->peers.led_term;
    bool begun = tfs_lead_hand_over(group, heir);
    tfs_peers_settle(group);
    tfs_peering_flush(group->raftlog->network);
    while (begun && group->peers.heir_id == server_id) {
        TFS_TRY(tfs_group_check_term(group, term, error));
        if (tfs_monotonic_us(group->raftlog->runtime) >= deadline_us)
            return tfs_fail(error, EINPROGRESS, "group %" PRIu64 " is changing its leader",
                            group->id);
        tfs_wait_until(&group->lock, deadline_us);
    }
    if (group->peers.led_term != term)
        return 0;
    return tfs_fail(error, EAGAIN, "server %" PRIu64 " cannot take over group %" PRIu64 " now",
                    server_id, group->id);
}

int tfs_group_transfer(struct tfs_group *group, uint64_t server_id, int64_t deadline_us,
                       struct tfs_error *error)
{
    tfs_lock(&group->lock);
    int code = transfer(group, server_id, deadline_us, error);
    tfs_unlock(&group->lock);
    return code;
}
