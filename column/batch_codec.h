/* A batch as bytes, quick to write and to read: for log entries, sort runs and messages. */
#pragma once

#include "column/batch.h"

/* Appends the vectors, and the operations and lines if it has them, but not the keys. A batch
 * with no vectors may have at most 2^20 rows. */
void tfs_batch_encode(struct tfs_buffer *out, const struct tfs_batch *batch);
/* The same for a scratch file: text that repeats is written once, as in column/coded.h. */
void tfs_batch_encode_tightly(struct tfs_buffer *out, const struct tfs_batch *batch);

/* The batch has the parts that were encoded and those in `parts`, and owns its bytes. Keys are left
 * for tfs_keys_encode. EIO if the input is damaged. */
int tfs_batch_decode(struct tfs_cursor *cursor, unsigned parts, struct tfs_batch **out,
                     struct tfs_error *error);
