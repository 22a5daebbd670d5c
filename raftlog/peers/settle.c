/* What must follow each step of the core of a group that is not alone. */
#include "raftlog/group/group.h"

bool tfs_peers_active(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    return !group->failed && !peers->closing && !peers->interrupted && peers->pause_code == 0;
}

bool tfs_peers_take_proposals(struct tfs_group *group)
{
    return !tfs_tail_is_backed_up(&group->peers.tail) && group->peers.heir_id == 0 &&
           !tfs_peers_are_gone(group) && !tfs_follow_is_behind(group);
}

struct tfs_peer *tfs_peers_answering(struct tfs_group *group, const struct tfs_message *message)
{
    bool leads = message->term == tfs_core_leading_term(&group->core);
    return leads ? tfs_peers_find(&group->peers, message->peer) : NULL;
}

struct tfs_message tfs_peers_message(const struct tfs_group *group, enum tfs_message_kind kind,
                                     uint64_t server_id)
{
    return (struct tfs_message){kind,
                                0,
                                server_id,
                                group->id,
                                .term = raft_current_term(&group->core.raft),
                                .revision = group->core.revision};
}

void tfs_peers_make_way(struct tfs_group *group)
{
    struct tfs_error error;
    group->raftlog->short_of_room = true;
    if (tfs_core_leading_term(&group->core) != 0 && tfs_core_resign(&group->core, &error) != 0)
        tfs_group_end(group, &error);
}

static void route(struct tfs_group *group, struct tfs_message message)
{
    message.group_id = group->id;
    if (message.kind == TFS_MESSAGE_APPEND || message.kind == TFS_MESSAGE_SNAPSHOT) {
        tfs_replicate_route(group, &message);
        return;
    }
    /* The leader's window then closes, so a slow machine's log stops growing. */
    if (message.kind == TFS_MESSAGE_APPENDED && message.mark == 0 && tfs_follow_is_behind(group)) {
        if (message.term != group->peers.withheld.term ||
            message.index > group->peers.withheld.index)
            group->peers.withheld = message;
        message.index = 0;
    }
    tfs_peering_post(group->raftlog->network, &message);
}

/* A server that forgot its term or vote could help elect two leaders. */
static void send_once_vote_is_durable(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    struct tfs_messages *outgoing = &group->core.outgoing;
    if (peers->unsaved_votes > 0)
        return;
    for (size_t i = 0; i < outgoing->count; i++)
        route(group, outgoing->items[i]);
    outgoing->count = 0;
    if (peers->withheld.kind != 0 && !tfs_follow_is_behind(group)) {
        tfs_peering_post(group->raftlog->network, &peers->withheld);
        peers->withheld = (struct tfs_message){0};
    }
    if (peers->led_term == 0 || !tfs_peers_active(group))
        return;
    tfs_replicate(group);
    tfs_members_advance(group);
    tfs_lead_invite(group);
}

static void evict(struct tfs_group *group)
{
    uint64_t unwanted = group->applied_index;
    for (size_t i = 0; i < group->peers.count && group->peers.led_term != 0; i++) {
        const struct tfs_peer *peer = &group->peers.items[i];
        if (peer->acked_index < unwanted && tfs_peer_is_reachable(group, peer))
            unwanted = peer->acked_index;
    }
    tfs_tail_evict(&group->peers.tail, unwanted, group->core.persisted_index);
}

static bool has_work_for_machine(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    if (peers->snapshot != NULL)
        return tfs_follow_can_install(group);
    return (group->applied_index < tfs_core_applicable_index(&group->core) &&
            group->core.now_ms >= peers->retry_ms) ||
           tfs_follow_wants_snapshot(group) || tfs_peers_can_part(group);
}

void tfs_peers_ask_for_work(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    bool wanted[] = {
        [TFS_WORK_SAVE] = !group->failed && peers->tail.unsaved != NULL && peers->pause_code == 0,
        [TFS_WORK_SEND] = !group->failed && peers->bulk.count > 0,
        [TFS_WORK_APPLY] = (!group->failed && has_work_for_machine(group)) ||
                           group->told_term != tfs_group_serving_term(group),
    };
    for (size_t i = 0; i < TFS_WORK_KINDS; i++)
        if (wanted[i])
            tfs_pool_ask(&group->raftlog->network->pools[i], &peers->jobs[i]);
}

void tfs_peers_settle(struct tfs_group *group)
{
    struct tfs_core *core = &group->core;
    if (group->alone || group->peers.closing)
        return;
    if (core->owes_barrier)
        tfs_save_mark(group, TFS_RECORD_BARRIER, tfs_core_leading_term(core), core->barrier_index);
    core->owes_barrier = false;
    tfs_save_held(group, NULL);
    tfs_peers_update(group);
    if (!group->failed)
        send_once_vote_is_durable(group);
    evict(group);
    tfs_quiet_review(group);
    tfs_peers_ask_for_work(group);
    tfs_wake_all(&group->lock);
}
