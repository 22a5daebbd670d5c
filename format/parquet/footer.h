/* A Parquet file is TFS_PARQUET_MAGIC, chunks, and this. */
#pragma once

#include "format/parquet/chunk.h"

#define TFS_PARQUET_MAGIC "PAR1"

struct tfs_parquet_placed_chunk {
    uint64_t offset; /* in the file */
    struct tfs_parquet_chunk chunk;
};

/* Appends the file's metadata, its length and the closing magic number. `chunks` has one for each
 * column, for each row group in turn. Of a column, `name` and `type` are read. */
void tfs_parquet_footer_encode(struct tfs_buffer *out, const struct tfs_column *columns,
                               size_t column_count, const struct tfs_parquet_placed_chunk *chunks,
                               size_t group_count);
