/* A schema as CREATE TABLE. Whatever has its default value is left out. */
#include "format/sql/sql.h"

#include "base/units.h"
#include "column/key.h"
#include "column/text.h"
#include "format/sql/terms.h"

#include <math.h>

/* Our parser needs no quotes on these, but other databases that are given the statement do. */
static const char *const reserved_words[] = {
    "all",        "and",     "as",         "asc",    "case",     "cast",   "check", "column",
    "constraint", "create",  "default",    "desc",   "distinct", "else",   "end",   "false",
    "for",        "foreign", "from",       "group",  "having",   "in",     "into",  "is",
    "join",       "like",    "limit",      "not",    "null",     "offset", "on",    "or",
    "order",      "primary", "references", "select", "table",    "then",   "to",    "true",
    "union",      "unique",  "using",      "when",   "where",    "with",
};

static void put_text(struct tfs_buffer *out, const char *text)
{
    tfs_buffer_put(out, text, strlen(text));
}

static void put_quoted(struct tfs_buffer *out, struct tfs_slice text, char quote)
{
    tfs_buffer_put(out, &quote, 1);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == quote)
            tfs_buffer_put(out, &quote, 1);
        tfs_buffer_put(out, &text.data[i], 1);
    }
    tfs_buffer_put(out, &quote, 1);
}

void tfs_sql_print_name(struct tfs_buffer *out, const char *name)
{
    struct tfs_slice text = tfs_slice_of(name);
    struct tfs_token token = tfs_lexer_of(text).token;
    bool plain = token.kind == TFS_TOKEN_WORD && token.text.size == text.size;
    for (size_t i = 0; plain && i < TFS_COUNT(reserved_words); i++)
        plain = !tfs_token_is(token, reserved_words[i]);
    if (plain)
        put_text(out, name);
    else
        put_quoted(out, text, '"');
}

static void put_literal(struct tfs_buffer *out, struct tfs_type type, union tfs_value value)
{
    bool has_digits = tfs_type_is_number(type) &&
                      (tfs_type_storage(type) != TFS_STORE_REAL || isfinite(value.real));
    if (has_digits || type.kind == TFS_BOOLEAN) {
        tfs_value_format(out, type, value);
        return;
    }
    struct tfs_buffer text = {0};
    tfs_value_format(&text, type, value);
    out->failed |= text.failed;
    put_quoted(out, tfs_buffer_slice(&text), '\'');
    tfs_buffer_destroy(&text);
}

static void put_column(struct tfs_buffer *out, const struct tfs_column *column)
{
    tfs_sql_print_name(out, column->name);
    tfs_buffer_printf(out, " %s", tfs_type_name(column->type).text);
    if (column->not_null && !column->in_key)
        put_text(out, " NOT NULL");
    if (column->default_value.state == TFS_SET) {
        put_text(out, " DEFAULT ");
        put_literal(out, column->type, column->default_value.value);
    }
    if (column->encoding != TFS_ENCODING_AUTO)
        tfs_buffer_printf(out, " ENCODING %s", tfs_sql_encoding_name(column->encoding));
    if (column->compression != TFS_COMPRESSION_DEFAULT)
        tfs_buffer_printf(out, " COMPRESSION %s", tfs_sql_compression_name(column->compression));
}

static void put_family(struct tfs_buffer *out, const struct tfs_family *family)
{
    struct tfs_slice name = tfs_slice_of(family->name);
    put_text(out, "FAMILY ");
    /* Or it would read as a column named family. */
    if (tfs_sql_begins_type(tfs_lexer_of(name).token))
        put_quoted(out, name, '"');
    else
        tfs_sql_print_name(out, family->name);
    if (family->keep.versions != 1)
        tfs_buffer_printf(out, " VERSIONS %u", family->keep.versions);
    if (family->keep.min_versions != 0)
        tfs_buffer_printf(out, " MIN_VERSIONS %u", family->keep.min_versions);
    if (family->keep.ttl_us != 0) {
        put_text(out, " TTL '");
        tfs_duration_format(out, family->keep.ttl_us);
        put_text(out, "'");
    }
    if (family->compression != TFS_COMPRESSION_DEFAULT)
        tfs_buffer_printf(out, " COMPRESSION %s", tfs_sql_compression_name(family->compression));
}

static void put_key(struct tfs_buffer *out, const struct tfs_schema *schema)
{
    for (size_t i = 0; i < schema->key_count; i++) {
        put_text(out, i == 0 ? ",\n    PRIMARY KEY (" : ", ");
        tfs_sql_print_name(out, schema->columns[schema->key[i]].name);
    }
    put_text(out, ")");
}

static void put_parts(struct tfs_buffer *out, const struct tfs_schema *schema,
                      struct tfs_key_parts parts)
{
    for (size_t i = 0; i < parts.count; i++) {
        put_text(out, i == 0 ? "(" : ", ");
        tfs_sql_print_name(out, tfs_key_column(schema, parts.items[i])->name);
    }
    put_text(out, ")");
}

