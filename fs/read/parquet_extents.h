/* A file as a list of extents: passed-through chunks, and ranges of the bytes made at open. */
#pragma once

#include "base/list.h"
#include "fs/read/content.h"

struct tfs_extent {
    uint64_t offset; /* in the file */
    uint64_t size;
    struct tfs_content *stored; /* the whole of it; or NULL for made bytes, from `made_offset` */
    uint64_t made_offset;
};

/* All zero is an empty file. */
struct tfs_extents {
    TFS_LIST(struct tfs_extent) list;
    uint64_t size;
    struct tfs_content *made;
};

/* Puts the extent at the end of the file, and takes its `stored`, even on failure. */
int tfs_extents_add(struct tfs_extents *extents, struct tfs_extent extent, struct tfs_error *error);

/* On success the content has taken everything, and `extents` is empty. */
int tfs_extents_open(struct tfs_extents *extents, struct tfs_content **out,
                     struct tfs_error *error);

void tfs_extents_destroy(struct tfs_extents *extents);
