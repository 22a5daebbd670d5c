#include "format/csv/print.h"

#include "column/text/print.h"
#include "column/text/quoting.h"

enum {
    MARKS_BYTES = 3 /* two quotes and a comma */
};

size_t tfs_csv_fixed_room(struct tfs_type type)
{
    return tfs_type_storage(type) == TFS_STORE_BYTES ? MARKS_BYTES : TFS_MAX_PRINTED_BYTES + 1;
}

void tfs_csv_add_room(const struct tfs_vector *vector, size_t start, size_t count, size_t *room)
{
    if (tfs_type_storage(vector->type) != TFS_STORE_BYTES)
        return;
    const struct tfs_slice *values = vector->bytes + start;
    size_t growth = vector->type.kind == TFS_BINARY ? TFS_ESCAPE_BYTES : 2;
    for (size_t i = 0; i < count; i++)
        room[i] += values[i].size * growth;
}

char *tfs_csv_print_quoted(char *out, struct tfs_slice text)
{
    *out++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        out[0] = text.data[i];
        out[1] = '"';
        out += 1 + (text.data[i] == '"');
    }
    *out++ = '"';
    return out;
}

static inline char *print_boolean(char *out, const struct tfs_vector *vector, size_t row)
{
    return tfs_print_boolean(out, vector->integers[row] != 0);
}

static inline char *print_integer(char *out, const struct tfs_vector *vector, size_t row)
{
    return tfs_print_number(out, vector->integers[row], 0);
}

static inline char *print_decimal(char *out, const struct tfs_vector *vector, size_t row)
{
    return tfs_print_number(out, vector->integers[row], vector->type.scale);
}

static inline char *print_date(char *out, const struct tfs_vector *vector, size_t row)
{
    return tfs_print_date(out, vector->integers[row]);
}

/* For the types whose printing takes far longer than finding out which they are. */
static inline char *print_any(char *out, const struct tfs_vector *vector, size_t row)
{
    return tfs_print_value(out, vector->type, tfs_vector_get(vector, row).value);
}

static inline char *print_text(char *out, const struct tfs_vector *vector, size_t row)
{
    struct tfs_slice text = vector->bytes[row];
    enum tfs_quoting quoting = tfs_csv_quoting(text, out);
    if (quoting == TFS_UNQUOTED)
        return out + text.size;
    if (quoting == TFS_QUOTED_WITH_QUOTES)
        return tfs_csv_print_quoted(out, text);
    *out++ = '"';
    for (size_t at = 0; at < text.size; at += TFS_PRINT_SPILL_BYTES)
        memcpy(out + at, text.data + at, TFS_PRINT_SPILL_BYTES);
    out[text.size] = '"';
    return out + text.size + 1;
}

static inline char *print_binary(char *out, const struct tfs_vector *vector, size_t row)
{
    struct tfs_slice bytes = vector->bytes[row];
    if (!tfs_csv_binary_needs_quotes(bytes))
        return tfs_print_binary(out, bytes);
    *out++ = '"';
    for (size_t i = 0; i < bytes.size; i++) {
        out = tfs_print_binary(out, (struct tfs_slice){bytes.data + i, 1});
        if (bytes.data[i] == '"')
            *out++ = '"';
    }
    *out++ = '"';
    return out;
}

/* Inlined, so that each type gets a loop of its own. The vector is a copy, so that the compiler
 * need not read it again after every byte that is written. */
static inline __attribute__((always_inline)) void
print_each(struct tfs_vector vector, size_t start, size_t count, char **ends,
           char *(*print)(char *out, const struct tfs_vector *vector, size_t row))
{
    for (size_t i = 0; i < count; i++) {
        char *out = ends[i];
        if (vector.states[start + i] == TFS_SET)
            out = print(out, &vector, start + i);
        *out = ',';
        ends[i] = out + 1;
    }
}

void tfs_csv_print_column(const struct tfs_vector *vector, size_t start, size_t count, char **ends)
{
    struct tfs_type type = vector->type;
    if (type.kind == TFS_TEXT)
        print_each(*vector, start, count, ends, print_text);
    else if (type.kind == TFS_BINARY)
        print_each(*vector, start, count, ends, print_binary);
    else if (type.kind == TFS_BOOLEAN)
        print_each(*vector, start, count, ends, print_boolean);
    else if (type.kind == TFS_DATE)
        print_each(*vector, start, count, ends, print_date);
    else if (!tfs_type_is_number(type) || tfs_type_storage(type) != TFS_STORE_INTEGER)
        print_each(*vector, start, count, ends, print_any);
    else if (type.scale == 0)
        print_each(*vector, start, count, ends, print_integer);
    else
        print_each(*vector, start, count, ends, print_decimal);
}
