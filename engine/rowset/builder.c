#include "engine/rowset/builder.h"

#include <stdlib.h>

enum tfs_compression tfs_delta_compression(const struct tfs_schema *schema)
{
    return tfs_schema_compression(schema, &(struct tfs_column){0});
}

int tfs_builder_open(struct tfs_site *site, const struct tfs_schema *schema, uint64_t born,
                     struct tfs_builder *builder, struct tfs_error *error)
{
    *builder = (struct tfs_builder){.site = site, .schema = schema, .born = born};
    return tfs_projection_make(schema, NULL, schema->column_count, &builder->arena,
                               &builder->projection, error);
}

int tfs_builder_complete(struct tfs_builder *builder, struct tfs_slice *cells,
                         struct tfs_error *error)
{
    const struct tfs_schema *schema = builder->schema;
    if (schema->version == 1)
        return 0;
    for (size_t i = builder->backfills.size > 0 ? SIZE_MAX : 0; i < schema->visible_count; i++)
        tfs_cells_put(&builder->backfills, &schema->columns[i], schema->columns[i].type,
                      schema->columns[i].backfill);
    TFS_TRY(tfs_buffer_check(&builder->backfills, error));
    builder->completed.size = 0;
    tfs_cells_overlay(&builder->completed, tfs_buffer_slice(&builder->backfills), *cells);
    *cells = tfs_buffer_slice(&builder->completed);
    return tfs_buffer_check(&builder->completed, error);
}

static void close_rowset(struct tfs_builder *builder)
{
    tfs_rowset_writer_destroy(builder->base);
    tfs_delta_writer_close(&builder->undo);
    tfs_delta_writer_close(&builder->redo);
    builder->base = NULL;
    builder->rows = 0;
}

void tfs_builder_close(struct tfs_builder *builder)
{
    close_rowset(builder);
    tfs_rowsets_destroy(&builder->rowsets);
    tfs_batch_destroy(builder->unpacked);
    free(builder->refs);
    tfs_buffer_destroy(&builder->backfills);
    tfs_buffer_destroy(&builder->completed);
    tfs_arena_destroy(&builder->arena);
    *builder = (struct tfs_builder){0};
}

static int begin_rowset(struct tfs_builder *builder, struct tfs_error *error)
{
    if (builder->base != NULL)
        return 0;
    builder->undo = (struct tfs_delta_writer){
        .site = builder->site,
        .rowset_id = tfs_site_new_id(builder->site),
        .kind = TFS_PART_UNDO,
        .compression = tfs_delta_compression(builder->schema),
    };
    builder->redo = builder->undo;
    builder->redo.kind = TFS_PART_REDO;
    return tfs_rowset_writer_create(builder->projection.columns, builder->projection.count,
                                    builder->schema, &builder->base, error);
}

static int end_rowset(struct tfs_builder *builder, struct tfs_error *error)
{
    struct tfs_rowset_image image = {0};
    struct tfs_rowset *rowset = NULL;
    int code = tfs_rowset_writer_finish(builder->base, &image, error);
    if (code == 0)
        code =
            tfs_rowset_image_store(&image, builder->site, builder->undo.rowset_id, &rowset, error);
    tfs_rowset_image_destroy(&image);
    TFS_TRY(code);
    rowset->born = builder->born;
    TFS_TRY(tfs_rowsets_take(&builder->rowsets, rowset, error));
    TFS_TRY(tfs_delta_writer_finish(&builder->undo, &rowset->parts[TFS_PART_UNDO], error));
    TFS_TRY(tfs_delta_writer_finish(&builder->redo, &rowset->parts[TFS_PART_REDO], error));
    close_rowset(builder);
    return 0;
}

int tfs_builder_undo(struct tfs_builder *builder, uint64_t version, enum tfs_change_kind kind,
                     struct tfs_slice cells, struct tfs_error *error)
{
    if (version <= builder->born)
        return 0;
    TFS_TRY(begin_rowset(builder, error));
    struct tfs_change change = {builder->rows, kind, version, cells};
    return tfs_delta_write(&builder->undo, &change, error);
}

