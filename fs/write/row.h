/* Writes whose rows the path alone names: a value under row/, and what rm removes. */
#pragma once

#include "fs/write/sink.h"

/* For row/KEY/COLUMN. It upserts the value, less one newline at its end. Nothing but that newline
 * is the empty string in a column of text or binary, and NULL in any other. In a wide
 * table it puts the cell, with exactly the bytes that were written. */
extern const struct tfs_sink_type tfs_value_sink;

/* Deletes the view's row, or with no row/ all those that match. If the view names a column of its
 * row, this sets that to NULL instead, or deletes that cell. */
int tfs_remove_rows(struct tfs_fs *fs, struct tfs_caller *caller, const struct tfs_table *table,
                    const struct tfs_view *view, const struct tfs_family_rights *rights,
                    struct tfs_error *error);
