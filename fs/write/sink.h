/* What a written file does with its bytes: one batch after another. For one thread at a time. */
#pragma once

#include "column/batch.h"
#include "fs/fs.h"
#include "fs/view/view.h"
#include "fs/write/file_names.h"
#include "fs/write/loader.h"
#include "fs/write/rights.h"

struct tfs_sink;

/* A file that can be written. */
struct tfs_target {
    const struct tfs_sink_type *type;
    enum tfs_operation operation; /* of rows, as for a loader */
    bool replaces;                /* truncating it makes the batch a replace */
    /* All of the open file, from its first byte, is one value, which may be empty. */
    bool is_cell;
};

/* After a failed `begin` or `write`, the next call is `discard` or `destroy`. */
struct tfs_sink_type {
    size_t bytes; /* of the struct that begins with a tfs_sink; it starts zeroed */
    /* May be NULL. `sibling` is NULL, or a sink of the same open file that is in mid-batch. */
    int (*begin)(struct tfs_sink *sink, struct tfs_caller *caller, bool replace,
                 const struct tfs_sink *sibling, struct tfs_error *error);
    int (*write)(struct tfs_sink *sink, struct tfs_slice bytes, struct tfs_error *error);
    /* Ends the batch, whatever the result. */
    int (*commit)(struct tfs_sink *sink, struct tfs_caller *caller, struct tfs_error *error);
    void (*discard)(struct tfs_sink *sink);
    /* Discards the batch, and frees what the struct holds. */
    void (*destroy)(struct tfs_sink *sink);
    /* For with/every: commits the complete lines, and goes on. NULL if it takes no stream. */
    int (*commit_lines)(struct tfs_sink *sink, struct tfs_error *error);
    /* As for a loader. Both are NULL unless a batch can be made of several files. */
    int (*next_file)(struct tfs_sink *sink, struct tfs_input_file *file, struct tfs_error *error);
    struct tfs_tally (*tally)(const struct tfs_sink *sink);
};

struct tfs_sink {
    struct tfs_fs *fs;
    uint64_t table_id;
    const struct tfs_target *target;
    const struct tfs_view *view; /* of the path, with its syntax and with/; outlives the sink */
    const struct tfs_file_names *files;     /* of the batch; may be NULL */
    const struct tfs_family_rights *rights; /* outlives the sink */
};

extern const struct tfs_sink_type tfs_rows_sink;
extern const struct tfs_sink_type tfs_statement_sink;
extern const struct tfs_sink_type tfs_control_sink;
