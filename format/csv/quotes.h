/* From a field as it is written to its text: the quotes of CSV, and the escapes of TSV. */
#pragma once

#include "format/csv/dialect.h"

/* Undoes them. If tfs_csv_needs_copy, the result is written to `copy`, which has room for the
 * field; with no `copy`, doubled quotes and escapes stay. EINVAL if more than spaces follow a
 * closing quote. A TSV field with a backslash that is no escape, such as C:\Users\new, was not
 * written with escapes, and stays as it is. */
int tfs_csv_unquote(const struct tfs_csv_dialect *dialect, struct tfs_slice *field, char *copy,
                    struct tfs_error *error);

static inline bool tfs_csv_needs_copy(const struct tfs_csv_dialect *dialect, struct tfs_slice field)
{
    if (dialect->syntax == TFS_SYNTAX_TSV)
        return memchr(field.data, '\\', field.size) != NULL;
    return memmem(field.data, field.size, "\"\"", 2) != NULL;
}

/* True for a field that is NULL in a column of any type. */
static inline bool tfs_csv_is_null(const struct tfs_csv_dialect *dialect, struct tfs_slice field)
{
    if (field.size == 0)
        return dialect->syntax == TFS_SYNTAX_CSV;
    return tfs_slice_equal(field, dialect->null_text) ||
           (dialect->syntax == TFS_SYNTAX_TSV && tfs_slice_equal(field, tfs_slice_of("\\N")));
}

/* The field without the quotes that are its first and last bytes, if they are. */
static inline struct tfs_slice tfs_csv_within_quotes(struct tfs_slice field)
{
    bool quoted = field.size > 2 && field.data[0] == '"' && field.data[field.size - 1] == '"';
    return quoted ? (struct tfs_slice){field.data + 1, field.size - 2} : field;
}
