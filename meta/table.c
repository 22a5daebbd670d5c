#include "column/partition.h"
#include "meta/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

static bool is_utf8(struct tfs_slice text)
{
    for (size_t at = 0; at < text.size;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.size - at), &character);
        if (size <= 0 || character == 0)
            return false;
        at += (size_t)size;
    }
    return true;
}

int tfs_table_name_check(struct tfs_slice name, struct tfs_error *error)
{
    if (name.size == 0 || name.size > TFS_MAX_TABLE_NAME_BYTES)
        return tfs_fail(error, EINVAL, "a table's name takes 1 to %d bytes, and this has %zu",
                        TFS_MAX_TABLE_NAME_BYTES, name.size);
    if (!is_utf8(name))
        return tfs_fail(error, EINVAL, "a table's name must be UTF-8");
    if (name.data[0] == '.')
        return tfs_fail(error, EINVAL, "a table's name cannot start with \".\"");
    if (memchr(name.data, '/', name.size) != NULL)
        return tfs_fail(error, EINVAL, "a table's name cannot contain \"/\"");
    if (tfs_slice_equal(name, tfs_slice_of("README")))
        return tfs_fail(error, EINVAL, "a table cannot be named README, which is a file's name");
    return 0;
}

/* Tables are many and small, so each is one allocation: the struct, the tablets, the owners,
 * the text. */
static struct tfs_table *allocate(struct tfs_slice name, struct tfs_slice key_clause,
                                  size_t tablet_count, size_t key_bytes, size_t owner_count)
{
    size_t tablet_bytes =
        tablet_count * (sizeof(uint64_t) + sizeof(struct tfs_placement) + sizeof(struct tfs_span)) +
        owner_count * sizeof(struct tfs_family_owner) + key_bytes;
    struct tfs_table *table =
        calloc(1, sizeof *table + tablet_bytes + name.size + key_clause.size + 2);
    if (table == NULL)
        return NULL;
    table->references = 1;
    table->tablet_count = tablet_count;
    table->tablet_ids = (const uint64_t *)(table + 1);
    table->placements = (const struct tfs_placement *)(table->tablet_ids + tablet_count);
    table->spans = (const struct tfs_span *)(table->placements + tablet_count);
    table->family_owner_count = owner_count;
    table->family_owners = (const struct tfs_family_owner *)(table->spans + tablet_count);
    table->name = memcpy((char *)(table + 1) + tablet_bytes, name.data, name.size);
    table->key_clause =
        memcpy((char *)table->name + name.size + 1, key_clause.data, key_clause.size);
    return table;
}

/* Spans are set in order, and each key follows the one before. */
static void set_span(struct tfs_table *table, size_t index, struct tfs_span span)
{
    struct tfs_span *spans = (struct tfs_span *)table->spans;
    char *key = index == 0 ? (char *)(table->family_owners + table->family_owner_count)
                           : (char *)spans[index - 1].lower.data + spans[index - 1].lower.size;
    if (span.lower.size > 0)
        memcpy(key, span.lower.data, span.lower.size);
    span.lower.data = key;
    spans[index] = span;
}

static struct tfs_span span_of(const struct tfs_table *table, size_t index)
{
    return table->spans != NULL ? table->spans[index] : (struct tfs_span){index, .epoch = 1};
}

static size_t key_bytes_of(const struct tfs_table *table)
{
    size_t bytes = 0;
    for (size_t i = 0; i < table->tablet_count; i++)
        bytes += span_of(table, i).lower.size;
    return bytes;
}

static struct tfs_span decode_span(struct tfs_cursor *cursor)
{
    struct tfs_span span;
    span.partition = tfs_cursor_varint(cursor);
    span.lower = tfs_cursor_slice(cursor);
    span.epoch = tfs_cursor_varint(cursor);
    span.heir_id = tfs_cursor_varint(cursor);
    cursor->failed |= span.partition >= TFS_MAX_PARTITIONS;
    return span;
}

/* Of the spans that are next. It reads from a copy of the cursor. */
static size_t measure_keys(struct tfs_cursor cursor, size_t tablet_count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < tablet_count; i++)
        bytes += decode_span(&cursor).lower.size;
    return bytes;
}

static struct tfs_slice key_clause_of(const struct tfs_table *table)
{
    return tfs_slice_of(table->key_clause != NULL ? table->key_clause : "");
}

int tfs_table_make(const struct tfs_table *model, const struct tfs_table **out,
                   struct tfs_error *error)
{
    struct tfs_table *table =
        allocate(tfs_slice_of(model->name), key_clause_of(model), model->tablet_count,
                 key_bytes_of(model), model->family_owner_count);
    if (table == NULL)
        return tfs_no_memory(error);
    table->id = model->id;
    table->ownership = model->ownership;
    table->created_us = model->created_us;
    table->revision = model->revision;
    table->first_version = model->first_version;
    table->bar_count = model->bar_count;
    table->schema = model->schema != NULL ? tfs_schema_retain(model->schema) : NULL;
    for (size_t i = 0; model->tablet_ids != NULL && i < model->tablet_count; i++)
        ((uint64_t *)table->tablet_ids)[i] = model->tablet_ids[i];
    for (size_t i = 0; model->placements != NULL && i < model->tablet_count; i++)
        ((struct tfs_placement *)table->placements)[i] = model->placements[i];
    for (size_t i = 0; i < model->tablet_count; i++)
        set_span(table, i, span_of(model, i));
    for (size_t i = 0; i < model->family_owner_count; i++)
        ((struct tfs_family_owner *)table->family_owners)[i] = model->family_owners[i];
    *out = table;
    return 0;
}

