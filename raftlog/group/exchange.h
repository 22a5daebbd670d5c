/* Turns our messages into libraft's and back, and steers them around the library's faults. */
#pragma once

#include "raftlog/group/core.h"

/* Corrects a message that the core must not see as it is. False if it must not see it at all. */
bool tfs_exchange_admit(const struct tfs_core *core, struct tfs_message *message);

/* Of a kind that was admitted. An append points to `entries`, which are commands with no data. */
struct raft_message tfs_exchange_to_raft(const struct tfs_message *message, void *batch,
                                         struct raft_entry entries[TFS_MAX_MESSAGE_ENTRIES]);

/* `cause` is the event that produced it. The result has no group and no body. */
struct tfs_message tfs_exchange_from_raft(const struct tfs_core *core,
                                          const struct raft_event *cause,
                                          const struct raft_message *message);
