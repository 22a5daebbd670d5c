/* How our types are stored in Parquet, and the encodings that need no dictionary. */
#pragma once

#include "column/type.h"

enum {
    /* The most in a page. DuckDB makes four system calls for each page, so with half as many its
     * scans take a tenth longer; but reading one row decodes up to a page of every column. */
    TFS_PARQUET_PAGE_ROWS = 8192
};

/* These numbers are Parquet's. */
enum tfs_parquet_type {
    TFS_PARQUET_BOOLEAN = 0,
    TFS_PARQUET_INT32 = 1,
    TFS_PARQUET_INT64 = 2,
    TFS_PARQUET_FLOAT = 4,
    TFS_PARQUET_DOUBLE = 5,
    TFS_PARQUET_BYTE_ARRAY = 6,
    TFS_PARQUET_FIXED_LEN_BYTE_ARRAY = 7, /* always of 16 bytes */
};

/* These numbers are Parquet's. */
enum tfs_parquet_encoding {
    TFS_PARQUET_PLAIN = 0,
    TFS_PARQUET_RLE = 3,
    TFS_PARQUET_DELTA_BINARY_PACKED = 5,
    TFS_PARQUET_DELTA_LENGTH_BYTE_ARRAY = 6,
    TFS_PARQUET_RLE_DICTIONARY = 8,
};

enum tfs_parquet_type tfs_parquet_type_of(struct tfs_type type);

/* The delta encoding of that type, or PLAIN if it has none. */
enum tfs_parquet_encoding tfs_parquet_delta_encoding(enum tfs_parquet_type type);

/* Values with no NULLs among them, held as in a vector. */
struct tfs_parquet_values {
    enum tfs_parquet_type type;
    size_t count;
    union {
        int64_t *integers;
        double *reals;
        tfs_int128 *wides;
        struct tfs_slice *bytes;
        void *data;
    };
};

/* Room for the values of one page. */
union tfs_parquet_page_values {
    uint64_t words[TFS_PARQUET_PAGE_ROWS];
    tfs_int128 wides[TFS_PARQUET_PAGE_ROWS];
    struct tfs_slice bytes[TFS_PARQUET_PAGE_ROWS];
};

/* What the values take as PLAIN. */
size_t tfs_parquet_plain_bytes(const struct tfs_parquet_values *values);

/* Below, `encoding` is PLAIN or the type's delta encoding. The latter takes from 1 to a page of
 * values. See bits.h for the room around the encoded bytes. */

/* The most bytes that `count` values can take, given what they take as PLAIN. */
size_t tfs_parquet_values_bound(enum tfs_parquet_encoding encoding, size_t count,
                                size_t plain_bytes);
char *tfs_parquet_values_encode(char *out, enum tfs_parquet_encoding encoding,
                                const struct tfs_parquet_values *values);
/* Fills in `count` values. Bytes point into the cursor's input. Damage fails the cursor, as does
 * any other encoding. */
void tfs_parquet_values_decode(struct tfs_cursor *cursor, enum tfs_parquet_encoding encoding,
                               const struct tfs_parquet_values *values);

/* The same, for those of `total` values whose `positions`, at least one, are given in order. */
void tfs_parquet_values_pick(struct tfs_cursor *cursor, enum tfs_parquet_encoding encoding,
                             size_t total, const uint32_t *positions,
                             const struct tfs_parquet_values *values);

/* The first 8 bytes from `offset` of a bytes value, in memory order, with zeros past its end. */
static inline uint64_t tfs_parquet_word_at(struct tfs_slice value, size_t offset)
{
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    if (value.size == 0)
        return 0;
    uint64_t word;
    memcpy(&word, value.data + offset, sizeof word);
    size_t end = TFS_MIN(TFS_MAX(value.size, offset), offset + sizeof word);
    return word & masks[end - offset];
}
