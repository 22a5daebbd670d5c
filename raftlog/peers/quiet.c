/* Idle groups rest: they take no ticks, so their clocks stop and they send no heartbeats. Servers
 * exchange beats instead. A group wakes when a server that it relies on falls silent, comes back or
 * begins an epoch, as it does whenever a replica there stops without the server. */
#include "raftlog/group/group.h"

static bool has_chores(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    return !tfs_peers_active(group) || peers->tail.unsaved != NULL || peers->snapshot != NULL ||
           peers->retry_ms != 0;
}

static bool is_idle(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    if (has_chores(group) || group->core.committed_index != group->core.last_index ||
        peers->target.count > 0 || peers->heir_id != 0 || tfs_fence_is_pending(group))
        return false;
    for (const struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++)
        if (peer->acked_index != group->core.last_index && !peer->contact->silent)
            return false;
    return true;
}

void tfs_quiet_tick(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (!is_idle(group))
        return;
    for (struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        if (peer->hushed_index == group->core.last_index || peer->contact->silent)
            continue;
        struct tfs_message hush = tfs_peers_message(group, TFS_MESSAGE_HUSH, peer->id);
        hush.index = group->core.last_index;
        hush.mark = group->raftlog->network->epoch;
        tfs_replicate_announce(group, peer);
        tfs_peering_post(group->raftlog->network, &hush);
        peers->has_hushed = true;
    }
}

void tfs_quiet_answer(struct tfs_group *group, const struct tfs_message *message)
{
    const struct tfs_core *core = &group->core;
    const struct tfs_peer *leader = tfs_peers_find(&group->peers, message->peer);
    if (leader == NULL || tfs_core_leader(core) != leader->id ||
        message->term != raft_current_term(&core->raft) ||
        message->mark != leader->contact->epoch || message->index != core->last_index ||
        message->index != core->committed_index || leader->contact->silent || has_chores(group))
        return;
    /* The news would wake this replica again, and its leader would rest without knowing. */
    if (leader->contact->unsettled)
        return;
    struct tfs_message reply = *message;
    reply.kind = TFS_MESSAGE_HUSHED;
    tfs_peering_post(group->raftlog->network, &reply);
    group->peers.hushed_term = message->term;
    tfs_quiet_review(group);
}

void tfs_quiet_confirm(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_peer *peer = tfs_peers_answering(group, message);
    if (peer == NULL || message->mark != group->raftlog->network->epoch)
        return;
    peer->hushed_index = message->index;
    tfs_quiet_review(group);
}

void tfs_quiet_hear(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_peer *peer = tfs_peers_find(&group->peers, message->peer);
    if (peer != NULL)
        peer->hushed_index = 0;
    if (message->peer == tfs_core_leader(&group->core))
        group->peers.hushed_term = 0;
}

void tfs_quiet_take_news(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    bool concerns_leader = group->raftlog->network->epoch_is_new;
    for (const struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        concerns_leader |= peer->contact->has_news;
        if (!peer->contact->has_news || peer->id != tfs_core_leader(&group->core))
            continue;
        /* The silence that it slept through counts against its leader. */
        if (peer->contact->silent && group->resting)
            group->core.now_ms += TFS_ELECTION_MS;
        peers->hushed_term = 0;
    }
    for (size_t i = 0; i < peers->count && concerns_leader; i++)
        peers->items[i].hushed_index = 0;
    tfs_quiet_review(group);
}

static bool followers_rest(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    size_t votes = 1;
    for (const struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        bool rests = peer->hushed_index == group->core.last_index;
        if (!rests && !peer->contact->silent)
            return false;
        votes += rests && peer->votes;
    }
    return votes > tfs_peers_voters(peers) / 2;
}

void tfs_quiet_review(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (peers->has_hushed && (peers->led_term == 0 || !tfs_peers_active(group))) {
        peers->has_hushed = false;
        group->raftlog->network->epoch_ended = true;
    }
    if (peers->led_term != 0)
        group->resting = followers_rest(group) && is_idle(group);
    else
        group->resting = peers->hushed_term == raft_current_term(&group->core.raft) &&
                         tfs_core_leader(&group->core) != 0 && !has_chores(group);
}
