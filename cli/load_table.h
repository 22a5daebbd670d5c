/* The directory that a load writes to: a table, or a view of one. */
#pragma once

#include "base/file.h"

/* Makes the table if it is missing, and then puts its path in `made`, which is otherwise empty.
 * ENOTDIR, making nothing, outside a mount. */
int tfs_load_table_prepare(const char *directory, struct tfs_path *made, struct tfs_error *error);
