#include "engine/tablet/command.h"

#include "column/batch_codec.h"

#include <inttypes.h>

void tfs_command_encode(struct tfs_buffer *out, const struct tfs_command *command,
                        const struct tfs_batch *rows)
{
    tfs_buffer_put_u8(out, (uint8_t)command->kind);
    tfs_buffer_put_u64(out, command->batch_id.time_us);
    tfs_buffer_put_u64(out, command->batch_id.client);
    tfs_buffer_put_varint(out, command->decider);
    tfs_buffer_put_varint(out, command->epoch);
    tfs_buffer_put_varint(out, command->schema_version);
    tfs_buffer_put_u64(out, command->version);
    tfs_buffer_put_u8(out, command->replace);
    tfs_buffer_put_u8(out, command->ignore);
    tfs_buffer_put_varint(out, command->expected_version);
    tfs_buffer_put_u8(out, (uint8_t)command->operation);
    tfs_buffer_put_varint(out, command->lines);
    if (rows != NULL)
        tfs_batch_encode(out, rows);
}

int tfs_command_decode(struct tfs_slice entry, struct tfs_command *command, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(entry);
    command->kind = tfs_cursor_u8(&cursor);
    if (command->kind < TFS_COMMAND_WRITE || command->kind > TFS_COMMAND_FENCE)
        return tfs_fail(error, ENOTSUP, "log entry kind %d is unknown; use a newer tabletfs",
                        command->kind);
    command->batch_id.time_us = tfs_cursor_u64(&cursor);
    command->batch_id.client = tfs_cursor_u64(&cursor);
    command->decider = tfs_cursor_varint(&cursor);
    command->epoch = tfs_cursor_varint(&cursor);
    command->schema_version = (uint32_t)tfs_cursor_varint(&cursor);
    command->version = tfs_cursor_u64(&cursor);
    command->replace = tfs_cursor_u8(&cursor) != 0;
    command->ignore = tfs_cursor_u8(&cursor) != 0;
    command->expected_version = tfs_cursor_varint(&cursor);
    command->operation = tfs_cursor_u8(&cursor);
    command->lines = tfs_cursor_varint(&cursor);
    command->batch = tfs_cursor_bytes(&cursor, cursor.left);
    cursor.failed |= command->operation > TFS_DELETE;
    return tfs_cursor_check(&cursor, "a log entry", error);
}

const char *tfs_command_kind_name(enum tfs_command_kind kind)
{
    static const char *const names[] = {"write", "commit", "outcome", "fence"};
    return names[kind - TFS_COMMAND_WRITE];
}

const char *tfs_command_operation_name(const struct tfs_command *command)
{
    if (command->replace)
        return "replace";
    return command->operation == TFS_MIXED ? "changes" : tfs_operation_name(command->operation);
}
