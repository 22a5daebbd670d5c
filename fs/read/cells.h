/* The files of a wide table that are not a list of cells: rows.*, and those under row/. */
#pragma once

#include "fs/read/rows.h"

/* As tfs_row_exists, for the selection's row or cell. */
int tfs_cells_exist(struct tfs_client *client, const struct tfs_selection *selection, bool *exist,
                    uint64_t *version, struct tfs_error *error);

/* These two have the shape of tfs_open_text. With a `key`, they are ENOENT if it has no cell. */

/* A line for each row, and `limit` counts those. Unless the selection names its columns, CSV and
 * TSV have all that the rows use, or fail with EFBIG. */
int tfs_open_wide_rows(struct tfs_client *client, const struct tfs_selection *selection,
                       struct tfs_content **out, uint64_t *version, struct tfs_error *error);
/* The bytes of one cell. */
int tfs_open_cell(struct tfs_client *client, const struct tfs_selection *selection,
                  struct tfs_content **out, uint64_t *version, struct tfs_error *error);
