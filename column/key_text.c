/* Keys in messages. */
#include "column/key.h"
#include "column/text.h"
#include "column/wide.h"

/* Undoes what column/wide.h does to a key. Bytes lie in a scratch buffer. */
static void restore_cell_part(size_t part, union tfs_value *value)
{
    if (part == TFS_WIDE_TIMESTAMP)
        value->integer = ~value->integer;
    char *end = part == TFS_WIDE_COLUMN && value->bytes.size > 0
                    ? memchr(value->bytes.data, TFS_FAMILY_END, value->bytes.size)
                    : NULL;
    if (end != NULL)
        *end = ':';
}

/* With no `items`, the parts are those of the key itself. */
static void format_key(struct tfs_buffer *out, const struct tfs_schema *schema,
                       struct tfs_key_parts parts, struct tfs_slice key)
{
    struct tfs_cursor cursor = tfs_cursor_of(key);
    struct tfs_buffer scratch = {0};
    bool composite = parts.count > 1;
    for (size_t part = 0; part < parts.count; part++) {
        struct tfs_type type =
            tfs_key_column(schema, parts.items == NULL ? part : parts.items[part])->type;
        union tfs_value value = tfs_key_take(&cursor, tfs_type_storage(type), &scratch);
        if (tfs_schema_is_wide(schema) && !cursor.failed && !scratch.failed)
            restore_cell_part(part, &value);
        if (composite)
            tfs_buffer_printf(out, "%s", part == 0 ? "(" : ", ");
        if (cursor.failed || scratch.failed)
            tfs_buffer_put_u8(out, '?');
        else
            tfs_value_format(out, type, value);
    }
    if (composite)
        tfs_buffer_put_u8(out, ')');
    tfs_buffer_destroy(&scratch);
}

struct tfs_key_text tfs_key_parts_text(const struct tfs_schema *schema, struct tfs_key_parts parts,
                                       struct tfs_slice values)
{
    static const char ellipsis[] = "...";
    struct tfs_key_text result = {{0}};
    struct tfs_buffer whole = {0};
    format_key(&whole, schema, parts, values);
    size_t size = whole.size;
    if (size >= sizeof result.text || whole.failed) {
        size = TFS_MIN(size, sizeof result.text - sizeof ellipsis);
        while (size > 0 && size < whole.size && (whole.data[size] & 0xc0) == 0x80)
            size--;
        memcpy(result.text + size, ellipsis, sizeof ellipsis);
    }
    /* A zero byte in a text value would end the message. */
    for (size_t i = 0; i < size; i++)
        result.text[i] = (char)(whole.data[i] == '\0' ? '?' : whole.data[i]);
    tfs_buffer_destroy(&whole);
    return result;
}

struct tfs_key_text tfs_key_text(const struct tfs_schema *schema, struct tfs_slice key)
{
    return tfs_key_parts_text(schema, (struct tfs_key_parts){.count = schema->key_count}, key);
}
