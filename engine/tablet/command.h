/* An entry of a tablet's log. It names keys, never row numbers or blocks. */
#pragma once

#include "engine/bulk/staged.h"

/* These numbers are stored. */
enum tfs_command_kind {
    TFS_COMMAND_WRITE = 1, /* a small batch: staged, prepared and committed at once */
    TFS_COMMAND_COMMIT,    /* of a bulk batch that is staged and has been checked */
};

struct tfs_command {
    enum tfs_command_kind kind;
    struct tfs_batch_id batch_id;
    uint64_t epoch;
    uint32_t schema_version;
    /* The leader's clock. The commit takes this version, or the next one if it is not the highest.
     */
    uint64_t version;
    bool replace;
    uint64_t expected_version;    /* 0 for no condition */
    enum tfs_operation operation; /* of every line, or TFS_MIXED */
    uint64_t lines;
    struct tfs_slice batch; /* of a write, as tfs_batch_encode gives it */
};

/* `rows` is the batch of a write, and NULL otherwise; `command->batch` is not read. */
void tfs_command_encode(struct tfs_buffer *out, const struct tfs_command *command,
                        const struct tfs_batch *rows);
/* `batch` points into the entry. */
int tfs_command_decode(struct tfs_slice entry, struct tfs_command *command,
                       struct tfs_error *error);

/* "write" or "commit". */
const char *tfs_command_kind_name(enum tfs_command_kind kind);
/* "replace", "changes" for mixed lines, or the operation's name. */
const char *tfs_command_operation_name(const struct tfs_command *command);
