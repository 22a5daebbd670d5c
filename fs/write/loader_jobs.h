/* Works on the pieces of one batch on the runtime's tasks, and adds their yields in order. */
#pragma once

#include "fs/write/loader_piece.h"

enum {
    TFS_LOADER_MAX_JOBS = 32
};

/* Set the first two members, and zero the rest. It is for one thread at a time. */
struct tfs_loader_jobs {
    struct tfs_runtime *runtime;
    struct tfs_loader_work work;
    struct tfs_loader_job *ring[TFS_LOADER_MAX_JOBS]; /* made when first needed, then reused */
    size_t started;
    size_t finished;
};

/* Abandons the pieces in flight. */
void tfs_loader_jobs_destroy(struct tfs_loader_jobs *jobs);

/* How large a piece should be, so that its batch takes a few MiB whatever the table's shape.
 * `schema` may be NULL. */
struct tfs_csv_piece_limits tfs_loader_piece_limits(const struct tfs_schema *schema);

/* Parses and adds a piece on this thread; none may be in flight. With `check`, it also calls
 * tfs_write_check. A duplicate or missing key is reported before a later line's bad value. */
int tfs_loader_jobs_run_here(struct tfs_loader_jobs *jobs, const struct tfs_csv_piece *piece,
                             bool check, struct tfs_error *error);

/* Starts on a piece, and leaves old memory in its place. It first adds the pieces that are ready,
 * and waits for more if too many are in flight or memory is short; a refusal is one of theirs. */
int tfs_loader_jobs_start(struct tfs_loader_jobs *jobs, struct tfs_csv_piece *piece,
                          struct tfs_error *error);

/* Adds every piece in flight, up to the first that is refused. */
int tfs_loader_jobs_finish(struct tfs_loader_jobs *jobs, struct tfs_error *error);
