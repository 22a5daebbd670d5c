/* Which lane a message takes, and the entries and snapshots that the library leaves us to fill in.
 */
#include "raftlog/group/group.h"

#include <stdlib.h>

enum {
    BODY_BYTES = 1024 * 1024, /* an append is cut once it passes this */
    MAX_WAITING_MESSAGES = 8 * TFS_MAX_MESSAGE_ENTRIES,
};

bool tfs_send_reaches(const struct tfs_group *group, const struct tfs_peer *peer)
{
    return tfs_monotonic_us(group->raftlog->runtime) - peer->heard_us <
           TFS_ELECTION_MS * TFS_MILLISECOND_US;
}

/* Even an empty append would be rejected if it overtook entries that are on their way. */
static bool is_bulk(const struct tfs_group *group, const struct tfs_message *message)
{
    if (message->kind != TFS_MESSAGE_APPEND)
        return message->kind == TFS_MESSAGE_SNAPSHOT;
    return message->count > 0 ||
           message->index != tfs_core_match_index(&group->core, message->peer);
}

void tfs_send_route(struct tfs_group *group, const struct tfs_message *message)
{
    struct tfs_error ignored;
    struct tfs_peering *network = group->raftlog->network;
    if (!is_bulk(group, message)) {
        tfs_peering_post(network, message);
        return;
    }
    struct tfs_peer *peer = tfs_peers_find(&group->peers, message->peer);
    int64_t now_us = tfs_monotonic_us(group->raftlog->runtime);
    if (now_us - peer->pulsed_us >= TFS_HEARTBEAT_MS * TFS_MILLISECOND_US) {
        struct tfs_message pulse = tfs_message_pulse(message);
        tfs_peering_post(network, &pulse);
        peer->pulsed_us = now_us;
    }
    if (tfs_send_reaches(group, peer) && group->peers.bulk.count < MAX_WAITING_MESSAGES)
        (void)TFS_PUSH(&group->peers.bulk, *message, &ignored);
}

struct sender {
    struct tfs_group *group;
    struct tfs_fetch fetch;
    struct tfs_buffer body;
};

/* Only a leader's log is sure not to have changed since the message was made. */
static int transmit(struct sender *sender, struct tfs_message message, struct tfs_error *error)
{
    struct tfs_group *group = sender->group;
    struct tfs_transport *transport = group->raftlog->network->transport;
    TFS_TRY(tfs_buffer_check(&sender->body, error));
    tfs_lock(&group->lock);
    int code = tfs_group_check_term(group, message.term, error);
    tfs_unlock(&group->lock);
    if (code != 0)
        return ENOLINK;
    struct tfs_buffer packet = {0};
    message.body = tfs_buffer_slice(&sender->body);
    tfs_message_encode(&packet, &message);
    code = tfs_buffer_check(&packet, error);
    if (code == 0)
        transport->send(transport, message.peer, TFS_LANE_BULK, tfs_buffer_slice(&packet));
    tfs_buffer_destroy(&packet);
    return code;
}

static int send_entries(struct sender *sender, struct tfs_message part, struct tfs_error *error)
{
    uint64_t last = part.index + part.count;
    do {
        struct tfs_record entry = {0};
        sender->body.size = 0;
        for (part.count = 0; part.index + part.count < last && sender->body.size < BODY_BYTES;) {
            TFS_TRY(tfs_group_fetch(sender->group, part.index + ++part.count, &sender->fetch,
                                    &entry, error));
            tfs_message_put_entry(&sender->body, &entry);
        }
        TFS_TRY(transmit(sender, part, error));
        part.index += part.count;
        part.log_term = entry.term;
    } while (part.index < last);
    return 0;
}

/* The machine's snapshot may be newer than the one that the library asked for. */
static int send_snapshot(struct sender *sender, struct tfs_message message, struct tfs_error *error)
{
    struct tfs_machine *machine = sender->group->machine;
    struct tfs_buffer stamp = {0};
    struct tfs_buffer state = {0};
    struct tfs_stamp decoded;
    int code = machine->give(machine, &stamp, &state, error);
    if (code == 0 && (stamp.failed || state.failed))
        code = tfs_no_memory(error);
    if (code == 0)
        code = tfs_stamp_decode(tfs_buffer_slice(&stamp), &decoded, error);
    if (code == 0) {
        message.index = decoded.index;
        message.log_term = decoded.term;
        sender->body.size = 0;
        tfs_buffer_put_slice(&sender->body, tfs_buffer_slice(&stamp));
        tfs_buffer_put_slice(&sender->body, tfs_buffer_slice(&state));
    }
    tfs_buffer_destroy(&stamp);
    tfs_buffer_destroy(&state);
    return code == 0 ? transmit(sender, message, error) : code;
}

/* After any failure but EIO the message is just lost, and the library will ask again. */
static void fill_and_send(struct sender *sender, struct tfs_message message)
{
    struct tfs_error error;
    struct tfs_group *group = sender->group;
    int code = message.kind == TFS_MESSAGE_SNAPSHOT ? send_snapshot(sender, message, &error)
                                                    : send_entries(sender, message, &error);
    if (code != EIO)
        return;
    tfs_lock(&group->lock);
    tfs_group_end(group, &error);
    tfs_peers_settle(group);
    tfs_unlock(&group->lock);
}

void tfs_send_run(struct tfs_job **jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tfs_group *group = tfs_group_of(jobs[i], TFS_WORK_SEND);
        struct sender sender = {.group = group};
        tfs_lock(&group->lock);
        struct tfs_messages messages = group->peers.bulk;
        group->peers.bulk = (struct tfs_messages){0};
        tfs_unlock(&group->lock);
        for (size_t j = 0; j < messages.count; j++)
            fill_and_send(&sender, messages.items[j]);
        free(messages.items);
        tfs_fetch_destroy(&sender.fetch);
        tfs_buffer_destroy(&sender.body);
    }
}
