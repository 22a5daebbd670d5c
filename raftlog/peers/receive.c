/* From a peer's packet to the core. Nothing here waits for the disk or for a machine. */
#include "raftlog/group/group.h"

#include <inttypes.h>

/* A message, with copies of what must outlive its packet: each entry, or a snapshot's body. */
struct arrival {
    struct tfs_message message;
    struct tfs_held *copies[TFS_MAX_MESSAGE_ENTRIES];
    size_t copy_count;
};

static bool keep(struct arrival *arrival, const struct tfs_record *record)
{
    struct tfs_held *held = tfs_held_copy(record);
    arrival->copies[arrival->copy_count++] = held;
    return held != NULL;
}

static bool copy_body(struct arrival *arrival)
{
    const struct tfs_message *message = &arrival->message;
    if (message->kind == TFS_MESSAGE_SNAPSHOT)
        return keep(arrival, &(struct tfs_record){.data = message->body});
    struct tfs_cursor body = tfs_cursor_of(message->body);
    for (size_t i = 0; i < message->count; i++) {
        struct tfs_record entry = tfs_message_entry(&body);
        entry.group_id = message->group_id;
        entry.index = message->index + 1 + i;
        if (!keep(arrival, &entry))
            return false;
    }
    return true;
}

static bool has_entry(struct tfs_group *group, uint64_t index, uint64_t term)
{
    if (index <= group->core.committed_index)
        return true;
    if (index > group->core.last_index)
        return false;
    return tfs_group_term_at(group, index) == term;
}

/* The core hears of a snapshot only once the machine has it. Until then it is a heartbeat. */
static void set_snapshot_aside(struct tfs_group *group, struct arrival *arrival)
{
    struct tfs_message *message = &arrival->message;
    if (has_entry(group, message->index, message->log_term)) {
        message->kind = TFS_MESSAGE_APPEND;
        return;
    }
    if (message->term >= raft_current_term(&group->core.raft) &&
        message->term != tfs_core_leading_term(&group->core) &&
        tfs_follow_accept(group, arrival->copies[0], message->peer))
        arrival->copy_count = 0;
    *message = tfs_message_pulse(message);
}

static void step(struct tfs_group *group, struct arrival *arrival)
{
    struct tfs_error error;
    struct tfs_message *message = &arrival->message;
    bool from_leader = message->kind == TFS_MESSAGE_APPEND || message->kind == TFS_MESSAGE_SNAPSHOT;
    if (message->kind == TFS_MESSAGE_TAKE_OVER && group->peers.snapshot != NULL)
        return;
    if ((from_leader && group->peers.snapshot != NULL) ||
        (message->count > 0 && tfs_tail_is_backed_up(&group->peers.tail)))
        *message = tfs_message_pulse(message);
    if (message->kind == TFS_MESSAGE_SNAPSHOT)
        set_snapshot_aside(group, arrival);

    tfs_replicate_hear(group, message);
    tfs_quiet_hear(group, message);
    size_t new_count = 0;
    if (tfs_core_receive(&group->core, *message, &new_count, &error) != 0)
        tfs_group_end(group, &error);
    for (size_t i = message->count - new_count; i < message->count; i++)
        tfs_save_held(group, arrival->copies[i]);
    tfs_peers_settle(group);
}

static void take_commit(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_error error;
    struct tfs_core *core = &group->core;
    if (message->term != raft_current_term(&core->raft) || tfs_core_leader(core) != message->peer ||
        message->index > core->last_index)
        return;
    group->peers.everywhere_index = message->mark;
    if (tfs_core_commit(core, message->index, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
}

static struct tfs_group *lock_group(struct tfs_raftlog *raftlog, uint64_t group_id)
{
    struct tfs_group *group = NULL;
    tfs_lock(&raftlog->lock);
    HASH_FIND(hh, raftlog->groups, &group_id, sizeof group_id, group);
    if (group != NULL)
        tfs_lock(&group->lock);
    tfs_unlock(&raftlog->lock);
    return group;
}

/* Such a leader or candidate would count this replica as an earlier one that was removed. */
static bool is_for_predecessor(const struct tfs_group *group, const struct tfs_message *message)
{
    bool asks = message->kind == TFS_MESSAGE_APPEND || message->kind == TFS_MESSAGE_SNAPSHOT ||
                message->kind == TFS_MESSAGE_VOTE || message->kind == TFS_MESSAGE_FENCE;
    return asks && message->revision < group->core.born_revision;
}

/* A replica whose log is behind does not know every member, so it listens to strangers too. */
static void deliver(struct tfs_raftlog *raftlog, struct arrival *arrival)
{
    /* The other kinds are the core's. */
    static void (*const handlers[TFS_MESSAGE_KINDS])(struct tfs_group *,
                                                     const struct tfs_message *) = {
        [TFS_MESSAGE_FENCE] = tfs_fence_answer, [TFS_MESSAGE_FENCED] = tfs_fence_confirm,
        [TFS_MESSAGE_COMMITTED] = take_commit,  [TFS_MESSAGE_OPENED] = tfs_lead_greet,
        [TFS_MESSAGE_HUSH] = tfs_quiet_answer,  [TFS_MESSAGE_HUSHED] = tfs_quiet_confirm,
    };
    const struct tfs_message *message = &arrival->message;
    struct tfs_group *group = lock_group(raftlog, message->group_id);
    if (group == NULL)
        return;
    if (!group->alone && tfs_peers_active(group) && !is_for_predecessor(group, message)) {
        if (handlers[message->kind] != NULL)
            handlers[message->kind](group, message);
        else
            step(group, arrival);
    }
    tfs_unlock(&group->lock);
}

static int validate_packet(struct tfs_cursor *cursor, struct tfs_error *error)
{
    unsigned version = tfs_cursor_u8(cursor);
    if (cursor->failed)
        return tfs_fail(error, EPROTO, "it is empty");
    if (version != TFS_PACKET_VERSION)
        return tfs_fail(error, ENOTSUP, "version %u is unknown", version);
    struct tfs_cursor rest = *cursor;
    for (size_t number = 1; rest.left > 0; number++) {
        struct tfs_message message;
        if (!tfs_message_decode(&rest, &message))
            return tfs_fail(error, EPROTO, "message %zu is malformed", number);
    }
    return 0;
}

int tfs_raftlog_receive(struct tfs_raftlog *raftlog, uint64_t server_id, struct tfs_slice packet,
                        struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(packet);
    if (validate_packet(&cursor, error) != 0)
        return tfs_context(error, "a packet from server %" PRIu64, server_id);
    if (server_id == 0 || server_id == raftlog->server_id)
        return 0;
    tfs_contact_hear(raftlog->network, server_id, NULL);
    struct arrival arrival;
    while (cursor.left > 0 && tfs_message_decode(&cursor, &arrival.message)) {
        arrival.message.peer = server_id;
        arrival.copy_count = 0;
        if (arrival.message.kind == TFS_MESSAGE_BEAT)
            tfs_contact_hear(raftlog->network, server_id, &arrival.message);
        else if (copy_body(&arrival))
            deliver(raftlog, &arrival);
        for (size_t i = 0; i < arrival.copy_count; i++)
            tfs_held_release(arrival.copies[i]);
    }
    tfs_peering_flush(raftlog->network);
    return 0;
}
