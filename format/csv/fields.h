/* Turns the fields of a block of rows into values, one column at a time. */
#pragma once

#include "format/csv/scanner.h"

/* Rows that have the right number of fields, and are UTF-8. */
struct tfs_csv_block {
    const char *text; /* with slack after it */
    const uint32_t *field_ends;
    const struct tfs_csv_row *rows;
    size_t count;
    struct tfs_batch *batch; /* they go after its last row */
    const struct tfs_csv_dialect *dialect;
};

static inline struct tfs_slice tfs_csv_field(const struct tfs_csv_block *block, size_t row,
                                             size_t field)
{
    const uint32_t *end = block->field_ends + block->rows[row].first_field + field;
    uint32_t start = field == 0 ? block->rows[row].start : end[-1] + 1;
    return (struct tfs_slice){block->text + start, *end - start};
}

/* Each of these reads one field of every row. At a bad one, it lowers the block's count to leave
 * out that row and the rest, and fails with the value and the cause. */
int tfs_csv_read_ignored(struct tfs_csv_block *block, size_t field, bool must_be_empty,
                         struct tfs_error *error);
int tfs_csv_read_operations(struct tfs_csv_block *block, size_t field, struct tfs_error *error);
/* With `skip_deletes`, the value of a delete is absent, whatever its field holds. */
int tfs_csv_read_values(struct tfs_csv_block *block, size_t field, const struct tfs_column *column,
                        struct tfs_vector *vector, bool skip_deletes, struct tfs_error *error);
