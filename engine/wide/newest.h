/* Finds the newest live version of cells whose keys ascend, in the newest state of a layout. */
#pragma once

#include "column/key.h"
#include "engine/wide/feeds.h"

/* Set the first three members and zero the rest. */
struct tfs_newest {
    const struct tfs_layout *layout;
    struct tfs_key_range range; /* which holds all the cells */
    uint64_t time_us;
    /* Private. */
    struct tfs_feed *feeds; /* one for each family */
};

/* `found` is NULL if the cell has no version. Otherwise its row has the four visible columns, and
 * lasts until the next call. */
int tfs_newest_find(struct tfs_newest *newest, struct tfs_slice cell, const struct tfs_feed **found,
                    struct tfs_error *error);
void tfs_newest_close(struct tfs_newest *newest);

/* Check-and-put, as column/wide.h describes it: ECANCELED unless the row of `key` meets the
 * filter. */
int tfs_wide_check(struct tfs_newest *newest, struct tfs_filter filter, struct tfs_slice key,
                   struct tfs_error *error);

/* For messages: "(r1, info:name)". */
static inline struct tfs_key_text tfs_cell_text(const struct tfs_schema *schema,
                                                struct tfs_slice key)
{
    return tfs_key_parts_text(schema, (struct tfs_key_parts){.count = TFS_WIDE_TIMESTAMP}, key);
}
