/* What a table should hold: every key that may be written, each with all its past rows. It shares
 * no logic with the engine. */
#pragma once

#include "base/list.h"
#include "cluster/client/write.h"

struct model_state {
    const struct model_state *older;
    size_t commit;            /* an index into the model's commits */
    struct tfs_datum *values; /* one for each column; NULL if the row was deleted */
};

struct model_key {
    union tfs_value *values; /* in key order */
    struct tfs_slice encoded;
    const struct model_state *newest;
    /* For drawing: the last batch that named it, and whether that left it live. */
    uint64_t drawn_in;
    bool drawn_live;
};

struct model_commit {
    uint64_t version;
    const char *operation;
    uint64_t lines;
    int64_t running_us; /* how long the node had been running, over all its starts */
};

struct model {
    const struct tfs_schema *schema;
    TFS_LIST(struct model_key *) keys;     /* ascending */
    TFS_LIST(struct model_commit) commits; /* the first is the making of the table */
    size_t last_drop;                      /* the commit that last dropped a range, or 0 */
    int64_t running_us;
    struct tfs_arena arena; /* also for the bytes of every value that is written */
};

struct model_line {
    enum tfs_operation operation;
    struct model_key *key;    /* NULL until the table has given the line a `_row` */
    struct tfs_datum *values; /* one for each column */
};

struct model_batch {
    uint64_t number;
    struct tfs_write_options options;
    size_t count;
    struct model_line *lines;
    struct tfs_arena arena;
};

/* Why a batch must be refused. */
enum model_fault {
    MODEL_DUPLICATE,
    MODEL_MISSING,
    MODEL_NOT_NULL,
    MODEL_OVERFLOW,
    MODEL_STALE,
    MODEL_FAULTS
};

struct model_verdict {
    unsigned faults; /* a bit for each that the batch has; 0 if it commits */
    enum model_fault first;
    size_t line; /* of the first, from 1; 0 for MODEL_STALE */
};

/* Zeroed, and never NULL. */
void *model_allocate(struct tfs_arena *arena, size_t count, size_t size);

void model_destroy(struct model *model);

/* Finds the key with these values, or adds it. */
struct model_key *model_key(struct model *model, const union tfs_value *values);

static inline size_t model_latest(const struct model *model)
{
    return model->commits.count - 1;
}

/* The key's row after a commit, or NULL. */
const struct tfs_datum *model_row(const struct model_key *key, size_t commit);

/* The operation of every line, or 0 if they differ. */
enum tfs_operation model_batch_operation(const struct model_batch *batch);

/* Unless it finds a fault, commits the batch as `version`. */
struct model_verdict model_apply(struct model *model, const struct model_batch *batch,
                                 uint64_t version);

/* The highest value of an integer or decimal type. */
tfs_int128 model_highest(struct tfs_type type);
