/* Reads pieces of CSV into batches. It keeps no state, so any number of threads may read at once.
 */
#pragma once

#include "column/batch.h"
#include "format/csv/cutter.h"

enum {
    TFS_CSV_MAX_FIELDS = 8 * TFS_MAX_COLUMNS /* in a record */
};

/* Where a field goes, other than to a column. */
enum {
    TFS_CSV_IGNORED = -1,
    TFS_CSV_OPERATION = -2 /* insert, upsert, update or delete */
};

/* What the fields of each record mean. */
struct tfs_csv_layout {
    struct tfs_csv_dialect dialect;
    const struct tfs_schema *schema;
    size_t field_count;
    const int32_t *targets; /* for each field: a position in the schema, or one of the above */
    enum tfs_operation operation; /* of every row, or 0 if a field gives it */
    struct tfs_slice header;      /* with no line end; empty if there was none */
};

/* Makes a batch with operations, lines, room for keys, and a vector for each column of the schema.
 * It owns its bytes. A column that no field goes to is TFS_ABSENT, as is all but the key of a
 * delete. An empty field is NULL, and so are `""` and spaces, except in text and binary.
 *
 * These records are skipped: those with only delimiters; those with only spaces, if there should be
 * several fields; and exact repeats of the header, with or without a byte order mark. With no
 * header, a record near the top that names every column is refused.
 *
 * A refusal is for the earliest bad record, and begins "line 7: " or "line 7, column price: ". Then
 * `out` has the rows before it. The caller destroys `out` in any case; it is NULL after ENOMEM. */
int tfs_csv_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                 struct tfs_batch **out, struct tfs_error *error);

/* A record on its own. */
struct tfs_csv_record {
    struct tfs_slice line;    /* as it was written, with no line end */
    struct tfs_slice *fields; /* with their quotes undone */
    size_t field_count;       /* 0 for a record with only delimiters */
};

/* Splits a piece of one record, which may be a header. The result lies in `arena`. */
int tfs_csv_split(struct tfs_csv_dialect dialect, const struct tfs_csv_piece *piece,
                  struct tfs_arena *arena, struct tfs_csv_record *out, struct tfs_error *error);
