/* How a call reaches a replica's group, which may be closed at any time. */
#pragma once

#include "cluster/replica/replica.h"

/* Keeps the group open until tfs_replica_leave. NULL, with no need to leave, if it is closed. */
struct tfs_group *tfs_replica_enter(struct tfs_replica *replica);
void tfs_replica_leave(struct tfs_replica *replica);