static void put_bound(struct tfs_buffer *out, const struct tfs_schema *schema,
                      struct tfs_range_bound bound)
{
    struct tfs_key_parts parts = schema->partitioning.range_parts;
    struct tfs_cursor cursor = tfs_cursor_of(bound.values);
    struct tfs_buffer scratch = {0};
    put_text(out, parts.count > 1 ? "(" : "");
    for (size_t i = 0; i < parts.count; i++) {
        struct tfs_type type = tfs_key_column(schema, parts.items[i])->type;
        put_text(out, i > 0 ? ", " : "");
        put_literal(out, type, tfs_key_take(&cursor, tfs_type_storage(type), &scratch));
    }
    put_text(out, parts.count > 1 ? ")" : "");
    out->failed |= scratch.failed;
    tfs_buffer_destroy(&scratch);
}

static void put_range(struct tfs_buffer *out, const struct tfs_schema *schema,
                      struct tfs_partition_range range)
{
    if (range.lower.values.size > 0 && tfs_slice_equal(range.lower.values, range.upper.values)) {
        put_text(out, "VALUE = ");
        put_bound(out, schema, range.lower);
        return;
    }
    if (range.lower.values.size > 0) {
        put_bound(out, schema, range.lower);
        put_text(out, range.lower.after ? " < " : " <= ");
    }
    put_text(out, "VALUES");
    if (range.upper.values.size > 0) {
        put_text(out, range.upper.after ? " <= " : " < ");
        put_bound(out, schema, range.upper);
    }
}

void tfs_sql_print_range_of(struct tfs_buffer *out, const struct tfs_schema *schema,
                            struct tfs_slice key)
{
    struct tfs_key_parts parts = schema->partitioning.range_parts;
    struct tfs_buffer values = {0};
    for (size_t i = 0; i < parts.count; i++) {
        struct tfs_cursor cursor = tfs_cursor_of(key);
        struct tfs_slice value = {0};
        for (size_t part = 0; part <= parts.items[i]; part++) {
            enum tfs_storage storage = tfs_type_storage(tfs_key_column(schema, part)->type);
            value = tfs_cursor_bytes(
                &cursor,
                tfs_key_value_bytes((struct tfs_slice){cursor.next, cursor.left}, storage));
        }
        tfs_buffer_put(&values, value.data, value.size);
    }
    struct tfs_range_bound bound = {tfs_buffer_slice(&values), false};
    out->failed |= values.failed;
    if (!values.failed)
        put_range(out, schema, (struct tfs_partition_range){.lower = bound, .upper = bound});
    tfs_buffer_destroy(&values);
}

static void put_partitioning(struct tfs_buffer *out, const struct tfs_schema *schema)
{
    const struct tfs_partitioning *partitioning = &schema->partitioning;
    const char *opening = "\nPARTITION BY ";
    for (size_t i = 0; i < partitioning->level_count; i++, opening = ", ") {
        tfs_buffer_printf(out, "%sHASH ", opening);
        put_parts(out, schema, partitioning->levels[i].parts);
        tfs_buffer_printf(out, " PARTITIONS %u", partitioning->levels[i].buckets);
    }
    if (partitioning->range_count == 0)
        return;
    tfs_buffer_printf(out, "%sRANGE ", opening);
    put_parts(out, schema, partitioning->range_parts);
    for (size_t i = 0; i < partitioning->range_count; i++) {
        put_text(out, i == 0 ? " (\n    PARTITION " : ",\n    PARTITION ");
        put_range(out, schema, partitioning->ranges[i]);
    }
    put_text(out, "\n)");
}

static void begin_setting(struct tfs_buffer *out, size_t *count, const char *name)
{
    tfs_buffer_printf(out, "%s%s = ", (*count)++ == 0 ? "\nWITH (" : ", ", name);
}

static void put_settings(struct tfs_buffer *out, struct tfs_table_settings settings)
{
    size_t count = 0;
    if (settings.replicas != 0) {
        begin_setting(out, &count, "replicas");
        tfs_buffer_printf(out, "%u", settings.replicas);
    }
    if (settings.history_us != TFS_DEFAULT_HISTORY_US) {
        begin_setting(out, &count, "history");
        put_text(out, "'");
        tfs_duration_format(out, settings.history_us);
        put_text(out, "'");
    }
    if (settings.compression != TFS_COMPRESSION_DEFAULT) {
        begin_setting(out, &count, "compression");
        tfs_buffer_printf(out, "'%s'", tfs_sql_compression_name(settings.compression));
    }
    if (count > 0)
        put_text(out, ")");
}

void tfs_sql_print(struct tfs_buffer *out, const char *table_name, const struct tfs_schema *schema)
{
    put_text(out, "CREATE TABLE ");
    tfs_sql_print_name(out, table_name);
    bool wide = tfs_schema_is_wide(schema);
    for (size_t i = 0; i < (wide ? schema->family_count : schema->visible_count); i++) {
        put_text(out, i == 0 ? " (\n    " : ",\n    ");
        if (wide)
            put_family(out, &schema->families[i]);
        else
            put_column(out, &schema->columns[i]);
    }
    if (!wide && !tfs_schema_has_row_key(schema))
        put_key(out, schema);
    put_text(out, "\n)");
    put_partitioning(out, schema);
    put_settings(out, schema->settings);
    put_text(out, ";\n");
}
