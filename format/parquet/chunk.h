/* One column of one row group, as Parquet pages. */
#pragma once

#include "column/batch.h"

/* What a footer says about a chunk. */
struct tfs_parquet_chunk {
    uint64_t rows;
    uint64_t stored_bytes;
    enum tfs_compression compression;
};

/* For people: "dictionary", "delta", "plain", or several joined by "+". */
const char *tfs_parquet_chunk_encoding(const struct tfs_parquet_chunk *chunk);
