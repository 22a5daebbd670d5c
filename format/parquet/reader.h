/* Decodes the pages that writer.h makes. Any other bytes give EIO, or values, but never a crash. */
#pragma once

#include "format/parquet/bits.h"
#include "format/parquet/chunk.h"
#include "format/parquet/header.h"

/* A page that has passed its checksum. It points into the stored bytes. */
struct tfs_parquet_page {
    struct tfs_type type;
    enum tfs_compression codec;
    struct tfs_parquet_header header;
    struct tfs_slice body;
};

/* `stored` is one whole page of `chunk`, with TFS_SLACK_BYTES readable after it. `crc` is ours,
 * which unlike Parquet's covers the header too. */
int tfs_parquet_page_open(struct tfs_type type, const struct tfs_parquet_chunk *chunk,
                          struct tfs_slice stored, uint32_t crc, struct tfs_parquet_page *page,
                          struct tfs_error *error);

static inline bool tfs_parquet_page_needs_dictionary(const struct tfs_parquet_page *page)
{
    return page->header.encoding == TFS_PARQUET_RLE_DICTIONARY;
}

struct tfs_parquet_dictionary {
    struct tfs_parquet_values values;
    struct tfs_slice bytes; /* what byte arrays point into */
};

/* The dictionary lies wholly in `arena`. */
int tfs_parquet_dictionary_decode(const struct tfs_parquet_page *page, struct tfs_arena *arena,
                                  struct tfs_parquet_dictionary *out, struct tfs_error *error);

/* Decodes a data page, which must have `rows` rows, into the first rows of `out`, setting their
 * states and `has_gaps`. Bytes lie in `arena`, where rows with the same code share them.
 * `dictionary` may be NULL unless the page needs it. */
int tfs_parquet_page_decode(const struct tfs_parquet_page *page, size_t rows,
                            const struct tfs_parquet_dictionary *dictionary, struct tfs_vector *out,
                            struct tfs_arena *arena, struct tfs_error *error);

/* The same, for only `count` of its rows, which are ascending. */
int tfs_parquet_page_pick(const struct tfs_parquet_page *page, size_t rows,
                          const struct tfs_parquet_dictionary *dictionary, const uint32_t *picks,
                          size_t count, struct tfs_vector *out, struct tfs_arena *arena,
                          struct tfs_error *error);

enum {
    TFS_PARQUET_CODES_ROOM = TFS_PARQUET_PAGE_ROWS + TFS_BITS_GROUP
};

/* The code of each row of a page that needs a dictionary, with `null_code` for a NULL. A damaged
 * page may give codes that the dictionary lacks. */
int tfs_parquet_page_codes(const struct tfs_parquet_page *page, size_t rows, uint64_t null_code,
                           uint64_t codes[TFS_PARQUET_CODES_ROOM], struct tfs_error *error);

/* Makes it a page that is not compressed, in `room` of its header's `expanded_bytes` and slack. */
int tfs_parquet_page_expand(struct tfs_parquet_page *page, char *room, struct tfs_error *error);
