#include "cluster/wire/packet.h"

#include "cluster/wire/wire.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    HELLO_BYTES = 17,
    HEAD_BYTES = 14,
    ID_OFFSET = 2,
    MAX_ERRNO = 4095,
    /* A larger frame takes the inbox's memory with it, and is not copied. */
    MAX_COPIED_BYTES = 64 * 1024
};

static const struct tfs_format format = {"TFSWIRE\n", 1, "wire protocol"};

void tfs_packet_destroy(struct tfs_packet *packet)
{
    if (packet == NULL)
        return;
    tfs_buffer_destroy(&packet->bytes);
    free(packet);
}

/* Takes `bytes`, even if it fails. */
static int wrap(struct tfs_packet_head head, struct tfs_buffer *bytes, struct tfs_packet **out,
                struct tfs_error *error)
{
    *out = bytes->failed ? NULL : malloc(sizeof **out);
    if (*out == NULL) {
        tfs_buffer_destroy(bytes);
        return tfs_no_memory(error);
    }
    **out = (struct tfs_packet){.head = head, .bytes = *bytes};
    return 0;
}

int tfs_packet_create(struct tfs_packet_head head, struct tfs_slice body, struct tfs_packet **out,
                      struct tfs_error *error)
{
    if (body.size > TFS_WIRE_MAX_BODY_BYTES)
        return tfs_fail(error, EMSGSIZE, "cannot send %zu bytes at once; the most is %zu",
                        body.size, TFS_WIRE_MAX_BODY_BYTES);
    struct tfs_buffer bytes = {0};
    tfs_buffer_reserve(&bytes, TFS_FRAME_BYTES + HEAD_BYTES + body.size);
    size_t start = tfs_frame_begin(&bytes);
    tfs_buffer_put_u8(&bytes, head.type);
    tfs_buffer_put_u8(&bytes, head.kind);
    tfs_buffer_put_u64(&bytes, head.id);
    tfs_buffer_put_u32(&bytes, head.patience_ms);
    tfs_buffer_put(&bytes, body.data, body.size);
    if (head.type != TFS_PACKET_CALL)
        tfs_frame_end(&bytes, start);
    return wrap(head, &bytes, out, error);
}

void tfs_packet_number_call(struct tfs_packet *packet, uint64_t id)
{
    memcpy(packet->bytes.data + TFS_FRAME_BYTES + ID_OFFSET, &id, sizeof id);
    tfs_frame_end(&packet->bytes, 0);
}

int tfs_packet_create_failure(uint64_t id, const struct tfs_error *failure, struct tfs_packet **out,
                              struct tfs_error *error)
{
    uint32_t code = (uint32_t)tfs_error_code(failure);
    size_t length = strnlen(failure->message, TFS_MESSAGE_BYTES);
    char body[sizeof code + TFS_MESSAGE_BYTES];
    memcpy(body, &code, sizeof code);
    memcpy(body + sizeof code, failure->message, length);
    return tfs_packet_create((struct tfs_packet_head){.type = TFS_PACKET_FAILURE, .id = id},
                             (struct tfs_slice){body, sizeof code + length}, out, error);
}

int tfs_packet_read_answer(const struct tfs_packet *packet, struct tfs_buffer *reply,
                           struct tfs_error *error)
{
    if (packet->head.type == TFS_PACKET_REPLY) {
        tfs_buffer_put(reply, packet->body.data, packet->body.size);
        return tfs_buffer_check(reply, error);
    }
    struct tfs_cursor cursor = tfs_cursor_of(packet->body);
    uint32_t code = tfs_cursor_u32(&cursor);
    if (code == 0 || code > MAX_ERRNO)
        return tfs_fail(error, EPROTO, "the peer failed with a code that is no errno");
    struct tfs_slice text = tfs_cursor_bytes(&cursor, cursor.left);
    return tfs_fail(error, (int)code, "%.*s", (int)text.size, text.data);
}