static void encode_ownership(struct tfs_buffer *out, struct tfs_ownership ownership)
{
    tfs_buffer_put_varint(out, ownership.user);
    tfs_buffer_put_varint(out, ownership.group);
    tfs_buffer_put_varint(out, ownership.mode);
}

static struct tfs_ownership decode_ownership(struct tfs_cursor *cursor)
{
    struct tfs_ownership ownership;
    ownership.user = (uint32_t)tfs_cursor_varint(cursor);
    ownership.group = (uint32_t)tfs_cursor_varint(cursor);
    ownership.mode = (uint32_t)tfs_cursor_varint(cursor);
    return ownership;
}

void tfs_table_encode(struct tfs_buffer *out, const struct tfs_table *table)
{
    tfs_buffer_put_varint(out, table->id);
    tfs_buffer_put_slice(out, tfs_slice_of(table->name));
    tfs_buffer_put_slice(out, key_clause_of(table));
    encode_ownership(out, table->ownership);
    tfs_buffer_put_signed(out, table->created_us);
    tfs_buffer_put_varint(out, table->revision);
    tfs_buffer_put_varint(out, table->first_version);
    tfs_buffer_put_varint(out, table->bar_count);
    tfs_buffer_put_varint(out, table->family_owner_count);
    tfs_buffer_put_varint(out, table->tablet_count);
    for (size_t i = 0; i < table->tablet_count; i++) {
        struct tfs_span span = span_of(table, i);
        tfs_buffer_put_varint(out, span.partition);
        tfs_buffer_put_slice(out, span.lower);
        tfs_buffer_put_varint(out, span.epoch);
        tfs_buffer_put_varint(out, span.heir_id);
    }
    for (size_t i = 0; i < table->tablet_count; i++) {
        tfs_buffer_put_varint(out, table->tablet_ids[i]);
        tfs_placement_encode(out, &table->placements[i]);
    }
    for (size_t i = 0; i < table->family_owner_count; i++) {
        tfs_buffer_put_varint(out, table->family_owners[i].family_id);
        encode_ownership(out, table->family_owners[i].ownership);
    }
    tfs_buffer_put_u8(out, table->schema != NULL);
    if (table->schema != NULL)
        tfs_schema_encode(out, table->schema);
}

int tfs_table_decode(struct tfs_cursor *cursor, const struct tfs_table **out,
                     struct tfs_error *error)
{
    uint64_t id = tfs_cursor_varint(cursor);
    struct tfs_slice name = tfs_cursor_slice(cursor);
    struct tfs_slice key_clause = tfs_cursor_slice(cursor);
    struct tfs_ownership ownership = decode_ownership(cursor);
    int64_t created_us = tfs_cursor_signed(cursor);
    uint64_t revision = tfs_cursor_varint(cursor);
    uint64_t first_version = tfs_cursor_varint(cursor);
    uint64_t bar_count = tfs_cursor_varint(cursor);
    size_t owner_count = tfs_cursor_count(cursor);
    size_t tablet_count = tfs_cursor_count(cursor);
    cursor->failed |= tablet_count > TFS_MAX_TABLETS || owner_count > TFS_MAX_FAMILY_OWNERS;
    owner_count = cursor->failed ? 0 : owner_count;
    tablet_count = cursor->failed ? 0 : tablet_count;
    struct tfs_table *table =
        allocate(name, key_clause, tablet_count, measure_keys(*cursor, tablet_count), owner_count);
    if (table == NULL)
        return tfs_no_memory(error);
    table->id = id;
    table->ownership = ownership;
    table->created_us = created_us;
    table->revision = revision;
    table->first_version = first_version;
    table->bar_count = bar_count;
    for (size_t i = 0; i < table->tablet_count; i++)
        set_span(table, i, decode_span(cursor));
    for (size_t i = 0; i < table->tablet_count; i++) {
        ((uint64_t *)table->tablet_ids)[i] = tfs_cursor_varint(cursor);
        tfs_placement_decode(cursor, (struct tfs_placement *)&table->placements[i]);
    }
    for (size_t i = 0; i < owner_count; i++) {
        struct tfs_family_owner *owner = (struct tfs_family_owner *)&table->family_owners[i];
        owner->family_id = (uint32_t)tfs_cursor_varint(cursor);
        owner->ownership = decode_ownership(cursor);
    }
    int code = tfs_cursor_u8(cursor) ? tfs_schema_decode(cursor, &table->schema, error) : 0;
    if (code == 0)
        code = tfs_cursor_check(cursor, "a table's record", error);
    if (code != 0) {
        tfs_table_release(table);
        return code;
    }
    *out = table;
    return 0;
}

const struct tfs_table *tfs_table_retain(const struct tfs_table *table)
{
    tfs_reference_add(&table->references);
    return table;
}

void tfs_table_release(const struct tfs_table *table)
{
    if (table == NULL || !tfs_reference_drop(&table->references))
        return;
    tfs_schema_release(table->schema);
    free((void *)table);
}

struct tfs_ownership tfs_family_ownership(const struct tfs_table *table, uint32_t family_id)
{
    for (size_t i = 0; i < table->family_owner_count; i++) {
        if (table->family_owners[i].family_id == family_id)
            return table->family_owners[i].ownership;
    }
    return table->ownership;
}

struct tfs_successor_name tfs_successor_name(uint64_t table_id)
{
    struct tfs_successor_name name;
    snprintf(name.text, sizeof name.text, ".%" PRIu64, table_id);
    return name;
}

uint64_t tfs_table_destiny(const struct tfs_table *table)
{
    return tfs_table_is_successor(table) ? strtoull(table->name + 1, NULL, 10) : table->id;
}

void tfs_tables_destroy(struct tfs_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        tfs_table_release(tables->items[i]);
    free(tables->items);
    *tables = (struct tfs_tables){0};
}
