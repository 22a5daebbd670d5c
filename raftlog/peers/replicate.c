/* What a leader sends to each peer. The library finds where their logs part, and asks for
 * heartbeats and snapshots. Entries are sent from here, because it would count them and not their
 * bytes, and would send them all again whenever it doubted a peer. */
#include "raftlog/group/group.h"

enum {
    BODY_BYTES = 1024 * 1024, /* an append is cut once it passes this */
    /* For all groups to one server. A group with nothing in flight may always send one append. */
    WINDOW_BYTES = 8 * 1024 * 1024,
    MAX_WAITING_MESSAGES = 4096,
    SNAPSHOT_RETRY_MS = 500,
};

bool tfs_peer_is_reachable(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return group->core.now_ms - peer->heard_ms < TFS_ELECTION_MS && !peer->contact->silent;
}

bool tfs_peer_is_near(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return tfs_peer_is_reachable(group, peer) && !peer->regressed && peer->acked_index > 0 &&
           peer->sent_index >= group->core.committed_index;
}

void tfs_peer_rewind(struct tfs_peer *peer, uint64_t index)
{
    peer->contact->flight_bytes -= peer->flight_bytes;
    peer->flight_bytes = 0;
    peer->acked_index = peer->sent_index = index;
}

void tfs_replicate_hear(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_peer *peer = tfs_peers_answering(group, message);
    if (peer == NULL || message->kind != TFS_MESSAGE_APPENDED)
        return;
    uint64_t now_ms = peer->heard_ms = group->core.now_ms;
    uint64_t match = tfs_core_match_index(&group->core, peer->id);
    if (message->mark == 0) {
        peer->regressed &= message->index < match;
        return;
    }
    peer->installing = false;
    peer->regressed |= message->mark == match;
    /* Every append that followed a lost one is rejected, and the first says it all. */
    if (message->mark > match && peer->sent_index > match &&
        now_ms - peer->rewound_ms >= TFS_HEARTBEAT_MS) {
        peer->rewound_ms = now_ms;
        tfs_peer_rewind(peer, match);
    }
}

/* One that finds no room is lost, as it might be on the way. */
static void queue(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_error ignored;
    if (group->peers.bulk.count < MAX_WAITING_MESSAGES)
        (void)TFS_PUSH(&group->peers.bulk, *message, &ignored);
}

/* The library asks again whenever a peer misses one heartbeat. */
static bool needs_snapshot(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return !peer->installing && group->core.now_ms - peer->snapshot_ms >= SNAPSHOT_RETRY_MS &&
           group->core.snapshot_index >= group->peers.private_index;
}

void tfs_replicate_route(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_peer *peer = tfs_peers_answering(group, message);
    if (peer == NULL)
        return;
    /* The library knows the term of a seed, and so takes it for an entry that it could send. */
    struct tfs_message seed = *message;
    if (message->index == 0 && group->core.snapshot_index == TFS_SEED_INDEX) {
        seed.kind = TFS_MESSAGE_SNAPSHOT;
        seed.index = TFS_SEED_INDEX;
        seed.log_term = group->core.snapshot_term;
        message = &seed;
    }
    uint64_t now_ms = group->core.now_ms;
    if (message->kind == TFS_MESSAGE_SNAPSHOT && needs_snapshot(group, peer)) {
        peer->installing = true;
        peer->snapshot_ms = now_ms;
        queue(group, message);
        return;
    }
    bool is_new_probe = message->kind == TFS_MESSAGE_APPEND &&
                        message->index != peer->probe_index &&
                        message->index != tfs_core_match_index(&group->core, peer->id);
    peer->probe_index = message->index;
    if (!is_new_probe && now_ms - peer->pulsed_ms < TFS_HEARTBEAT_MS)
        return;
    struct tfs_message heartbeat = *message;
    heartbeat.kind = TFS_MESSAGE_APPEND;
    tfs_peering_post(group->raftlog->network, &heartbeat);
    peer->pulsed_ms = now_ms;
    peer->hushed_index = 0;
}

static size_t bytes_of(struct tfs_record entry)
{
    return TFS_RECORD_PREFIX_BYTES + entry.data.size;
}

