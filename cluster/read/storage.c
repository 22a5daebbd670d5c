/* One replica's storage: its description, its unflushed changes, its log and its blocks. */
#include "cluster/read/operations.h"

#include "column/text.h"
#include "engine/cfile/cfile.h"
#include "engine/delta/deltamem.h"
#include "format/csv/writer.h"

#include <inttypes.h>

static int describe(struct tfs_read_call *read, const struct tfs_layout *layout,
                    struct tfs_error *error)
{
    struct tfs_tablet_description tablet;
    TFS_TRY(tfs_tablet_describe(read->replica->tablet, layout, read->question->version, read->arena,
                                &tablet, error));
    struct tfs_group_status log = tfs_replica_log_status(read->replica);
    struct tfs_replica_info replica = {read->reads->server->id, log.term, log.applied_index,
                                       log.last_index};
    tfs_description_encode(read->answer, &replica, &tablet);
    return 0;
}

/* If the request is a repeat, the layout that is held is the one that its first try saw. */
static int describe_held(struct tfs_read_call *read, struct tfs_error *error)
{
    uint64_t id = read->question->new_hold_id;
    struct tfs_read_hold *hold = tfs_holds_find(&read->reads->holds, id);
    int code = hold != NULL && hold->kind == TFS_HOLD_LAYOUT
                   ? describe(read, hold->layout, error)
                   : tfs_fail(error, TFS_ELSEWHERE, "the reader's hold has ended");
    tfs_hold_release(hold);
    if (code != 0)
        tfs_holds_drop(&read->reads->holds, id);
    return code;
}

int tfs_read_inspect(struct tfs_read_call *read, struct tfs_error *error)
{
    /* An inspection cannot move to another replica later, so the reader is sent there now. */
    if (tfs_replica_defers(read->replica))
        return tfs_fail(error, EIO, "tablet %" PRIu64 " has a damaged block", read->replica->id);
    struct tfs_read_hold *hold = NULL;
    TFS_TRY(
        tfs_hold_create(read->question->new_hold_id, TFS_HOLD_LAYOUT, read->replica, &hold, error));
    int code = tfs_hold_layout(read->hold, &hold->layout, error);
    if (code == 0)
        code = tfs_holds_add(&read->reads->holds, hold, read->remote, error);
    tfs_hold_release(hold);
    return code != 0 ? code : describe_held(read, error);
}

struct listing {
    const struct tfs_schema *schema;
    uint64_t version;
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
    if (change->version > listing->version)
        return 0;
    if (change->kind == TFS_CHANGE_DELETE) {
        begin_line(out, change);
        tfs_buffer_printf(out, ",\n");
    }
    struct tfs_cursor cursor = tfs_cursor_of(change->cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell)) {
        const struct tfs_column *column = tfs_schema_column(listing->schema, cell.column_id);
        if (column == NULL)
            continue;
        begin_line(out, change);
        tfs_csv_write_field(out, tfs_slice_of(column->name));
        tfs_buffer_put_u8(out, ',');
        if (cell.datum.state == TFS_SET) {
            listing->value.size = 0;
            bool retyped = cell.typing < column->typing_count;
            tfs_value_format(&listing->value,
                             retyped ? column->typings[cell.typing].type : column->type,
                             cell.datum.value);
            tfs_csv_write_field(out, tfs_buffer_slice(&listing->value));
        }
        tfs_buffer_put_u8(out, '\n');
    }
    return tfs_buffer_check(&listing->value, error);
}

