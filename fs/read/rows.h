/* Opens the files that show a table's rows. The table must have a schema. */
#pragma once

#include "fs/read/content.h"
#include "fs/read/selection.h"

/* `version` is set to that of the snapshot that the file shows. */
int tfs_open_text(struct tfs_client *client, const struct tfs_selection *selection,
                  struct tfs_content **out, uint64_t *version, struct tfs_error *error);
int tfs_open_parquet(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error);
