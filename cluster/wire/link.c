/* One link: its greeting, and the moving of packets between its stream and its queues. */
#include "cluster/wire/parts.h"

#include <inttypes.h>
#include <utlist.h>

#define FIRST_BACKOFF_US (10 * TFS_MILLISECOND_US)
#define MAX_BACKOFF_US (320 * TFS_MILLISECOND_US)

enum {
    MAX_STRANGER_BYTES = 768,
    MAX_OWED_ANSWERS = 128,
    /* What one link may copy and encrypt before the others have their turn. */
    MAX_SEND_BYTES = 256 * 1024
};

void tfs_link_enqueue(struct tfs_link *link, struct tfs_packet *packet)
{
    DL_APPEND(link->queue, packet);
    link->queue_bytes += tfs_packet_weight(packet);
    if (!link->wire->stopping)
        link->wire->network->wake(link->wire->network);
}

void tfs_link_dequeue(struct tfs_link *link, struct tfs_packet *packet)
{
    DL_DELETE(link->queue, packet);
    link->queue_bytes -= tfs_packet_weight(packet);
}

void tfs_link_drop_queue(struct tfs_link *link)
{
    for (struct tfs_packet *packet = link->queue, *next; packet != NULL; packet = next) {
        next = packet->next;
        tfs_packet_destroy(packet);
    }
    link->queue = NULL;
    link->queue_bytes = 0;
}

static void finish_call(struct tfs_link *link, struct tfs_call *call)
{
    DL_DELETE(link->calls, call);
    tfs_lock(&call->monitor);
    call->done = true;
    tfs_wake_one(&call->monitor);
    tfs_unlock(&call->monitor);
}

void tfs_link_disconnect(struct tfs_link *link, const struct tfs_error *reason)
{
    struct tfs_wire *wire = link->wire;
    struct tfs_connection *connection = &link->connection;
    if (connection->stream != NULL)
        wire->network->close(connection->stream);
    tfs_tls_destroy(connection->tls);
    tfs_packet_destroy(connection->current);
    tfs_buffer_destroy(&connection->inbox.bytes);
    tfs_buffer_destroy(&connection->output);
    *connection = (struct tfs_connection){0};
    link->backoff_us = TFS_MIN(TFS_MAX(2 * link->backoff_us, FIRST_BACKOFF_US), MAX_BACKOFF_US);
    link->redial_at_us = wire->env->monotonic_us(wire->env) + link->backoff_us;

    tfs_lock(&wire->monitor);
    while (link->calls != NULL) {
        *link->calls->error = *reason;
        finish_call(link, link->calls);
    }
    tfs_link_drop_queue(link);
    tfs_unlock(&wire->monitor);
}

int tfs_link_greet(struct tfs_link *link, struct tfs_error *error)
{
    struct tfs_wire *wire = link->wire;
    struct tfs_connection *connection = &link->connection;
    connection->greet_by_us = wire->env->monotonic_us(wire->env) + TFS_GREETING_US;
    if (wire->key != NULL)
        TFS_TRY(tfs_tls_create(wire->key, link->dialled, &connection->tls, error));
    struct tfs_wire_hello hello = {atomic_load(&wire->cluster), wire->sender, link->channel};
    return tfs_packet_create_hello(hello, &connection->current, error);
}

static int take_greeting(struct tfs_link *link, struct tfs_error *error)
{
    TFS_TRY(tfs_inbox_take_hello(&link->connection.inbox, &link->peer, error));
    uint64_t ours = atomic_load(&link->wire->cluster);
    if (ours != 0 && link->peer.cluster != 0 && link->peer.cluster != ours)
        return tfs_fail(error, EXDEV,
                        "it belongs to cluster %016" PRIx64 ", and this is cluster %016" PRIx64,
                        link->peer.cluster, ours);
    if (link->peer.channel >= TFS_CHANNEL_COUNT)
        return tfs_fail(error, EPROTO, "there is no channel %d", link->peer.channel);
    if (!link->dialled)
        link->channel = link->peer.channel;
    link->connection.greeted = true;
    link->backoff_us = 0;
    return 0;
}

/* An answer that comes after its caller has given up is dropped. */
static void deliver_answer(struct tfs_link *link, struct tfs_packet *packet)
{
    tfs_lock(&link->wire->monitor);
    struct tfs_call *call;
    DL_SEARCH_SCALAR(link->calls, call, id, packet->head.id);
    if (call != NULL && call->unsent == NULL) {
        call->answer = packet;
        packet = NULL;
        finish_call(link, call);
    }
    tfs_unlock(&link->wire->monitor);
    tfs_packet_destroy(packet);
}

/* A caller takes an answer for the whole truth about its call. If a repeat ran too, it could commit
 * a batch that the caller had heard was refused. */
static bool is_repeat(struct tfs_connection *connection, const struct tfs_packet *call)
{
    if (call->head.id <= connection->last_call_id)
        return true;
    connection->last_call_id = call->head.id;
    return false;
}

static int deliver(struct tfs_link *link, struct tfs_packet *packet, struct tfs_error *error)
{
    uint8_t type = packet->head.type;
    bool calls = tfs_channel_has_calls(link->channel);
    if (!link->dialled && calls && type == TFS_PACKET_CALL &&
        is_repeat(&link->connection, packet)) {
        tfs_packet_destroy(packet);
        return 0;
    }
    if (!link->dialled && type == (calls ? TFS_PACKET_CALL : TFS_PACKET_MESSAGE))
        return tfs_crew_submit(&link->wire->crews[link->channel], link, packet, error);
    if (link->dialled && calls && (type == TFS_PACKET_REPLY || type == TFS_PACKET_FAILURE)) {
        deliver_answer(link, packet);
        return 0;
    }
    tfs_packet_destroy(packet);
    if (link->channel == TFS_PROBE_CHANNEL &&
        type == (link->dialled ? TFS_PACKET_ECHO : TFS_PACKET_PROBE)) {
        tfs_lock(&link->wire->monitor);
        tfs_link_take_probe(link);
        tfs_unlock(&link->wire->monitor);
        return 0;
    }
    return tfs_fail(error, EPROTO, "a packet of type %d does not belong on this connection", type);
}