int tfs_packet_create_hello(struct tfs_wire_hello hello, struct tfs_packet **out,
                            struct tfs_error *error)
{
    struct tfs_buffer bytes = {0};
    tfs_header_put(&bytes, &format);
    size_t start = tfs_frame_begin(&bytes);
    tfs_buffer_put_u64(&bytes, hello.cluster);
    tfs_buffer_put_u64(&bytes, hello.sender);
    tfs_buffer_put_u8(&bytes, hello.channel);
    tfs_frame_end(&bytes, start);
    return wrap((struct tfs_packet_head){0}, &bytes, out, error);
}

/* Judges the length as soon as it is there, and sets no memory aside for it. */
static int read_frame(struct tfs_cursor *cursor, size_t least, size_t most,
                      struct tfs_cursor *payload, struct tfs_error *error)
{
    struct tfs_cursor ahead = *cursor;
    uint32_t size = tfs_cursor_u32(&ahead);
    if (!ahead.failed && (size < least || size > most))
        return tfs_fail(error, EPROTO, "a frame has %" PRIu32 " bytes, outside %zu to %zu", size,
                        least, most);
    if (cursor->left < TFS_FRAME_BYTES + (size_t)size)
        return EAGAIN;
    struct tfs_slice bytes;
    if (!tfs_frame_read(cursor, &bytes))
        return tfs_fail(error, EPROTO, "a frame fails its checksum");
    *payload = tfs_cursor_of(bytes);
    return 0;
}

int tfs_inbox_take_hello(struct tfs_inbox *inbox, struct tfs_wire_hello *hello,
                         struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&inbox->bytes));
    struct tfs_cursor payload;
    if (cursor.left < TFS_HEADER_BYTES)
        return EAGAIN;
    TFS_TRY(tfs_header_read(&cursor, &format, error));
    TFS_TRY(read_frame(&cursor, HELLO_BYTES, HELLO_BYTES, &payload, error));
    hello->cluster = tfs_cursor_u64(&payload);
    hello->sender = tfs_cursor_u64(&payload);
    hello->channel = tfs_cursor_u8(&payload);
    inbox->taken = inbox->bytes.size - cursor.left;
    return 0;
}

static void drop_taken(struct tfs_inbox *inbox)
{
    inbox->bytes.size -= inbox->taken;
    if (inbox->bytes.size == 0)
        tfs_buffer_destroy(&inbox->bytes);
    else if (inbox->taken > 0)
        memmove(inbox->bytes.data, inbox->bytes.data + inbox->taken, inbox->bytes.size);
    inbox->taken = 0;
}

int tfs_inbox_take_packet(struct tfs_inbox *inbox, struct tfs_packet **out, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&inbox->bytes));
    struct tfs_cursor payload;
    tfs_cursor_bytes(&cursor, inbox->taken);
    int code =
        read_frame(&cursor, HEAD_BYTES, HEAD_BYTES + TFS_WIRE_MAX_BODY_BYTES, &payload, error);
    if (code != 0) {
        drop_taken(inbox);
        return code;
    }
    struct tfs_packet_head head;
    head.type = tfs_cursor_u8(&payload);
    head.kind = tfs_cursor_u8(&payload);
    head.id = tfs_cursor_u64(&payload);
    head.patience_ms = tfs_cursor_u32(&payload);
    struct tfs_slice body = tfs_cursor_bytes(&payload, payload.left);

    struct tfs_buffer bytes = {0};
    if (body.size > MAX_COPIED_BYTES) {
        bytes = inbox->bytes;
        *inbox = (struct tfs_inbox){0};
        tfs_buffer_put(&inbox->bytes, cursor.next, cursor.left);
        bytes.failed = inbox->bytes.failed;
    } else {
        tfs_buffer_put(&bytes, body.data, body.size);
        body = tfs_buffer_slice(&bytes);
        inbox->taken = inbox->bytes.size - cursor.left;
    }
    TFS_TRY(wrap(head, &bytes, out, error));
    (*out)->body = body;
    return 0;
}
