/* From the names in a file to columns. A field with no name is called columnN, for its place, and
 * the repeats of a name get _2, _3 and so on. A new table's columns are named so, and the same
 * header matches them again later. */
#pragma once

#include "format/csv/scanner.h"
#include "format/input/layout.h"

/* Fills in a target for each field of a header. EINVAL for a name that the schema lacks. */
int tfs_match_names(const struct tfs_csv_layout *layout, const struct tfs_csv_record *header,
                    int32_t *targets, struct tfs_error *error);

/* Makes a schema of text columns for these names, but for _row and _op, with the key of a table's
 * key clause. With `merge`, the repeats of a name are one column. */
int tfs_name_columns(const struct tfs_slice *names, size_t count, bool merge,
                     const char *key_clause, const struct tfs_schema **out,
                     struct tfs_error *error);
