/* A group's list of peers, and its passage between being alone and having some. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <stdlib.h>

static int check_can_share(const struct tfs_group *group, struct tfs_error *error)
{
    if (group->raftlog->network == NULL)
        return tfs_fail(error, ENOTSUP, "it spans several servers, and this one is in no cluster");
    if (group->machine->give == NULL || group->machine->install == NULL)
        return tfs_fail(error, ENOTSUP,
                        "it spans several servers, and its state cannot be copied between them");
    return 0;
}

static void take_up_tail(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    peers->tail.totals = &group->raftlog->network->totals;
    peers->queued_term = raft_current_term(&group->core.raft);
    peers->queued_vote = raft_voted_for(&group->core.raft);
}

int tfs_peers_open(struct tfs_group *group, struct tfs_error *error)
{
    TFS_TRY(check_can_share(group, error));
    take_up_tail(group);
    tfs_peers_update(group);
    /* A sole voter that has learners may have been alone until it added them. */
    if (tfs_core_leading_term(&group->core) != 0)
        group->peers.private_index =
            tfs_group_last_command(group, tfs_core_configuration_index(&group->core));
    return 0;
}

void tfs_peers_begin(struct tfs_group *group)
{
    if (group->alone)
        return;
    tfs_lock(&group->lock);
    for (size_t i = 0; i < group->peers.count && group->unwritten; i++) {
        struct tfs_message opened =
            tfs_peers_message(group, TFS_MESSAGE_OPENED, group->peers.items[i].id);
        tfs_peering_post(group->raftlog->network, &opened);
    }
    tfs_peers_settle(group);
    tfs_unlock(&group->lock);
    tfs_peering_flush(group->raftlog->network);
}

static void let_go(struct tfs_group *group, struct tfs_peer *peer)
{
    tfs_peer_rewind(peer, 0);
    tfs_contact_let_go(group->raftlog->network, peer->contact);
}

void tfs_peers_close(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (peers->tail.totals == NULL)
        return;
    tfs_lock(&group->lock);
    peers->closing = true;
    tfs_unlock(&group->lock);
    for (size_t i = 0; i < TFS_WORK_KINDS; i++)
        tfs_pool_withdraw(&group->raftlog->network->pools[i], &peers->jobs[i]);
    if (peers->count > 0)
        group->raftlog->network->epoch_ended = true;
    for (size_t i = 0; i < peers->count; i++)
        let_go(group, &peers->items[i]);
    tfs_tail_destroy(&peers->tail);
    tfs_follow_release(group);
    free(peers->bulk.items);
}

int tfs_peers_join(struct tfs_group *group, struct tfs_error *error)
{
    if (check_can_share(group, error) != 0)
        return tfs_context(error, "group %" PRIu64, group->id);
    while (group->alone && (group->proposals != NULL || group->applying)) {
        group->leaving = true;
        tfs_wait(&group->lock);
    }
    group->leaving = false;
    tfs_wake_all(&group->lock);
    TFS_TRY(tfs_group_check_alive(group, error));
    if (!group->alone)
        return 0;
    /* A proposal that failed with the log has left an entry that is nowhere. */
    if (group->core.persisted_index != group->core.last_index)
        return tfs_fail(error, EIO, "the log of group %" PRIu64 " has failed", group->id);
    take_up_tail(group);
    group->peers.private_index = tfs_group_last_command(group, group->core.last_index);
    group->resting = group->alone = false;
    tfs_peers_update(group);
    return 0;
}

bool tfs_peers_are_gone(const struct tfs_group *group)
{
    return group->peers.count == 0 && group->peers.target.count == 0 && group->peers.led_term != 0;
}

bool tfs_peers_can_part(const struct tfs_group *group)
{
    return tfs_peers_are_gone(group) && tfs_peers_active(group) && group->proposals == NULL &&
           group->peers.tail.unsaved == NULL && group->applied_index == group->core.last_index &&
           group->told_term == group->peers.led_term;
}

void tfs_peers_part(struct tfs_group *group)
{
    group->resting = group->alone = true;
    tfs_wake_all(&group->lock);
}

static struct tfs_peer fresh_peer(const struct tfs_group *group, struct tfs_contact *contact,
                                  bool votes)
{
    return (struct tfs_peer){contact->server_id, votes, contact, .heard_ms = group->core.now_ms,
                             .probe_index = UINT64_MAX};
}

static void follow_leadership(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    uint64_t term = tfs_core_leading_term(&group->core);
    if (term == peers->led_term)
        return;
    peers->led_term = term;
    peers->target.count = 0;
    peers->heir_id = peers->handover_ms = peers->wanted_round = 0;
    for (struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        tfs_peer_rewind(peer, 0);
        *peer = fresh_peer(group, peer->contact, peer->votes);
    }
}

static bool is_member(const struct raft_configuration *configuration, uint64_t server_id)
{
    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id == server_id)
            return true;
    return false;
}

static void admit(struct tfs_group *group, uint64_t server_id, bool votes)
{
    struct tfs_error error;
    struct tfs_peer *peer = tfs_peers_find(&group->peers, server_id);
    if (peer != NULL) {
        peer->votes = votes;
        return;
    }
    struct tfs_contact *contact = tfs_contact_use(group->raftlog->network, server_id);
    if (contact == NULL) {
        (void)tfs_no_memory(&error);
        tfs_group_end(group, &error);
        return;
    }
    group->peers.items[group->peers.count++] = fresh_peer(group, contact, votes);
    group->peers.everywhere_index = 0;
}

void tfs_peers_update(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    const struct raft_configuration *configuration = &group->core.raft.configuration;
    for (size_t i = peers->count; i-- > 0;) {
        if (!is_member(configuration, peers->items[i].id)) {
            let_go(group, &peers->items[i]);
            peers->items[i] = peers->items[--peers->count];
        }
    }
    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id != group->raftlog->server_id)
            admit(group, configuration->servers[i].id,
                  configuration->servers[i].role == RAFT_VOTER);
    follow_leadership(group);
}