static bool has_room(struct tfs_link *link)
{
    if (link->dialled)
        return true;
    tfs_lock(&link->wire->monitor);
    size_t owed_count = link->owed_count;
    size_t answer_bytes = link->queue_bytes;
    tfs_unlock(&link->wire->monitor);
    size_t limit = tfs_channel_queue_bytes(link->channel);
    return owed_count < MAX_OWED_ANSWERS && answer_bytes < limit &&
           atomic_load(&link->wire->crews[link->channel].held_bytes) < limit;
}

int tfs_link_take_packets(struct tfs_link *link, struct tfs_error *error)
{
    struct tfs_connection *connection = &link->connection;
    bool room;
    while ((room = has_room(link))) {
        struct tfs_packet *packet;
        int code = tfs_inbox_take_packet(&connection->inbox, &packet, error);
        if (code == EAGAIN)
            break;
        TFS_TRY(code);
        TFS_TRY(deliver(link, packet, error));
    }
    if (connection->paused == !room)
        return 0;
    connection->paused = !room;
    return tfs_wire_check(link->wire->network->pause(connection->stream, !room), error);
}

static int fill_inbox(struct tfs_connection *connection, struct tfs_slice bytes,
                      struct tfs_error *error)
{
    if (bytes.size == 0)
        return 0;
    if (connection->tls != NULL)
        return tfs_tls_decrypt(connection->tls, bytes, &connection->inbox.bytes, error);
    tfs_buffer_put(&connection->inbox.bytes, bytes.data, bytes.size);
    return tfs_buffer_check(&connection->inbox.bytes, error);
}

int tfs_link_receive(struct tfs_link *link, struct tfs_slice bytes, struct tfs_error *error)
{
    struct tfs_connection *connection = &link->connection;
    if (!connection->greeted) {
        size_t size = TFS_MIN(bytes.size, MAX_STRANGER_BYTES - connection->stranger_bytes);
        connection->stranger_bytes += size;
        TFS_TRY(fill_inbox(connection, (struct tfs_slice){bytes.data, size}, error));
        bytes = (struct tfs_slice){bytes.data + size, bytes.size - size};
        int code = take_greeting(link, error);
        if (code == EAGAIN && connection->stranger_bytes == MAX_STRANGER_BYTES)
            return tfs_fail(error, EPROTO, "no handshake in %d bytes", MAX_STRANGER_BYTES);
        if (code != 0)
            return code == EAGAIN ? 0 : code;
    }
    TFS_TRY(fill_inbox(connection, bytes, error));
    return tfs_link_take_packets(link, error);
}

/* From here on, a call may have been delivered. */
static struct tfs_packet *next_packet(struct tfs_link *link)
{
    tfs_lock(&link->wire->monitor);
    struct tfs_packet *packet = link->queue;
    if (packet != NULL) {
        tfs_link_dequeue(link, packet);
        link->owed_count -= !link->dialled && tfs_channel_has_calls(link->channel);
    }
    bool is_call = packet != NULL && packet->head.type == TFS_PACKET_CALL;
    if (is_call) {
        struct tfs_call *call;
        DL_SEARCH_SCALAR(link->calls, call, unsent, packet);
        call->unsent = NULL;
        call->id = ++link->connection.last_call_id;
    }
    tfs_unlock(&link->wire->monitor);
    if (is_call)
        tfs_packet_number_call(packet, link->connection.last_call_id);
    return packet;
}

static void gather_output(struct tfs_link *link)
{
    struct tfs_connection *connection = &link->connection;
    while (connection->output.size < MAX_SEND_BYTES && !connection->output.failed) {
        if (connection->current == NULL && connection->greeted)
            connection->current = next_packet(link);
        if (connection->current == NULL)
            return;
        const struct tfs_buffer *frame = &connection->current->bytes;
        size_t size = TFS_MIN(frame->size - connection->current_offset,
                              MAX_SEND_BYTES - connection->output.size);
        tfs_buffer_put(&connection->output, frame->data + connection->current_offset, size);
        connection->current_offset += size;
        if (connection->current_offset == frame->size) {
            tfs_packet_destroy(connection->current);
            connection->current = NULL;
            connection->current_offset = 0;
        }
    }
}

int tfs_link_send(struct tfs_link *link, struct tfs_error *error)
{
    struct tfs_connection *connection = &link->connection;
    struct tfs_buffer *output = &connection->output;
    output->size = 0;
    if (connection->tls == NULL || tfs_tls_ready(connection->tls))
        gather_output(link);
    if (connection->tls != NULL) {
        if (output->size > 0)
            TFS_TRY(tfs_tls_encrypt(connection->tls, tfs_buffer_slice(output), error));
        output->size = 0;
        tfs_tls_drain(connection->tls, output);
    }
    TFS_TRY(tfs_buffer_check(output, error));
    if (output->size == 0) {
        tfs_buffer_destroy(output);
        return connection->refused ? tfs_fail(error, EPROTO, "the handshake was refused") : 0;
    }
    connection->writable = false;
    return tfs_wire_check(link->wire->network->send(connection->stream, tfs_buffer_slice(output)),
                          error);
}
