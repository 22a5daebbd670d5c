/* The way from a loader to its load: straight on, or through a scratch file while the batch has no
 * seat (fs/write/seats.h). For one thread at a time. */
#pragma once

#include "base/file.h"
#include "fs/write/load.h"
#include "fs/write/seats.h"

/* Zero it. */
struct tfs_backlog {
    bool seated;
    struct tfs_turn turn;
    struct tfs_file *file; /* or NULL */
    uint64_t bytes;
};

/* As tfs_load_write, but a refusal may be put off until tfs_backlog_clear. */
int tfs_backlog_write(struct tfs_backlog *backlog, struct tfs_load *load, struct tfs_slice bytes,
                      struct tfs_error *error);
/* Gives the load all that has been put aside, which may wait for other batches. `more` says that
 * the batch will go on, and not end at once. */
int tfs_backlog_clear(struct tfs_backlog *backlog, struct tfs_load *load, bool more,
                      struct tfs_error *error);
/* After each batch, once the load has freed its memory. */
void tfs_backlog_end(struct tfs_backlog *backlog, const struct tfs_load *load);
