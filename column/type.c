#include "column/type.h"

#include <math.h>
#include <stdio.h>

static const struct {
    const char *name;
    bool is_number;
    int64_t largest; /* of an integer type */
} kinds[] = {
    [TFS_BOOLEAN] = {"boolean", false, 0},
    [TFS_TINYINT] = {"tinyint", true, INT8_MAX},
    [TFS_SMALLINT] = {"smallint", true, INT16_MAX},
    [TFS_INT] = {"int", true, INT32_MAX},
    [TFS_BIGINT] = {"bigint", true, INT64_MAX},
    [TFS_FLOAT] = {"float", true, 0},
    [TFS_DOUBLE] = {"double", true, 0},
    [TFS_DECIMAL] = {"decimal", true, 0},
    [TFS_DATE] = {"date", false, 0},
    [TFS_TIMESTAMP] = {"timestamp", false, 0},
    [TFS_TIMESTAMPTZ] = {"timestamptz", false, 0},
    [TFS_TEXT] = {"text", false, 0},
    [TFS_BINARY] = {"binary", false, 0},
};

struct tfs_type_name tfs_type_name(struct tfs_type type)
{
    struct tfs_type_name name;
    if (type.kind == TFS_DECIMAL)
        snprintf(name.text, sizeof name.text, "decimal(%u,%u)", type.precision, type.scale);
    else if (type.max_characters != 0)
        snprintf(name.text, sizeof name.text, "varchar(%u)", type.max_characters);
    else
        snprintf(name.text, sizeof name.text, "%s", kinds[type.kind].name);
    return name;
}

bool tfs_type_equal(struct tfs_type a, struct tfs_type b)
{
    return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale &&
           a.max_characters == b.max_characters;
}

bool tfs_type_is_number(struct tfs_type type)
{
    return kinds[type.kind].is_number;
}

bool tfs_type_is_valid(struct tfs_type type)
{
    if (type.kind < TFS_BOOLEAN || type.kind >= TFS_COUNT(kinds))
        return false;
    if (type.max_characters > (type.kind == TFS_TEXT ? TFS_MAX_VALUE_BYTES : 0))
        return false;
    if (type.kind != TFS_DECIMAL)
        return type.precision == 0 && type.scale == 0;
    return type.precision >= 1 && type.precision <= TFS_MAX_DECIMAL_DIGITS &&
           type.scale <= type.precision;
}

void tfs_type_encode(struct tfs_buffer *out, struct tfs_type type)
{
    tfs_buffer_put_u8(out, type.kind);
    if (type.kind == TFS_DECIMAL) {
        tfs_buffer_put_u8(out, type.precision);
        tfs_buffer_put_u8(out, type.scale);
    } else if (type.kind == TFS_TEXT) {
        tfs_buffer_put_varint(out, type.max_characters);
    }
}

struct tfs_type tfs_type_decode(struct tfs_cursor *cursor)
{
    struct tfs_type type = {.kind = tfs_cursor_u8(cursor)};
    if (type.kind == TFS_DECIMAL) {
        type.precision = tfs_cursor_u8(cursor);
        type.scale = tfs_cursor_u8(cursor);
    } else if (type.kind == TFS_TEXT) {
        uint64_t characters = tfs_cursor_varint(cursor);
        type.max_characters = (uint32_t)TFS_MIN(characters, UINT32_MAX);
    }
    cursor->failed |= !tfs_type_is_valid(type);
    /* A caller may use the type before it checks the cursor. */
    return cursor->failed ? (struct tfs_type){.kind = TFS_BOOLEAN} : type;
}

static int compare_reals(double a, double b)
{
    if (isnan(a) || isnan(b))
        return (isnan(a) != 0) - (isnan(b) != 0);
    return TFS_ORDER(a, b);
}

int tfs_value_compare(enum tfs_storage storage, union tfs_value a, union tfs_value b)
{
    switch (storage) {
    case TFS_STORE_INTEGER:
        return TFS_ORDER(a.integer, b.integer);
    case TFS_STORE_REAL:
        return compare_reals(a.real, b.real);
    case TFS_STORE_WIDE:
        return TFS_ORDER(a.wide, b.wide);
    default:
        return tfs_slice_compare(a.bytes, b.bytes);
    }
}

bool tfs_datum_identical(enum tfs_storage storage, struct tfs_datum a, struct tfs_datum b)
{
    if (a.state != TFS_SET || b.state != TFS_SET)
        return a.state == b.state;
    if (storage == TFS_STORE_REAL)
        return a.value.integer == b.value.integer;
    return tfs_value_compare(storage, a.value, b.value) == 0;
}

static bool fits_digits(tfs_int128 value, unsigned digits)
{
    tfs_int128 bound = 1;
    for (unsigned i = 0; i < digits; i++)
        bound *= 10;
    return value > -bound && value < bound;
}

bool tfs_value_add(struct tfs_type type, union tfs_value a, union tfs_value b, union tfs_value *sum)
{
    sum->wide = 0;
    enum tfs_storage storage = tfs_type_storage(type);
    if (storage == TFS_STORE_REAL) {
        sum->real = type.kind == TFS_FLOAT ? (float)a.real + (float)b.real : a.real + b.real;
        return isfinite(sum->real) || !isfinite(a.real) || !isfinite(b.real);
    }
    if (storage == TFS_STORE_WIDE)
        return !__builtin_add_overflow(a.wide, b.wide, &sum->wide) &&
               fits_digits(sum->wide, type.precision);
    if (__builtin_add_overflow(a.integer, b.integer, &sum->integer))
        return false;
    if (type.kind == TFS_DECIMAL)
        return fits_digits(sum->integer, type.precision);
    int64_t largest = kinds[type.kind].largest;
    return sum->integer >= -largest - 1 && sum->integer <= largest;
}

void tfs_value_encode(struct tfs_buffer *out, enum tfs_storage storage, union tfs_value value)
{
    if (storage == TFS_STORE_INTEGER)
        tfs_buffer_put_signed(out, value.integer);
    else if (storage == TFS_STORE_BYTES)
        tfs_buffer_put_slice(out, value.bytes);
    else
        tfs_buffer_put(out, &value, tfs_storage_bytes(storage));
}

union tfs_value tfs_value_decode(struct tfs_cursor *cursor, enum tfs_storage storage)
{
    union tfs_value value = {.wide = 0};
    if (storage == TFS_STORE_INTEGER)
        value.integer = tfs_cursor_signed(cursor);
    else if (storage == TFS_STORE_BYTES)
        value.bytes = tfs_cursor_slice(cursor);
    else
        tfs_cursor_copy(cursor, &value, tfs_storage_bytes(storage));
    return value;
}
