/* A schema as bytes. docs/storage-format.md draws the layout. */
#include "column/family.h"
#include "column/partition.h"

static void encode_datum(struct tfs_buffer *out, struct tfs_type type, struct tfs_datum datum)
{
    tfs_buffer_put_u8(out, (uint8_t)datum.state);
    if (datum.state == TFS_SET)
        tfs_value_encode(out, tfs_type_storage(type), datum.value);
}

static void encode_column(struct tfs_buffer *out, const struct tfs_column *column)
{
    tfs_buffer_put_varint(out, column->id);
    tfs_buffer_put_slice(out, tfs_slice_of(column->name));
    tfs_type_encode(out, column->type);
    tfs_buffer_put_u8(out, column->not_null);
    tfs_buffer_put_u8(out, (uint8_t)column->encoding);
    tfs_buffer_put_u8(out, (uint8_t)column->compression);
    encode_datum(out, column->type, column->default_value);
    encode_datum(out, column->type, column->backfill);
    tfs_buffer_put_varint(out, column->dropped_in);
    tfs_buffer_put_varint(out, column->typing_count);
    for (size_t i = 0; i < column->typing_count; i++) {
        tfs_type_encode(out, column->typings[i].type);
        tfs_buffer_put_varint(out, column->typings[i].given_in);
    }
}

static void encode_parts(struct tfs_buffer *out, struct tfs_key_parts parts)
{
    tfs_buffer_put_varint(out, parts.count);
    for (size_t i = 0; i < parts.count; i++)
        tfs_buffer_put_varint(out, parts.items[i]);
}

static void encode_bound(struct tfs_buffer *out, struct tfs_range_bound bound)
{
    tfs_buffer_put_slice(out, bound.values);
    tfs_buffer_put_u8(out, bound.after);
}

static void encode_partitioning(struct tfs_buffer *out, const struct tfs_partitioning *partitioning)
{
    tfs_buffer_put_varint(out, partitioning->level_count);
    for (size_t i = 0; i < partitioning->level_count; i++) {
        encode_parts(out, partitioning->levels[i].parts);
        tfs_buffer_put_varint(out, partitioning->levels[i].buckets);
    }
    encode_parts(out, partitioning->range_parts);
    tfs_buffer_put_varint(out, partitioning->range_count);
    for (size_t i = 0; i < partitioning->range_count; i++) {
        encode_bound(out, partitioning->ranges[i].lower);
        encode_bound(out, partitioning->ranges[i].upper);
        tfs_buffer_put_varint(out, partitioning->ranges[i].added_in);
    }
}

static void encode_past(struct tfs_buffer *out, const struct tfs_schema_past *past)
{
    tfs_buffer_put_varint(out, past->since);
    tfs_buffer_put_varint(out, past->made_by);
    tfs_buffer_put_varint(out, past->oldest);
    tfs_buffer_put_varint(out, past->range_added_in);
    tfs_buffer_put_varint(out, past->range_dropped_in);
    tfs_buffer_put_varint(out, past->dropped_count);
    for (size_t i = 0; i < past->dropped_count; i++)
        encode_column(out, &past->dropped[i]);
}

static void encode_one(struct tfs_buffer *out, const struct tfs_schema *schema)
{
    tfs_buffer_put_varint(out, schema->version);
    tfs_buffer_put_varint(out, schema->next_column_id);
    tfs_buffer_put_varint(out, (uint64_t)schema->settings.history_us);
    tfs_buffer_put_varint(out, schema->settings.replicas);
    tfs_buffer_put_u8(out, (uint8_t)schema->settings.compression);
    tfs_buffer_put_varint(out, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++)
        encode_column(out, &schema->columns[i]);
    tfs_buffer_put_varint(out, schema->key_count);
    for (size_t i = 0; i < schema->key_count; i++)
        tfs_buffer_put_varint(out, schema->key[i]);
    encode_partitioning(out, &schema->partitioning);
    encode_past(out, &schema->past);
    tfs_families_encode(out, schema);
}

void tfs_schema_encode(struct tfs_buffer *out, const struct tfs_schema *schema)
{
    for (; schema != NULL; schema = schema->past.earlier) {
        encode_one(out, schema);
        tfs_buffer_put_u8(out, schema->past.earlier != NULL);
    }
}

/* The u8 fields are read as varints, since their values are all below 128. */

static struct tfs_datum decode_datum(struct tfs_cursor *cursor, struct tfs_type type)
{
    struct tfs_datum datum = {.value.wide = 0, .state = tfs_cursor_up_to(cursor, TFS_NULL)};
    if (datum.state == TFS_SET)
        datum.value = tfs_value_decode(cursor, tfs_type_storage(type));
    return datum;
}

static int decode_column(struct tfs_cursor *cursor, struct tfs_arena *arena,
                         struct tfs_column *column, struct tfs_error *error)
{
    column->id = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    struct tfs_slice name = tfs_cursor_slice(cursor);
    cursor->failed |= memchr(name.data, '\0', name.size) != NULL;
    column->name = tfs_arena_string(arena, name);
    column->type = tfs_type_decode(cursor);
    column->not_null = tfs_cursor_up_to(cursor, true);
    column->encoding = tfs_cursor_up_to(cursor, TFS_ENCODING_DELTA);
    column->compression = tfs_cursor_up_to(cursor, TFS_COMPRESSION_ZSTD);
    column->default_value = decode_datum(cursor, column->type);
    column->backfill = decode_datum(cursor, column->type);
    column->dropped_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    column->typing_count = (uint32_t)tfs_cursor_count(cursor);
    struct tfs_typing *typings = TFS_ARENA_NEW(arena, struct tfs_typing, column->typing_count);
    for (size_t i = 0; typings != NULL && i < column->typing_count; i++) {
        typings[i].type = tfs_type_decode(cursor);
        typings[i].given_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    }
    column->typings = typings;
    return column->name == NULL || typings == NULL ? tfs_no_memory(error) : 0;
}

