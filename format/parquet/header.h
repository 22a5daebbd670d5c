/* The header of a page. Data pages are of Parquet's second kind, in which each page says whether it
 * is compressed, and the definition levels never are. */
#pragma once

#include "format/parquet/values.h"

#define TFS_PARQUET_MAX_PAGE_BYTES (1024 * TFS_MIB)
enum {
    TFS_PARQUET_MAX_HEADER_BYTES = 64
};

struct tfs_parquet_header {
    bool is_dictionary;
    uint32_t expanded_bytes; /* of the body, levels included, as is `stored_bytes` */
    uint32_t stored_bytes;
    uint32_t crc;   /* of the stored body */
    uint32_t count; /* of rows, or of a dictionary's values */
    enum tfs_parquet_encoding encoding;
    /* Of a data page. */
    uint32_t nulls;
    uint32_t level_bytes;
    bool is_compressed;
};

void tfs_parquet_header_encode(struct tfs_buffer *out, const struct tfs_parquet_header *header);
/* Fails the cursor unless the sizes and counts are within limits, and agree with each other. */
struct tfs_parquet_header tfs_parquet_header_decode(struct tfs_cursor *cursor);
