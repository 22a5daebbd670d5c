#include "engine/rowset/reader.h"

#include "column/convert.h"
#include "engine/rowset/page.h"

#include <stdlib.h>

static size_t page_rows(const struct tfs_index *index, size_t page)
{
    return tfs_index_first_row(index, page + 1) - tfs_index_first_row(index, page);
}

int tfs_base_open_column(const struct tfs_index *index, const struct tfs_column *column,
                         struct tfs_cfile *cfile, struct tfs_error *error)
{
    const struct tfs_part *part = tfs_rowset_base(index->rowset, column->id);
    if (part == NULL)
        return 0;
    TFS_TRY(tfs_cfile_open(index->cache, part->block, cfile, error));
    const struct tfs_cfile_chunk *chunk = cfile->index->chunks;
    bool same = cfile->index->chunk_count == 1 && chunk->column_id == column->id &&
                tfs_column_typing(column, chunk->type) != SIZE_MAX &&
                cfile->index->page_count == index->page_count;
    return same ? 0 : tfs_page_mismatch(part->block, error);
}

int tfs_base_check_page(const struct tfs_index *index, const struct tfs_cfile *cfile, size_t page,
                        struct tfs_error *error)
{
    bool same = cfile->index->chunks[0].pages[page].rows == page_rows(index, page);
    return same ? 0 : tfs_page_mismatch(cfile->block, error);
}

static int pick_converted(const struct tfs_column *column, struct tfs_cfile *cfile, size_t page,
                          const uint32_t *rows, size_t count, struct tfs_vector *out,
                          struct tfs_arena *arena, struct tfs_error *error)
{
    struct tfs_vector stored = {.type = cfile->index->chunks[0].type, .states = out->states};
    void *values = malloc(count * sizeof(union tfs_value) + TFS_SLACK_BYTES);
    stored.values = values;
    size_t typing = tfs_column_typing(column, stored.type);
    int code = stored.values == NULL
                   ? tfs_no_memory(error)
                   : tfs_cfile_pick(cfile, 0, page, rows, count, &stored, arena, error);
    out->has_gaps = false;
    for (size_t row = 0; code == 0 && row < count; row++) {
        struct tfs_datum datum = tfs_vector_get(&stored, row);
        if (!tfs_column_convert(column, typing, &datum, arena))
            code = tfs_no_memory(error);
        tfs_vector_put(out, row, datum);
    }
    free(values);
    return code;
}

int tfs_base_pick(const struct tfs_index *index, const struct tfs_column *column,
                  struct tfs_cfile *cfile, size_t page, const uint32_t *rows, size_t count,
                  struct tfs_vector *out, struct tfs_arena *arena, struct tfs_error *error)
{
    if (cfile->index == NULL) {
        tfs_vector_fill(out, 0, count, column->backfill);
        return 0;
    }
    TFS_TRY(tfs_base_check_page(index, cfile, page, error));
    if (!tfs_base_has_type(cfile, column))
        return pick_converted(column, cfile, page, rows, count, out, arena, error);
    return tfs_cfile_pick(cfile, 0, page, rows, count, out, arena, error);
}

int tfs_base_reader_open(struct tfs_index *index, const struct tfs_column *columns,
                         size_t column_count, bool with_keys, struct tfs_base_reader *reader,
                         struct tfs_error *error)
{
    *reader = (struct tfs_base_reader){.index = index, .columns = columns};
    reader->cfiles = calloc(column_count + 1, sizeof *reader->cfiles);
    if (reader->cfiles == NULL)
        return tfs_no_memory(error);
    reader->column_count = column_count;
    for (size_t i = 0; i < column_count; i++)
        TFS_TRY(tfs_base_open_column(index, &columns[i], &reader->cfiles[i], error));

    size_t capacity = 0;
    for (size_t page = 0; page < index->page_count; page++)
        capacity = TFS_MAX(capacity, page_rows(index, page));
    return tfs_batch_create(columns, column_count, capacity, with_keys ? TFS_WITH_KEYS : 0,
                            &reader->batch, error);
}

void tfs_base_reader_close(struct tfs_base_reader *reader)
{
    for (size_t i = 0; i < reader->column_count; i++)
        tfs_cfile_close(&reader->cfiles[i]);
    free(reader->cfiles);
    tfs_batch_destroy(reader->batch);
    *reader = (struct tfs_base_reader){0};
}

int tfs_base_reader_values(struct tfs_base_reader *reader, size_t page, struct tfs_error *error)
{
    struct tfs_batch *batch = reader->batch;
    tfs_batch_reset(batch);
    batch->rows = page_rows(reader->index, page);
    for (size_t i = 0; i < reader->column_count; i++)
        TFS_TRY(tfs_base_pick(reader->index, &reader->columns[i], &reader->cfiles[i], page, NULL,
                              batch->rows, &batch->vectors[i], &batch->arena, error));
    return 0;
}

int tfs_base_reader_page(struct tfs_base_reader *reader, size_t page, struct tfs_error *error)
{
    TFS_TRY(tfs_base_reader_values(reader, page, error));
    if (reader->batch->keys == NULL)
        return 0;
    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(reader->index, page, &keys, error));
    memcpy(reader->batch->keys, keys, reader->batch->rows * sizeof *keys);
    return 0;
}
