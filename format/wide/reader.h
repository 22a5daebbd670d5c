/* Reads lines that hold one row of a wide table each, with a field for each of its cells:
 *
 *     row,info:name,info:age        {"row":"ann","info:name":"Ann","info:age":30}
 *
 * A field `timestamp` is that of all the line's cells, and a NULL puts no cell. */
#pragma once

#include "format/csv/reader.h"

/* With `row` and `timestamp`, they are as many as a typed table's columns. */
enum {
    TFS_MAX_HEADER_CELLS = TFS_MAX_COLUMNS - 2
};

/* True if the first record is the header of such lines: it has `row` and a name with a colon, or
 * nothing but columns of the table. Deletes are never written so. */
bool tfs_wide_is_header(const struct tfs_csv_layout *layout, const struct tfs_csv_record *record);
/* The same for a piece of one line of JSON, which is a row unless it has the key `column`. */
bool tfs_wide_is_row_object(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece);

/* Sets the layout's `fields`, which the caller releases, and its `cell_columns` and `targets`, in
 * `arena`. EINVAL for a name that is neither a column, `row` nor `timestamp`, or is repeated. */
int tfs_wide_match_names(struct tfs_csv_layout *layout, const struct tfs_csv_record *header,
                         struct tfs_arena *arena, struct tfs_error *error);

/* As tfs_csv_read, in any syntax. The batch has a line's cells one after the other. */
int tfs_wide_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                  struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error);