int tfs_read_deltamem(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_layout *layout = read->hold->layout;
    const struct tfs_rowset *rowset = tfs_layout_find(layout, read->question->item);
    if (rowset == NULL)
        return tfs_fail(error, ENOENT, "there is no rowset %" PRIu64, read->question->item);
    tfs_buffer_printf(read->answer, "row,version,operation,column,value\n");
    struct listing listing = {
        .schema = layout->schema, .version = read->question->version, .out = read->answer};
    int code = 0;
    for (size_t generation = 0; code == 0 && generation < TFS_GENERATIONS; generation++)
        code =
            tfs_deltamem_replay(layout->deltas[generation], rowset, list_change, &listing, error);
    tfs_buffer_destroy(&listing.value);
    return code;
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

int tfs_read_log(struct tfs_read_call *read, struct tfs_error *error)
{
    tfs_buffer_printf(read->answer, "index,term,kind,version,bytes\n");
    return tfs_replica_read_log(read->replica, list_entry, read->answer, error);
}

static struct tfs_block *find_block(const struct tfs_rowset *rowset, uint64_t id)
{
    for (size_t kind = 0; rowset != NULL && kind < TFS_COUNT(rowset->parts); kind++) {
        const tfs_parts *parts = &rowset->parts[kind];
        for (size_t i = 0; i < parts->count; i++) {
            if (tfs_block_place(parts->items[i].block)->id == id)
                return parts->items[i].block;
        }
    }
    return NULL;
}

static void describe_chunk(struct tfs_read_call *read, struct tfs_block *block)
{
    struct tfs_cfile cfile = {0};
    struct tfs_part_chunk part = {0};
    struct tfs_error cause;
    part.damaged =
        tfs_cfile_open(read->reads->server->home.runtime->cache, block, &cfile, &cause) != 0;
    if (part.damaged) {
        part.cause = tfs_slice_of(cause.message);
    } else {
        part.chunk = cfile.index->chunks[0].parquet;
        part.offset = cfile.index->chunks[0].offset;
    }
    tfs_cfile_close(&cfile);
    tfs_part_chunk_encode(read->answer, &part);
}

static int hold_block(struct tfs_read_call *read, struct tfs_block *block, struct tfs_error *error)
{
    describe_chunk(read, block);
    struct tfs_read_hold *hold = NULL;
    TFS_TRY(tfs_hold_create(read->question->new_hold_id, TFS_HOLD_BLOCK, NULL, &hold, error));
    hold->block = tfs_block_retain(block);
    int code = tfs_holds_add(&read->reads->holds, hold, read->remote, error);
    tfs_hold_release(hold);
    return code;
}

int tfs_read_part(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_question *question = read->question;
    const struct tfs_layout *layout = read->hold->layout;
    struct tfs_block *block = NULL;
    for (size_t i = 0; block == NULL && i < layout->rowsets.count; i++)
        block = find_block(layout->rowsets.items[i], question->item);
    if (block == NULL)
        return tfs_fail(error, ENOENT, "the tablet has no block %" PRIu64, question->item);
    return hold_block(read, block, error);
}

static bool is_twin(const struct tfs_read_call *read, struct tfs_block *block)
{
    struct tfs_cfile cfile = {0};
    struct tfs_error ignored;
    bool same = tfs_block_place(block)->length == read->question->offset &&
                !tfs_block_is_suspect(block) &&
                tfs_cfile_open(read->replica->runtime->cache, block, &cfile, &ignored) == 0 &&
                cfile.index->chunks[0].parquet.crc == read->question->item;
    tfs_cfile_close(&cfile);
    return same;
}

int tfs_read_twin(struct tfs_read_call *read, struct tfs_error *error)
{
    tfs_block_list blocks = {0};
    size_t i = 0;
    int code = tfs_tablet_list_blocks(read->replica->tablet, &blocks, error);
    while (i < blocks.count && !is_twin(read, blocks.items[i]))
        i++;
    if (code == 0)
        code = i < blocks.count ? hold_block(read, blocks.items[i], error)
                                : tfs_fail(error, ENOENT, "the replica has no such block");
    tfs_block_list_destroy(&blocks);
    return code;
}

int tfs_read_bytes(struct tfs_read_call *read, struct tfs_error *error)
{
    size_t size = read->question->size;
    char *data = tfs_buffer_reserve(read->answer, size);
    if (data == NULL)
        return tfs_no_memory(error);
    read->answer->size += size;
    tfs_meter_add(&read->reads->server->meters, TFS_METER_SERVED_BYTES, size);
    return tfs_cfile_read_stored(read->reads->server->home.runtime->cache, read->hold->block,
                                 read->question->offset, data, size, error);
}
