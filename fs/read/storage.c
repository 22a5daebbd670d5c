#include "fs/read/storage.h"

#include "cluster/client/survey.h"
#include "column/key.h"
#include "column/partition.h"
#include "column/wide.h"
#include "format/csv/writer.h"
#include "format/sql/terms.h"
#include "fs/read/drawing.h"
#include "meta/spans.h"

#include <inttypes.h>
#include <stdlib.h>

/* A tablet, held still while one of its files is opened. */
struct held_tablet {
    struct tfs_client *client;
    const struct tfs_storage_place *place;
    struct tfs_snapshot *snapshot;
    struct tfs_inspection *inspection;
    const struct tfs_schema *schema;
};

/* It must be let go even on failure. */
static int hold(struct tfs_client *client, const struct tfs_storage_place *place,
                struct held_tablet *held, struct tfs_error *error)
{
    *held = (struct held_tablet){.client = client, .place = place};
    TFS_TRY(
        tfs_client_snapshot_tablet(client, place->table, place->tablet_id, &held->snapshot, error));
    held->schema = tfs_snapshot_table(held->snapshot)->schema;
    return tfs_snapshot_inspect(held->snapshot, place->tablet_id, &held->inspection, error);
}

static void let_go(struct held_tablet *held)
{
    tfs_inspection_destroy(held->inspection);
    tfs_snapshot_destroy(held->snapshot);
}

static int find_rowset(const struct held_tablet *held, const struct tfs_rowset_description **out,
                       struct tfs_error *error)
{
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(held->inspection);
    for (size_t i = 0; i < tablet->rowset_count; i++) {
        *out = &tablet->rowsets[i];
        if ((*out)->id == held->place->rowset_id)
            return 0;
    }
    return tfs_fail(error, ENOENT, "tablet %" PRIu64 " has no rowset %" PRIu64, tablet->id,
                    held->place->rowset_id);
}

typedef int tablet_writer(const struct held_tablet *held, struct tfs_buffer *out,
                          struct tfs_error *error);

static int open_tablet_text(struct tfs_client *client, const struct tfs_storage_place *place,
                            tablet_writer *write, struct tfs_content **out, struct tfs_error *error)
{
    struct held_tablet held;
    struct tfs_buffer text = {0};
    int code = hold(client, place, &held, error);
    if (code == 0)
        code = write(&held, &text, error);
    let_go(&held);
    return tfs_content_if_written(code, &text, out, error);
}

static void write_partition(const struct held_tablet *held, struct tfs_buffer *out)
{
    const struct tfs_table *table = tfs_snapshot_table(held->snapshot);
    size_t index = tfs_table_find_tablet(table, held->place->tablet_id);
    size_t partition = table->spans[index].partition;
    struct tfs_key_range keys = tfs_table_range(table, index);
    tfs_buffer_printf(out, "key range: ");
    tfs_partition_describe_range(out, held->schema, partition);
    if (keys.lower.size > 0)
        tfs_buffer_printf(out, ", from key %s", tfs_key_text(held->schema, keys.lower).text);
    if (keys.upper.size > 0)
        tfs_buffer_printf(out, ", below key %s", tfs_key_text(held->schema, keys.upper).text);
    tfs_buffer_printf(out, "\nhash bucket: ");
    tfs_partition_describe_buckets(out, held->schema, partition);
    tfs_buffer_printf(out, "\nreplicas: ");
    tfs_client_put_addresses(held->client, &table->placements[index], out);
    tfs_buffer_printf(out, "\n");
}

static int write_tablet_metadata(const struct held_tablet *held, struct tfs_buffer *out,
                                 struct tfs_error *error)
{
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(held->inspection);
    struct tfs_replica_info replica = tfs_inspection_replica(held->inspection);
    tfs_buffer_printf(out, "tablet: %" PRIu64 "\n", tablet->id);
    write_partition(held, out);
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"server", replica.server_id},
        {"term", replica.term},
        {"last log index", replica.last_index},
        {"applied log index", replica.applied_index},
        {"flushed log index", tablet->flushed_index},
        {"version", tablet->version},
        {"history floor", tablet->history_floor},
        {"rowsets", tablet->rowset_count},
        {"memory bytes", tablet->memory_bytes},
    };
    for (size_t i = 0; i < TFS_COUNT(numbers); i++)
        tfs_buffer_printf(out, "%s: %" PRIu64 "\n", numbers[i].name, numbers[i].value);
    return tfs_buffer_check(out, error);
}

int tfs_open_tablet_metadata(struct tfs_client *client, const struct tfs_storage_place *place,
                             struct tfs_content **out, struct tfs_error *error)
{
    return open_tablet_text(client, place, write_tablet_metadata, out, error);
}

static int draw_families(const struct tfs_schema *schema,
                         const struct tfs_tablet_description *tablet, struct tfs_buffer *out,
                         struct tfs_error *error)
{
    struct tfs_rowset_description *rowsets = calloc(tablet->rowset_count + 1, sizeof *rowsets);
    int code = rowsets == NULL ? tfs_no_memory(error) : 0;
    for (size_t i = 0; code == 0 && i < schema->family_count; i++) {
        const char *name = schema->families[i].name;
        size_t count = 0;
        for (size_t j = 0; j < tablet->rowset_count; j++) {
            const struct tfs_rowset_description *rowset = &tablet->rowsets[j];
            if (rowset->visible &&
                tfs_slice_equal(tfs_wide_key_family(rowset->min_key), tfs_slice_of(name)))
                rowsets[count++] = *rowset;
        }
        tfs_buffer_printf(out, "%sfamily %s\n", i > 0 ? "\n" : "", name);
        code = tfs_draw_store(out, schema, rowsets, count, error);
    }
    free(rowsets);
    return code;
}

