/* Encodes the rows of a scan as the chunks of one row group. */
#pragma once

#include "column/scan.h"
#include "format/parquet/writer.h"

/* A page ends once its rows take this much memory, in all the columns together. */
#define TFS_PARQUET_STAGING_BYTES (8 * TFS_MIB)
#define TFS_PARQUET_GROUP_BYTES (32 * TFS_MIB)

/* Feeds each vector of the source to the writer in the same position, and counts the rows. Where
 * pages end depends on the rows alone, and not on the source's batches, so that equal rows give
 * equal bytes. Unless `ended` is NULL, it stops once the group is full, and says whether the source
 * has ended. */
int tfs_parquet_encode_source(struct tfs_source *source, struct tfs_parquet_writer *writers,
                              bool *ended, uint64_t *rows, struct tfs_error *error);
