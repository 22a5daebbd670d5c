#include "engine/block/records.h"

#include <inttypes.h>
#include <stdlib.h>

const struct tfs_format tfs_container_data_format = {"TFSCDATA", 1, "container"};
const struct tfs_format tfs_container_metadata_format = {"TFSCMETA", 1, "container metadata"};

/* These numbers are stored. */
enum {
    CREATION = 1,
    DELETION = 2
};

void tfs_records_begin(struct tfs_buffer *out, uint64_t container, uint64_t position)
{
    tfs_frame_begin(out);
    tfs_buffer_put_u64(out, position);
    tfs_buffer_put_varint(out, container);
}

static void put_record(struct tfs_buffer *out, uint8_t kind, const struct tfs_block_place *place)
{
    tfs_buffer_put_u8(out, kind);
    tfs_buffer_put_varint(out, place->id);
    tfs_buffer_put_varint(out, place->offset);
}

void tfs_records_put_creation(struct tfs_buffer *out, const struct tfs_block_entry *entry)
{
    put_record(out, CREATION, &entry->place);
    tfs_buffer_put_varint(out, entry->place.length);
    tfs_buffer_put_varint(out, entry->table_id);
    tfs_buffer_put_varint(out, entry->tablet_id);
    tfs_buffer_put_varint(out, entry->rowset_id);
    tfs_buffer_put_slice(out, tfs_slice_of(entry->part));
}

void tfs_records_put_deletion(struct tfs_buffer *out, const struct tfs_block_place *place)
{
    put_record(out, DELETION, place);
}

/* A deletion becomes an entry that is not live, until apply_deletions. */
static struct tfs_block_entry read_record(struct tfs_cursor *cursor, uint64_t container)
{
    uint8_t kind = tfs_cursor_u8(cursor);
    struct tfs_block_entry entry = {.place.container = container, .live = kind == CREATION};
    entry.place.id = tfs_cursor_varint(cursor);
    entry.place.offset = tfs_cursor_varint(cursor);
    if (kind == DELETION)
        return entry;
    entry.place.length = tfs_cursor_varint(cursor);
    entry.table_id = tfs_cursor_varint(cursor);
    entry.tablet_id = tfs_cursor_varint(cursor);
    entry.rowset_id = tfs_cursor_varint(cursor);
    struct tfs_slice part = tfs_cursor_slice(cursor);
    if (kind != CREATION || part.size >= sizeof entry.part || entry.place.id == 0 ||
        entry.place.offset > INT64_MAX || entry.place.length > INT64_MAX)
        cursor->failed = true;
    else
        memcpy(entry.part, part.data, part.size);
    return entry;
}

static int read_records(struct tfs_slice payload, struct tfs_block_entries *out,
                        struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(payload);
    tfs_cursor_u64(&cursor);
    uint64_t container = tfs_cursor_varint(&cursor);
    while (cursor.left > 0 && !cursor.failed)
        TFS_TRY(TFS_PUSH(&out->list, read_record(&cursor, container), error));
    return tfs_cursor_check(&cursor, "a block's record", error);
}

static bool frame_at(struct tfs_slice file, uint64_t position, struct tfs_slice *payload)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    tfs_cursor_bytes(&cursor, position);
    /* Looking at the position first keeps a search through damage linear. */
    struct tfs_cursor ahead = cursor;
    tfs_cursor_bytes(&ahead, TFS_FRAME_BYTES);
    return tfs_cursor_u64(&ahead) == position && tfs_frame_read(&cursor, payload);
}

/* A later frame proves that a bad one had been synced. */
static int read_frames(struct tfs_slice file, struct tfs_block_entries *out,
                       struct tfs_error *error)
{
    struct tfs_slice payload;
    out->intact_bytes = TFS_HEADER_BYTES;
    for (uint64_t position = TFS_HEADER_BYTES; position < file.size;) {
        if (!frame_at(file, position, &payload)) {
            position++;
            continue;
        }
        if (position > out->intact_bytes) {
            tfs_error_set(error, EIO, "the records at byte %" PRIu64 " are damaged",
                          out->intact_bytes);
            out->damaged = true;
        }
        TFS_TRY(read_records(payload, out, error));
        out->intact_bytes = position += TFS_FRAME_BYTES + payload.size;
    }
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct tfs_block_entry *a = left;
    const struct tfs_block_entry *b = right;
    if (a->place.offset != b->place.offset)
        return TFS_ORDER(a->place.offset, b->place.offset);
    if (a->place.id != b->place.id)
        return TFS_ORDER(a->place.id, b->place.id);
    return TFS_ORDER(b->live, a->live);
}

static int apply_deletions(struct tfs_block_entries *entries, struct tfs_error *error)
{
    struct tfs_block_entry *items = entries->list.items;
    if (entries->list.count > 0)
        qsort(items, entries->list.count, sizeof *items, compare_entries);
    size_t kept = 0;
    uint64_t end = TFS_HEADER_BYTES;
    for (size_t i = 0; i < entries->list.count; i++) {
        struct tfs_block_place place = items[i].place;
        if (items[i].live && place.offset >= end) {
            end = place.offset + place.length;
            items[kept++] = items[i];
        } else if (!items[i].live && kept > 0 && items[kept - 1].place.id == place.id) {
            items[kept - 1].live = false;
        } else if (items[i].live || !entries->damaged) {
            entries->damaged = false; /* nothing can be believed */
            return tfs_fail(error, EIO, "the record of block %" PRIu64 " contradicts the others",
                            place.id);
        }
    }
    entries->list.count = kept;
    return 0;
}

int tfs_records_decode(struct tfs_slice file, struct tfs_block_entries *out,
                       struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    int code = tfs_header_read(&cursor, &tfs_container_metadata_format, error);
    out->damaged = code == EIO;
    if (code == 0 || code == EIO)
        code = read_frames(file, out, error);
    out->damaged &= code == 0;
    TFS_TRY(code);
    TFS_TRY(apply_deletions(out, error));
    return out->damaged ? EIO : 0;
}

int tfs_container_metadata_read(struct tfs_slice file,
                                void (*visit)(void *context, const struct tfs_block_record *),
                                void *context, struct tfs_error *error)
{
    struct tfs_block_entries entries = {0};
    int code = tfs_records_decode(file, &entries, error);
    for (size_t i = 0; code == 0 && i < entries.list.count; i++) {
        const struct tfs_block_entry *entry = &entries.list.items[i];
        struct tfs_block_record record = {
            .place = entry->place,
            .label = {entry->table_id, entry->tablet_id, entry->rowset_id, entry->part},
            .live = entry->live,
        };
        visit(context, &record);
    }
    free(entries.list.items);
    return code;
}
