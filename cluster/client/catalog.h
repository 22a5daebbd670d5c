/* Changing the catalog, and keeping its mirror fresh. Private to this folder. */
#pragma once

#include "cluster/client/route.h"

/* Gives the command a token, and returns once the mirror shows its effect. `table_id` may be NULL.
 */
int tfs_client_change(struct tfs_client *client, struct tfs_master_command command,
                      uint64_t *table_id, struct tfs_error *error);

/* The chore of a remote client, its context. It notices when the masters fall silent, and when they
 * return. */
void tfs_client_poll(void *context);
