#include "cluster/read/protocol.h"

#include "column/batch_codec.h"

static void put_numbers(struct tfs_buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tfs_buffer_put_varint(out, numbers[i]);
}

static void get_numbers(struct tfs_cursor *cursor, uint64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *numbers[i] = tfs_cursor_varint(cursor);
}

#define PUT_NUMBERS(out, ...) \
    put_numbers(out, (uint64_t[]){__VA_ARGS__}, TFS_COUNT(((uint64_t[]){__VA_ARGS__})))
#define GET_NUMBERS(cursor, ...) \
    get_numbers(cursor, (uint64_t *[]){__VA_ARGS__}, TFS_COUNT(((uint64_t *[]){__VA_ARGS__})))

static void put_keys(struct tfs_buffer *out, struct tfs_slice first, struct tfs_slice second)
{
    tfs_buffer_put_slice(out, first);
    tfs_buffer_put_slice(out, second);
}

/* False when out of memory. */
static bool get_keys(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_slice *first,
                     struct tfs_slice *second)
{
    *first = tfs_cursor_slice(cursor);
    *second = tfs_cursor_slice(cursor);
    return tfs_arena_keep(arena, first) && tfs_arena_keep(arena, second);
}

void tfs_question_encode(struct tfs_buffer *out, const struct tfs_question *question)
{
    tfs_buffer_put_u8(out, (uint8_t)question->operation);
    tfs_buffer_put_u8(out, (uint8_t)question->flags);
    PUT_NUMBERS(out, question->version, question->since, question->item, question->offset,
                question->size, question->new_hold_id);
    tfs_buffer_put_u8(out, question->spec != NULL);
    if (question->spec != NULL)
        tfs_scan_spec_encode(out, question->spec);
}

int tfs_question_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                        struct tfs_question *question, struct tfs_error *error)
{
    *question = (struct tfs_question){.operation = tfs_cursor_u8(cursor)};
    question->flags = tfs_cursor_u8(cursor);
    GET_NUMBERS(cursor, &question->version, &question->since, &question->item, &question->offset,
                &question->size, &question->new_hold_id);
    cursor->failed |= question->operation == 0 || question->operation >= TFS_READ_OPERATIONS ||
                      question->size > TFS_MAX_READ_BYTES;
    if (tfs_cursor_u8(cursor) != 0) {
        struct tfs_scan_spec *spec = TFS_ARENA_NEW(arena, struct tfs_scan_spec, 1);
        if (spec == NULL)
            return tfs_no_memory(error);
        TFS_TRY(tfs_scan_spec_decode(cursor, arena, spec, error));
        question->spec = spec;
    }
    return tfs_cursor_check(cursor, "a read request", error);
}

void tfs_standing_encode(struct tfs_buffer *out, const struct tfs_standing *standing)
{
    tfs_buffer_put_u8(out, standing->counted);
    tfs_buffer_put_u8(out, standing->damaged);
    PUT_NUMBERS(out, standing->version, standing->oldest, standing->complete, standing->rows,
                standing->bytes, standing->schema_version, standing->time_us);
}

struct tfs_standing tfs_standing_decode(struct tfs_cursor *cursor)
{
    struct tfs_standing standing = {.counted = tfs_cursor_u8(cursor) != 0};
    standing.damaged = tfs_cursor_u8(cursor) != 0;
    GET_NUMBERS(cursor, &standing.version, &standing.oldest, &standing.complete, &standing.rows,
                &standing.bytes, &standing.schema_version, &standing.time_us);
    return standing;
}

void tfs_text_size_encode(struct tfs_buffer *out, const struct tfs_text_size *size)
{
    tfs_buffer_put_u8(out, size->may_wait);
    PUT_NUMBERS(out, size->rows, size->csv_bytes, size->packed_bytes, size->stored_bytes);
}

struct tfs_text_size tfs_text_size_decode(struct tfs_cursor *cursor)
{
    struct tfs_text_size size = {.may_wait = tfs_cursor_u8(cursor) != 0};
    GET_NUMBERS(cursor, &size.rows, &size.csv_bytes, &size.packed_bytes, &size.stored_bytes);
    return size;
}

void tfs_page_batch_encode(struct tfs_buffer *out, const struct tfs_batch *batch, bool with_keys)
{
    tfs_buffer_put_u8(out, TFS_PAGE_BATCH);
    tfs_batch_encode(out, batch);
    for (size_t row = 0; with_keys && row < batch->rows; row++)
        tfs_buffer_put_slice(out, batch->keys[row]);
}

