/* The guard against a lost update refuses a replace if the table has changed since its process read
 * it. A process knows what it wrote, so its own commit counts as read, unless another came between.
 */
#pragma once

#include "fs/fs.h"

struct tfs_guard {
    struct tfs_fs *fs;
    struct tfs_caller *caller;
    uint64_t table_id;
    uint64_t known; /* the version that the process has read, or 0 if that is not the latest */
    bool whole;
};

/* Call it before a commit. `whole` is for a replace of all rows, which checks the version itself.
 */
struct tfs_guard tfs_guard_begin(struct tfs_fs *fs, struct tfs_caller *caller, uint64_t table_id,
                                 bool whole);
/* Call it with the commit's version, or 0 if there was none. */
void tfs_guard_end(const struct tfs_guard *guard, uint64_t version);
