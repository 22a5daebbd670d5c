/* Reads pieces of CSV or TSV into batches. It keeps no state, so any number of threads may read at
 * once. */
#pragma once

#include "format/csv/scanner.h"
#include "format/input/layout.h"
#include "format/input/skips.h"

/* Makes a batch with operations, lines, room for keys, and a vector for each column of the schema.
 * It owns its bytes. A column that no field goes to is TFS_ABSENT, as is all but the key of a
 * delete. picker.h says which records are rows, and input/cell.h which values are NULL; an empty
 * field is NULL in text too, but in TSV, which has \N for that.
 *
 * Bad records go to `skips`, unless that is NULL. A refusal is for the earliest, and begins
 * "line 7: " or "line 7, column price: ". Then `out` has the rows before it. The caller destroys
 * `out` in any case; it is NULL after ENOMEM. */
int tfs_csv_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                 struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error);
