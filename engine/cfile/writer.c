#include "engine/cfile/cfile.h"

#include "base/list.h"
#include "column/text.h"
#include "engine/cfile/index.h"
#include "format/parquet/writer.h"

#include <assert.h>
#include <stdlib.h>

enum {
    USUAL_INDEX_BYTES_PER_PAGE = 32
};

struct chunk_writer {
    struct tfs_parquet_writer parquet;
    TFS_LIST(struct tfs_cfile_page) pages;
};

struct tfs_cfile_writer {
    size_t count;
    struct tfs_cfile_chunk *chunks; /* the index of each writer's chunk */
    struct chunk_writer writers[];
};

int tfs_cfile_writer_create(const struct tfs_column *columns, size_t column_count,
                            struct tfs_cfile_writer **out, struct tfs_error *error)
{
    assert(column_count > 0);
    struct tfs_cfile_writer *writer =
        calloc(1, sizeof *writer + column_count * sizeof(struct chunk_writer));
    struct tfs_cfile_chunk *chunks = calloc(column_count, sizeof *chunks);
    if (writer == NULL || chunks == NULL) {
        free(writer);
        free(chunks);
        return tfs_no_memory(error);
    }
    writer->count = column_count;
    writer->chunks = chunks;
    for (size_t i = 0; i < column_count; i++) {
        chunks[i].column_id = columns[i].id;
        chunks[i].type = columns[i].type;
        tfs_parquet_writer_init(&writer->writers[i].parquet, &columns[i]);
    }
    *out = writer;
    return 0;
}

void tfs_cfile_writer_destroy(struct tfs_cfile_writer *writer)
{
    if (writer == NULL)
        return;
    for (size_t i = 0; i < writer->count; i++) {
        tfs_parquet_writer_destroy(&writer->writers[i].parquet);
        free(writer->writers[i].pages.items);
    }
    free(writer->chunks);
    free(writer);
}

static int add_page(struct chunk_writer *writer, const struct tfs_vector *vector, size_t start,
                    size_t count, struct tfs_error *error)
{
    struct tfs_parquet_page_summary summary;
    TFS_TRY(tfs_parquet_writer_add_page(&writer->parquet, vector, start, count, &summary, error));
    struct tfs_cfile_page page = {
        .rows = (uint32_t)count,
        .nulls = summary.nulls,
        .stored_bytes = summary.stored_bytes,
        .crc = summary.crc,
        .csv_bytes = tfs_vector_csv_bytes(vector, start, count),
        .has_bounds = summary.bounds.known,
        .min = summary.bounds.min,
        .max = summary.bounds.max,
    };
    return TFS_PUSH(&writer->pages, page, error);
}

int tfs_cfile_writer_add_page(struct tfs_cfile_writer *writer, const struct tfs_vector *vectors,
                              size_t start, size_t count, struct tfs_error *error)
{
    for (size_t i = 0; i < writer->count; i++)
        TFS_TRY(add_page(&writer->writers[i], &vectors[i], start, count, error));
    return 0;
}

size_t tfs_cfile_writer_bytes(const struct tfs_cfile_writer *writer)
{
    size_t bytes = TFS_HEADER_BYTES + TFS_FRAME_BYTES + TFS_CFILE_TRAILER_BYTES;
    for (size_t i = 0; i < writer->count; i++)
        bytes += tfs_parquet_writer_bytes(&writer->writers[i].parquet) +
                 (writer->writers[i].pages.count + 1) * USUAL_INDEX_BYTES_PER_PAGE;
    return bytes;
}

int tfs_cfile_writer_finish(struct tfs_cfile_writer *writer, struct tfs_buffer *out,
                            struct tfs_error *error)
{
    struct tfs_cfile_index index = {
        .page_count = writer->writers[0].pages.count,
        .chunk_count = writer->count,
        .chunks = writer->chunks,
    };
    assert(index.page_count > 0);
    size_t start = out->size;
    tfs_buffer_reserve(out, tfs_cfile_writer_bytes(writer));
    tfs_header_put(out, &tfs_cfile_format);
    for (size_t i = 0; i < writer->count; i++) {
        struct tfs_cfile_chunk *chunk = &writer->chunks[i];
        chunk->pages = writer->writers[i].pages.items;
        TFS_TRY(
            tfs_parquet_writer_finish(&writer->writers[i].parquet, out, &chunk->parquet, error));
    }
    tfs_cfile_index_encode(out, start, &index);
    return tfs_buffer_check(out, error);
}
