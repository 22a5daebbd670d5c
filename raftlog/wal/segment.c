#include "raftlog/wal/segment.h"

#include <assert.h>
#include <inttypes.h>

const struct tfs_format tfs_wal_format = {"TFSWALOG", 1, "log"};

static const char write_marker[4] = {'W', 'R', 'I', 'T'};

enum {
    SECTOR_BYTES = 512 /* the least that a disk writes whole or not at all */
};

static void put_fields(struct tfs_buffer *out, const struct tfs_record *record)
{
    tfs_buffer_put_u8(out, record->kind);
    tfs_buffer_put_varint(out, record->group_id);
    tfs_buffer_put_varint(out, record->term);
    if (record->kind <= TFS_RECORD_CARRIED)
        tfs_buffer_put_varint(out, record->voted_for);
    if (record->kind != TFS_RECORD_VOTE)
        tfs_buffer_put_varint(out, record->index);
}

static void read_fields(struct tfs_cursor *cursor, struct tfs_record *record)
{
    *record = (struct tfs_record){.kind = tfs_cursor_u8(cursor)};
    record->group_id = tfs_cursor_varint(cursor);
    record->term = tfs_cursor_varint(cursor);
    if (record->kind <= TFS_RECORD_CARRIED)
        record->voted_for = tfs_cursor_varint(cursor);
    if (record->kind != TFS_RECORD_VOTE)
        record->index = tfs_cursor_varint(cursor);
    if (record->kind < TFS_RECORD_VOTE || record->kind > TFS_RECORD_RESET ||
        record->index > INT64_MAX)
        cursor->failed = true;
}

/* Leaves the frame's size and checksum unset. */
static void lay_out(const struct tfs_record *record, struct tfs_record_prefix *prefix)
{
    /* The fields always fit, so this buffer never grows. */
    struct tfs_buffer out = {prefix->bytes, TFS_FRAME_BYTES, sizeof prefix->bytes, false};
    put_fields(&out, record);
    prefix->size = out.size;
}

size_t tfs_record_size(const struct tfs_record *record)
{
    struct tfs_record_prefix prefix;
    lay_out(record, &prefix);
    return prefix.size + record->data.size;
}

void tfs_record_encode(const struct tfs_record *record, struct tfs_record_prefix *prefix)
{
    lay_out(record, prefix);
    size_t field_bytes = prefix->size - TFS_FRAME_BYTES;
    assert(record->data.size <= UINT32_MAX - TFS_RECORD_PREFIX_BYTES);
    uint32_t size = (uint32_t)(field_bytes + record->data.size);
    uint32_t crc = tfs_crc32(0, &size, sizeof size);
    crc = tfs_crc32(crc, prefix->bytes + TFS_FRAME_BYTES, field_bytes);
    crc = tfs_crc32(crc, record->data.data, record->data.size);
    memcpy(prefix->bytes, (uint32_t[]){size, crc}, TFS_FRAME_BYTES);
}

bool tfs_record_decode(struct tfs_cursor *cursor, struct tfs_record *record)
{
    struct tfs_slice payload;
    if (!tfs_frame_read(cursor, &payload))
        return false;
    struct tfs_cursor fields = tfs_cursor_of(payload);
    read_fields(&fields, record);
    record->data = tfs_cursor_bytes(&fields, fields.left);
    return !fields.failed && record->kind != TFS_RECORD_CARRIED;
}

void tfs_wal_segment_begin_head(struct tfs_buffer *out, const struct tfs_wal_segment_head *head)
{
    tfs_header_put(out, &tfs_wal_format);
    tfs_frame_begin(out);
    tfs_buffer_put_u64(out, head->server_id);
    tfs_buffer_put_u64(out, head->number);
    tfs_buffer_put_u64(out, head->salt);
    tfs_buffer_put_u64(out, head->previous_end);
}

void tfs_wal_segment_carry(struct tfs_buffer *out, const struct tfs_record *state)
{
    put_fields(out, state);
}

void tfs_wal_segment_end_head(struct tfs_buffer *out)
{
    tfs_frame_end(out, TFS_HEADER_BYTES);
}

void tfs_write_header_encode(char header[TFS_WRITE_HEADER_BYTES], uint64_t salt, uint64_t offset,
                             uint64_t size)
{
    uint64_t covered[] = {salt, offset, size};
    uint32_t crc = tfs_crc32(0, covered, sizeof covered);
    memcpy(header, write_marker, sizeof write_marker);
    memcpy(header + sizeof write_marker, &size, sizeof size);
    memcpy(header + sizeof write_marker + sizeof size, &crc, sizeof crc);
}

int tfs_wal_image_open(struct tfs_slice file, struct tfs_wal_image *segment,
                       struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    struct tfs_slice payload;
    TFS_TRY(tfs_header_read(&cursor, &tfs_wal_format, error));
    if (!tfs_frame_read(&cursor, &payload))
        return tfs_fail(error, EIO, "the segment's head fails its checksum");
    *segment = (struct tfs_wal_image){.file = file, .head_end = file.size - cursor.left};
    cursor = tfs_cursor_of(payload);
    segment->head.server_id = tfs_cursor_u64(&cursor);
    segment->head.number = tfs_cursor_u64(&cursor);
    segment->head.salt = tfs_cursor_u64(&cursor);
    segment->head.previous_end = tfs_cursor_u64(&cursor);
    segment->carried = tfs_cursor_bytes(&cursor, cursor.left);
    return tfs_cursor_check(&cursor, "the segment's head", error);
}

