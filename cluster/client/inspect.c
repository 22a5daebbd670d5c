/* One tablet's storage. */
#include "cluster/client/inspect.h"

#include "cluster/client/route.h"
#include "column/text.h"
#include "engine/cfile/cfile.h"
#include "engine/delta/deltamem.h"
#include "engine/scan/scan.h"
#include "format/csv/writer.h"

#include <inttypes.h>
#include <stdlib.h>

struct tfs_inspection {
    struct tfs_snapshot *snapshot;
    struct tfs_replica *replica;
    struct tfs_layout *layout;
    struct tfs_tablet_description description;
    struct tfs_arena arena;
};

struct tfs_stored {
    struct tfs_cache *cache;
    struct tfs_block *block;
};

int tfs_snapshot_inspect(struct tfs_snapshot *snapshot, uint64_t tablet_id,
                         struct tfs_inspection **out, struct tfs_error *error)
{
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_snapshot_replica(snapshot, tablet_id, &replica, error));
    struct tfs_inspection *inspection = calloc(1, sizeof *inspection);
    if (inspection == NULL)
        return tfs_no_memory(error);
    struct tfs_tablet *tablet = replica->tablet;
    inspection->replica = replica;
    inspection->snapshot = snapshot;
    inspection->layout = tfs_tablet_layout(tablet);
    int code = tfs_tablet_describe(tablet, inspection->layout, snapshot->version,
                                   &inspection->arena, &inspection->description, error);
    if (code == 0)
        *out = inspection;
    else
        tfs_inspection_destroy(inspection);
    return code;
}

void tfs_inspection_destroy(struct tfs_inspection *inspection)
{
    if (inspection == NULL)
        return;
    tfs_layout_release(inspection->layout);
    tfs_arena_destroy(&inspection->arena);
    free(inspection);
}

const struct tfs_tablet_description *tfs_inspection_tablet(const struct tfs_inspection *inspection)
{
    return &inspection->description;
}

struct tfs_replica_info tfs_inspection_replica(const struct tfs_inspection *inspection)
{
    const struct tfs_snapshot *snapshot = inspection->snapshot;
    struct tfs_group_status status = tfs_replica_log_status(inspection->replica);
    return (struct tfs_replica_info){snapshot->client->node->server->id, status.term,
                                     status.applied_index, status.last_index};
}

int tfs_inspection_scan(struct tfs_inspection *inspection, uint64_t rowset_id,
                        const struct tfs_scan_spec *spec, struct tfs_source **out,
                        struct tfs_error *error)
{
    struct tfs_scan_spec bounded = tfs_snapshot_bound(inspection->snapshot, spec);
    return tfs_scan_open_rowset(inspection->layout, rowset_id, &bounded, out, error);
}

struct listing {
    const struct tfs_inspection *inspection;
    struct tfs_buffer *out;
    struct tfs_buffer value;
};

static void begin_line(struct tfs_buffer *out, const struct tfs_change *change)
{
    tfs_buffer_printf(out, "%" PRIu32 ",%" PRIu64 ",%s,", change->row, change->version,
                      tfs_change_name(change->kind));
}

static int list_change(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct listing *listing = context;
    struct tfs_buffer *out = listing->out;
    if (change->version > listing->inspection->description.version)
        return 0;
    if (change->kind == TFS_CHANGE_DELETE) {
        begin_line(out, change);
        tfs_buffer_printf(out, ",\n");
    }
    struct tfs_cursor cursor = tfs_cursor_of(change->cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell)) {
        const struct tfs_column *column =
            tfs_schema_column(listing->inspection->layout->schema, cell.column_id);
        if (column == NULL)
            continue;
        begin_line(out, change);
        tfs_csv_write_field(out, tfs_slice_of(column->name));
        tfs_buffer_put_u8(out, ',');
        if (cell.datum.state == TFS_SET) {
            listing->value.size = 0;
            tfs_value_format(&listing->value, column->type, cell.datum.value);
            tfs_csv_write_field(out, tfs_buffer_slice(&listing->value));
        }
        tfs_buffer_put_u8(out, '\n');
    }
    return tfs_buffer_check(&listing->value, error);
}

