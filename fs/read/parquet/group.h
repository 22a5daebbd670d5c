/* The chunks of one row group, which one thread makes. */
#pragma once

#include "fs/read/parquet/groups.h"

struct tfs_row_group {
    struct tfs_inspection *inspection;
    const struct tfs_rowset_description *rowset; /* NULL for the MemRowSet */
    struct tfs_piece **chunks; /* one for each column, NULL at first; the group's owner releases */
};

/* About the most memory that filling it takes. */
size_t tfs_row_group_memory_bytes(const struct tfs_row_group *group);

/* Each chunk is the stored one if that is clean, or one that was encoded before, or a new one. */
int tfs_row_group_fill(const struct tfs_gathering *gathering, struct tfs_row_group *group,
                       struct tfs_error *error);

/* Fills `chunks` with a group of the source's next rows, which no rowset bounds. `first_row` counts
 * the rows of the file before them. */
int tfs_row_group_cut(const struct tfs_gathering *gathering, struct tfs_source *source,
                      uint64_t first_row, struct tfs_piece **chunks, bool *ended,
                      struct tfs_error *error);
