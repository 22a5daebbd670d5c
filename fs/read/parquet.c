/* Rows as Parquet. Each rowset is a row group, whose clean chunks are the stored bytes. The other
 * chunks, and the footer, are made at open. */
#include "fs/read/rows.h"

#include "base/monitor.h"
#include "format/parquet/footer.h"
#include "fs/read/parquet_encoder.h"
#include "fs/read/parquet_extents.h"
#include "fs/read/parquet_stored.h"
#include "fs/read/spool.h"

#include <inttypes.h>
#include <stdlib.h>

/* One column of a row group. Its extent is empty until it has been found or encoded. */
struct cell {
    struct tfs_parquet_chunk chunk;
    struct tfs_extent extent;
};

/* A row group, which one thread makes. */
struct group {
    const struct tfs_rowset_description *rowset; /* NULL for the MemRowSet */
    struct cell *cells;
};

struct builder {
    struct tfs_runtime *runtime;
    struct tfs_snapshot *snapshot;
    const struct tfs_schema *schema;
    struct tfs_extents extents;
    TFS_LIST(struct tfs_parquet_placed_chunk) chunks;

    struct tfs_monitor lock; /* guards the spool, and `spooled_bytes`, while groups are made */
    struct tfs_spool spool;
    uint64_t spooled_bytes;

    /* Of the tablet in hand. */
    struct tfs_inspection *inspection;
    struct group *groups;
    size_t group_count;
};

/* The columns of a group that must be scanned, and a writer for each. */
struct rewrite {
    size_t count;
    uint32_t *column_ids;
    struct tfs_parquet_writer *writers;
};

static struct cell *cell_of(const struct builder *builder, const struct group *group,
                            uint32_t column_id)
{
    const struct tfs_column *column = tfs_schema_column(builder->schema, column_id);
    if (column == NULL || column_id == TFS_ROW_COLUMN_ID)
        return NULL;
    return &group->cells[column - builder->schema->columns];
}

static int pass_clean_chunks(struct builder *builder, struct group *group, struct tfs_error *error)
{
    for (size_t i = 0; group->rowset != NULL && i < group->rowset->part_count; i++) {
        const struct tfs_part_description *part = &group->rowset->parts[i];
        struct cell *cell = part->clean ? cell_of(builder, group, part->column_id) : NULL;
        if (cell == NULL)
            continue;
        TFS_TRY(tfs_parquet_pass_through(builder->runtime->env, builder->inspection, part,
                                         &cell->chunk, &cell->extent.stored, error));
        cell->extent.size = cell->chunk.stored_bytes;
    }
    return 0;
}

/* Makes an extent of the last `size` bytes that were appended to the spool. */
static int claim_spooled(struct builder *builder, uint64_t size, struct tfs_extent *extent,
                         struct tfs_error *error)
{
    *extent = (struct tfs_extent){.size = size, .made_offset = builder->spooled_bytes};
    builder->spooled_bytes += size;
    return tfs_spool_drain(&builder->spool, error);
}

static int spool_chunk(struct builder *builder, struct tfs_parquet_writer *writer,
                       struct cell *cell, struct tfs_error *error)
{
    tfs_lock(&builder->lock);
    int code = tfs_parquet_writer_finish(writer, &builder->spool.bytes, &cell->chunk, error);
    if (code == 0)
        code = claim_spooled(builder, cell->chunk.stored_bytes, &cell->extent, error);
    tfs_unlock(&builder->lock);
    return code;
}

static int run_rewrite(struct builder *builder, struct group *group, struct rewrite *rewrite,
                       struct tfs_error *error)
{
    struct tfs_scan_spec spec = {
        .version = tfs_snapshot_version(builder->snapshot),
        .column_ids = rewrite->column_ids,
        .column_count = rewrite->count,
    };
    uint64_t rowset_id = group->rowset != NULL ? group->rowset->id : TFS_MEMROWSET_ID;
    struct tfs_source *source;
    TFS_TRY(tfs_inspection_scan(builder->inspection, rowset_id, &spec, &source, error));
    uint64_t rows;
    int code = tfs_parquet_encode_source(source, rewrite->writers, &rows, error);
    tfs_source_destroy(source);
    for (size_t i = 0; code == 0 && rows > 0 && i < rewrite->count; i++)
        code = spool_chunk(builder, &rewrite->writers[i],
                           cell_of(builder, group, rewrite->column_ids[i]), error);
    return code;
}

