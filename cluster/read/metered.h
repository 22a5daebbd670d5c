/* Counts a scan's rows, and the time spent on it. */
#pragma once

#include "cluster/replica/replica.h"

/* Puts in place of `*source` one that owns it. `began_us` is the monotonic time before it was
 * opened. After a failure it has been destroyed, and is NULL. The host must outlive it. */
int tfs_source_meter(const struct tfs_replica_host *host, int64_t began_us,
                     struct tfs_source **source, struct tfs_error *error);
