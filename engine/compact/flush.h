/* Turns a layout's frozen memory stores into rowsets and redo files, while writes go on. */
#pragma once

#include "engine/compact/carry.h"

/* All zero is an empty one. */
struct tfs_flush {
    struct tfs_carry carry; /* the rows that get no rowset; chosen before writing */
    uint64_t floor;
    tfs_rowsets fresh;   /* from the MemRowSet */
    tfs_rowsets amended; /* copies of rowsets, with their DeltaMem as more redo files */
};

/* History at or below `floor` is left out. The blocks are not synced. */
int tfs_flush_write(struct tfs_site *site, const struct tfs_layout *layout,
                    const struct tfs_schema *schema, uint64_t floor, struct tfs_flush *flush,
                    struct tfs_error *error);

/* Edits a copy of the newest layout, while nothing is being applied. Changes that reached the
 * frozen MemRowSet in the meantime move to the DeltaMem of its rowsets. */
int tfs_flush_publish(const struct tfs_flush *flush, struct tfs_layout *layout,
                      struct tfs_error *error);

void tfs_flush_destroy(struct tfs_flush *flush);
