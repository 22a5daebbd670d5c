/* The flush of a wide tablet whose memory stores have reached `flush_size`. */
#pragma once

#include "engine/tablet/tablet.h"

/* As tfs_tablet_flush, and as durable, but the smallest families get no rowsets: up to about
 * `quiet_bytes` of their rows stay in memory, and in the manifest. */
int tfs_tablet_flush_busy(struct tfs_tablet *tablet, size_t quiet_bytes, bool wait,
                          struct tfs_error *error);