int tfs_inspection_deltamem(struct tfs_inspection *inspection, uint64_t rowset_id,
                            struct tfs_buffer *out, struct tfs_error *error)
{
    const struct tfs_rowset *rowset = tfs_layout_find(inspection->layout, rowset_id);
    if (rowset == NULL)
        return tfs_fail(error, ENOENT, "there is no rowset %" PRIu64, rowset_id);
    tfs_buffer_printf(out, "row,version,operation,column,value\n");
    struct listing listing = {.inspection = inspection, .out = out};
    int code = 0;
    for (size_t generation = 0; code == 0 && generation < TFS_GENERATIONS; generation++)
        code = tfs_deltamem_replay(inspection->layout->deltas[generation], rowset, list_change,
                                   &listing, error);
    tfs_buffer_destroy(&listing.value);
    return code != 0 ? code : tfs_buffer_check(out, error);
}

static int list_entry(void *out, const struct tfs_entry *entry, struct tfs_error *error)
{
    struct tfs_command command;
    TFS_TRY(tfs_command_decode(entry->data, &command, error));
    tfs_buffer_printf(out, "%" PRIu64 ",%" PRIu64 ",%s,%" PRIu64 ",%zu\n", entry->index,
                      entry->term, tfs_command_kind_name(command.kind), command.version,
                      entry->data.size);
    return 0;
}

int tfs_inspection_log(struct tfs_inspection *inspection, struct tfs_buffer *out,
                       struct tfs_error *error)
{
    tfs_buffer_printf(out, "index,term,kind,version,bytes\n");
    TFS_TRY(tfs_replica_read_log(inspection->replica, list_entry, out, error));
    return tfs_buffer_check(out, error);
}

static struct tfs_block *find_block(const struct tfs_layout *layout,
                                    const struct tfs_part_description *part)
{
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        const struct tfs_rowset *rowset = layout->rowsets.items[i];
        const tfs_parts *parts = &rowset->parts[part->kind];
        bool is_base = part->kind == TFS_PART_BASE;
        const struct tfs_part *found =
            is_base ? tfs_rowset_base(rowset, part->column_id) : parts->items;
        for (size_t j = 0; found != NULL && j < (is_base ? 1 : parts->count); j++) {
            if (tfs_block_place(found[j].block)->id == part->place.id)
                return found[j].block;
        }
    }
    return NULL;
}

int tfs_inspection_open_part(struct tfs_inspection *inspection,
                             const struct tfs_part_description *part, struct tfs_stored **out,
                             struct tfs_error *error)
{
    struct tfs_block *block = find_block(inspection->layout, part);
    if (block == NULL)
        return tfs_fail(error, ENOENT, "the tablet has no block %" PRIu64, part->place.id);
    struct tfs_stored *stored = malloc(sizeof *stored);
    if (stored == NULL)
        return tfs_no_memory(error);
    *stored = (struct tfs_stored){inspection->layout->runtime->cache, tfs_block_retain(block)};
    *out = stored;
    return 0;
}

int tfs_stored_chunk(struct tfs_stored *part, struct tfs_parquet_chunk *chunk, uint64_t *offset,
                     struct tfs_error *error)
{
    struct tfs_cfile cfile = {0};
    int code = tfs_cfile_open(part->cache, part->block, &cfile, error);
    if (code == 0) {
        *chunk = cfile.index->chunks[0].parquet;
        *offset = cfile.index->chunks[0].offset;
    }
    tfs_cfile_close(&cfile);
    return code;
}

int tfs_stored_read(struct tfs_stored *stored, uint64_t offset, void *data, size_t size,
                    struct tfs_error *error)
{
    return tfs_block_read(stored->block, offset, data, size, error);
}

void tfs_stored_close(struct tfs_stored *stored)
{
    if (stored != NULL)
        tfs_block_release(stored->block);
    free(stored);
}
