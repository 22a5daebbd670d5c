#include "column/scan.h"

void tfs_scan_spec_encode(struct tfs_buffer *out, const struct tfs_scan_spec *spec)
{
    tfs_buffer_put_u64(out, spec->version);
    tfs_buffer_put_u64(out, spec->since);
    tfs_buffer_put_slice(out, spec->range.lower);
    tfs_buffer_put_slice(out, spec->range.upper);
    tfs_buffer_put_varint(out, spec->column_count);
    for (size_t i = 0; i < spec->column_count; i++)
        tfs_buffer_put_u32(out, spec->column_ids[i]);
    tfs_buffer_put_u8(out, spec->with_keys);
    tfs_buffer_put_varint(out, spec->limit);
    tfs_buffer_put_varint(out, spec->schema_version);
    tfs_buffer_put_varint(out, spec->cells.versions);
    tfs_buffer_put_varint(out, spec->cells.time_us);
    tfs_buffer_put_varint(out, spec->cells.families.count);
    for (size_t i = 0; i < spec->cells.families.count; i++)
        tfs_buffer_put_u32(out, spec->cells.families.ids[i]);
    tfs_filter_encode(out, spec->filter);
}

static bool repeats(const uint32_t *ids, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        /* Ids are nearly always ascending, and then there is nothing to search. */
        if (ids[i] > ids[i - 1])
            continue;
        for (; i < count; i++) {
            for (size_t earlier = 0; earlier < i; earlier++) {
                if (ids[earlier] == ids[i])
                    return true;
            }
        }
    }
    return false;
}

static int decode_cells(struct tfs_cursor *cursor, struct tfs_arena *arena,
                        struct tfs_cell_spec *out, struct tfs_error *error)
{
    out->versions = (uint32_t)tfs_cursor_varint(cursor);
    out->time_us = tfs_cursor_varint(cursor);
    size_t count = tfs_cursor_count(cursor);
    uint32_t *ids = TFS_ARENA_NEW(arena, uint32_t, count);
    if (ids == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        ids[i] = tfs_cursor_u32(cursor);
    out->families = (struct tfs_family_set){ids, count};
    return 0;
}

int tfs_scan_spec_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                         struct tfs_scan_spec *out, struct tfs_error *error)
{
    *out = (struct tfs_scan_spec){.version = tfs_cursor_u64(cursor)};
    out->since = tfs_cursor_u64(cursor);
    out->range.lower = tfs_cursor_slice(cursor);
    out->range.upper = tfs_cursor_slice(cursor);
    out->column_count = tfs_cursor_count(cursor);
    cursor->failed |= out->column_count > TFS_MAX_COLUMNS + 1;
    TFS_TRY(tfs_cursor_check(cursor, "a scan", error));
    uint32_t *ids = TFS_ARENA_NEW(arena, uint32_t, out->column_count);
    if (ids == NULL || !tfs_arena_keep(arena, &out->range.lower) ||
        !tfs_arena_keep(arena, &out->range.upper))
        return tfs_no_memory(error);
    for (size_t i = 0; i < out->column_count; i++)
        ids[i] = tfs_cursor_u32(cursor);
    out->column_ids = ids;
    out->with_keys = tfs_cursor_u8(cursor) != 0;
    out->limit = tfs_cursor_varint(cursor);
    out->schema_version = (uint32_t)tfs_cursor_varint(cursor);
    TFS_TRY(decode_cells(cursor, arena, &out->cells, error));
    cursor->failed |= repeats(ids, out->column_count);
    TFS_TRY(tfs_cursor_check(cursor, "a scan", error));
    return tfs_filter_decode(cursor, arena, &out->filter, error);
}
