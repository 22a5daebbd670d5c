/* Holds the bytes that were made for Parquet files: a few small ones in memory, and the rest in
 * scratch files, whose space is given back piece by piece. Safe from any thread. */
#pragma once

#include "base/monitor.h"
#include "base/runtime.h"
#include "fs/read/content.h"

/* All private. */
struct tfs_scratch {
    struct tfs_runtime *runtime;
    struct tfs_budget memory;
    struct tfs_monitor lock; /* guards the rest, and the slabs */
    struct tfs_slab *slab;   /* the file that takes new bytes; NULL once nothing lies in it */
};

/* It holds nothing once every content is destroyed, and must outlive those. */
void tfs_scratch_init(struct tfs_scratch *scratch, struct tfs_runtime *runtime);

/* Makes a copy of `bytes`, which are not empty. */
int tfs_scratch_keep(struct tfs_scratch *scratch, struct tfs_slice bytes, struct tfs_content **out,
                     struct tfs_error *error);
