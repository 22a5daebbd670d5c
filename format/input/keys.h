/* Numbers the keys of JSON objects, as they are written, in the order that they first come. */
#pragma once

#include "column/schema.h"

enum {
    TFS_MAX_KEYS = TFS_MAX_COLUMNS + 2 /* with _row and _op */
};

/* All zero is empty. */
struct tfs_keys {
    size_t count;
    struct tfs_slice names[TFS_MAX_KEYS];
    struct tfs_numbered_key *index;
    struct tfs_arena arena;
};

void tfs_keys_destroy(struct tfs_keys *keys);

/* `number` comes in as a guess. A new key gets `count`. EFBIG if it is one too many, or is too long
 * for a column. */
int tfs_keys_number(struct tfs_keys *keys, struct tfs_slice key, size_t *number,
                    struct tfs_error *error);
