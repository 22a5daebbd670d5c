/* An entry of a tablet's log. It names keys, never row numbers or blocks. */
#pragma once

#include "engine/bulk/staged.h"

/* These numbers are stored. */
enum tfs_command_kind {
    TFS_COMMAND_WRITE = 1, /* a small batch, with its rows */
    TFS_COMMAND_COMMIT,    /* a bulk batch that is staged and has been checked */
    TFS_COMMAND_OUTCOME,   /* of a prepared batch: `version` is its commit's, or 0 to abort it */
    TFS_COMMAND_FENCE,     /* after a restart, nothing new may commit at or below `version` */
};

struct tfs_command {
    enum tfs_command_kind kind;
    struct tfs_batch_id batch_id;
    /* 0 if the batch has no other tablet. Otherwise the tablet whose entry commits it; in the
     * others, this entry only prepares it. */
    uint64_t decider;
    uint64_t epoch;
    uint32_t schema_version;
    /* The leader's clock. The commit takes this version, or the next one if it is not the highest.
     */
    uint64_t version;
    bool replace;
    bool ignore;                  /* as in struct tfs_edit_rules */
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

/* "write", "commit", "outcome" or "fence". */
const char *tfs_command_kind_name(enum tfs_command_kind kind);
/* "replace", "changes" for mixed lines, or the operation's name. */
const char *tfs_command_operation_name(const struct tfs_command *command);
