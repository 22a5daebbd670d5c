/* A CFile as text, for people. */
#pragma once

#include "base/frame.h"
#include "column/batch.h"

extern const struct tfs_format tfs_cfile_format;

/* Appends a line for one row and returns true, or leaves the row to be shown as plain values. */
typedef bool tfs_row_printer(struct tfs_buffer *out, const struct tfs_vector *vectors, size_t count,
                             size_t row);

/* Verifies a whole CFile, and appends its index and then its rows. EIO if it is damaged. `print`
 * may be NULL. */
int tfs_cfile_dump(struct tfs_slice file, tfs_row_printer *print, struct tfs_buffer *out,
                   struct tfs_error *error);
