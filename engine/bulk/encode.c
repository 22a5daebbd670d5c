/* Encodes a sorted group of lines as a staged rowset. */
#include "column/key.h"
#include "engine/bulk/staged.h"
#include "engine/rowset/reserved.h"

#include <inttypes.h>

struct encoder {
    const struct tfs_schema *schema;
    const struct tfs_sorted_group *group;
    bool ignore;
    struct tfs_arena arena;
    struct tfs_rowset_writer *writer;
    struct tfs_batch *lines;
    struct tfs_buffer cells;
};

void tfs_line_columns(struct tfs_column columns[TFS_LINE_COLUMNS])
{
    /* These are read once and dropped, so compressing them would not pay. */
    columns[TFS_LINE_OPERATION] =
        tfs_reserved_column(TFS_KIND_COLUMN, TFS_TINYINT, TFS_COMPRESSION_NONE);
    columns[TFS_LINE_CELLS] =
        tfs_reserved_column(TFS_CELLS_COLUMN, TFS_BINARY, TFS_COMPRESSION_NONE);
}

/* The operation of a batch of whole rows that are all inserts or all upserts, or TFS_MIXED. */
static enum tfs_operation plain_operation(const struct tfs_batch *batch)
{
    enum tfs_operation operation = batch->operations[0];
    if ((operation != TFS_INSERT && operation != TFS_UPSERT) ||
        memcmp(batch->operations, batch->operations + 1, batch->rows - 1) != 0)
        return TFS_MIXED;
    for (size_t i = 0; i < batch->vector_count; i++) {
        const struct tfs_vector *vector = &batch->vectors[i];
        if (vector->has_gaps && memchr(vector->states, TFS_ABSENT, batch->rows) != NULL)
            return TFS_MIXED;
    }
    return operation;
}

static int classify_batches(struct encoder *encoder, enum tfs_operation *operation,
                            struct tfs_error *error)
{
    const struct tfs_sorted_group *group = encoder->group;
    uint32_t last_batch = 0;
    for (size_t i = 0; i < group->rows; i++)
        last_batch = TFS_MAX(last_batch, group->refs[i].batch);
    bool *seen = TFS_ARENA_NEW(&encoder->arena, bool, (size_t)last_batch + 1);
    if (seen == NULL)
        return tfs_no_memory(error);
    *operation = plain_operation(group->batches[last_batch]);
    for (size_t i = 0; i < group->rows && *operation != TFS_MIXED; i++) {
        uint32_t batch = group->refs[i].batch;
        if (!seen[batch] && plain_operation(group->batches[batch]) != *operation)
            *operation = TFS_MIXED;
        seen[batch] = true;
    }
    return 0;
}

static const struct tfs_slice *key_at(const struct tfs_sorted_group *group, size_t i)
{
    return &group->batches[group->refs[i].batch]->keys[group->refs[i].row];
}

static uint64_t line_at(const struct tfs_sorted_group *group, size_t i)
{
    return group->batches[group->refs[i].batch]->lines[group->refs[i].row];
}

static int classify(struct encoder *encoder, enum tfs_operation *operation, struct tfs_error *error)
{
    enum {
        AHEAD = 8
    };
    const struct tfs_sorted_group *group = encoder->group;
    TFS_TRY(classify_batches(encoder, operation, error));
    for (size_t i = 1; i < group->rows && *operation != TFS_MIXED; i++) {
        if (i + 2 * (size_t)AHEAD < group->rows) {
            __builtin_prefetch(key_at(group, i + 2 * (size_t)AHEAD));
            __builtin_prefetch(key_at(group, i + AHEAD)->data);
        }
        if (!tfs_slice_equal(*key_at(group, i - 1), *key_at(group, i)))
            continue;
        if (*operation == TFS_INSERT && !encoder->ignore)
            return tfs_fail(
                error, EEXIST, "line %" PRIu64 ": duplicate key %s: line %" PRIu64 " has it too",
                line_at(group, i), tfs_key_text(encoder->schema, *key_at(group, i)).text,
                line_at(group, i - 1));
        *operation = TFS_MIXED;
    }
    return 0;
}

