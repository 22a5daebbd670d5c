/* A CFile: one or more Parquet column chunks whose pages cover the same rows, then our index of
 * those pages. Base data has one chunk; indexes and delta files have several. */
#pragma once

#include "column/predicate.h"
#include "engine/block/blocks.h"
#include "format/parquet/chunk.h"

struct tfs_cfile_writer;

/* A chunk for each column; `id`, `type`, `encoding` and a resolved `compression` are read. */
int tfs_cfile_writer_create(const struct tfs_column *columns, size_t column_count,
                            struct tfs_cfile_writer **out, struct tfs_error *error);
void tfs_cfile_writer_destroy(struct tfs_cfile_writer *writer);
/* Adds one page to each chunk: `count` rows from `start` of its vector, none TFS_ABSENT. `count` is
 * from 1 to TFS_PARQUET_PAGE_ROWS. After a failure the writer can only be destroyed. */
int tfs_cfile_writer_add_page(struct tfs_cfile_writer *writer, const struct tfs_vector *vectors,
                              size_t start, size_t count, struct tfs_error *error);
/* About the size that the file would have now. */
size_t tfs_cfile_writer_bytes(const struct tfs_cfile_writer *writer);
/* Appends the whole file, which has at least one page, to `out`. */
int tfs_cfile_writer_finish(struct tfs_cfile_writer *writer, struct tfs_buffer *out,
                            struct tfs_error *error);

struct tfs_cfile_page {
    uint32_t first_row;
    uint32_t rows;
    uint32_t nulls;
    uint32_t stored_bytes;
    uint32_t crc;       /* of those bytes */
    uint64_t offset;    /* in the file */
    uint64_t csv_bytes; /* see tfs_vector_csv_bytes */
    /* Bounds of the values by tfs_value_compare: exact, but for long bytes values. */
    bool has_bounds;
    union tfs_value min, max;
};

struct tfs_cfile_chunk {
    uint32_t column_id;
    struct tfs_type type;
    uint64_t offset; /* in the file, of the bytes that `parquet` describes */
    struct tfs_parquet_chunk parquet;
    const struct tfs_cfile_page *pages;
};

struct tfs_cfile_index {
    uint32_t rows;
    size_t page_count; /* in each chunk */
    size_t chunk_count;
    const struct tfs_cfile_chunk *chunks;
};

/* An open CFile, for one thread at a time. All zero is a closed one. */
struct tfs_cfile {
    const struct tfs_cfile_index *index;
    bool keeps_pages; /* in the cache, for readers of single rows; set it after opening */
    /* Private. */
    struct tfs_cache *cache;
    struct tfs_block *block;
    struct tfs_cache_entry *entry;
};

/* Quick once the index is in the cache. The caller keeps the block alive until close. */
int tfs_cfile_open(struct tfs_cache *cache, struct tfs_block *block, struct tfs_cfile *cfile,
                   struct tfs_error *error);
void tfs_cfile_close(struct tfs_cfile *cfile);

/* Verifies and decodes a whole page into the first rows of `out`, which has the chunk's storage and
 * enough room, setting their states and `has_gaps`. Bytes values lie in `arena`, and need nothing
 * else to stay alive. EIO, naming the block, if it is damaged. */
int tfs_cfile_read_page(struct tfs_cfile *cfile, size_t chunk, size_t page, struct tfs_vector *out,
                        struct tfs_arena *arena, struct tfs_error *error);
/* The same, for only `count` of the page's rows, which are ascending. */
int tfs_cfile_pick(struct tfs_cfile *cfile, size_t chunk, size_t page, const uint32_t *rows,
                   size_t count, struct tfs_vector *out, struct tfs_arena *arena,
                   struct tfs_error *error);

/* The predicates on the one chunk of one file. Set `filter`, and zero the rest. */
struct tfs_cfile_test {
    struct tfs_filter filter;
    /* Private. */
    uint8_t *accepted; /* for each code of the dictionary, and then for NULL */
    size_t null_code;
};

/* Keeps those of a page's `*count` rows that pass the test. A dictionary's values are tested once,
 * and its pages by their codes. `scratch` and `arena` are as for tfs_cfile_pick. */
int tfs_cfile_narrow(struct tfs_cfile *cfile, size_t page, struct tfs_cfile_test *test,
                     uint32_t *rows, size_t *count, struct tfs_vector *scratch,
                     struct tfs_arena *arena, struct tfs_error *error);
/* Makes it ready for another file. */
void tfs_cfile_test_reset(struct tfs_cfile_test *test);

/* Reads all of a block's CFile, and checks every checksum. It decodes no value, and takes nothing
 * from the cache. A sound block is acquitted; here and above, a damaged one becomes a suspect. */
int tfs_cfile_verify(struct tfs_block *block, struct tfs_error *error);
/* As tfs_block_read, and checks every page that the range touches. */
int tfs_cfile_read_stored(struct tfs_cache *cache, struct tfs_block *block, uint64_t offset,
                          void *data, size_t size, struct tfs_error *error);

/* Where a page lies in a block of `length` bytes, and its checksum. */
struct tfs_page_claim {
    uint64_t length, offset;
    uint32_t size, crc;
};

/* Puts the page's bytes in `out`, in place of what it held. ENOENT if the block has others. */
int tfs_cfile_find_page(struct tfs_block *block, struct tfs_page_claim claim,
                        struct tfs_buffer *out, struct tfs_error *error);

struct tfs_page_giver {
    /* True if it has put bytes that match the claim in `out`, in place of what it held. */
    bool (*give)(void *context, struct tfs_page_claim claim, struct tfs_buffer *out);
    void *context;
};

/* Writes over each damaged page that the giver has, and then does as tfs_cfile_verify. The caller
 * syncs the blocks. A damaged index cannot be patched, since it holds the checksums. */
int tfs_cfile_patch(struct tfs_block *block, struct tfs_page_giver giver, struct tfs_error *error);
