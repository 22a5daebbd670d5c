/* The read fence. A leader asks its peers whether they know of a later term. If a majority did not
 * after a read began, no other leader had committed anything by then. It trusts no clock. */
#include "raftlog/group/group.h"

#include <inttypes.h>

static bool is_confirmed(const struct tfs_peers *peers, uint64_t round)
{
    size_t votes = 1;
    for (size_t i = 0; i < peers->count; i++)
        votes += peers->items[i].votes && peers->items[i].fence_round >= round;
    return votes > tfs_peers_voters(peers) / 2;
}

static void start_round(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    struct tfs_message message = {TFS_MESSAGE_FENCE,
                                  .group_id = group->id,
                                  .term = tfs_core_leading_term(&group->core),
                                  .index = tfs_core_configuration_index(&group->core),
                                  .mark = ++peers->sent_round,
                                  .revision = group->core.revision};
    for (size_t i = 0; i < peers->count; i++) {
        message.peer = peers->items[i].id;
        if (peers->items[i].votes)
            tfs_peering_post(group->raftlog->network, &message);
    }
}

bool tfs_fence_is_pending(const struct tfs_group *group)
{
    return !is_confirmed(&group->peers, group->peers.wanted_round);
}

void tfs_fence_repeat(struct tfs_group *group)
{
    if (tfs_fence_is_pending(group) && tfs_core_leading_term(&group->core) != 0)
        start_round(group);
}

/* Readers that come while a round is out share the next one. */
static void start_round_if_none_is_out(struct tfs_group *group)
{
    if (is_confirmed(&group->peers, group->peers.sent_round))
        tfs_fence_repeat(group);
}

void tfs_fence_answer(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_message reply = *message;
    reply.kind = TFS_MESSAGE_FENCED;
    if (message->term >= raft_current_term(&group->core.raft))
        tfs_peering_post(group->raftlog->network, &reply);
}

/* Rounds begin again at a restart, and a sole voter's term does not. Its configuration differs. */
void tfs_fence_confirm(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_peer *peer = tfs_peers_answering(group, message);
    if (peer == NULL || message->mark > group->peers.sent_round ||
        message->index != tfs_core_configuration_index(&group->core))
        return;
    peer->fence_round = TFS_MAX(peer->fence_round, message->mark);
    start_round_if_none_is_out(group);
    tfs_quiet_review(group);
    tfs_wake_all(&group->lock);
}

static int await_fence(struct tfs_group *group, int64_t deadline_us, struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_leads(group, error));
    uint64_t term = tfs_core_leading_term(&group->core);
    /* Until its barrier commits, a leader does not know what earlier ones committed. */
    uint64_t index = TFS_MAX(group->core.committed_index, group->core.barrier_index);
    uint64_t round = group->peers.wanted_round = group->peers.sent_round + 1;
    start_round_if_none_is_out(group);
    tfs_quiet_review(group);
    tfs_peering_flush(group->raftlog->network);
    while (!is_confirmed(&group->peers, round) || group->applied_index < index) {
        if (tfs_monotonic_us(group->raftlog->runtime) >= deadline_us)
            return tfs_fail(error, ETIMEDOUT,
                            "group %" PRIu64 " could not confirm its leader in time", group->id);
        tfs_wait_until(&group->lock, deadline_us);
        TFS_TRY(tfs_group_check_term(group, term, error));
    }
    return 0;
}

int tfs_group_fence(struct tfs_group *group, int64_t deadline_us, struct tfs_error *error)
{
    if (group->alone)
        return 0;
    tfs_lock(&group->lock);
    int code = group->alone ? 0 : await_fence(group, deadline_us, error);
    tfs_unlock(&group->lock);
    return code;
}
