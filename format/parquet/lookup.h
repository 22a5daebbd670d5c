/* From dictionary codes to values, for reader.c. */
#pragma once

#include "format/parquet/reader.h"

static inline int tfs_parquet_damaged(struct tfs_error *error)
{
    return tfs_fail(error, EIO, "the page is damaged");
}

/* Fills in a value for each code. Bytes lie in `arena`. EIO at a code that the dictionary lacks, or
 * if that is NULL. */
int tfs_parquet_look_up(const struct tfs_parquet_dictionary *dictionary, const uint64_t *codes,
                        const struct tfs_parquet_values *values, struct tfs_arena *arena,
                        struct tfs_error *error);
