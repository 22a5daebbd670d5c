/* One value of a line, once its syntax has been undone. */
#pragma once

#include "format/csv/dialect.h"

/* In any type but text and binary, blank text, a marker such as NA and the dialect's `null_text`
 * are NULL. Otherwise it is tfs_value_read, and a refusal has the ALTER that would admit the value,
 * if there is one to advise. */
int tfs_cell_read(const struct tfs_csv_dialect *dialect, const struct tfs_column *column,
                  struct tfs_slice text, struct tfs_arena *arena, struct tfs_datum *datum,
                  struct tfs_error *error);

/* True if, in this dialect, a clean spelling of the type may mean something else. */
bool tfs_cell_misleads(const struct tfs_csv_dialect *dialect, struct tfs_type type);

int tfs_cell_read_operation(struct tfs_slice text, uint8_t *out, struct tfs_error *error);
