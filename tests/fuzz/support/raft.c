#include "fuzz.h"

#include "raftlog/group/message.h"

void fuzz_decode_raft(struct tfs_cursor body)
{
    tfs_cursor_u8(&body);
    for (struct tfs_message message; body.left > 0 && tfs_message_decode(&body, &message);) {
        struct tfs_cursor entries = tfs_cursor_of(message.body);
        for (size_t i = 0; message.kind == TFS_MESSAGE_APPEND && i < message.count; i++)
            fuzz_decode_command(tfs_message_entry(&entries).data);
        EXPECT(!entries.failed);
    }
}
