/* What can be settled about a line without looking at the table. Private to this folder. */
#pragma once

#include "engine/bulk/staged.h"

/* See tfs_write_prepare. It reports the earliest bad line. */
int tfs_piece_prepare(const struct tfs_schema *schema, struct tfs_batch_id batch_id,
                      struct tfs_batch *piece, struct tfs_error *error);
