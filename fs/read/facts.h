/* Opens the files that say something about a table. */
#pragma once

#include "fs/read/rows.h"

/* One integer and a newline, which is 0 for a table with no schema. The version is the whole
 * table's. The two have the shape of tfs_open_text, and set `version` as it does. */
int tfs_open_count(struct tfs_client *client, const struct tfs_selection *selection,
                   struct tfs_content **out, uint64_t *version, struct tfs_error *error);
int tfs_open_version(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error);

/* schema.sql, which is empty for a table with no schema. Only `table` and `version` are read, and
 * a version outside history is ESTALE. */
int tfs_open_schema(struct tfs_client *client, const struct tfs_selection *selection,
                    struct tfs_content **out, uint64_t *version, struct tfs_error *error);

/* commits.csv: version,time,operation,rows, oldest first. Only `table` and `version` are read. A
 * table with no schema has the header alone. */
int tfs_open_commits(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error);

enum tfs_header_kind {
    TFS_HEADER_ROWS,    /* insert.csv: the columns of rows.csv */
    TFS_HEADER_KEYED,   /* upsert.csv: also `_row`, if there is one */
    TFS_HEADER_UPDATES, /* update.csv, increment.csv: the same, but no timestamp of a cell */
    TFS_HEADER_KEY,     /* delete.csv: the key columns, and `until` of a cell */
    TFS_HEADER_CHANGES, /* changes.csv: `_op`, then as upsert.csv */
};

/* The header line that a named write file reads as, in its syntax and with its delimiter. Empty for
 * a table with no schema. */
int tfs_open_header(const struct tfs_selection *selection, enum tfs_header_kind kind,
                    struct tfs_content **out, struct tfs_error *error);
