/* What the fields of a file's records mean. */
#pragma once

#include "format/csv/dialect.h"

/* Where a field goes, other than to a column. */
enum {
    TFS_CSV_IGNORED = -1,
    TFS_CSV_OPERATION = -2, /* insert, upsert, update or delete */
    TFS_CSV_EMPTY = -3      /* it has no name, and must have no value */
};

/* JSON Lines names its fields on every line, and needs only the first three members. */
struct tfs_csv_layout {
    struct tfs_csv_dialect dialect;
    const struct tfs_schema *schema;
    enum tfs_operation operation; /* of every row, or 0 if a field gives it */
    size_t field_count;
    const int32_t *targets;  /* for each field: a position in the schema, or one of the above */
    struct tfs_slice header; /* with no line end; empty if there was none */
    bool never_header;       /* the writer has said that no line is one */
    uint64_t stray_line;     /* is a bad line, if not 0 */
    /* For lines that hold a row of a wide table each; see format/wide/reader.h. */
    bool whole_rows;
    const struct tfs_schema *fields;      /* takes the place of `schema` for `targets` */
    const struct tfs_slice *cell_columns; /* of each of those fields */
};

bool tfs_is_operation_name(struct tfs_slice name);

/* Where a field of this name goes; TFS_CSV_IGNORED if it means nothing here. */
int32_t tfs_layout_target(const struct tfs_csv_layout *layout, struct tfs_slice name);

/* True if a delete passes over a name that means nothing. In a wide table, one that is misspelled
 * would make it delete more. */
bool tfs_layout_deletes_ignore_names(const struct tfs_csv_layout *layout);
/* True if a delete reads this column. */
bool tfs_layout_deletes_by(const struct tfs_csv_layout *layout, int32_t target);

/* EINVAL, for a name that means nothing here, with the nearest that does. */
int tfs_layout_refuse_name(const struct tfs_csv_layout *layout, struct tfs_slice name,
                           struct tfs_error *error);

/* Puts "line 7, column price: " before a recorded failure, and returns its code. */
int tfs_layout_locate(const struct tfs_csv_layout *layout, uint64_t line, int32_t target,
                      size_t field, struct tfs_error *error);
