/* How a client learns that tablets have split. A table that it has learnt more of keeps its schema.
 * Private to this folder. */
#pragma once

#include "cluster/client/client_state.h"
#include "meta/spans.h"

/* A reference to the table with the splits that the mirror has. It asks nobody. */
int tfs_client_map(struct tfs_client *client, const struct tfs_table *table,
                   const struct tfs_table **out, struct tfs_error *error);

/* After a TFS_SPLIT: replaces the reference with one to a table that has more tablets. The deadline
 * is monotonic, or 0 for `timeout=`. */
int tfs_client_remap(struct tfs_client *client, const struct tfs_table **map, int64_t deadline_us,
                     struct tfs_error *error);