static int encode_other_chunks(struct builder *builder, struct group *group,
                               struct tfs_error *error)
{
    const struct tfs_schema *schema = builder->schema;
    struct rewrite rewrite = {
        .column_ids = malloc(schema->visible_count * sizeof *rewrite.column_ids),
        .writers = malloc(schema->visible_count * sizeof *rewrite.writers),
    };
    int code = rewrite.column_ids == NULL || rewrite.writers == NULL ? tfs_no_memory(error) : 0;
    for (size_t i = 0; code == 0 && i < schema->visible_count; i++) {
        if (group->cells[i].extent.stored != NULL)
            continue;
        struct tfs_column column = schema->columns[i];
        column.compression = tfs_schema_compression(schema, &schema->columns[i]);
        rewrite.column_ids[rewrite.count] = column.id;
        tfs_parquet_writer_init(&rewrite.writers[rewrite.count++], &column);
    }
    if (rewrite.count > 0)
        code = run_rewrite(builder, group, &rewrite, error);
    for (size_t i = 0; i < rewrite.count; i++)
        tfs_parquet_writer_destroy(&rewrite.writers[i]);
    free(rewrite.column_ids);
    free(rewrite.writers);
    return code;
}

static int make_group(void *context, size_t index, struct tfs_error *error)
{
    struct builder *builder = context;
    TFS_TRY(pass_clean_chunks(builder, &builder->groups[index], error));
    return encode_other_chunks(builder, &builder->groups[index], error);
}

/* About the most memory that making one of the tablet's groups takes. */
static size_t group_memory_bytes(const struct tfs_tablet_description *tablet)
{
    uint64_t most = tablet->memory_bytes;
    for (size_t r = 0; r < tablet->rowset_count; r++) {
        const struct tfs_rowset_description *rowset = &tablet->rowsets[r];
        uint64_t bytes = 0;
        for (size_t i = 0; rowset->visible && i < rowset->part_count; i++)
            bytes += rowset->parts[i].clean ? 0 : rowset->parts[i].place.length;
        most = TFS_MAX(most, bytes);
    }
    return most + TFS_PARQUET_STAGING_BYTES;
}

static int make_groups(struct builder *builder, struct tfs_error *error)
{
    struct tfs_runtime *runtime = builder->runtime;
    size_t bytes = group_memory_bytes(tfs_inspection_tablet(builder->inspection));
    size_t width = 1;
    tfs_budget_take(&runtime->work, bytes);
    while (width < TFS_MIN(builder->group_count, tfs_tasks_width(runtime->tasks)) &&
           tfs_budget_try(&runtime->work, bytes))
        width++;
    int code =
        tfs_tasks_for_each(runtime->tasks, builder->group_count, width, make_group, builder, error);
    tfs_budget_release(&runtime->work, bytes * width);
    return code;
}

static int plan_groups(struct builder *builder, struct tfs_arena *arena, struct tfs_error *error)
{
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(builder->inspection);
    builder->groups = TFS_ARENA_NEW(arena, struct group, tablet->rowset_count + 1);
    if (builder->groups == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i <= tablet->rowset_count; i++) {
        const struct tfs_rowset_description *rowset =
            i < tablet->rowset_count ? &tablet->rowsets[i] : NULL;
        if (rowset != NULL && !rowset->visible)
            continue;
        struct cell *cells = TFS_ARENA_NEW(arena, struct cell, builder->schema->visible_count);
        if (cells == NULL)
            return tfs_no_memory(error);
        builder->groups[builder->group_count++] = (struct group){rowset, cells};
    }
    return 0;
}