static void take_acknowledgements(struct tfs_group *group, struct tfs_peer *peer)
{
    uint64_t match = tfs_core_match_index(&group->core, peer->id);
    if (match > peer->acked_index)
        peer->moved_ms = group->core.now_ms;
    if (match >= peer->sent_index || peer->acked_index < group->core.floor_index ||
        !tfs_peer_is_reachable(group, peer))
        tfs_peer_rewind(peer, match);
    while (peer->acked_index < match) {
        size_t bytes = bytes_of(tfs_group_outline(group, ++peer->acked_index));
        peer->flight_bytes -= bytes;
        peer->contact->flight_bytes -= bytes;
    }
}

/* A sole voter restarts in the same term, so it must have sent no entry that it then lacks. */
static uint64_t last_sendable(const struct tfs_group *group)
{
    const struct tfs_core *core = &group->core;
    bool may_restart_alone = tfs_peers_voters(&group->peers) == 1 ||
                             tfs_core_configuration_index(core) > core->persisted_index;
    return may_restart_alone ? core->persisted_index : core->last_index;
}

static bool can_send_after(const struct tfs_group *group, const struct tfs_peer *peer)
{
    const struct tfs_core *core = &group->core;
    uint64_t index = peer->sent_index;
    if (index < group->peers.private_index || !tfs_peer_is_reachable(group, peer))
        return false;
    if (index == 0)
        return peer->probe_index == 0 && core->floor_index == 0;
    return index > core->floor_index || index == core->snapshot_index;
}

static struct tfs_message next_append(struct tfs_group *group, const struct tfs_peer *peer)
{
    struct tfs_message append = tfs_peers_message(group, TFS_MESSAGE_APPEND, peer->id);
    append.index = peer->sent_index;
    append.log_term = tfs_group_term_at(group, peer->sent_index);
    append.mark = group->core.committed_index;
    return append;
}

static void send_append(struct tfs_group *group, struct tfs_peer *peer, uint64_t last)
{
    struct tfs_message append = next_append(group, peer);
    size_t bytes = 0;
    for (bool full = false; !full && append.index + append.count < last;) {
        struct tfs_record entry = tfs_group_outline(group, append.index + append.count + 1);
        bool travels_alone = entry.kind == TFS_RECORD_CONFIGURATION;
        if (travels_alone && append.count > 0)
            break;
        bytes += bytes_of(entry);
        full = ++append.count == TFS_MAX_MESSAGE_ENTRIES || bytes >= BODY_BYTES || travels_alone;
    }
    if (peer->flight_bytes == 0)
        peer->moved_ms = group->core.now_ms;
    peer->sent_index += append.count;
    peer->flight_bytes += bytes;
    peer->contact->flight_bytes += bytes;
    queue(group, &append);
}

void tfs_replicate_announce(struct tfs_group *group, struct tfs_peer *peer)
{
    struct tfs_message notice = tfs_peers_message(group, TFS_MESSAGE_COMMITTED, peer->id);
    notice.index = peer->told_commit = TFS_MIN(group->core.committed_index, peer->acked_index);
    notice.mark = peer->told_everywhere = group->peers.everywhere_index;
    tfs_peering_post(group->raftlog->network, &notice);
}

void tfs_replicate(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    uint64_t last = last_sendable(group);
    peers->everywhere_index = group->core.persisted_index;
    for (struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        take_acknowledgements(group, peer);
        peers->everywhere_index = TFS_MIN(peers->everywhere_index, peer->acked_index);
    }
    for (struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        while (peer->sent_index < last && can_send_after(group, peer) &&
               (peer->flight_bytes == 0 || peer->contact->flight_bytes < WINDOW_BYTES))
            send_append(group, peer, last);
        /* While entries flow, they carry the commit index. */
        if (peer->flight_bytes == 0 &&
            TFS_MIN(group->core.committed_index, peer->acked_index) > peer->told_commit)
            tfs_replicate_announce(group, peer);
    }
}

void tfs_replicate_tick(struct tfs_group *group)
{
    struct tfs_peers *peers = &group->peers;
    for (struct tfs_peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        if (peer->told_everywhere != peers->everywhere_index && tfs_peer_is_reachable(group, peer))
            tfs_replicate_announce(group, peer);
        /* An empty append behind the entries is rejected if they were lost, and costs nothing if
         * they are only slow. */
        if (peer->flight_bytes > 0 && group->core.now_ms - peer->moved_ms >= TFS_HEARTBEAT_MS &&
            can_send_after(group, peer)) {
            struct tfs_message empty = next_append(group, peer);
            peer->moved_ms = group->core.now_ms;
            queue(group, &empty);
        }
    }
}
