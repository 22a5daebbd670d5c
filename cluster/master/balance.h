/* Evens out replicas and leaders, one tablet at a time. It reads no clock and does no I/O.
 *
 * A step goes from a server that has at least two more of the table in hand, or one more of it and
 * two more in all. Each lowers a sum of squares, so the steps come to an end. Replicas are then
 * within one of even, for each table and in all. Leaders can pass only between a tablet's members,
 * so they may stay a little further apart. */
#pragma once

#include "cluster/master/placement.h"

/* Starts to move one replica to the server that is up and holds least. It is that of a member which
 * is not eligible, or else if `evenly` that of the member which holds most. True if it changed the
 * placement and the loads. */
bool tfs_balance_replica(tfs_loads *loads, bool evenly, struct tfs_placement *placement);

/* The member that should lead instead of `leader_id`, which is then counted in the loads, or 0. */
uint64_t tfs_balance_leader(tfs_loads *loads, const struct tfs_placement *placement,
                            uint64_t leader_id);
