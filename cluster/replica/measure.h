/* What a server's replicas add up to. */
#pragma once

#include "cluster/replica/server.h"

/* Sets the slots: those that the server has counted, and those of its replicas and its disk. */
int tfs_server_measure(struct tfs_server *server, struct tfs_figures *figures,
                       struct tfs_error *error);
