/* Content that is written whole at open: in memory while it is small, and then in a scratch file.
 */
#pragma once

#include "base/file.h"
#include "base/runtime.h"
#include "fs/read/content.h"

/* Set `runtime`, and zero the rest. For one thread at a time. */
struct tfs_spool {
    struct tfs_runtime *runtime;
    struct tfs_buffer bytes; /* append here */
    /* Private. */
    struct tfs_file *file;
    uint64_t file_bytes;
};

/* Call it between appends: it moves `bytes` to the file once they are many. */
int tfs_spool_drain(struct tfs_spool *spool, struct tfs_error *error);

/* Appends and drains. Many bytes at once go straight to the file. */
int tfs_spool_append(struct tfs_spool *spool, struct tfs_slice bytes, struct tfs_error *error);

/* Hands over everything that was appended. The spool must still be destroyed. */
int tfs_spool_finish(struct tfs_spool *spool, struct tfs_content **out, struct tfs_error *error);

void tfs_spool_destroy(struct tfs_spool *spool);
