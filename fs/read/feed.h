/* A place in a table's history, which moves on by writing the changes after it as CSV lines:
 * `_op,_version,columns`, with a new header line where an ALTER changes their names. It holds no
 * snapshot between calls. For one thread at a time. */
#pragma once

#include "cluster/client/client.h"

struct tfs_change_feed;

/* Stands after the table's last commit, and appends the header line to `out`. It ends with
 * EACCES if a family that is added later is set apart from `user`. */
int tfs_change_feed_create(struct tfs_client *client, const struct tfs_table *table, uint32_t user,
                           struct tfs_buffer *out, struct tfs_change_feed **feed,
                           struct tfs_error *error);
/* Accepts NULL. */
void tfs_change_feed_destroy(struct tfs_change_feed *feed);

/* Appends whole lines until `out` has at least `wanted_bytes` or there are no more. It may stop
 * inside a commit. After a failure the lines in `out` are good, and it can be called again. */
int tfs_change_feed_advance(struct tfs_change_feed *feed, struct tfs_buffer *out,
                            size_t wanted_bytes, struct tfs_error *error);
