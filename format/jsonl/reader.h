/* Reads pieces of JSON Lines into batches. */
#pragma once

#include "format/csv/cutter.h"
#include "format/input/layout.h"
#include "format/input/skips.h"

/* As tfs_csv_read. Keys match as a header's names do, and one that a line lacks is TFS_ABSENT. Any
 * value may go to a column of any type that can read its text; a nested value's is its JSON. */
int tfs_jsonl_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error);
