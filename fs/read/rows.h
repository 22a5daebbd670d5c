/* Opens the files that show a table's rows. The table must have a schema. */
#pragma once

#include "cluster/client/client.h"
#include "column/scan.h"
#include "fs/read/content.h"

/* Which rows a file shows. Every view and every path under tablets/ compiles to one. */
struct tfs_selection {
    const struct tfs_table *table;
    uint64_t version;   /* as for tfs_client_snapshot, as is `since` */
    uint64_t since;     /* if not 0, the file has `_op` first, and `_row` if the table has it */
    uint64_t tablet_id; /* 0 for the whole table */
    bool one_rowset;    /* only `rowset_id` of that tablet, which may be TFS_MEMROWSET_ID */
    uint64_t rowset_id;
};

/* `version` is set to that of the snapshot that the file shows. */
int tfs_open_csv(struct tfs_client *client, const struct tfs_selection *selection,
                 struct tfs_content **out, uint64_t *version, struct tfs_error *error);
int tfs_open_parquet(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error);
