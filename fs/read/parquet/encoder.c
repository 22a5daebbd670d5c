#include "fs/read/parquet/encoder.h"

#include "column/gather.h"

enum {
    GROUP_ROWS = 262144
};

struct encoder {
    struct tfs_parquet_writer *writers;
    struct tfs_batch *staged; /* the start of a page that the next batch continues; may be NULL */
    size_t page_rows;         /* of the page so far, as is `page_bytes` */
    size_t page_bytes;
};

static int write_page(struct encoder *encoder, const struct tfs_batch *batch, size_t start,
                      struct tfs_error *error)
{
    for (size_t i = 0; i < batch->vector_count; i++) {
        struct tfs_parquet_page_summary page;
        TFS_TRY(tfs_parquet_writer_add_page(&encoder->writers[i], &batch->vectors[i], start,
                                            encoder->page_rows, &page, error));
    }
    encoder->page_rows = encoder->page_bytes = 0;
    return 0;
}

static int stage(struct encoder *encoder, const struct tfs_batch *batch, size_t start, size_t count,
                 struct tfs_error *error)
{
    if (encoder->staged == NULL) {
        size_t most = TFS_PARQUET_STAGING_BYTES / (batch->vector_count * sizeof(int64_t)) + 1;
        TFS_TRY(tfs_batch_create_like(batch, TFS_MIN(most, (size_t)TFS_PARQUET_PAGE_ROWS), 0,
                                      &encoder->staged, error));
    }
    size_t first = encoder->staged->rows;
    tfs_batch_append(encoder->staged, batch, start, count);
    return tfs_batch_own_bytes(encoder->staged, first, error);
}

/* Counts rows from `start` into the page, up to and including the one that fills it. */
static size_t take_rows(struct encoder *encoder, const struct tfs_batch *batch, size_t start)
{
    size_t room = TFS_PARQUET_STAGING_BYTES - encoder->page_bytes;
    size_t offered = TFS_MIN(batch->rows - start, TFS_PARQUET_PAGE_ROWS - encoder->page_rows);
    size_t count = offered;
    size_t bytes = tfs_batch_row_bytes(batch, start, offered);
    if (bytes >= room)
        for (count = bytes = 0; bytes < room; count++)
            bytes += tfs_batch_row_bytes(batch, start + count, 1);
    encoder->page_rows += count;
    encoder->page_bytes += bytes;
    return count;
}

static int add_batch(struct encoder *encoder, const struct tfs_batch *batch,
                     struct tfs_error *error)
{
    for (size_t start = 0, count; start < batch->rows; start += count) {
        count = take_rows(encoder, batch, start);
        bool full = encoder->page_rows == TFS_PARQUET_PAGE_ROWS ||
                    encoder->page_bytes >= TFS_PARQUET_STAGING_BYTES;
        if (full && count == encoder->page_rows) {
            TFS_TRY(write_page(encoder, batch, start, error));
            continue;
        }
        TFS_TRY(stage(encoder, batch, start, count, error));
        if (full) {
            TFS_TRY(write_page(encoder, encoder->staged, 0, error));
            tfs_batch_reset(encoder->staged);
        }
    }
    return 0;
}

static bool is_full(const struct encoder *encoder, size_t columns, uint64_t rows)
{
    size_t bytes = 0;
    for (size_t i = 0; i < columns; i++)
        bytes += tfs_parquet_writer_bytes(&encoder->writers[i]);
    return rows >= GROUP_ROWS || bytes >= TFS_PARQUET_GROUP_BYTES;
}

static int add_source(struct encoder *encoder, struct tfs_source *source, bool *ended,
                      uint64_t *rows, struct tfs_error *error)
{
    const struct tfs_batch *batch;
    do {
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL)
            break;
        *rows += batch->rows;
        TFS_TRY(add_batch(encoder, batch, error));
    } while (ended == NULL || !is_full(encoder, batch->vector_count, *rows));
    if (ended != NULL)
        *ended = batch == NULL;
    return encoder->page_rows == 0 ? 0 : write_page(encoder, encoder->staged, 0, error);
}

int tfs_parquet_encode_source(struct tfs_source *source, struct tfs_parquet_writer *writers,
                              bool *ended, uint64_t *rows, struct tfs_error *error)
{
    struct encoder encoder = {.writers = writers};
    *rows = 0;
    int code = add_source(&encoder, source, ended, rows, error);
    tfs_batch_destroy(encoder.staged);
    return code;
}
