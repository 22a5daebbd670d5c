/* Writes rows in key order as rowsets of one family each, with that family's compression. A typed
 * table counts as one family. */
#pragma once

#include "engine/rowset/builder.h"

/* Set the first three members, as for a builder, and zero the rest. */
struct tfs_builders {
    struct tfs_site *site;
    const struct tfs_schema *schema;
    uint64_t born;
    /* Private. */
    TFS_LIST(struct tfs_family_builder *) open;
    tfs_rowsets written;
    size_t unmeasured_bytes;
};

/* The builder for the next row, which has about `bytes`. */
int tfs_builders_pick(struct tfs_builders *builders, struct tfs_slice key, size_t bytes,
                      struct tfs_builder **out, struct tfs_error *error);
/* Moves the rowsets to `out`, which is empty. Those of any one family are in key order. */
int tfs_builders_finish(struct tfs_builders *builders, tfs_rowsets *out, struct tfs_error *error);
void tfs_builders_close(struct tfs_builders *builders);
