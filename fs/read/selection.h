/* Which rows a file shows, and how. Every view and every path under tablets/ compiles to one. */
#pragma once

#include "base/turns.h"
#include "cluster/client/snapshot.h"
#include "column/scan.h"
#include "format/syntax.h"
#include "fs/read/parquet/readers.h"
#include "fs/read/text_format.h"

/* What it points at lasts only until the file is open. */
struct tfs_selection {
    const struct tfs_table *table;
    uint64_t version;   /* as for tfs_client_snapshot, as is `since` */
    uint64_t since;     /* if not 0, the file has `_op` first, and `_row` if the table has it */
    uint64_t tablet_id; /* 0 for the whole table */
    bool one_rowset;    /* only `rowset_id` of that tablet, which may be TFS_MEMROWSET_ID */
    uint64_t rowset_id;
    const uint32_t *column_ids; /* with none, the file has every visible column */
    size_t column_count;
    struct tfs_filter filter;
    bool limited; /* only the first `limit` of the matching rows, tablet after tablet */
    uint64_t limit;
    struct tfs_slice key;       /* for read/row.h: the one row's encoded key */
    struct tfs_cell_spec cells; /* of a wide table, as are the next two, for read/cells.h */
    const struct tfs_slice *cell_columns;
    size_t cell_column_count;
    struct tfs_with with;
    enum tfs_syntax syntax;           /* of a text file */
    struct tfs_parquet_reader reader; /* of a Parquet file */
    struct tfs_turns *scans; /* each scan takes one, which bounds a crowd's memory; may be NULL */
};

/* The scan of each tablet that gives the selection at `version`. It lies in `arena`, and has
 * `_row` where `since` or with/rowid adds it. Its `limit` is 0: the tablets share the selection's,
 * so set it to what is left. */
int tfs_selection_spec(const struct tfs_selection *selection, uint64_t version,
                       struct tfs_arena *arena, struct tfs_scan_spec *out, struct tfs_error *error);

/* The tablets that may hold its rows, in file order, in `arena`. There may be none. ENOENT if it
 * names a tablet that the table lacks. */
int tfs_selection_tablets(const struct tfs_selection *selection, struct tfs_arena *arena,
                          const uint64_t **ids, size_t *count, struct tfs_error *error);

/* A snapshot of those tablets alone. Its version may lie before the table's. */
/* If some have split, the list becomes one that has their heirs too, and lasts as the snapshot
 * does. */
int tfs_selection_snapshot(struct tfs_client *client, const struct tfs_selection *selection,
                           const uint64_t **tablet_ids, size_t *count, struct tfs_snapshot **out,
                           struct tfs_error *error);

/* Its syntax, with its options. EINVAL, naming an option that cannot apply. */
int tfs_selection_format(const struct tfs_selection *selection, struct tfs_text_format *out,
                         struct tfs_error *error);

/* How many rows it has, and the version of the snapshot that was counted. */
int tfs_selection_count(struct tfs_client *client, const struct tfs_selection *selection,
                        uint64_t *rows, uint64_t *version, struct tfs_error *error);
