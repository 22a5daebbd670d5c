/* Says which stored versions of a cell are alive. It is the one place that knows VERSIONS,
 * MIN_VERSIONS and TTL: reads, writes and sweeps all ask it, and so agree. */
#pragma once

#include "column/wide.h"

/* Set the first two members and zero the rest. */
struct tfs_ranker {
    const struct tfs_schema *schema;
    uint64_t time_us;
    /* Of the last version that it was shown. */
    const struct tfs_family *family; /* NULL if the schema has none of that name */
    bool began_cell;
    bool exhausted; /* no older version of the cell is alive */
    /* Private. */
    struct tfs_buffer cell;
    uint32_t kept[TFS_MAX_FAMILY_ERAS + 1]; /* by the limits of each era, and the present ones */
};

/* Show it each of a cell's versions, from the newest. */
int tfs_ranker_judge(struct tfs_ranker *ranker, struct tfs_slice key, int64_t stamp, bool *alive,
                     struct tfs_error *error);

/* The next version begins a cell, even if it is of the same. */
static inline void tfs_ranker_restart(struct tfs_ranker *ranker)
{
    ranker->cell.size = 0;
}

static inline void tfs_ranker_close(struct tfs_ranker *ranker)
{
    tfs_buffer_destroy(&ranker->cell);
}
