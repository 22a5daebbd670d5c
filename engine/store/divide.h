/* Cuts a store in two by key, without copying a row. Both calls want a layout that has just been
 * flushed, and ignore its memory stores. */
#pragma once

#include "engine/store/layout.h"

/* Appends a key with about half of the stored bytes below it, and at least one row on each side; or
 * nothing, if there is no such key. */
int tfs_layout_median(const struct tfs_layout *layout, struct tfs_buffer *key,
                      struct tfs_error *error);

/* A sealed layout of the keys in `range`, with empty memory stores. It shares the blocks. */
int tfs_layout_narrow(const struct tfs_layout *layout, struct tfs_key_range range,
                      struct tfs_layout **out, struct tfs_error *error);