static int add_plain(struct encoder *encoder, struct tfs_error *error)
{
    const struct tfs_schema *schema = encoder->schema;
    const struct tfs_sorted_group *group = encoder->group;
    struct tfs_projection all;
    TFS_TRY(tfs_projection_make(schema, NULL, schema->column_count, &encoder->arena, &all, error));
    TFS_TRY(tfs_rowset_writer_create(all.columns, all.count, schema, &encoder->writer, error));
    return tfs_rowset_writer_add(encoder->writer, group->batches, group->refs, group->rows, error);
}

static int add_line(struct encoder *encoder, const struct tfs_batch *from, size_t from_row,
                    struct tfs_error *error)
{
    const struct tfs_schema *schema = encoder->schema;
    struct tfs_batch *lines = encoder->lines;
    size_t row = lines->rows++;
    for (size_t i = 0; i < schema->key_count; i++)
        tfs_vector_put(&lines->vectors[i], row,
                       tfs_vector_get(&from->vectors[schema->key[i]], from_row));
    encoder->cells.size = 0;
    if (from->operations[from_row] != TFS_DELETE || tfs_schema_is_wide(schema))
        tfs_cells_pack(&encoder->cells, schema, from, from_row);
    struct tfs_slice cells = tfs_buffer_slice(&encoder->cells);
    if (encoder->cells.failed || !tfs_arena_keep(&lines->arena, &cells))
        return tfs_no_memory(error);
    lines->vectors[schema->key_count + TFS_LINE_OPERATION].integers[row] =
        from->operations[from_row];
    lines->vectors[schema->key_count + TFS_LINE_CELLS].bytes[row] = cells;
    lines->keys[row] = from->keys[from_row];
    return 0;
}

static int add_mixed(struct encoder *encoder, struct tfs_error *error)
{
    const struct tfs_schema *schema = encoder->schema;
    const struct tfs_sorted_group *group = encoder->group;
    size_t count = schema->key_count + TFS_LINE_COLUMNS;
    struct tfs_column *columns = TFS_ARENA_NEW(&encoder->arena, struct tfs_column, count);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++) {
        columns[i] = schema->columns[schema->key[i]];
        columns[i].compression = TFS_COMPRESSION_NONE;
    }
    tfs_line_columns(columns + schema->key_count);
    TFS_TRY(tfs_rowset_writer_create(columns, count, schema, &encoder->writer, error));
    TFS_TRY(tfs_batch_create(columns, count, tfs_page_capacity(count), TFS_WITH_KEYS,
                             &encoder->lines, error));

    const struct tfs_batch *lines = encoder->lines;
    for (size_t i = 0; i < group->rows; i++) {
        TFS_TRY(add_line(encoder, group->batches[group->refs[i].batch], group->refs[i].row, error));
        if (lines->rows < lines->capacity && lines->arena.bytes < TFS_PAGE_BYTES &&
            i + 1 < group->rows)
            continue;
        TFS_TRY(tfs_rowset_writer_add(encoder->writer, &lines, NULL, lines->rows, error));
        tfs_batch_reset(encoder->lines);
    }
    return 0;
}

int tfs_group_encode(const struct tfs_schema *schema, const struct tfs_sorted_group *group,
                     bool ignore, struct tfs_rowset_image *image, enum tfs_operation *operation,
                     struct tfs_error *error)
{
    struct encoder encoder = {.schema = schema, .group = group, .ignore = ignore};
    int code = classify(&encoder, operation, error);
    if (code == 0)
        code = *operation == TFS_MIXED ? add_mixed(&encoder, error) : add_plain(&encoder, error);
    if (code == 0)
        code = tfs_rowset_writer_finish(encoder.writer, image, error);
    tfs_rowset_writer_destroy(encoder.writer);
    tfs_batch_destroy(encoder.lines);
    tfs_buffer_destroy(&encoder.cells);
    tfs_arena_destroy(&encoder.arena);
    return code;
}