/* Moves the group's extents to the end of the file, unless it has no rows. */
static int place_group(struct builder *builder, struct group *group, struct tfs_error *error)
{
    uint64_t rows = group->cells[0].chunk.rows;
    for (size_t i = 0; i < builder->schema->visible_count; i++) {
        struct cell *cell = &group->cells[i];
        if (cell->chunk.rows != rows)
            return tfs_fail(error, EIO,
                            "a rowset has %" PRIu64 " rows, but %" PRIu64 " in column %s", rows,
                            cell->chunk.rows, builder->schema->columns[i].name);
        if (rows == 0)
            continue;
        struct tfs_parquet_placed_chunk placed = {builder->extents.size, cell->chunk};
        TFS_TRY(TFS_PUSH(&builder->chunks, placed, error));
        struct tfs_extent extent = cell->extent;
        cell->extent.stored = NULL;
        TFS_TRY(tfs_extents_add(&builder->extents, extent, error));
    }
    return 0;
}

static int add_tablet(struct builder *builder, uint64_t tablet_id, struct tfs_error *error)
{
    TFS_TRY(tfs_snapshot_inspect(builder->snapshot, tablet_id, &builder->inspection, error));
    struct tfs_arena arena = {0};
    builder->group_count = 0;
    int code = plan_groups(builder, &arena, error);
    if (code == 0)
        code = make_groups(builder, error);
    for (size_t g = 0; g < builder->group_count; g++) {
        if (code == 0)
            code = place_group(builder, &builder->groups[g], error);
        for (size_t i = 0; i < builder->schema->visible_count; i++)
            tfs_content_destroy(builder->groups[g].cells[i].extent.stored);
    }
    tfs_arena_destroy(&arena);
    tfs_inspection_destroy(builder->inspection);
    return code;
}

/* Adds to the file what the spool's buffer has gained since it held `start` bytes. */
static int add_spooled(struct builder *builder, size_t start, struct tfs_error *error)
{
    struct tfs_extent extent;
    TFS_TRY(claim_spooled(builder, builder->spool.bytes.size - start, &extent, error));
    return tfs_extents_add(&builder->extents, extent, error);
}

static int build(struct builder *builder, uint64_t only_tablet_id, struct tfs_content **out,
                 struct tfs_error *error)
{
    struct tfs_buffer *bytes = &builder->spool.bytes;
    tfs_buffer_put(bytes, TFS_PARQUET_MAGIC, sizeof TFS_PARQUET_MAGIC - 1);
    TFS_TRY(add_spooled(builder, 0, error));

    const struct tfs_table *table = tfs_snapshot_table(builder->snapshot);
    const uint64_t *tablet_ids = only_tablet_id != 0 ? &only_tablet_id : table->tablet_ids;
    size_t tablet_count = only_tablet_id != 0 ? 1 : table->tablet_count;
    for (size_t i = 0; i < tablet_count; i++)
        TFS_TRY(add_tablet(builder, tablet_ids[i], error));

    size_t start = bytes->size;
    size_t column_count = builder->schema->visible_count;
    tfs_parquet_footer_encode(bytes, builder->schema->columns, column_count, builder->chunks.items,
                              builder->chunks.count / column_count);
    TFS_TRY(add_spooled(builder, start, error));
    TFS_TRY(tfs_spool_finish(&builder->spool, &builder->extents.made, error));
    return tfs_extents_open(&builder->extents, out, error);
}

int tfs_open_parquet(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    struct tfs_runtime *runtime = tfs_client_runtime(client);
    struct builder builder = {.runtime = runtime, .spool.runtime = runtime};
    tfs_monitor_init(&builder.lock, runtime->env);
    TFS_TRY(tfs_client_snapshot(client, selection->table, selection->version, 0, &builder.snapshot,
                                error));
    builder.schema = tfs_snapshot_table(builder.snapshot)->schema;
    *version = tfs_snapshot_version(builder.snapshot);

    int code = build(&builder, selection->tablet_id, out, error);
    tfs_extents_destroy(&builder.extents);
    tfs_spool_destroy(&builder.spool);
    free(builder.chunks.items);
    tfs_snapshot_destroy(builder.snapshot);
    return code;
}
