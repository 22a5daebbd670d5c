#include "engine/rowset/writer.h"

#include "column/key.h"
#include "engine/cfile/cfile.h"
#include "engine/rowset/bloom.h"
#include "engine/rowset/index.h"

#include <assert.h>
#include <stdlib.h>

enum {
    PREFETCH_KEYS = 32,
    /* Wide tables are mostly read a row at a time, and such a read costs a page of each column. */
    CELLS_PER_PAGE = 1024
};

struct tfs_rowset_writer {
    const struct tfs_column *columns;
    size_t column_count;
    uint32_t schema_version;
    struct tfs_batch *pending; /* rows that are not yet in a page */
    size_t pending_bytes;
    TFS_LIST(uint64_t) key_hashes;
    TFS_LIST(struct tfs_slice) first_keys;
    TFS_LIST(int64_t) first_rows;
    struct tfs_arena arena; /* for `first_keys` */
    struct tfs_buffer last_key;
    struct tfs_cfile_writer *cfiles[];
};

size_t tfs_page_capacity(size_t column_count)
{
    enum {
        WIDEST_VALUE_BYTES = 16
    };
    return TFS_MIN(TFS_PAGE_ROWS, TFS_PAGE_BYTES / WIDEST_VALUE_BYTES / (column_count + 1));
}

int tfs_rowset_writer_create(const struct tfs_column *columns, size_t column_count,
                             const struct tfs_schema *schema, struct tfs_rowset_writer **out,
                             struct tfs_error *error)
{
    struct tfs_rowset_writer *writer =
        calloc(1, sizeof *writer + column_count * sizeof(struct tfs_cfile_writer *));
    if (writer == NULL)
        return tfs_no_memory(error);
    writer->columns = columns;
    writer->column_count = column_count;
    writer->schema_version = schema->version;
    size_t page_rows =
        tfs_schema_is_wide(schema) ? CELLS_PER_PAGE : tfs_page_capacity(column_count);
    int code =
        tfs_batch_create(columns, column_count, page_rows, TFS_WITH_KEYS, &writer->pending, error);
    for (size_t i = 0; code == 0 && i < column_count; i++)
        code = tfs_cfile_writer_create(&columns[i], 1, &writer->cfiles[i], error);
    if (code == 0)
        *out = writer;
    else
        tfs_rowset_writer_destroy(writer);
    return code;
}

void tfs_rowset_writer_destroy(struct tfs_rowset_writer *writer)
{
    if (writer == NULL)
        return;
    for (size_t i = 0; i < writer->column_count; i++)
        tfs_cfile_writer_destroy(writer->cfiles[i]);
    tfs_batch_destroy(writer->pending);
    free(writer->key_hashes.items);
    free(writer->first_keys.items);
    free(writer->first_rows.items);
    tfs_arena_destroy(&writer->arena);
    tfs_buffer_destroy(&writer->last_key);
    free(writer);
}

static int write_page(struct tfs_rowset_writer *writer, size_t start, size_t count,
                      struct tfs_error *error)
{
    const struct tfs_batch *rows = writer->pending;
    struct tfs_slice first_key = rows->keys[start];
    if (!tfs_arena_keep(&writer->arena, &first_key))
        return tfs_no_memory(error);
    TFS_TRY(TFS_PUSH(&writer->first_keys, first_key, error));
    TFS_TRY(TFS_PUSH(&writer->first_rows, (int64_t)writer->key_hashes.count, error));
    TFS_TRY(TFS_RESERVE(&writer->key_hashes, count, error));
    for (size_t row = start, end = start + count; row < end; row++) {
        /* After a sort, each key is a cache miss. */
        __builtin_prefetch(rows->keys[TFS_MIN(row + PREFETCH_KEYS, end - 1)].data);
        writer->key_hashes.items[writer->key_hashes.count++] = tfs_key_hash(rows->keys[row]);
    }
    for (size_t i = 0; i < writer->column_count; i++)
        TFS_TRY(
            tfs_cfile_writer_add_page(writer->cfiles[i], &rows->vectors[i], start, count, error));
    return 0;
}

static int write_pending(struct tfs_rowset_writer *writer, struct tfs_error *error)
{
    struct tfs_batch *rows = writer->pending;
    if (rows->rows == 0)
        return 0;
    for (size_t start = 0, count; start < rows->rows; start += count) {
        count = rows->rows - start;
        if (writer->pending_bytes > TFS_PAGE_BYTES)
            count = tfs_batch_rows_within(rows, start, count, TFS_PAGE_BYTES);
        TFS_TRY(write_page(writer, start, count, error));
    }
    struct tfs_slice last_key = rows->keys[rows->rows - 1];
    writer->last_key.size = 0;
    tfs_buffer_put(&writer->last_key, last_key.data, last_key.size);
    tfs_batch_reset(rows);
    writer->pending_bytes = 0;
    return tfs_buffer_check(&writer->last_key, error);
}

int tfs_rowset_writer_add(struct tfs_rowset_writer *writer, const struct tfs_batch *const *batches,
                          const struct tfs_row_ref *refs, size_t count, struct tfs_error *error)
{
    struct tfs_batch *rows = writer->pending;
    for (size_t done = 0, step; done < count; done += step) {
        size_t start = rows->rows;
        step = TFS_MIN(count - done, rows->capacity - start);
        if (refs == NULL)
            tfs_batch_append(rows, batches[0], done, step);
        else
            tfs_batch_gather(rows, batches, refs + done, step);
        writer->pending_bytes += tfs_batch_row_bytes(rows, start, step);
        if (rows->rows == rows->capacity || writer->pending_bytes >= TFS_PAGE_BYTES)
            TFS_TRY(write_pending(writer, error));
        else
            TFS_TRY(tfs_batch_own_bytes(rows, start, error));
    }
    return 0;
}

