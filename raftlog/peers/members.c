/* Changing who the voters are. Each configuration differs from the last in one member. A leader
 * never removes itself, so the library's sole voter, which needs no election, is always the last
 * leader. */
#include "raftlog/group/group.h"

#include <inttypes.h>

static bool is_wanted(const struct tfs_group *group, uint64_t server_id)
{
    return tfs_voters_include(&group->peers.target, server_id);
}

static bool is_lost(const struct tfs_group *group, uint64_t server_id)
{
    const struct tfs_voters *target = &group->peers.target;
    for (size_t i = 0; i < target->lost_count; i++)
        if (target->lost_ids[i] == server_id)
            return true;
    return false;
}

static bool is_failing(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return peer->regressed || !tfs_peer_is_reachable(group, peer);
}

/* Every voter of `next` must hold the present configuration, but for failed ones that are on their
 * way out, and a majority of them must be answering. */
static bool is_safe(struct tfs_group *group, const struct tfs_membership *next)
{
    size_t voters = 0;
    size_t ready = 0;
    for (size_t i = 0; i < next->count; i++) {
        if (!next->items[i].votes)
            continue;
        const struct tfs_peer *peer = tfs_peers_find(&group->peers, next->items[i].id);
        bool matches = peer == NULL || tfs_core_match_index(&group->core, peer->id) >= next->index;
        bool fails = peer != NULL && is_failing(group, peer);
        if (!matches && (!fails || is_wanted(group, peer->id)))
            return false;
        voters++;
        ready += matches && !fails;
    }
    return ready > voters / 2;
}

static bool can_promote(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return tfs_peer_is_near(group, peer) &&
           peer->acked_index >= tfs_core_configuration_index(&group->core);
}

/* Two voters stop if either does, so a sole voter waits until it can go straight on to three. */
static bool is_time_to_promote(const struct tfs_group *group)
{
    const struct tfs_peers *peers = &group->peers;
    size_t voters = tfs_peers_voters(peers);
    for (size_t i = 0; i < peers->count && voters == 1; i++)
        if (tfs_peer_is_reachable(group, &peers->items[i]) && !can_promote(group, &peers->items[i]))
            return false;
    return voters <= peers->target.count;
}

static bool has_ready_learner(const struct tfs_group *group)
{
    for (size_t i = 0; i < group->peers.count; i++) {
        const struct tfs_peer *peer = &group->peers.items[i];
        if (!peer->votes && is_wanted(group, peer->id) && can_promote(group, peer))
            return true;
    }
    return false;
}

/* A learner that has lost its state starts again, because the library never lowers a match. A voter
 * that is only silent stays until another has its place: it may return, and without it the loss of
 * one disk would end the group. One that is lost goes just before that, since it would make four
 * voters of which none of the other three could be spared. */
static bool is_dead_weight(const struct tfs_group *group, const struct tfs_peer *peer)
{
    if (peer->votes)
        return !is_wanted(group, peer->id) && is_failing(group, peer) &&
               (peer->regressed || (is_lost(group, peer->id) && has_ready_learner(group)) ||
                tfs_peers_voters(&group->peers) > group->peers.target.count);
    return !is_wanted(group, peer->id) || peer->regressed;
}

static bool is_surplus(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return !is_wanted(group, peer->id) &&
           tfs_peers_voters(&group->peers) > group->peers.target.count;
}

/* These three change `members` and return true, if such a step is due and safe. */

static bool remove_one(struct tfs_group *group, struct tfs_membership *members,
                       bool (*is_due)(const struct tfs_group *, const struct tfs_peer *))
{
    for (size_t i = 0; i < members->count; i++) {
        const struct tfs_peer *peer = tfs_peers_find(&group->peers, members->items[i].id);
        if (peer == NULL || !is_due(group, peer))
            continue;
        struct tfs_membership next = *members;
        next.items[i] = next.items[--next.count];
        if (is_safe(group, &next)) {
            *members = next;
            return true;
        }
    }
    return false;
}

static bool add_one(struct tfs_group *group, struct tfs_membership *members)
{
    const struct tfs_voters *target = &group->peers.target;
    for (size_t i = 0; i < target->count && members->count < TFS_MAX_GROUP_SIZE; i++) {
        uint64_t id = target->ids[i];
        if (id == group->raftlog->server_id || tfs_peers_find(&group->peers, id) != NULL)
            continue;
        if (!is_safe(group, members))
            return false;
        members->items[members->count++] = (struct tfs_group_member){.id = id};
        return true;
    }
    return false;
}

static bool promote_one(struct tfs_group *group, struct tfs_membership *members)
{
    for (size_t i = 0; i < members->count && is_time_to_promote(group); i++) {
        const struct tfs_peer *peer = tfs_peers_find(&group->peers, members->items[i].id);
        if (peer == NULL || peer->votes || !is_wanted(group, peer->id) || !can_promote(group, peer))
            continue;
        members->items[i].votes = true;
        if (is_safe(group, members))
            return true;
        members->items[i].votes = false;
    }
    return false;
}

