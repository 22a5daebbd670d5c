#include "raftlog/dump.h"

#include "raftlog/wal/segment.h"

#include <inttypes.h>

struct dump {
    void (*describe)(struct tfs_buffer *out, uint64_t group_id, struct tfs_slice command);
    struct tfs_buffer *out;
};

static int dump_record(void *context, const struct tfs_record *record, uint64_t offset, size_t size,
                       struct tfs_error *error)
{
    static const char *const kinds[] = {
        [TFS_RECORD_VOTE] = "vote",
        [TFS_RECORD_CARRIED] = "carried",
        [TFS_RECORD_COMMAND] = "command",
        [TFS_RECORD_BARRIER] = "barrier",
        [TFS_RECORD_CONFIGURATION] = "configuration",
        [TFS_RECORD_RESET] = "reset",
    };
    const struct dump *dump = context;
    struct tfs_buffer *out = dump->out;
    if (size > 0)
        tfs_buffer_printf(out, "offset %" PRIu64 " ", offset);
    tfs_buffer_printf(out, "group %" PRIu64 " term %" PRIu64, record->group_id, record->term);
    if (record->kind != TFS_RECORD_VOTE)
        tfs_buffer_printf(out, " index %" PRIu64, record->index);
    tfs_buffer_printf(out, ": %s", kinds[record->kind]);
    if (tfs_record_is_entry(record))
        tfs_buffer_printf(out, ", %zu bytes", record->data.size);
    else if (record->voted_for != 0)
        tfs_buffer_printf(out, ", for server %" PRIu64, record->voted_for);
    else if (record->kind != TFS_RECORD_RESET)
        tfs_buffer_printf(out, ", for no server");
    if (record->kind == TFS_RECORD_COMMAND && dump->describe != NULL) {
        tfs_buffer_printf(out, ": ");
        dump->describe(out, record->group_id, record->data);
    }
    tfs_buffer_printf(out, "\n");
    return tfs_buffer_check(out, error);
}

int tfs_wal_dump(struct tfs_slice file,
                 void (*describe)(struct tfs_buffer *out, uint64_t group_id,
                                  struct tfs_slice command),
                 struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_wal_image segment;
    TFS_TRY(tfs_wal_image_open(file, &segment, error));
    tfs_buffer_printf(out, "segment %" PRIu64 " of server %" PRIu64 "\n", segment.head.number,
                      segment.head.server_id);
    TFS_TRY(tfs_wal_image_walk(&segment, dump_record, &(struct dump){describe, out}, error));
    if (segment.torn)
        tfs_buffer_printf(out, "offset %" PRIu64 ": a torn write, never committed\n", segment.end);
    return tfs_buffer_check(out, error);
}
