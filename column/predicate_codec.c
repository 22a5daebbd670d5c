/* A filter is a count, and for each predicate its column id, type, comparison and counted values.
 */
#include "column/predicate.h"

static bool keep_bytes(struct tfs_arena *arena, enum tfs_storage storage, union tfs_value *value)
{
    return storage != TFS_STORE_BYTES || tfs_arena_keep(arena, &value->bytes);
}

static bool keep_values(struct tfs_arena *arena, struct tfs_predicate *predicate)
{
    union tfs_value *values = TFS_ARENA_NEW(arena, union tfs_value, predicate->value_count);
    if (values == NULL)
        return false;
    for (size_t i = 0; i < predicate->value_count; i++) {
        values[i] = predicate->values[i];
        if (!keep_bytes(arena, tfs_type_storage(predicate->type), &values[i]))
            return false;
    }
    predicate->values = values;
    return true;
}

bool tfs_filter_keep(struct tfs_arena *arena, struct tfs_filter *filter)
{
    if (filter->count == 0)
        return true;
    struct tfs_predicate *items = TFS_ARENA_NEW(arena, struct tfs_predicate, filter->count);
    if (items == NULL)
        return false;
    for (size_t i = 0; i < filter->count; i++) {
        items[i] = filter->items[i];
        if (!keep_values(arena, &items[i]))
            return false;
    }
    filter->items = items;
    return true;
}

void tfs_filter_encode(struct tfs_buffer *out, struct tfs_filter filter)
{
    tfs_buffer_put_varint(out, filter.count);
    for (size_t i = 0; i < filter.count; i++) {
        const struct tfs_predicate *predicate = &filter.items[i];
        tfs_buffer_put_u32(out, predicate->column_id);
        tfs_type_encode(out, predicate->type);
        tfs_buffer_put_u8(out, (uint8_t)predicate->comparison);
        tfs_buffer_put_varint(out, predicate->value_count);
        for (size_t v = 0; v < predicate->value_count; v++)
            tfs_value_encode(out, tfs_type_storage(predicate->type), predicate->values[v]);
    }
}

static bool makes_sense(const struct tfs_predicate *predicate)
{
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    switch (predicate->comparison) {
    case TFS_IS_NULL:
    case TFS_NOT_NULL:
        return predicate->value_count == 0;
    case TFS_PREFIX:
    case TFS_CONTAINS:
        return predicate->value_count == 1 && storage == TFS_STORE_BYTES;
    case TFS_IN:
        for (size_t i = 1; i < predicate->value_count; i++) {
            if (tfs_value_compare(storage, predicate->values[i - 1], predicate->values[i]) > 0)
                return false;
        }
        return predicate->value_count > 0;
    default:
        return predicate->comparison >= TFS_EQUAL && predicate->comparison <= TFS_AT_LEAST &&
               predicate->value_count == 1;
    }
}

static int decode_predicate(struct tfs_cursor *cursor, struct tfs_arena *arena,
                            struct tfs_predicate *predicate, struct tfs_error *error)
{
    predicate->column_id = tfs_cursor_u32(cursor);
    predicate->type = tfs_type_decode(cursor);
    predicate->comparison = tfs_cursor_u8(cursor);
    predicate->value_count = tfs_cursor_count(cursor);
    enum tfs_storage storage = tfs_type_storage(predicate->type);
    union tfs_value *values = TFS_ARENA_NEW(arena, union tfs_value, predicate->value_count);
    if (values == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < predicate->value_count; i++) {
        values[i] = tfs_value_decode(cursor, storage);
        if (!keep_bytes(arena, storage, &values[i]))
            return tfs_no_memory(error);
    }
    predicate->values = values;
    cursor->failed |= !makes_sense(predicate);
    return tfs_cursor_check(cursor, "a condition", error);
}

int tfs_filter_decode(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_filter *out,
                      struct tfs_error *error)
{
    *out = (struct tfs_filter){0};
    size_t count = tfs_cursor_count(cursor);
    if (count == 0)
        return tfs_cursor_check(cursor, "a condition", error);
    struct tfs_predicate *items = TFS_ARENA_NEW(arena, struct tfs_predicate, count);
    if (items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        TFS_TRY(decode_predicate(cursor, arena, &items[i], error));
    *out = (struct tfs_filter){items, count};
    return 0;
}
