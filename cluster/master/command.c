/* The bytes of a command. */
#include "cluster/master/decision.h"

#include "base/frame.h"

void tfs_master_command_encode(struct tfs_buffer *out, const struct tfs_master_command *command)
{
    tfs_buffer_put_u8(out, command->kind);
    tfs_buffer_put_u64(out, command->token);
    tfs_buffer_put_varint(out, command->expected);
    tfs_table_encode(out,
                     command->table != NULL ? command->table : &(struct tfs_table){.name = ""});
    tfs_cluster_encode(out, &command->cluster);
    tfs_buffer_put_u64(out, command->era);
}

int tfs_master_command_decode(struct tfs_cursor *cursor, struct tfs_master_command *command,
                              struct tfs_error *error)
{
    *command = (struct tfs_master_command){0};
    unsigned kind = tfs_cursor_u8(cursor);
    if (!tfs_decision_has_rule(kind))
        return tfs_fail(error, ENOTSUP, "catalog command %u is unknown; " TFS_USE_NEWER, kind);
    command->kind = kind;
    command->token = tfs_cursor_u64(cursor);
    command->expected = tfs_cursor_varint(cursor);
    TFS_TRY(tfs_table_decode(cursor, &command->table, error));
    TFS_TRY(tfs_cluster_decode(cursor, &command->cluster, error));
    command->era = tfs_cursor_u64(cursor);
    return tfs_cursor_check(cursor, "a catalog command", error);
}

void tfs_master_command_destroy(struct tfs_master_command *command)
{
    tfs_table_release(command->table);
    tfs_cluster_destroy(&command->cluster);
}
