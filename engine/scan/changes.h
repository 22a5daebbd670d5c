/* What turns a rowset's base data into its rows at a read's version. */
#pragma once

#include "engine/delta/deltamem.h"
#include "engine/scan/sources.h"

/* It moves forward only. All zero is a closed one. */
struct tfs_changes {
    const struct tfs_read *read;
    const struct tfs_rowset *rowset;
    tfs_delta_cursors undo, redo;
};

/* Files that change none of the read's columns are left out. Close it even if this fails. */
int tfs_changes_open(const struct tfs_read *read, const struct tfs_rowset *rowset,
                     struct tfs_changes *changes, struct tfs_error *error);
void tfs_changes_close(struct tfs_changes *changes);

/* As tfs_delta_cursors_reach. */
uint32_t tfs_changes_reach(const struct tfs_changes *changes, uint32_t start, uint32_t end);

/* Visits the changes to the rows from `start` up to `end`. Those of one row come in the order in
 * which they apply, and each lasts only for its visit. */
int tfs_changes_visit(struct tfs_changes *changes, uint32_t start, uint32_t end,
                      tfs_change_visitor *visit, void *context, struct tfs_error *error);
