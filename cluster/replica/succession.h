/* Keeps two rivals from both passing a check while the lead changes hands. A reservation is only in
 * its leader's memory, since logging it would double the cost of a small commit. But its writer
 * tells every replica that it has passed, so a new leader lets that batch commit before it checks
 * another. Safe from any thread. */
#pragma once

#include "cluster/replica/replica.h"

/* A batch that has passed a check, and has no keys here, is still alive. */
void tfs_succession_hear(struct tfs_replica *replica);

/* True while checks must wait for such batches, which is never longer than a reservation lasts. */
bool tfs_succession_is_open(struct tfs_replica *replica, uint64_t term);

/* After a check has passed: fails if another replica may have begun to check as the leader. */
int tfs_succession_confirm(struct tfs_replica *replica, int64_t deadline_us,
                           struct tfs_error *error);