static struct tfs_cursor cursor_at(const struct tfs_wal_image *segment, uint64_t offset)
{
    struct tfs_cursor cursor = tfs_cursor_of(segment->file);
    tfs_cursor_bytes(&cursor, offset);
    return cursor;
}

/* True if a write begins at `offset`. `size` is that of its records. */
static bool header_at(const struct tfs_wal_image *segment, uint64_t offset, uint64_t *size)
{
    struct tfs_cursor cursor = cursor_at(segment, offset);
    struct tfs_slice found = tfs_cursor_bytes(&cursor, TFS_WRITE_HEADER_BYTES);
    if (cursor.failed)
        return false;
    char wanted[TFS_WRITE_HEADER_BYTES];
    memcpy(size, found.data + sizeof write_marker, sizeof *size);
    tfs_write_header_encode(wanted, segment->head.salt, offset, *size);
    return memcmp(found.data, wanted, sizeof wanted) == 0 && *size <= INT64_MAX;
}

/* True if all of a write is at `offset`. */
static bool write_at(const struct tfs_wal_image *segment, uint64_t offset,
                     struct tfs_slice *records)
{
    uint64_t size = 0;
    if (!header_at(segment, offset, &size))
        return false;
    struct tfs_cursor cursor = cursor_at(segment, offset + TFS_WRITE_HEADER_BYTES);
    *records = tfs_cursor_bytes(&cursor, size);
    if (tfs_cursor_u8(&cursor) != TFS_WRITE_TRAILER)
        return false;
    struct tfs_record record;
    for (cursor = tfs_cursor_of(*records); cursor.left > 0;)
        if (!tfs_record_decode(&cursor, &record))
            return false;
    return true;
}

static bool all_zeros(const char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* True if some sector's share of the range never reached the disk. */
static bool has_lost_sector(struct tfs_slice file, uint64_t offset, uint64_t size)
{
    if (size > file.size - offset)
        return true;
    for (uint64_t at = offset, next; at < offset + size; at = next) {
        next = TFS_MIN(at - at % SECTOR_BYTES + SECTOR_BYTES, offset + size);
        if (all_zeros(file.data + at, next - at))
            return true;
    }
    return false;
}

static bool has_later_write(const struct tfs_wal_image *segment)
{
    struct tfs_slice file = segment->file;
    uint64_t size = 0;
    for (uint64_t at = segment->end + 1; at < file.size; at++) {
        const char *found =
            memmem(file.data + at, file.size - at, write_marker, sizeof write_marker);
        if (found == NULL)
            return false;
        at = (uint64_t)(found - file.data);
        if (header_at(segment, at, &size))
            return true;
    }
    return false;
}

/* A later write proves that the bad one had been synced. If there is none, a crash would have left
 * a sector of zeros in it; one with all its sectors was whole, and has been changed since. */
static bool tail_is_damage(const struct tfs_wal_image *segment)
{
    uint64_t size = 0;
    if (has_later_write(segment))
        return true;
    if (header_at(segment, segment->end, &size))
        return !has_lost_sector(segment->file, segment->end, size + TFS_WRITE_OVERHEAD_BYTES);
    if (has_lost_sector(segment->file, segment->end, TFS_WRITE_HEADER_BYTES))
        return false;
    /* Stray bytes among the zeros harm nothing. */
    struct tfs_record record;
    struct tfs_cursor cursor = cursor_at(segment, segment->end + TFS_WRITE_HEADER_BYTES);
    return tfs_record_decode(&cursor, &record) ||
           memcmp(segment->file.data + segment->end, write_marker, sizeof write_marker) == 0;
}

static int visit_carried(const struct tfs_wal_image *segment, tfs_record_visitor *visit,
                         void *context, struct tfs_error *error)
{
    for (struct tfs_cursor cursor = tfs_cursor_of(segment->carried); cursor.left > 0;) {
        struct tfs_record record;
        read_fields(&cursor, &record);
        cursor.failed |= record.kind != TFS_RECORD_CARRIED;
        TFS_TRY(tfs_cursor_check(&cursor, "the segment's head", error));
        TFS_TRY(visit(context, &record, 0, 0, error));
    }
    return 0;
}

static int visit_records(const struct tfs_wal_image *segment, struct tfs_slice records,
                         tfs_record_visitor *visit, void *context, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(records);
    struct tfs_record record;
    for (const char *frame = cursor.next; tfs_record_decode(&cursor, &record); frame = cursor.next)
        TFS_TRY(visit(context, &record, (uint64_t)(frame - segment->file.data),
                      (size_t)(cursor.next - frame), error));
    return 0;
}

int tfs_wal_image_walk(struct tfs_wal_image *segment, tfs_record_visitor *visit, void *context,
                       struct tfs_error *error)
{
    TFS_TRY(visit_carried(segment, visit, context, error));
    segment->last_write = segment->end = segment->head_end;
    struct tfs_slice records;
    while (write_at(segment, segment->end, &records)) {
        TFS_TRY(visit_records(segment, records, visit, context, error));
        segment->last_write = segment->end;
        segment->end += records.size + TFS_WRITE_OVERHEAD_BYTES;
    }
    segment->torn =
        !all_zeros(segment->file.data + segment->end, segment->file.size - segment->end);
    if (segment->torn && tail_is_damage(segment))
        return tfs_fail(error, EIO, "the committed write at byte %" PRIu64 " is damaged",
                        segment->end);
    return 0;
}
