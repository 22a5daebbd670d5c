/* The encoding of N.metadata. Each write to it is one frame, synced before the next is begun:
 *
 *     frame     position:u64 (the frame's own offset)  container:varint  record...
 *     creation  1  id  offset  length  table  tablet  rowset (varints)  part:slice
 *     deletion  2  id  offset (varints)
 */
#pragma once

#include "base/list.h"
#include "engine/block/dump.h"

enum {
    TFS_PART_NAME_BYTES = 16 /* with its NUL */
};

/* A tfs_block_record that owns its text. */
struct tfs_block_entry {
    struct tfs_block_place place;
    uint64_t table_id;
    uint64_t tablet_id;
    uint64_t rowset_id;
    char part[TFS_PART_NAME_BYTES];
    bool live;
};

struct tfs_block_entries {
    TFS_LIST(struct tfs_block_entry) list; /* by offset */
    uint64_t intact_bytes;                 /* what follows is a torn write */
    bool damaged;
};

/* Starts, in an empty buffer, a frame that will lie at `position`. End it with tfs_frame_end. */
void tfs_records_begin(struct tfs_buffer *out, uint64_t container, uint64_t position);
void tfs_records_put_creation(struct tfs_buffer *out, const struct tfs_block_entry *entry);
void tfs_records_put_deletion(struct tfs_buffer *out, const struct tfs_block_place *place);

/* `out` starts as zeros. The caller frees its list, after a failure too. If it is `damaged` the
 * result is EIO, and the list has the blocks whose records are sound. */
int tfs_records_decode(struct tfs_slice file, struct tfs_block_entries *out,
                       struct tfs_error *error);
