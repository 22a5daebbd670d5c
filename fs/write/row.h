/* Writes whose rows the path alone names: a value under row/, and what rm removes. */
#pragma once

#include "fs/write/sink.h"

/* For row/KEY/COLUMN. It upserts the value, less one newline at its end. Nothing but that newline
 * is the empty string in a column of text or binary, and NULL in any other. */
extern const struct tfs_sink_type tfs_value_sink;

/* Deletes the view's row, or with no row/ all those that match. If the view names a column of its
 * row, this sets that to NULL instead. */
int tfs_remove_rows(struct tfs_fs *fs, struct tfs_caller *caller, const struct tfs_table *table,
                    const struct tfs_view *view, struct tfs_error *error);
