/* The files under row/: one row by its key, or one of its values. For a wide table they hand
 * over to read/cells.h. */
#pragma once

#include "fs/read/rows.h"

/* Whether the selection's `key` has a row that passes its filter. `version` is set to one that is
 * no earlier than the row's last change. */
int tfs_row_exists(struct tfs_client *client, const struct tfs_selection *selection, bool *exists,
                   uint64_t *version, struct tfs_error *error);

/* These two have the shape of tfs_open_text, and fail with ENOENT if there is no such row. */

/* The row, after its format's header. */
int tfs_open_row(struct tfs_client *client, const struct tfs_selection *selection,
                 struct tfs_content **out, uint64_t *version, struct tfs_error *error);
/* Its one selected value, with no quoting, and a newline. A NULL is an empty file. */
int tfs_open_value(struct tfs_client *client, const struct tfs_selection *selection,
                   struct tfs_content **out, uint64_t *version, struct tfs_error *error);
