/* Encodes rows, given in key order, as the base data, bloom file and index of one rowset. */
#pragma once

#include "column/gather.h"
#include "engine/rowset/rowset.h"
#include "format/parquet/values.h"

/* A page of every column together holds at most this many rows and, but for a single long row,
 * this many bytes as values in memory. */
#define TFS_PAGE_ROWS ((size_t)TFS_PARQUET_PAGE_ROWS)
#define TFS_PAGE_BYTES (4 * TFS_MIB)

/* How many rows a batch of these columns should have room for. */
size_t tfs_page_capacity(size_t column_count);

struct tfs_image_part {
    enum tfs_part_kind kind;
    uint32_t column_id;
    struct tfs_buffer file;
};

/* A rowset in memory, which belongs to no tablet yet. All zero is an empty one. */
struct tfs_rowset_image {
    uint32_t rows;
    uint32_t schema_version;
    struct tfs_buffer min_key, max_key;
    TFS_LIST(struct tfs_image_part) parts;
};

void tfs_rowset_image_destroy(struct tfs_rowset_image *image);

/* Writes the image's blocks, without syncing them. The rowset's `born` is left at 0. */
int tfs_rowset_image_store(const struct tfs_rowset_image *image, struct tfs_site *site, uint64_t id,
                           struct tfs_rowset **out, struct tfs_error *error);

struct tfs_rowset_writer;

/* The columns, whose compression is resolved, must outlive it. */
int tfs_rowset_writer_create(const struct tfs_column *columns, size_t column_count,
                             const struct tfs_schema *schema, struct tfs_rowset_writer **out,
                             struct tfs_error *error);
void tfs_rowset_writer_destroy(struct tfs_rowset_writer *writer);

/* Adds rows of batches that have keys and those columns. It keeps no pointer into them. With NULL
 * `refs`, the rows are the first `count` of the first batch. */
int tfs_rowset_writer_add(struct tfs_rowset_writer *writer, const struct tfs_batch *const *batches,
                          const struct tfs_row_ref *refs, size_t count, struct tfs_error *error);

/* About the size of the base data so far. */
size_t tfs_rowset_writer_bytes(const struct tfs_rowset_writer *writer);

/* There must be a row. Destroy the image even if this fails. */
int tfs_rowset_writer_finish(struct tfs_rowset_writer *writer, struct tfs_rowset_image *image,
                             struct tfs_error *error);
