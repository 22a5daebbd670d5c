/* A group's peers, and what must follow each step of its core. */
#include "raftlog/group/group.h"

#include <stdlib.h>

int tfs_peers_open(struct tfs_group *group, struct tfs_error *error)
{
    const struct raft_configuration *voters = &group->core.raft.configuration;
    const struct tfs_machine *machine = group->machine;
    struct tfs_peers *peers = &group->peers;
    if (voters->n == 1)
        return 0;
    if (group->raftlog->network == NULL)
        return tfs_fail(error, ENOTSUP, "it has %u voters, and this server is in no cluster",
                        voters->n);
    if (machine->give == NULL || machine->install == NULL)
        return tfs_fail(error, ENOTSUP,
                        "it has %u voters, and its state cannot be copied between servers",
                        voters->n);
    for (unsigned i = 0; i < voters->n; i++)
        if (voters->servers[i].id != group->raftlog->server_id)
            peers->items[peers->count++] = (struct tfs_peer){.id = voters->servers[i].id};
    peers->tail.totals = &group->raftlog->network->totals;
    peers->queued_term = raft_current_term(&group->core.raft);
    peers->queued_vote = raft_voted_for(&group->core.raft);
    return 0;
}

void tfs_peers_close(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (peers->count == 0)
        return;
    tfs_lock(&group->lock);
    peers->closing = true;
    tfs_unlock(&group->lock);
    for (size_t i = 0; i < TFS_WORK_KINDS; i++)
        tfs_pool_withdraw(&group->raftlog->network->pools[i], &peers->jobs[i]);
    tfs_tail_destroy(&peers->tail);
    tfs_follow_release(group);
    free(peers->bulk.items);
}

/* A paused leader falls silent, so that a server with room takes over. */
bool tfs_peers_active(const struct tfs_group *group)
{
    return !group->failed && !group->peers.closing && group->peers.pause_code == 0;
}

/* A server that forgot its term or vote could help elect two leaders. */
static void send_once_vote_is_durable(struct tfs_group *group)
{
    struct tfs_messages *outgoing = &group->core.outgoing;
    if (group->peers.unsaved_votes > 0)
        return;
    for (size_t i = 0; i < outgoing->count; i++) {
        outgoing->items[i].group_id = group->id;
        tfs_send_route(group, &outgoing->items[i]);
    }
    outgoing->count = 0;
}

static void evict(struct tfs_group *group)
{
    uint64_t unwanted = group->applied_index;
    for (size_t i = 0; i < group->peers.count && tfs_core_leading_term(&group->core) != 0; i++) {
        const struct tfs_peer *peer = &group->peers.items[i];
        uint64_t match = tfs_core_match_index(&group->core, peer->id);
        if (match < unwanted && tfs_send_reaches(group, peer))
            unwanted = match;
    }
    tfs_tail_evict(&group->peers.tail, unwanted, group->core.persisted_index);
}

static void ask_for_work(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    bool can_apply = peers->snapshot != NULL
                         ? peers->unsaved_votes == 0
                         : group->applied_index < tfs_core_applicable_index(&group->core);
    bool wanted[] = {
        [TFS_WORK_SAVE] = !group->failed && peers->tail.unsaved != NULL && peers->pause_code == 0,
        [TFS_WORK_SEND] = !group->failed && peers->bulk.count > 0,
        [TFS_WORK_APPLY] =
            (!group->failed && can_apply) || group->told_term != tfs_group_serving_term(group),
    };
    for (size_t i = 0; i < TFS_WORK_KINDS; i++)
        if (wanted[i])
            tfs_pool_ask(&group->raftlog->network->pools[i], &peers->jobs[i]);
}

void tfs_peers_settle(struct tfs_group *group)
{
    if (group->peers.count == 0 || group->peers.closing)
        return;
    tfs_save_held(group, NULL);
    if (!group->failed)
        send_once_vote_is_durable(group);
    evict(group);
    ask_for_work(group);
    tfs_wake_all(&group->lock);
}
