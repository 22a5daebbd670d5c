#include "format/print/column.h"

#include "column/text/print.h"
#include "column/text/quoting.h"
#include "format/print/csv_text.h"
#include "format/print/escape.h"
#include "format/print/field.h"

enum {
    QUOTES_BYTES = 2
};

/* A loop's own copy, so that the compiler need not read it again after every byte written. */
struct column {
    struct tfs_vector vector;
    const struct tfs_style *style;
};

size_t tfs_print_fixed_room(const struct tfs_style *style)
{
    size_t marks = style->syntax == TFS_SYNTAX_TSV ? TFS_MAX_HEX_CHARACTER_BYTES : QUOTES_BYTES;
    return TFS_MAX(TFS_MAX_PRINTED_BYTES + marks, style->null_text.size) + 1;
}

void tfs_print_add_room(const struct tfs_style *style, const struct tfs_vector *vector,
                        size_t start, size_t count, size_t *room)
{
    if (tfs_type_storage(vector->type) != TFS_STORE_BYTES)
        return;
    const struct tfs_slice *values = vector->bytes + start;
    size_t growth = style->syntax != TFS_SYNTAX_CSV   ? TFS_MAX_ESCAPE_BYTES
                    : vector->type.kind == TFS_BINARY ? TFS_ESCAPE_BYTES
                                                      : 2;
    for (size_t i = 0; i < count; i++)
        room[i] += values[i].size * growth;
}

static inline char *print_boolean(char *out, const struct column *column, size_t row)
{
    return tfs_print_boolean(out, column->vector.integers[row] != 0);
}

static inline char *print_integer(char *out, const struct column *column, size_t row)
{
    return tfs_print_number(out, column->vector.integers[row], 0);
}

static inline char *print_decimal(char *out, const struct column *column, size_t row)
{
    return tfs_print_number(out, column->vector.integers[row], column->vector.type.scale);
}

static inline char *print_date(char *out, const struct column *column, size_t row)
{
    return tfs_print_date(out, column->vector.integers[row]);
}

/* For the types whose printing takes far longer than finding out which they are. */
static inline char *print_any(char *out, const struct column *column, size_t row)
{
    return tfs_print_value(out, column->vector.type, tfs_vector_get(&column->vector, row).value);
}

static inline char *print_json_any(char *out, const struct column *column, size_t row)
{
    union tfs_value value = tfs_vector_get(&column->vector, row).value;
    bool quoted = tfs_json_quotes(column->vector.type, value.real);
    *out = '"';
    out = tfs_print_value(out + quoted, column->vector.type, value);
    *out = '"';
    return out + quoted;
}

static inline char *print_tsv_text(char *out, const struct column *column, size_t row)
{
    return tfs_escape_value(out, TFS_SYNTAX_TSV, column->vector.bytes[row]);
}

static inline char *print_json_text(char *out, const struct column *column, size_t row)
{
    *out = '"';
    out = tfs_escape_value(out + 1, TFS_SYNTAX_JSONL, column->vector.bytes[row]);
    *out = '"';
    return out + 1;
}

static inline char *print_plainly(char *out, const struct column *column, size_t row)
{
    return tfs_print_field(out, column->style, column->vector.type,
                           tfs_vector_get(&column->vector, row).value);
}

static inline char *print_binary(char *out, const struct column *column, size_t row)
{
    struct tfs_slice value = column->vector.bytes[row];
    if (!tfs_binary_is_plain(value))
        return print_plainly(out, column, row);
    bool quoted = column->style->syntax == TFS_SYNTAX_JSONL;
    *out = '"';
    out = mempcpy(out + quoted, value.data, value.size);
    *out = '"';
    return out + quoted;
}

/* Inlined, so that each type gets a loop of its own. */
static inline __attribute__((always_inline)) void
print_each(struct column column, size_t start, size_t count, char **ends,
           char *(*print)(char *out, const struct column *column, size_t row))
{
    char delimiter = tfs_style_delimiter(column.style);
    struct tfs_slice null = tfs_style_null(column.style);
    for (size_t i = 0; i < count; i++) {
        char *out = ends[i];
        if (__builtin_expect(column.vector.states[start + i] == TFS_SET, true))
            out = print(out, &column, start + i);
        else if (null.size > 0)
            out = mempcpy(out, null.data, null.size);
        *out = delimiter;
        ends[i] = out + 1;
    }
}

void tfs_print_column(const struct tfs_style *style, const struct tfs_vector *vector, size_t start,
                      size_t count, char **ends, bool with_avx2)
{
    struct column column = {*vector, style};
    struct tfs_type type = vector->type;
    bool json = style->syntax == TFS_SYNTAX_JSONL;
    bool narrow = tfs_type_is_number(type) && tfs_type_storage(type) == TFS_STORE_INTEGER;
    if (tfs_style_respells(style))
        print_each(column, start, count, ends, print_plainly);
    else if (type.kind == TFS_BINARY)
        print_each(column, start, count, ends, print_binary);
    else if (type.kind == TFS_TEXT && style->syntax == TFS_SYNTAX_CSV)
        tfs_print_csv_text(vector, start, count, ends, with_avx2);
    else if (type.kind == TFS_TEXT && json)
        print_each(column, start, count, ends, print_json_text);
    else if (type.kind == TFS_TEXT)
        print_each(column, start, count, ends, print_tsv_text);
    else if (type.kind == TFS_BOOLEAN)
        print_each(column, start, count, ends, print_boolean);
    else if (narrow && type.scale == 0)
        print_each(column, start, count, ends, print_integer);
    else if (narrow)
        print_each(column, start, count, ends, print_decimal);
    else if (json)
        print_each(column, start, count, ends, print_json_any);
    else if (type.kind == TFS_DATE)
        print_each(column, start, count, ends, print_date);
    else
        print_each(column, start, count, ends, print_any);
}

uint64_t tfs_print_column_bytes(const struct tfs_style *style, const struct tfs_vector *vector,
                                size_t start, size_t count)
{
    enum tfs_syntax syntax = style->syntax;
    struct tfs_type type = vector->type;
    bool escaped = syntax != TFS_SYNTAX_CSV && tfs_type_storage(type) == TFS_STORE_BYTES;
    uint64_t bytes = escaped ? 0 : tfs_vector_csv_bytes(vector, start, count);
    if (syntax == TFS_SYNTAX_CSV)
        return bytes;
    size_t null_bytes = tfs_style_null(style).size;
    size_t quotes_bytes = syntax == TFS_SYNTAX_JSONL ? QUOTES_BYTES : 0;
    bool real = tfs_type_storage(type) == TFS_STORE_REAL;
    bool always_quoted = tfs_json_quotes(type, 0);
    if (!escaped && !real && !vector->has_gaps)
        return bytes + (always_quoted ? count * quotes_bytes : 0);
    for (size_t row = start; row < start + count; row++) {
        if (vector->states[row] != TFS_SET)
            bytes += null_bytes;
        else if (type.kind == TFS_TEXT)
            bytes += quotes_bytes + tfs_escaped_value_bytes(syntax, vector->bytes[row]);
        else if (type.kind == TFS_BINARY)
            bytes += quotes_bytes + tfs_escaped_binary_bytes(syntax, vector->bytes[row]);
        else if (real ? tfs_json_quotes(type, vector->reals[row]) : always_quoted)
            bytes += quotes_bytes;
    }
    return bytes;
}
