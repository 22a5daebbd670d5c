/* Reads a segment of the log without opening the log. */
#pragma once

#include "base/frame.h"

extern const struct tfs_format tfs_wal_format;

/* Appends a line for each record in the bytes of a segment. `describe` appends words about a
 * command, with no line end. Damage is EIO, after the lines of the records before it. */
int tfs_wal_dump(struct tfs_slice file,
                 void (*describe)(struct tfs_buffer *out, uint64_t group_id,
                                  struct tfs_slice command),
                 struct tfs_buffer *out, struct tfs_error *error);
