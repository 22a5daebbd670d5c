/* One column of one row group, as Parquet pages: a dictionary page or none, then data pages. */
#pragma once

#include "column/batch.h"
#include "format/parquet/bounds.h"

/* A value as a footer's statistics hold it. */
struct tfs_parquet_statistic {
    uint8_t size;
    char bytes[TFS_PARQUET_BOUND_BYTES];
};

/* What a footer says about a chunk. It points at nothing, so assignment copies it. */
struct tfs_parquet_chunk {
    uint64_t rows;
    uint64_t stored_bytes;
    enum tfs_compression compression; /* TFS_COMPRESSION_NONE if it paid on no page */
    uint64_t nulls;
    uint64_t nans;
    uint64_t expanded_bytes;
    uint32_t crc;              /* of all the stored bytes */
    uint32_t dictionary_bytes; /* of that page, header included; 0 if there is none */
    uint32_t dictionary_crc;   /* of those bytes */
    uint32_t encodings; /* a bit for the enum tfs_parquet_encoding of each page with values */
    bool has_bounds;    /* never with a NaN, which readers order in different ways */
    bool exact_bounds;
    struct tfs_parquet_statistic min, max;
};

/* For people: "dictionary", "delta", "plain", or several joined by "+". */
const char *tfs_parquet_chunk_encoding(const struct tfs_parquet_chunk *chunk);

void tfs_parquet_chunk_set_bounds(struct tfs_parquet_chunk *chunk, struct tfs_type type,
                                  struct tfs_parquet_bounds bounds);

/* In our own form, not Thrift. */
void tfs_parquet_chunk_encode(struct tfs_buffer *out, const struct tfs_parquet_chunk *chunk);
/* Fails the cursor if it makes no sense. */
void tfs_parquet_chunk_decode(struct tfs_cursor *cursor, struct tfs_parquet_chunk *chunk);
