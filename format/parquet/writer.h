/* Encodes one chunk, a page at a time. */
#pragma once

#include "format/parquet/chunk.h"
#include "format/parquet/dictionary.h"

/* What an index needs to know of a data page. */
struct tfs_parquet_page_summary {
    uint32_t nulls;
    uint32_t stored_bytes;            /* header included */
    uint32_t crc;                     /* of those bytes */
    struct tfs_parquet_bounds bounds; /* their bytes live as long as the writer */
};

/* All private. It allocates nothing until a page comes, and works in the stack and the spare room
 * of `pages`, so thousands may be open. After a failure it can only be destroyed. */
struct tfs_parquet_writer {
    struct tfs_type type;
    enum tfs_parquet_encoding direct; /* the encoding of pages that do not use the dictionary */
    enum tfs_compression codec;
    bool dictionary_open;
    bool dictionary_forced;
    struct tfs_dictionary_builder dictionary;
    uint32_t pages_to_skip; /* before compression is tried again */
    uint32_t last_skip;
    struct tfs_buffer pages;
    struct tfs_parquet_chunk chunk;
    struct tfs_parquet_bounds bounds;
    struct tfs_arena arena;
};

/* Reads the column's `type`, `encoding` and `compression`, whose default is lz4. An encoding that
 * Parquet lacks for the type gives PLAIN. */
void tfs_parquet_writer_init(struct tfs_parquet_writer *writer, const struct tfs_column *column);
void tfs_parquet_writer_destroy(struct tfs_parquet_writer *writer);

/* Adds from 1 to TFS_PARQUET_PAGE_ROWS rows, none TFS_ABSENT. EFBIG if they pass
 * TFS_PARQUET_MAX_PAGE_BYTES. */
int tfs_parquet_writer_add_page(struct tfs_parquet_writer *writer, const struct tfs_vector *vector,
                                size_t start, size_t count, struct tfs_parquet_page_summary *page,
                                struct tfs_error *error);

/* About the size that the chunk would have now. */
static inline size_t tfs_parquet_writer_bytes(const struct tfs_parquet_writer *writer)
{
    return writer->pages.size + writer->dictionary.plain.size;
}

/* Appends the chunk to `out`, and describes it. No page may follow. */
int tfs_parquet_writer_finish(struct tfs_parquet_writer *writer, struct tfs_buffer *out,
                              struct tfs_parquet_chunk *chunk, struct tfs_error *error);