/* Without memory the step is taken later. */
static void propose(struct tfs_group *group, const struct tfs_membership *members)
{
    struct tfs_error ignored;
    struct tfs_buffer bytes = {0};
    tfs_configuration_encode(&bytes, members);
    struct tfs_record entry = {TFS_RECORD_CONFIGURATION, group->id,
                               .data = tfs_buffer_slice(&bytes)};
    struct tfs_held *held = bytes.failed ? NULL : tfs_held_copy(&entry);
    if (held != NULL && tfs_core_submit(&group->core, &held->record, &ignored) == 0) {
        tfs_save_held(group, held);
        tfs_peers_update(group);
    }
    tfs_held_release(held);
    tfs_buffer_destroy(&bytes);
}

static void hand_over_if_last(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (is_wanted(group, group->raftlog->server_id) ||
        tfs_peers_voters(peers) <= peers->target.count)
        return;
    for (size_t i = 0; i < peers->target.count; i++) {
        const struct tfs_peer *heir = tfs_peers_find(peers, peers->target.ids[i]);
        if (heir != NULL && heir->votes && tfs_lead_hand_over(group, heir))
            return;
    }
}

static bool are_exactly(const struct tfs_membership *members, const struct tfs_voters *voters)
{
    for (size_t i = 0; i < members->count; i++)
        if (!members->items[i].votes || !tfs_voters_include(voters, members->items[i].id))
            return false;
    return members->count == voters->count;
}

/* Until its barrier commits, a leader cannot rule out an earlier leader's change. */
static bool is_settled(const struct tfs_group *group, const struct tfs_membership *members)
{
    return members->committed && group->core.committed_index >= group->core.barrier_index;
}

void tfs_members_advance(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    if (peers->target.count == 0 || peers->heir_id != 0)
        return;
    struct tfs_membership members = tfs_core_members(&group->core);
    if (!is_settled(group, &members))
        return;
    /* A newcomer that has the place of an earlier replica hears nothing until this is renewed. */
    bool outdated = members.revision < peers->target.revision;
    members.revision = TFS_MAX(members.revision, peers->target.revision);
    if (are_exactly(&members, &peers->target))
        peers->target.count = 0;
    else if (remove_one(group, &members, is_dead_weight) || add_one(group, &members) ||
             remove_one(group, &members, is_surplus) || promote_one(group, &members) ||
             (outdated && is_safe(group, &members)))
        propose(group, &members);
    else
        hand_over_if_last(group);
}

static bool has_become(const struct tfs_group *group, const struct tfs_voters *voters)
{
    struct tfs_membership members = tfs_core_members(&group->core);
    return is_settled(group, &members) && are_exactly(&members, voters);
}

static int set_voters(struct tfs_group *group, const struct tfs_voters *voters, int64_t deadline_us,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_leads(group, error));
    if (has_become(group, voters) && group->peers.target.count == 0)
        return 0;
    if (group->alone) {
        TFS_TRY(tfs_peers_join(group, error));
        TFS_TRY(tfs_group_check_leads(group, error));
    }
    uint64_t term = group->peers.led_term;
    group->peers.target = *voters;
    tfs_peers_settle(group);
    tfs_peering_flush(group->raftlog->network);
    while (!has_become(group, voters)) {
        if (tfs_monotonic_us(group->raftlog->runtime) >= deadline_us)
            return tfs_fail(error, EINPROGRESS, "group %" PRIu64 " is changing its voters",
                            group->id);
        tfs_wait_until(&group->lock, deadline_us);
        TFS_TRY(tfs_group_check_term(group, term, error));
    }
    return 0;
}

int tfs_group_set_voters(struct tfs_group *group, struct tfs_voters voters, int64_t deadline_us,
                         struct tfs_error *error)
{
    TFS_TRY(tfs_voters_check(&voters, error));
    tfs_lock(&group->lock);
    int code = set_voters(group, &voters, deadline_us, error);
    tfs_unlock(&group->lock);
    return code;
}

struct tfs_membership tfs_group_members(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    struct tfs_membership members = tfs_core_members(&group->core);
    for (size_t i = 0; i < members.count && tfs_core_leading_term(&group->core) != 0; i++) {
        struct tfs_group_member *member = &members.items[i];
        const struct tfs_peer *peer = tfs_peers_find(&group->peers, member->id);
        member->reachable = peer == NULL || !is_failing(group, peer);
        member->lag = group->core.last_index - tfs_core_match_index(&group->core, member->id);
    }
    tfs_unlock(&group->lock);
    return members;
}