size_t tfs_rowset_writer_bytes(const struct tfs_rowset_writer *writer)
{
    size_t bytes = 0;
    for (size_t i = 0; i < writer->column_count; i++)
        bytes += tfs_cfile_writer_bytes(writer->cfiles[i]);
    return bytes;
}

static int finish_part(struct tfs_cfile_writer *cfile, enum tfs_part_kind kind, uint32_t column_id,
                       struct tfs_rowset_image *image, struct tfs_error *error)
{
    struct tfs_image_part part = {.kind = kind, .column_id = column_id};
    TFS_TRY(TFS_PUSH(&image->parts, part, error));
    return tfs_cfile_writer_finish(cfile, &image->parts.items[image->parts.count - 1].file, error);
}

/* A part of one page, whose chunks hold the arrays in `values`. */
static int add_small_part(enum tfs_part_kind kind, const struct tfs_column *columns,
                          const void *const *values, size_t column_count, size_t rows,
                          struct tfs_rowset_image *image, struct tfs_error *error)
{
    struct tfs_batch *page = NULL;
    struct tfs_cfile_writer *cfile = NULL;
    TFS_TRY(tfs_batch_create(columns, column_count, rows, 0, &page, error));
    for (size_t i = 0; i < column_count; i++)
        memcpy(page->vectors[i].values, values[i],
               rows * tfs_storage_bytes(tfs_type_storage(columns[i].type)));
    int code = tfs_cfile_writer_create(columns, column_count, &cfile, error);
    if (code == 0)
        code = tfs_cfile_writer_add_page(cfile, page->vectors, 0, rows, error);
    if (code == 0)
        code = finish_part(cfile, kind, 0, image, error);
    tfs_cfile_writer_destroy(cfile);
    tfs_batch_destroy(page);
    return code;
}

static int add_bloom(const struct tfs_rowset_writer *writer, struct tfs_rowset_image *image,
                     struct tfs_error *error)
{
    struct tfs_buffer filter = {0};
    tfs_bloom_build(&filter, writer->key_hashes.items, writer->key_hashes.count);
    TFS_TRY(tfs_buffer_check(&filter, error));
    struct tfs_column column = tfs_bloom_column();
    struct tfs_slice value = tfs_buffer_slice(&filter);
    const void *values[] = {&value};
    int code = add_small_part(TFS_PART_BLOOM, &column, values, 1, 1, image, error);
    tfs_buffer_destroy(&filter);
    return code;
}

static int add_index(const struct tfs_rowset_writer *writer, struct tfs_rowset_image *image,
                     struct tfs_error *error)
{
    struct tfs_column columns[TFS_INDEX_COLUMNS];
    tfs_index_columns(columns);
    const void *values[] = {writer->first_keys.items, writer->first_rows.items};
    return add_small_part(TFS_PART_INDEX, columns, values, TFS_INDEX_COLUMNS,
                          writer->first_keys.count, image, error);
}

static int compare_column_ids(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_image_part *)a)->column_id,
                     ((const struct tfs_image_part *)b)->column_id);
}

int tfs_rowset_writer_finish(struct tfs_rowset_writer *writer, struct tfs_rowset_image *image,
                             struct tfs_error *error)
{
    TFS_TRY(write_pending(writer, error));
    assert(writer->first_keys.count > 0 && writer->column_count > 0);
    image->rows = (uint32_t)writer->key_hashes.count;
    image->schema_version = writer->schema_version;
    image->max_key = writer->last_key;
    writer->last_key = (struct tfs_buffer){0};
    struct tfs_slice min_key = writer->first_keys.items[0];
    tfs_buffer_put(&image->min_key, min_key.data, min_key.size);
    TFS_TRY(tfs_buffer_check(&image->min_key, error));

    for (size_t i = 0; i < writer->column_count; i++) {
        TFS_TRY(finish_part(writer->cfiles[i], TFS_PART_BASE, writer->columns[i].id, image, error));
        tfs_cfile_writer_destroy(writer->cfiles[i]);
        writer->cfiles[i] = NULL;
    }
    qsort(image->parts.items, image->parts.count, sizeof *image->parts.items, compare_column_ids);
    TFS_TRY(add_bloom(writer, image, error));
    return add_index(writer, image, error);
}

void tfs_rowset_image_destroy(struct tfs_rowset_image *image)
{
    for (size_t i = 0; i < image->parts.count; i++)
        tfs_buffer_destroy(&image->parts.items[i].file);
    free(image->parts.items);
    tfs_buffer_destroy(&image->min_key);
    tfs_buffer_destroy(&image->max_key);
    *image = (struct tfs_rowset_image){0};
}

int tfs_rowset_image_store(const struct tfs_rowset_image *image, struct tfs_site *site, uint64_t id,
                           struct tfs_rowset **out, struct tfs_error *error)
{
    struct tfs_rowset *rowset = NULL;
    TFS_TRY(tfs_rowset_create(id, image->rows, tfs_buffer_slice(&image->min_key),
                              tfs_buffer_slice(&image->max_key), &rowset, error));
    rowset->schema_version = image->schema_version;
    int code = 0;
    for (size_t i = 0; code == 0 && i < image->parts.count; i++) {
        const struct tfs_image_part *part = &image->parts.items[i];
        code = tfs_site_store(site, id, part->kind, (struct tfs_part){.column_id = part->column_id},
                              tfs_buffer_slice(&part->file), &rowset->parts[part->kind], error);
    }
    if (code == 0)
        *out = rowset;
    else
        tfs_rowset_release(rowset);
    return code;
}
