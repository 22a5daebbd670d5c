#include "engine/tablet/command.h"

#include "column/batch_codec.h"
#include "column/key.h"

#include <inttypes.h>

void tfs_batch_id_put(struct tfs_buffer *out, struct tfs_batch_id id)
{
    tfs_buffer_put_u64(out, id.time_us);
    tfs_buffer_put_u64(out, id.client);
}

struct tfs_batch_id tfs_batch_id_get(struct tfs_cursor *cursor)
{
    struct tfs_batch_id id;
    id.time_us = tfs_cursor_u64(cursor);
    id.client = tfs_cursor_u64(cursor);
    return id;
}

void tfs_command_encode(struct tfs_buffer *out, const struct tfs_command *command,
                        const struct tfs_batch *rows)
{
    tfs_buffer_put_u8(out, (uint8_t)command->kind);
    tfs_batch_id_put(out, command->batch_id);
    tfs_buffer_put_varint(out, command->term);
    tfs_buffer_put_varint(out, command->decider);
    tfs_buffer_put_varint(out, command->epoch);
    tfs_buffer_put_varint(out, command->schema_version);
    tfs_buffer_put_u64(out, command->version);
    tfs_buffer_put_u8(out, command->replace);
    tfs_buffer_put_u8(out, command->ignore);
    tfs_buffer_put_varint(out, command->expected_version);
    tfs_buffer_put_u8(out, (uint8_t)command->operation);
    tfs_buffer_put_varint(out, command->lines);
    tfs_buffer_put_varint(out, command->since);
    tfs_buffer_put_varint(out, command->pieces);
    tfs_buffer_put_slice(out, command->participants);
    tfs_buffer_put_slice(out, command->forget);
    if (rows != NULL)
        tfs_batch_encode(out, rows);
    else
        tfs_buffer_put(out, command->batch.data, command->batch.size);
}

int tfs_command_decode(struct tfs_slice entry, struct tfs_command *command, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(entry);
    command->kind = tfs_cursor_u8(&cursor);
    if (command->kind < TFS_COMMAND_WRITE || command->kind >= TFS_COMMAND_KINDS_END)
        return tfs_fail(error, ENOTSUP, "log entry kind %d is unknown; use a newer tabletfs",
                        command->kind);
    command->batch_id = tfs_batch_id_get(&cursor);
    command->term = tfs_cursor_varint(&cursor);
    command->decider = tfs_cursor_varint(&cursor);
    command->epoch = tfs_cursor_varint(&cursor);
    command->schema_version = (uint32_t)tfs_cursor_varint(&cursor);
    command->version = tfs_cursor_u64(&cursor);
    command->replace = tfs_cursor_u8(&cursor) != 0;
    command->ignore = tfs_cursor_u8(&cursor) != 0;
    command->expected_version = tfs_cursor_varint(&cursor);
    command->operation = tfs_cursor_u8(&cursor);
    command->lines = tfs_cursor_varint(&cursor);
    command->since = tfs_cursor_varint(&cursor);
    command->pieces = tfs_cursor_varint(&cursor);
    command->participants = tfs_cursor_slice(&cursor);
    command->forget = tfs_cursor_slice(&cursor);
    command->batch = tfs_cursor_bytes(&cursor, cursor.left);
    cursor.failed |= command->operation > TFS_DELETE;
    return tfs_cursor_check(&cursor, "a log entry", error);
}

int tfs_command_rows(const struct tfs_command *command, const struct tfs_schema *schema,
                     struct tfs_batch **rows, struct tfs_error *error)
{
    *rows = NULL;
    if (command->batch.size == 0)
        return 0;
    struct tfs_cursor cursor = tfs_cursor_of(command->batch);
    TFS_TRY(tfs_batch_decode(&cursor, TFS_WITH_KEYS, rows, error));
    const struct tfs_batch *batch = *rows;
    bool fits = batch->vector_count == schema->column_count && batch->operations != NULL &&
                batch->lines != NULL;
    for (size_t i = 0; fits && i < schema->column_count; i++)
        fits = batch->vectors[i].column_id == schema->columns[i].id &&
               tfs_type_equal(batch->vectors[i].type, schema->columns[i].type);
    if (!fits)
        return tfs_fail(error, EIO, "a log entry does not fit the tablet's schema");
    return tfs_keys_encode(schema, *rows, error);
}

const char *tfs_command_kind_name(enum tfs_command_kind kind)
{
    static const char *const names[] = {"write", "commit", "outcome", "fence",
                                        "abort", "stage",  "advance"};
    return names[kind - TFS_COMMAND_WRITE];
}

const char *tfs_command_operation_name(const struct tfs_command *command)
{
    if (command->replace)
        return "replace";
    return command->operation == TFS_MIXED ? "changes" : tfs_operation_name(command->operation);
}
