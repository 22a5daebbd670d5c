/* The router, wire and mirror of a client that has no node. Private to this folder. */
#pragma once

#include "cluster/client/client_state.h"

/* `client->mirror` is all zero. Follow it with tfs_client_leave, after a failure too. */
int tfs_client_reach(struct tfs_client *client, const struct tfs_client_options *options,
                     struct tfs_error *error);
void tfs_client_leave(struct tfs_client *client);
