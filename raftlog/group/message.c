#include "raftlog/group/message.h"

#include "raftlog/group/stamp.h"
#include "raftlog/raftlog.h"

/* No sum of terms or indexes below this can overflow. */
#define MAX_NUMBER ((uint64_t)1 << 62)

void tfs_message_encode(struct tfs_buffer *out, const struct tfs_message *message)
{
    if (out->size == 0)
        tfs_buffer_put_u8(out, TFS_PACKET_VERSION);
    tfs_buffer_put_u8(out, message->kind);
    tfs_buffer_put_u8(out, message->flags);
    tfs_buffer_put_varint(out, message->group_id);
    tfs_buffer_put_varint(out, message->term);
    tfs_buffer_put_varint(out, message->index);
    tfs_buffer_put_varint(out, message->log_term);
    tfs_buffer_put_varint(out, message->mark);
    tfs_buffer_put_varint(out, message->revision);
    tfs_buffer_put_varint(out, message->count);
    tfs_buffer_put(out, message->body.data, message->body.size);
}

void tfs_message_put_entry(struct tfs_buffer *body, const struct tfs_record *entry)
{
    tfs_buffer_put_u8(body, entry->kind);
    tfs_buffer_put_varint(body, entry->term);
    tfs_buffer_put_slice(body, entry->data);
}

struct tfs_record tfs_message_entry(struct tfs_cursor *body)
{
    struct tfs_record entry = {.kind = tfs_cursor_u8(body)};
    entry.term = tfs_cursor_varint(body);
    entry.data = tfs_cursor_slice(body);
    return entry;
}

/* The library misplaces a configuration that is not the first new entry of its message, so each
 * travels alone. */
static bool is_in_place(const struct tfs_record *entry, const struct tfs_message *message)
{
    if (entry->kind == TFS_RECORD_CONFIGURATION)
        return message->count == 1 && (message->index > 0 || entry->term == 1) &&
               tfs_configuration_decode(entry->data, &(struct tfs_membership){0});
    return message->index > 0 && (entry->kind == TFS_RECORD_COMMAND ||
                                  (entry->kind == TFS_RECORD_BARRIER && entry->data.size == 0));
}

static bool validate_entries(struct tfs_cursor *cursor, const struct tfs_message *message)
{
    uint64_t term = message->log_term;
    for (size_t i = 0; i < message->count; i++) {
        struct tfs_record entry = tfs_message_entry(cursor);
        if (entry.term < term || entry.term > message->term ||
            entry.data.size > TFS_MAX_ENTRY_BYTES || !is_in_place(&entry, message))
            return false;
        term = entry.term;
    }
    return true;
}

static bool validate_snapshot(struct tfs_cursor *cursor, const struct tfs_message *message)
{
    struct tfs_error ignored;
    struct tfs_stamp stamp;
    int code = tfs_stamp_decode(tfs_cursor_slice(cursor), &stamp, &ignored);
    tfs_cursor_slice(cursor);
    return code == 0 && stamp.index > 0 && stamp.index == message->index &&
           stamp.term == message->log_term;
}

static bool validate_fields(const struct tfs_message *message)
{
    static const struct {
        unsigned flags;
        unsigned count;
        bool names_an_entry;
    } allowed[TFS_MESSAGE_KINDS] = {
        [TFS_MESSAGE_APPEND] = {0, TFS_MAX_MESSAGE_ENTRIES, true},
        [TFS_MESSAGE_VOTE] = {TFS_MESSAGE_PRE_VOTE | TFS_MESSAGE_INVITED, 0, true},
        [TFS_MESSAGE_VOTED] = {.flags = TFS_MESSAGE_PRE_VOTE | TFS_MESSAGE_GRANTED},
        [TFS_MESSAGE_SNAPSHOT] = {0, 0, true},
        [TFS_MESSAGE_TAKE_OVER] = {0, 0, true},
    };
    if (message->kind < TFS_MESSAGE_APPEND || message->kind >= TFS_COUNT(allowed))
        return false;
    if (allowed[message->kind].names_an_entry && (message->index == 0) != (message->log_term == 0))
        return false;
    return (message->flags & ~allowed[message->kind].flags) == 0 &&
           message->count <= allowed[message->kind].count && message->term > 0 &&
           message->log_term <= message->term &&
           (message->term | message->index | message->mark) < MAX_NUMBER;
}

bool tfs_message_decode(struct tfs_cursor *cursor, struct tfs_message *message)
{
    *message = (struct tfs_message){.kind = tfs_cursor_u8(cursor)};
    message->flags = tfs_cursor_u8(cursor);
    message->group_id = tfs_cursor_varint(cursor);
    message->term = tfs_cursor_varint(cursor);
    message->index = tfs_cursor_varint(cursor);
    message->log_term = tfs_cursor_varint(cursor);
    message->mark = tfs_cursor_varint(cursor);
    message->revision = tfs_cursor_varint(cursor);
    message->count = tfs_cursor_varint(cursor);
    struct tfs_cursor body = *cursor;
    bool valid = validate_fields(message) && validate_entries(cursor, message) &&
                 (message->kind != TFS_MESSAGE_SNAPSHOT || validate_snapshot(cursor, message));
    message->body = (struct tfs_slice){body.next, body.left - cursor->left};
    return valid && !cursor->failed;
}
