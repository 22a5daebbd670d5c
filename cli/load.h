/* `tabletfs load`. */
#pragma once

#include "base/error.h"
#include "base/util.h"

enum tfs_load_mode {
    TFS_LOAD_INSERT,
    TFS_LOAD_UPSERT,
    TFS_LOAD_REPLACE
};

/* Writes the files, of which "-" is standard input, through the mount as one batch, and prints a
 * summary. It makes the table if need be. A failure or a signal commits nothing. */
int tfs_command_load(char *const *files, size_t file_count, const char *table_directory,
                     enum tfs_load_mode mode, struct tfs_error *error);
