/* What a tablet's flushes and compactions share. Private to this folder. */
#pragma once

#include "engine/tablet/state.h"

/* Edits a copy of one store. */
typedef int tfs_store_editor(void *context, size_t store, struct tfs_layout *layout,
                             struct tfs_error *error);

/* With `applying` held. Either every store changes or none does. */
int tfs_tablet_edit_stores(struct tfs_tablet *tablet, tfs_store_editor *edit, void *context,
                           struct tfs_error *error);

/* True during a flush, and after one that failed. */
bool tfs_tablet_has_frozen(struct tfs_tablet *tablet);

/* Raises the history floor as far as it may go, and says what a store need no longer keep. Commits
 * have no history of their own; they expire by key, which `min_key` then holds. */
struct tfs_horizon tfs_tablet_horizon(struct tfs_tablet *tablet, const struct tfs_layout *layout,
                                      size_t store, struct tfs_buffer *min_key);

/* A reference to the schema that a step writes with. It is that of the manifest which will name the
 * step's output, since the log is replayed over that, and it keeps the dropped columns that a
 * version from `floor` on can show. */
int tfs_checkpoint_schema_to_write(const struct tfs_checkpoint *checkpoint,
                                   const struct tfs_layout *layout, size_t store, uint64_t floor,
                                   const struct tfs_schema **out, struct tfs_error *error);
