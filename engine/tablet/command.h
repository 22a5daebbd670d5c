/* An entry of a tablet's log. It names keys, never row numbers or blocks. Every kind may be logged
 * twice: the second changes nothing, and gets the batch's verdict as it then stands. */
#pragma once

#include "engine/bulk/staged.h"

/* These numbers are stored. */
enum tfs_command_kind {
    TFS_COMMAND_WRITE = 1, /* a small batch, with its rows */
    TFS_COMMAND_COMMIT,    /* a bulk batch whose `pieces` are staged */
    TFS_COMMAND_OUTCOME,   /* of a prepared batch: `version` is its commit's, or 0 to abort it */
    TFS_COMMAND_FENCE,     /* a later leader may commit nothing new at or below `version` */
    TFS_COMMAND_ABORT,     /* refuses a batch for good, unless it is committed or prepared here */
    TFS_COMMAND_STAGE,     /* a piece of a bulk batch */
    TFS_COMMAND_ADVANCE,   /* no later entry commits anything new at or below `version` */
    TFS_COMMAND_SPLIT,     /* `batch` is a tfs_split, and `participants` the heir's first stamp */
    TFS_COMMAND_KINDS_END
};

/* The refusal of a batch that may have ended so long ago that its result is no longer known. */
#define TFS_FORGOTTEN ETIME

/* The answer of a check to a small batch that deletes so many cells that it must be staged. */
#define TFS_NEEDS_BULK E2BIG

struct tfs_command {
    enum tfs_command_kind kind;
    struct tfs_batch_id batch_id;
    /* The leader's term when it took the batch's keys. In another term those locks mean nothing, so
     * the entry does nothing. 0 for any term. */
    uint64_t term;
    /* 0 if the batch has no other tablet. Otherwise the tablet whose entry commits it; in the
     * others, this entry only prepares it. */
    uint64_t decider;
    uint64_t epoch; /* the tablet's, as the writer knows it: 1, and one more for each split */
    uint32_t schema_version; /* that the writer knew; the batch is converted to a later one */
    /* The leader's clock. The commit takes this version, or the next one if it is not the highest.
     */
    uint64_t version;
    /* This tablet's `clock` at some time before any entry of the batch, on any tablet, could have
     * been logged. If results since then have been dropped, the batch is TFS_FORGOTTEN. 0 vouches
     * that this is no late repeat. */
    uint64_t since;
    bool replace;
    bool ignore;                  /* as in struct tfs_edit_rules */
    uint64_t expected_version;    /* 0 for no condition */
    enum tfs_operation operation; /* of every line, or TFS_MIXED */
    uint64_t lines;
    uint64_t pieces;               /* of a commit: how many different ones this tablet was sent */
    struct tfs_slice participants; /* kept with the decision, and not read by the tablet */
    struct tfs_slice forget;       /* on any kind: batch ids whose decisions all have logged */
    struct tfs_slice schema;       /* encoded: a write with this, and no rows, is an ALTER to it */
    struct tfs_slice batch;        /* a write's rows as tfs_batch_encode gives them, or a piece */
};

/* The `made_by` of the schema that such a batch makes. */
static inline uint64_t tfs_batch_token(struct tfs_batch_id id)
{
    return id.time_us ^ id.client;
}

void tfs_batch_id_put(struct tfs_buffer *out, struct tfs_batch_id id);
struct tfs_batch_id tfs_batch_id_get(struct tfs_cursor *cursor);

/* `rows`, unless it is NULL, is encoded in place of `command->batch`. */
void tfs_command_encode(struct tfs_buffer *out, const struct tfs_command *command,
                        const struct tfs_batch *rows);
/* Its slices point into the entry. */
int tfs_command_decode(struct tfs_slice entry, struct tfs_command *command,
                       struct tfs_error *error);
/* The rows of a write, in their writer's schema and with their keys, or NULL if it has none.
 * Destroy them even on failure. */
int tfs_command_rows(const struct tfs_command *command, const struct tfs_schema *schema,
                     struct tfs_batch **rows, struct tfs_error *error);

/* "write", "commit" and so on. */
const char *tfs_command_kind_name(enum tfs_command_kind kind);
/* "alter", "replace", "changes" for mixed lines, or the operation's name. */
const char *tfs_command_operation_name(const struct tfs_command *command);
