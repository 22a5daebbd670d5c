#include "meta/record.h"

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

/* Tables are many and small, so each is one allocation: the struct, the tablets, the name. */
static struct tfs_table *allocate(struct tfs_slice name, size_t tablet_count)
{
    size_t tablet_bytes = tablet_count * sizeof(uint64_t);
    struct tfs_table *table = calloc(1, sizeof *table + tablet_bytes + name.size + 1);
    if (table == NULL)
        return NULL;
    table->references = 1;
    table->tablet_count = tablet_count;
    table->tablet_ids = (const uint64_t *)(table + 1);
    table->name = memcpy((char *)(table + 1) + tablet_bytes, name.data, name.size);
    return table;
}

int tfs_table_make(const struct tfs_table *model, const struct tfs_table **out,
                   struct tfs_error *error)
{
    struct tfs_table *table = allocate(tfs_slice_of(model->name), model->tablet_count);
    if (table == NULL)
        return tfs_no_memory(error);
    table->id = model->id;
    table->ownership = model->ownership;
    table->created_us = model->created_us;
    table->schema = model->schema != NULL ? tfs_schema_retain(model->schema) : NULL;
    for (size_t i = 0; i < model->tablet_count; i++)
        ((uint64_t *)table->tablet_ids)[i] = model->tablet_ids[i];
    *out = table;
    return 0;
}

void tfs_table_encode(struct tfs_buffer *out, const struct tfs_table *table)
{
    tfs_buffer_put_varint(out, table->id);
    tfs_buffer_put_slice(out, tfs_slice_of(table->name));
    tfs_buffer_put_varint(out, table->ownership.user);
    tfs_buffer_put_varint(out, table->ownership.group);
    tfs_buffer_put_varint(out, table->ownership.mode);
    tfs_buffer_put_signed(out, table->created_us);
    tfs_buffer_put_varint(out, table->tablet_count);
    for (size_t i = 0; i < table->tablet_count; i++)
        tfs_buffer_put_varint(out, table->tablet_ids[i]);
    tfs_buffer_put_u8(out, table->schema != NULL);
    if (table->schema != NULL)
        tfs_schema_encode(out, table->schema);
}

int tfs_table_decode(struct tfs_cursor *cursor, const struct tfs_table **out,
                     struct tfs_error *error)
{
    uint64_t id = tfs_cursor_varint(cursor);
    struct tfs_slice name = tfs_cursor_slice(cursor);
    struct tfs_ownership ownership;
    ownership.user = (uint32_t)tfs_cursor_varint(cursor);
    ownership.group = (uint32_t)tfs_cursor_varint(cursor);
    ownership.mode = (uint32_t)tfs_cursor_varint(cursor);
    int64_t created_us = tfs_cursor_signed(cursor);
    struct tfs_table *table = allocate(name, tfs_cursor_count(cursor));
    if (table == NULL)
        return tfs_no_memory(error);
    table->id = id;
    table->ownership = ownership;
    table->created_us = created_us;
    for (size_t i = 0; i < table->tablet_count; i++)
        ((uint64_t *)table->tablet_ids)[i] = tfs_cursor_varint(cursor);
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

void tfs_tables_destroy(struct tfs_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        tfs_table_release(tables->items[i]);
    free(tables->items);
    *tables = (struct tfs_tables){0};
}
