/* What can be settled about a line without looking at the table. Private to this folder. */
#pragma once

#include "column/predicate.h"
#include "engine/bulk/staged.h"

/* See tfs_write_prepare. It reports the earliest bad line. */
int tfs_piece_prepare(const struct tfs_schema *schema, struct tfs_batch_id batch_id,
                      struct tfs_batch *piece, struct tfs_error *error);

/* Before that: gives each key column that a line leaves out the value that `filter` says it equals.
 */
int tfs_piece_fill_keys(const struct tfs_schema *schema, struct tfs_filter filter,
                        struct tfs_batch *piece, struct tfs_error *error);
/* After it: EINVAL for the first line that does not match. */
int tfs_piece_match(struct tfs_filter filter, const struct tfs_batch *piece,
                    struct tfs_error *error);
