/* follow.csv: the header `_op,_version,columns`, then the changes of each commit after the open.
 * It is a cursor that holds no snapshot between calls and never waits for a commit. Safe from any
 * thread. It fails with ESTALE once it has fallen out of history, and with ENOENT once the table
 * is dropped. */
#pragma once

#include "cluster/client/client.h"

struct tfs_follow;

/* The table must have a schema, and `user` the right to read all of it. */
int tfs_follow_open(struct tfs_client *client, const struct tfs_table *table, uint32_t user,
                    struct tfs_follow **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_follow_destroy(struct tfs_follow *follow);

/* Catches up, and gives the size for fstat. The file ends at a line end and never shrinks. It grows
 * about a MiB past what has been read, and the rest of a large commit appears as reading goes on.
 * Quick when nothing has been committed. */
int tfs_follow_size(struct tfs_follow *follow, uint64_t *size, struct tfs_error *error);

/* Copies up to `size` bytes, and catches up if it must. `got` is 0 when there is nothing more for
 * now. What lies more than a MiB before the furthest read may be gone, and is then ESPIPE. */
int tfs_follow_read(struct tfs_follow *follow, uint64_t offset, char *data, size_t size,
                    size_t *got, struct tfs_error *error);
