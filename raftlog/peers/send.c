/* The bodies of the messages that take the bulk lane. */
#include "raftlog/group/group.h"

#include <stdlib.h>

struct sender {
    struct tfs_group *group;
    struct tfs_fetch fetch;
    struct tfs_buffer packet;
};

/* Only a leader's log is sure not to have changed since the message was made. */
static int transmit(struct sender *sender, const struct tfs_message *message,
                    struct tfs_error *error)
{
    struct tfs_group *group = sender->group;
    struct tfs_transport *transport = group->raftlog->network->transport;
    TFS_TRY(tfs_buffer_check(&sender->packet, error));
    tfs_lock(&group->lock);
    int code = tfs_group_check_term(group, message->term, error);
    tfs_unlock(&group->lock);
    if (code != 0)
        return ENOLINK;
    transport->send(transport, message->peer, TFS_LANE_BULK, tfs_buffer_slice(&sender->packet));
    return 0;
}

static int send_entries(struct sender *sender, struct tfs_message message, struct tfs_error *error)
{
    tfs_message_encode(&sender->packet, &message);
    for (size_t i = 1; i <= message.count; i++) {
        struct tfs_record entry;
        TFS_TRY(tfs_group_fetch(sender->group, message.index + i, &sender->fetch, &entry, error));
        tfs_message_put_entry(&sender->packet, &entry);
    }
    return transmit(sender, &message, error);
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
        tfs_message_encode(&sender->packet, &message);
        tfs_buffer_put_slice(&sender->packet, tfs_buffer_slice(&stamp));
        tfs_buffer_put_slice(&sender->packet, tfs_buffer_slice(&state));
    }
    tfs_buffer_destroy(&stamp);
    tfs_buffer_destroy(&state);
    return code == 0 ? transmit(sender, &message, error) : code;
}

/* After any failure but EIO the message is just lost, as it might be on the way. */
static void fill_and_send(struct sender *sender, struct tfs_message message)
{
    struct tfs_error error;
    struct tfs_group *group = sender->group;
    sender->packet.size = 0;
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
        tfs_buffer_destroy(&sender.packet);
    }
}
