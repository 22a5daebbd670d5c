/* Keeps every writer, on any mount, out of a table while the catalog drops it or gives it a new
 * schema. The hold is a batch that is prepared on each tablet and never committed, so it outlasts
 * leaders. If its holder dies, each leader has the catalog bar the change, and lets writers in.
 * Private to this folder. */
#pragma once

#include "cluster/client/client.h"

struct tfs_table_hold;

/* `stat` gets the rows, which cannot change from then on, and a version above every commit. EIO for
 * a damaged tablet, which may have rows. A table with no schema needs no hold, and gets NULL. */
int tfs_table_hold(struct tfs_client *client, const struct tfs_table *table,
                   struct tfs_table_hold **out, struct tfs_table_stat *stat,
                   struct tfs_error *error);

/* `refused` says that the catalog has not made the change, and never will. Otherwise the tablets
 * stay held until they are removed, or the catalog says that it has kept them. Accepts NULL. */
void tfs_table_hold_end(struct tfs_table_hold *hold, bool refused);