static int decode_parts(struct tfs_cursor *cursor, struct tfs_schema *draft,
                        struct tfs_key_parts *out, struct tfs_error *error)
{
    size_t count = tfs_cursor_up_to(cursor, draft->key_count);
    uint32_t *items = TFS_ARENA_NEW(&draft->arena, uint32_t, count);
    if (items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        items[i] = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    *out = (struct tfs_key_parts){count, items};
    return 0;
}

static int decode_levels(struct tfs_cursor *cursor, struct tfs_schema *draft,
                         struct tfs_error *error)
{
    size_t count = draft->partitioning.level_count = tfs_cursor_up_to(cursor, draft->key_count);
    struct tfs_hash_level *levels = TFS_ARENA_NEW(&draft->arena, struct tfs_hash_level, count);
    if (levels == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        TFS_TRY(decode_parts(cursor, draft, &levels[i].parts, error));
        levels[i].buckets = (uint32_t)tfs_cursor_up_to(cursor, TFS_MAX_PARTITIONS);
    }
    draft->partitioning.levels = levels;
    return 0;
}

static struct tfs_range_bound decode_bound(struct tfs_cursor *cursor)
{
    struct tfs_slice values = tfs_cursor_slice(cursor);
    return (struct tfs_range_bound){values, tfs_cursor_up_to(cursor, true)};
}

static int decode_ranges(struct tfs_cursor *cursor, struct tfs_schema *draft,
                         struct tfs_error *error)
{
    TFS_TRY(decode_parts(cursor, draft, &draft->partitioning.range_parts, error));
    size_t count = draft->partitioning.range_count = tfs_cursor_up_to(cursor, TFS_MAX_PARTITIONS);
    struct tfs_partition_range *ranges =
        TFS_ARENA_NEW(&draft->arena, struct tfs_partition_range, count);
    if (ranges == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        ranges[i].lower = decode_bound(cursor);
        ranges[i].upper = decode_bound(cursor);
        ranges[i].added_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    }
    draft->partitioning.ranges = ranges;
    return 0;
}

static int decode_past(struct tfs_cursor *cursor, struct tfs_schema *draft, struct tfs_error *error)
{
    struct tfs_schema_past *past = &draft->past;
    past->since = tfs_cursor_varint(cursor);
    past->made_by = tfs_cursor_varint(cursor);
    past->oldest = tfs_cursor_varint(cursor);
    past->range_added_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    past->range_dropped_in = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    past->dropped_count = tfs_cursor_count(cursor);
    struct tfs_column *dropped =
        TFS_ARENA_NEW(&draft->arena, struct tfs_column, past->dropped_count);
    if (dropped == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < past->dropped_count; i++)
        TFS_TRY(decode_column(cursor, &draft->arena, &dropped[i], error));
    past->dropped = dropped;
    return 0;
}

static int decode_draft(struct tfs_cursor *cursor, struct tfs_schema *draft,
                        struct tfs_error *error)
{
    draft->version = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    draft->next_column_id = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    draft->settings.history_us = (int64_t)tfs_cursor_up_to(cursor, INT64_MAX);
    draft->settings.replicas = (uint32_t)tfs_cursor_up_to(cursor, UINT32_MAX);
    draft->settings.compression = tfs_cursor_up_to(cursor, TFS_COMPRESSION_ZSTD);
    size_t count = draft->column_count = tfs_cursor_up_to(cursor, TFS_MAX_COLUMNS + 1);
    struct tfs_column *columns = TFS_ARENA_NEW(&draft->arena, struct tfs_column, count);
    uint32_t *key = TFS_ARENA_NEW(&draft->arena, uint32_t, count);
    if (columns == NULL || key == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        TFS_TRY(decode_column(cursor, &draft->arena, &columns[i], error));
    draft->key_count = tfs_cursor_up_to(cursor, count);
    for (size_t i = 0; i < draft->key_count; i++)
        key[i] = (uint32_t)tfs_cursor_up_to(cursor, count);
    draft->columns = columns;
    draft->key = key;
    TFS_TRY(decode_levels(cursor, draft, error));
    TFS_TRY(decode_ranges(cursor, draft, error));
    TFS_TRY(decode_past(cursor, draft, error));
    TFS_TRY(tfs_families_decode(cursor, draft, error));
    return tfs_cursor_check(cursor, "a schema", error);
}

static int decode_one(struct tfs_cursor *cursor, const struct tfs_schema **out,
                      struct tfs_error *error)
{
    struct tfs_schema draft = {0};
    int code = decode_draft(cursor, &draft, error);
    if (code == 0)
        code = tfs_schema_assemble(&draft, out, error);
    tfs_arena_destroy(&draft.arena);
    if (code != EINVAL)
        return code;
    cursor->failed = true;
    error->code = EIO;
    return tfs_context(error, "a schema is damaged");
}

int tfs_schema_decode(struct tfs_cursor *cursor, const struct tfs_schema **out,
                      struct tfs_error *error)
{
    const struct tfs_schema *newest = NULL;
    const struct tfs_schema **next = &newest;
    int code = 0;
    for (size_t count = 0; code == 0 && next != NULL; count++) {
        code = decode_one(cursor, next, error);
        bool more = code == 0 && tfs_cursor_up_to(cursor, count < TFS_MAX_EARLIER_SCHEMAS);
        next = more ? &((struct tfs_schema *)*next)->past.earlier : NULL;
    }
    if (code == 0)
        code = tfs_cursor_check(cursor, "a schema", error);
    if (code == 0)
        *out = newest;
    else
        tfs_schema_release(newest);
    return code;
}
