#include "engine/tablet/command.h"

#include "base/frame.h"
#include "column/batch_codec.h"
#include "column/key.h"
#include "column/past.h"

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
    tfs_buffer_put_slice(out, command->schema);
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
        return tfs_fail(error, ENOTSUP, "log entry kind %d is unknown; " TFS_USE_NEWER,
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
    command->schema = tfs_cursor_slice(&cursor);
    command->batch = tfs_cursor_bytes(&cursor, cursor.left);
    cursor.failed |= command->operation > TFS_DELETE;
    return tfs_cursor_check(&cursor, "a log entry", error);
}

/* A writer may be ahead of a leader that has yet to end an ALTER. Only its keys are read till then.
 */
static bool fits(const struct tfs_batch *batch, uint32_t schema_version,
                 const struct tfs_schema *schema)
{
    size_t key_count = 0;
    for (size_t i = 0; i < batch->vector_count; i++) {
        const struct tfs_vector *vector = &batch->vectors[i];
        const struct tfs_column *column = tfs_schema_column(schema, vector->column_id);
        /* Ids ascend, and then comes that of `_row`, which is 0. */
        if (i > 0 && vector->column_id - 1 <= vector[-1].column_id - 1)
            return false;
        if (column == NULL)
            continue;
        if (schema_version <= schema->version &&
            !tfs_type_equal(vector->type, tfs_column_type_in(column, schema_version)))
            return false;
        key_count +=
            column->in_key && tfs_type_storage(vector->type) == tfs_type_storage(column->type);
    }
    return key_count == schema->key_count && batch->operations != NULL && batch->lines != NULL &&
           (schema_version != schema->version || batch->vector_count == schema->column_count);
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
    if (!fits(batch, command->schema_version, schema))
        return tfs_fail(error, EIO, "a log entry does not fit the tablet's schema");
    return tfs_keys_encode(schema, *rows, error);
}

const char *tfs_command_kind_name(enum tfs_command_kind kind)
{
    static const char *const names[] = {"write", "commit", "outcome", "fence",
                                        "abort", "stage",  "advance", "split"};
    return names[kind - TFS_COMMAND_WRITE];
}

const char *tfs_command_operation_name(const struct tfs_command *command)
{
    if (command->schema.size > 0)
        return "alter";
    if (command->replace)
        return "replace";
    return command->operation == TFS_MIXED ? "changes" : tfs_operation_name(command->operation);
}
