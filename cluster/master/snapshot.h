/* The whole catalog as bytes, for a master whose log has fallen too far behind.
 *
 *     snapshot  version:u8  next_id  count (varints)  table...
 */
#pragma once

#include "meta/catalog.h"

/* Nothing may change the catalog meanwhile. */
int tfs_master_snapshot_encode(struct tfs_catalog *catalog, struct tfs_buffer *out,
                               struct tfs_error *error);

/* Replaces the catalog in memory. Nothing may use it meanwhile. After EIO it is half replaced, and
 * must never be saved; any other failure changes nothing. */
int tfs_master_snapshot_restore(struct tfs_catalog *catalog, struct tfs_slice bytes,
                                struct tfs_slice stamp, struct tfs_error *error);
