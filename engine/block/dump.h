/* Reads containers' files without opening a store. */
#pragma once

#include "base/frame.h"
#include "engine/block/blocks.h"

/* N.data is this header, then blocks end to end; a deleted block reads as zeros. */
extern const struct tfs_format tfs_container_data_format;
extern const struct tfs_format tfs_container_metadata_format;

/* Calls `visit` once for each block in the bytes of an N.metadata, in its final state, by offset.
 * A torn last write is passed over; damage before it is EIO, and then nothing is visited. */
int tfs_container_metadata_read(struct tfs_slice file,
                                void (*visit)(void *context, const struct tfs_block_record *),
                                void *context, struct tfs_error *error);
