/* Reads a staged batch back, line by line, by key and then in the order in which it was written. */
#pragma once

#include "column/scan.h"
#include "engine/bulk/staged.h"

struct tfs_line {
    struct tfs_slice key;
    enum tfs_operation operation;
    struct tfs_slice cells;
};

/* All zero is a closed one. Its members are private. */
struct tfs_lines {
    const struct tfs_staged *staged;
    const bool *skipped;
    struct tfs_key_range range;
    size_t next_group;
    TFS_LIST(struct tfs_group_reader *) readers; /* of the groups that the keys have reached */
    struct tfs_group_reader *current;
    struct tfs_column line_columns[TFS_LINE_COLUMNS];
    struct tfs_buffer cells;
    struct tfs_line line;
};

/* The batch is sealed, and `skipped` says which of its groups to leave out. Only the lines in
 * `range` are read. It must not be moved. */
void tfs_lines_open(const struct tfs_staged *staged, const bool *skipped,
                    struct tfs_key_range range, struct tfs_lines *lines);
void tfs_lines_close(struct tfs_lines *lines);

/* NULL at the end, after which it must not be called. The line lasts until the next call. */
int tfs_lines_next(struct tfs_lines *lines, const struct tfs_line **line, struct tfs_error *error);
