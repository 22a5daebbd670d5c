/* A segment of the log with the entries in it, or the other file that is appended to: N.metadata.
 */
#include "cluster/master/command.h"
#include "cluster/master/master.h"
#include "engine/block/dump.h"
#include "engine/tablet/dump.h"
#include "raftlog/dump.h"
#include "support/fuzz.h"

static void decode_entry(struct tfs_buffer *out, uint64_t group_id, struct tfs_slice entry)
{
    if (group_id != TFS_CATALOG_GROUP_ID) {
        tfs_command_describe(out, entry);
        fuzz_decode_command(entry);
        return;
    }
    struct tfs_error error;
    struct tfs_cursor cursor = tfs_cursor_of(entry);
    struct tfs_master_command command = {0};
    tfs_master_command_decode(&cursor, &command, &error);
    tfs_master_command_destroy(&command);
}

static void take_record(void *context, const struct tfs_block_record *record)
{
    tfs_buffer_printf(context, "%s\n", record->label.part);
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    struct tfs_buffer file = fuzz_rest(input), text = {0};
    tfs_wal_dump(tfs_buffer_slice(&file), decode_entry, &text, &error);
    tfs_container_metadata_read(tfs_buffer_slice(&file), take_record, &text, &error);
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
}