static int decode_keys(struct tfs_cursor *cursor, struct tfs_batch *batch, struct tfs_error *error)
{
    struct tfs_slice all = {cursor->next, 0};
    for (size_t row = 0; row < batch->rows; row++)
        batch->keys[row] = tfs_cursor_slice(cursor);
    TFS_TRY(tfs_cursor_check(cursor, "a page of rows", error));
    all.size = (size_t)(cursor->next - all.data);
    if (!tfs_arena_keep(&batch->arena, &all))
        return tfs_no_memory(error);
    struct tfs_cursor kept = tfs_cursor_of(all);
    for (size_t row = 0; row < batch->rows; row++)
        batch->keys[row] = tfs_cursor_slice(&kept);
    return 0;
}

int tfs_page_batch_decode(struct tfs_cursor *cursor, const struct tfs_scan_spec *spec,
                          struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_batch *batch = NULL;
    TFS_TRY(tfs_batch_decode(cursor, spec->with_keys ? TFS_WITH_KEYS : 0, &batch, error));
    cursor->failed |= batch->rows == 0 || batch->vector_count != spec->column_count ||
                      (spec->since != 0 && batch->operations == NULL);
    int code = tfs_cursor_check(cursor, "a page of rows", error);
    if (code == 0 && spec->with_keys)
        code = decode_keys(cursor, batch, error);
    if (code == 0)
        *out = batch;
    else
        tfs_batch_destroy(batch);
    return code;
}

void tfs_segments_encode(struct tfs_buffer *out, const struct tfs_segment *segments, size_t count)
{
    tfs_buffer_put_varint(out, count);
    for (const struct tfs_segment *segment = segments; count-- > 0; segment++) {
        put_keys(out, segment->range.lower, segment->range.upper);
        tfs_buffer_put_u8(out, segment->measured);
        tfs_buffer_put_u8(out, segment->long_rows);
        PUT_NUMBERS(out, segment->tablet_id, segment->rows, segment->csv_bytes);
    }
}

int tfs_segments_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                        struct tfs_segment **segments, size_t *count, struct tfs_error *error)
{
    *count = tfs_cursor_count(cursor);
    *segments = TFS_ARENA_NEW(arena, struct tfs_segment, *count);
    if (*segments == NULL)
        return tfs_no_memory(error);
    for (struct tfs_segment *segment = *segments; segment < *segments + *count; segment++) {
        if (!get_keys(cursor, arena, &segment->range.lower, &segment->range.upper))
            return tfs_no_memory(error);
        segment->measured = tfs_cursor_u8(cursor) != 0;
        segment->long_rows = tfs_cursor_u8(cursor) != 0;
        GET_NUMBERS(cursor, &segment->tablet_id, &segment->rows, &segment->csv_bytes);
    }
    return tfs_cursor_check(cursor, "a plan", error);
}

void tfs_commit_record_encode(struct tfs_buffer *out, const struct tfs_commit_record *commit)
{
    PUT_NUMBERS(out, commit->version, commit->rows);
    tfs_buffer_put_slice(out, commit->operation);
}

struct tfs_commit_record tfs_commit_record_decode(struct tfs_cursor *cursor)
{
    struct tfs_commit_record commit;
    GET_NUMBERS(cursor, &commit.version, &commit.rows);
    commit.operation = tfs_cursor_slice(cursor);
    return commit;
}

static void encode_rowset(struct tfs_buffer *out, const struct tfs_rowset_description *rowset)
{
    PUT_NUMBERS(out, rowset->id, rowset->rows, rowset->born_version, rowset->retired_version,
                rowset->redo_changes, rowset->deltamem_rows);
    tfs_buffer_put_u8(out, rowset->visible);
    put_keys(out, rowset->min_key, rowset->max_key);
    tfs_buffer_put_varint(out, rowset->part_count);
    for (size_t i = 0; i < rowset->part_count; i++) {
        const struct tfs_part_description *part = &rowset->parts[i];
        tfs_buffer_put_u8(out, (uint8_t)part->kind);
        tfs_buffer_put_u32(out, part->column_id);
        tfs_buffer_put_u8(out, part->clean);
        PUT_NUMBERS(out, part->unchanged_us, part->place.id, part->place.container,
                    part->place.offset, part->place.length);
    }
}

