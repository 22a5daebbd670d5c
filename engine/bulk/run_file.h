/* Sorted runs in a scratch file.
 *
 *     extent   chunk...  index          each a checksummed frame
 *     chunk    a batch, without keys
 *     index    for each chunk: stored_bytes  rows  memory_bytes  first line  first key
 *
 * Memory holds only the places of extents, about 32 for each group. */
#pragma once

#include "base/file.h"
#include "base/runtime.h"
#include "engine/bulk/row_set.h"

enum {
    TFS_CHUNK_ROWS = 256
};

/* Safe from any thread. */
struct tfs_run_file {
    struct tfs_runtime *runtime;
    const struct tfs_schema *schema;
    size_t chunk_bytes; /* only a chunk of one row is larger */
    struct tfs_file *file;
    _Atomic uint64_t size;
};

struct tfs_run_extent {
    uint64_t offset;
    size_t chunk_bytes;
    size_t index_bytes;
};

/* Rows in (key, line) order. Its owner frees `extents.items`. */
struct tfs_run {
    TFS_LIST(struct tfs_run_extent) extents;
};

/* A place in the (key, line) order. */
struct tfs_run_place {
    struct tfs_slice key;
    uint64_t line;
};

static inline int tfs_run_place_compare(struct tfs_run_place a, struct tfs_run_place b)
{
    int order = tfs_slice_compare(a.key, b.key);
    return order != 0 ? order : TFS_ORDER(a.line, b.line);
}

struct tfs_chunk {
    uint64_t offset;
    size_t stored_bytes;
    size_t rows;
    size_t memory_bytes; /* roughly, to read and sort it */
};

/* Makes the file, once the fields above it are set. */
int tfs_run_file_open(struct tfs_run_file *spool, struct tfs_error *error);
/* It need not have been opened. A large file's space comes back a moment later. */
void tfs_run_file_close(struct tfs_run_file *spool);

/* Appends sorted rows to `run`. */
int tfs_run_file_write(struct tfs_run_file *spool, const struct tfs_row_set *set,
                       struct tfs_run *run, struct tfs_error *error);

/* The batch has keys, and owns its bytes. */
int tfs_run_file_read(const struct tfs_run_file *spool, const struct tfs_chunk *chunk,
                      struct tfs_batch **out, struct tfs_error *error);

/* Gives the run's space back, and leaves it empty. */
void tfs_run_file_discard(struct tfs_run_file *spool, struct tfs_run *run);

/* Steps through a run's chunks. Set `run` and zero the rest; destroy `index` at the end. */
struct tfs_run_cursor {
    const struct tfs_run *run;
    struct tfs_chunk chunk;     /* it has no rows once the run has ended */
    struct tfs_run_place first; /* lasts until the next step */
    size_t next_extent;
    struct tfs_buffer index;
    struct tfs_cursor entries;
};

int tfs_run_step(const struct tfs_run_file *spool, struct tfs_run_cursor *cursor,
                 struct tfs_error *error);