int tfs_builder_deleted(struct tfs_builder *builder, uint64_t version, struct tfs_error *error)
{
    TFS_TRY(begin_rowset(builder, error));
    struct tfs_change change = {
        .row = builder->rows, .kind = TFS_CHANGE_DELETE, .version = version};
    return tfs_delta_write(&builder->redo, &change, error);
}

int tfs_builder_drain(struct tfs_builder *builder, struct tfs_error *error)
{
    if (builder->base == NULL)
        return 0;
    const struct tfs_batch *unpacked = builder->unpacked;
    if (unpacked != NULL) {
        TFS_TRY(tfs_rowset_writer_add(builder->base, &unpacked, NULL, unpacked->rows, error));
        tfs_batch_reset(builder->unpacked);
    }
    TFS_TRY(tfs_rowset_writer_add(builder->base, builder->batches, builder->refs,
                                  builder->ref_count, error));
    builder->ref_count = 0;
    /* History counts too, so that a later merge of the rowset is a bounded step. */
    uint64_t bytes = tfs_rowset_writer_bytes(builder->base) + tfs_parts_bytes(&builder->undo.files);
    bool full = builder->rows == TFS_ROWSET_ROWS || bytes >= TFS_ROWSET_BYTES;
    return full ? end_rowset(builder, error) : 0;
}

static int count_row(struct tfs_builder *builder, bool waiting_is_full, struct tfs_error *error)
{
    builder->total_rows++;
    builder->rows++;
    bool drain = waiting_is_full || builder->rows == TFS_ROWSET_ROWS;
    return drain ? tfs_builder_drain(builder, error) : 0;
}

int tfs_builder_add_cells(struct tfs_builder *builder, struct tfs_slice key, struct tfs_slice cells,
                          struct tfs_error *error)
{
    const struct tfs_projection *projection = &builder->projection;
    TFS_TRY(begin_rowset(builder, error));
    if (builder->unpacked == NULL)
        TFS_TRY(tfs_batch_create(projection->columns, projection->count,
                                 tfs_page_capacity(projection->count), TFS_WITH_KEYS,
                                 &builder->unpacked, error));
    struct tfs_batch *batch = builder->unpacked;
    if (!tfs_arena_keep(&batch->arena, &key))
        return tfs_no_memory(error);
    batch->keys[batch->rows] = key;
    TFS_TRY(tfs_cells_append_row(cells, projection, batch, error));
    return count_row(builder, batch->rows == batch->capacity || batch->arena.bytes > TFS_PAGE_BYTES,
                     error);
}

int tfs_builder_add_ref(struct tfs_builder *builder, const struct tfs_batch *const *batches,
                        struct tfs_row_ref ref, struct tfs_error *error)
{
    TFS_TRY(begin_rowset(builder, error));
    if (builder->refs == NULL)
        builder->refs = malloc(TFS_PAGE_ROWS * sizeof *builder->refs);
    if (builder->refs == NULL)
        return tfs_no_memory(error);
    builder->batches = batches;
    builder->refs[builder->ref_count++] = ref;
    return count_row(builder, builder->ref_count == TFS_PAGE_ROWS, error);
}

int tfs_builder_finish(struct tfs_builder *builder, tfs_rowsets *out, struct tfs_error *error)
{
    TFS_TRY(tfs_builder_drain(builder, error));
    if (builder->base != NULL)
        TFS_TRY(end_rowset(builder, error));
    *out = builder->rowsets;
    builder->rowsets = (tfs_rowsets){0};
    return 0;
}

const struct tfs_rowset *tfs_builder_locate(const tfs_rowsets *rowsets, uint32_t *row)
{
    size_t i = 0;
    for (; *row >= rowsets->items[i]->rows; i++)
        *row -= rowsets->items[i]->rows;
    return rowsets->items[i];
}
