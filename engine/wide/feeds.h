/* What the readers of cells share. Private to this folder. */
#pragma once

#include "engine/scan/sources.h"
#include "engine/wide/scan.h"

/* For a spec with `since`. */
int tfs_wide_changes_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                          struct tfs_source **out, struct tfs_error *error);

/* The predicates on the columns from `first` to `last`, by position, in `arena`. */
int tfs_wide_filter_part(struct tfs_filter filter, size_t first, size_t last,
                         struct tfs_arena *arena, struct tfs_filter *out, struct tfs_error *error);

/* Where the cell begins in which any bound lies, or else the bound itself. */
struct tfs_slice tfs_wide_bound_cell(struct tfs_slice bound);

/* Moves forward, if need be, to the first row whose key is not below `key`, or to the end. */
int tfs_feed_reach(struct tfs_feed *feed, struct tfs_slice key, struct tfs_error *error);

static inline int tfs_buffer_assign(struct tfs_buffer *buffer, struct tfs_slice bytes,
                                    struct tfs_error *error)
{
    buffer->size = 0;
    tfs_buffer_put(buffer, bytes.data, bytes.size);
    return tfs_buffer_check(buffer, error);
}