/* False when out of memory. */
static bool decode_rowset(struct tfs_cursor *cursor, struct tfs_arena *arena,
                          struct tfs_rowset_description *rowset)
{
    GET_NUMBERS(cursor, &rowset->id, &rowset->rows, &rowset->born_version, &rowset->retired_version,
                &rowset->redo_changes, &rowset->deltamem_rows);
    rowset->visible = tfs_cursor_u8(cursor) != 0;
    if (!get_keys(cursor, arena, &rowset->min_key, &rowset->max_key))
        return false;
    rowset->part_count = tfs_cursor_count(cursor);
    struct tfs_part_description *parts =
        TFS_ARENA_NEW(arena, struct tfs_part_description, rowset->part_count);
    for (size_t i = 0; parts != NULL && i < rowset->part_count; i++) {
        struct tfs_part_description *part = &parts[i];
        part->kind = tfs_cursor_u8(cursor);
        cursor->failed |= part->kind > TFS_PART_REDO;
        part->column_id = tfs_cursor_u32(cursor);
        part->clean = tfs_cursor_u8(cursor) != 0;
        GET_NUMBERS(cursor, &part->unchanged_us, &part->place.id, &part->place.container,
                    &part->place.offset, &part->place.length);
    }
    rowset->parts = parts;
    return parts != NULL;
}

void tfs_description_encode(struct tfs_buffer *out, const struct tfs_replica_info *replica,
                            const struct tfs_tablet_description *tablet)
{
    PUT_NUMBERS(out, replica->server_id, replica->term, replica->applied_index, replica->last_index,
                tablet->id, tablet->version, tablet->history_floor, tablet->flushed_index,
                tablet->memory_bytes, tablet->memory_unchanged_us);
    put_keys(out, tablet->range.lower, tablet->range.upper);
    tfs_buffer_put_varint(out, tablet->rowset_count);
    for (size_t i = 0; i < tablet->rowset_count; i++)
        encode_rowset(out, &tablet->rowsets[i]);
}

int tfs_description_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                           struct tfs_replica_info *replica, struct tfs_tablet_description *tablet,
                           struct tfs_error *error)
{
    GET_NUMBERS(cursor, &replica->server_id, &replica->term, &replica->applied_index,
                &replica->last_index, &tablet->id, &tablet->version, &tablet->history_floor,
                &tablet->flushed_index, &tablet->memory_bytes, &tablet->memory_unchanged_us);
    bool fits = get_keys(cursor, arena, &tablet->range.lower, &tablet->range.upper);
    tablet->rowset_count = tfs_cursor_count(cursor);
    struct tfs_rowset_description *rowsets =
        TFS_ARENA_NEW(arena, struct tfs_rowset_description, tablet->rowset_count);
    fits &= rowsets != NULL;
    for (size_t i = 0; fits && i < tablet->rowset_count; i++)
        fits = decode_rowset(cursor, arena, &rowsets[i]);
    tablet->rowsets = rowsets;
    return fits ? tfs_cursor_check(cursor, "a tablet's description", error) : tfs_no_memory(error);
}

void tfs_part_chunk_encode(struct tfs_buffer *out, const struct tfs_part_chunk *part)
{
    tfs_buffer_put_u8(out, part->damaged);
    if (part->damaged) {
        tfs_buffer_put_slice(out, part->cause);
        return;
    }
    tfs_buffer_put_varint(out, part->offset);
    tfs_parquet_chunk_encode(out, &part->chunk);
}

void tfs_part_chunk_decode(struct tfs_cursor *cursor, struct tfs_part_chunk *part)
{
    *part = (struct tfs_part_chunk){.damaged = tfs_cursor_u8(cursor) != 0};
    if (part->damaged) {
        part->cause = tfs_cursor_slice(cursor);
        return;
    }
    part->offset = tfs_cursor_varint(cursor);
    tfs_parquet_chunk_decode(cursor, &part->chunk);
}

void tfs_containers_encode(struct tfs_buffer *out, const struct tfs_container_info *containers,
                           size_t count)
{
    tfs_buffer_put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        PUT_NUMBERS(out, containers[i].number, containers[i].data_bytes, containers[i].live_bytes);
}

int tfs_containers_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error)
{
    *count = tfs_cursor_count(cursor);
    *containers = TFS_ARENA_NEW(arena, struct tfs_container_info, *count);
    if (*containers == NULL)
        return tfs_no_memory(error);
    for (struct tfs_container_info *next = *containers; next < *containers + *count; next++)
        GET_NUMBERS(cursor, &next->number, &next->data_bytes, &next->live_bytes);
    return tfs_cursor_check(cursor, "a list of containers", error);
}