static int write_layout(const struct held_tablet *held, struct tfs_buffer *out,
                        struct tfs_error *error)
{
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(held->inspection);
    tfs_buffer_printf(out, "tablet %" PRIu64 ": %" PRIu64 " bytes in memory wait for a flush\n\n",
                      tablet->id, tablet->memory_bytes);
    if (tfs_schema_is_wide(held->schema))
        return draw_families(held->schema, tablet, out, error);
    return tfs_draw_store(out, held->schema, tablet->rowsets, tablet->rowset_count, error);
}

int tfs_open_layout(struct tfs_client *client, const struct tfs_storage_place *place,
                    struct tfs_content **out, struct tfs_error *error)
{
    return open_tablet_text(client, place, write_layout, out, error);
}

static int write_wal(const struct held_tablet *held, struct tfs_buffer *out,
                     struct tfs_error *error)
{
    return tfs_inspection_log(held->inspection, out, error);
}

int tfs_open_wal(struct tfs_client *client, const struct tfs_storage_place *place,
                 struct tfs_content **out, struct tfs_error *error)
{
    return open_tablet_text(client, place, write_wal, out, error);
}

static int write_deltamem(const struct held_tablet *held, struct tfs_buffer *out,
                          struct tfs_error *error)
{
    return tfs_inspection_deltamem(held->inspection, held->place->rowset_id, out, error);
}

int tfs_open_deltamem(struct tfs_client *client, const struct tfs_storage_place *place,
                      struct tfs_content **out, struct tfs_error *error)
{
    return open_tablet_text(client, place, write_deltamem, out, error);
}

/* Appends "rows,encoding,compression" and the line end. */
static int write_chunk_fields(const struct held_tablet *held,
                              const struct tfs_part_description *part, struct tfs_buffer *out,
                              struct tfs_error *error)
{
    struct tfs_stored *stored;
    TFS_TRY(tfs_inspection_open_part(held->inspection, part, &stored, error));
    struct tfs_parquet_chunk chunk;
    uint64_t offset;
    int code = tfs_stored_chunk(stored, &chunk, &offset, error);
    if (code == 0)
        tfs_buffer_printf(out, "%" PRIu64 ",%s,%s\n", chunk.rows,
                          tfs_parquet_chunk_encoding(&chunk),
                          tfs_sql_compression_name(chunk.compression));
    tfs_stored_close(stored);
    return code;
}

static int write_rowset_metadata(const struct held_tablet *held, struct tfs_buffer *out,
                                 struct tfs_error *error)
{
    const struct tfs_rowset_description *rowset;
    TFS_TRY(find_rowset(held, &rowset, error));
    uint64_t server_id = tfs_inspection_replica(held->inspection).server_id;
    tfs_buffer_printf(out,
                      "part,column,server,container,offset,length,rows,encoding,compression\n");
    for (size_t i = 0; i < rowset->part_count; i++) {
        const struct tfs_part_description *part = &rowset->parts[i];
        const struct tfs_column *column =
            part->kind == TFS_PART_BASE ? tfs_schema_column(held->schema, part->column_id) : NULL;
        tfs_buffer_printf(out, "%s,", tfs_part_name(part->kind));
        if (column != NULL)
            tfs_csv_write_field(out, tfs_slice_of(column->name));
        tfs_buffer_printf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", server_id,
                          part->place.container, part->place.offset, part->place.length);
        TFS_TRY(write_chunk_fields(held, part, out, error));
    }
    return 0;
}

int tfs_open_rowset_metadata(struct tfs_client *client, const struct tfs_storage_place *place,
                             struct tfs_content **out, struct tfs_error *error)
{
    return open_tablet_text(client, place, write_rowset_metadata, out, error);
}

struct part_content {
    struct tfs_content content;
    struct tfs_stored *stored;
};

static int read_part(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    struct part_content *part = TFS_CONTAINER(content, struct part_content, content);
    return tfs_stored_read(part->stored, offset, data, size, error);
}

static void destroy_part(struct tfs_content *content)
{
    struct part_content *part = TFS_CONTAINER(content, struct part_content, content);
    tfs_stored_close(part->stored);
    free(part);
}

static bool names_part(const struct tfs_storage_place *place,
                       const struct tfs_part_description *part)
{
    if (part->kind != place->part)
        return false;
    if (part->kind == TFS_PART_BLOOM || part->kind == TFS_PART_INDEX)
        return true;
    return place->part_id == (part->kind == TFS_PART_BASE ? part->column_id : part->place.id);
}

static int open_stored(const struct held_tablet *held, struct part_content *out,
                       struct tfs_error *error)
{
    const struct tfs_rowset_description *rowset;
    TFS_TRY(find_rowset(held, &rowset, error));
    for (size_t i = 0; i < rowset->part_count; i++) {
        const struct tfs_part_description *part = &rowset->parts[i];
        if (names_part(held->place, part)) {
            out->content = (struct tfs_content){part->place.length, read_part, destroy_part, NULL};
            return tfs_inspection_open_part(held->inspection, part, &out->stored, error);
        }
    }
    return tfs_fail(error, ENOENT, "rowset %" PRIu64 " has no such %s file", rowset->id,
                    tfs_part_name(held->place->part));
}

int tfs_open_part(struct tfs_client *client, const struct tfs_storage_place *place,
                  struct tfs_content **out, struct tfs_error *error)
{
    struct part_content *part = malloc(sizeof *part);
    if (part == NULL)
        return tfs_no_memory(error);
    struct held_tablet held;
    int code = hold(client, place, &held, error);
    if (code == 0)
        code = open_stored(&held, part, error);
    let_go(&held);
    if (code != 0) {
        free(part);
        return code;
    }
    *out = &part->content;
    return 0;
}
