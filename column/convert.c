#include "column/convert.h"

#include "column/text.h"

#include <float.h>

#define DAY_US (TFS_SECOND_US * 60 * 60 * 24)

static bool is_integer(struct tfs_type type)
{
    return type.kind >= TFS_TINYINT && type.kind <= TFS_BIGINT;
}

static bool is_exact(struct tfs_type type)
{
    return is_integer(type) || type.kind == TFS_DECIMAL;
}

static bool is_time(struct tfs_type type)
{
    return type.kind >= TFS_DATE && type.kind <= TFS_TIMESTAMPTZ;
}

/* The most that an exact number has before its point. */
static int whole_digits(struct tfs_type type)
{
    static const int digits[] = {
        [TFS_TINYINT] = 3, [TFS_SMALLINT] = 5, [TFS_INT] = 10, [TFS_BIGINT] = 19};
    return is_integer(type) ? digits[type.kind] : type.precision - type.scale;
}

bool tfs_type_widens(struct tfs_type from, struct tfs_type to)
{
    if (tfs_type_equal(from, to))
        return false;
    if (to.kind == TFS_TEXT)
        return to.max_characters == 0 ||
               (from.max_characters != 0 && from.max_characters < to.max_characters);
    if ((is_integer(from) && is_integer(to)) || (is_time(from) && is_time(to)))
        return from.kind < to.kind;
    if (!is_exact(from))
        return from.kind == TFS_FLOAT && to.kind == TFS_DOUBLE;
    if (is_exact(to))
        return from.scale <= to.scale && whole_digits(from) + is_integer(to) <= whole_digits(to);
    int digits = whole_digits(from) + from.scale;
    return (to.kind == TFS_FLOAT && digits <= FLT_DIG && from.scale == 0) ||
           (to.kind == TFS_DOUBLE && digits <= DBL_DIG);
}

bool tfs_column_widens(const struct tfs_column *column, struct tfs_type to)
{
    return tfs_type_widens(column->type, to) &&
           (!column->in_key || (is_integer(column->type) && is_integer(to)));
}

size_t tfs_column_typing(const struct tfs_column *column, struct tfs_type type)
{
    for (size_t i = 0; i < column->typing_count; i++)
        if (tfs_type_equal(column->typings[i].type, type))
            return i;
    return column->typing_count == 0 && tfs_type_equal(column->type, type) ? 0 : SIZE_MAX;
}

static tfs_int128 power_of_ten(int exponent)
{
    tfs_int128 power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* An exact number's digits, at the scale of `to`. */
static tfs_int128 rescale(struct tfs_type from, struct tfs_type to, union tfs_value value)
{
    if (tfs_type_storage(from) == TFS_STORE_REAL) {
        double scaled = value.real * (double)power_of_ten(to.scale);
        bool fits = scaled > -0x1p62 && scaled < 0x1p62;
        return fits ? (int64_t)(scaled + (scaled < 0 ? -0.5 : 0.5)) : 0;
    }
    tfs_int128 digits = tfs_type_storage(from) == TFS_STORE_WIDE ? value.wide : value.integer;
    return to.scale >= from.scale ? digits * power_of_ten(to.scale - from.scale)
                                  : digits / power_of_ten(from.scale - to.scale);
}

static union tfs_value convert_number(struct tfs_type from, struct tfs_type to,
                                      union tfs_value value)
{
    union tfs_value result = {.wide = 0};
    if (tfs_type_storage(to) == TFS_STORE_WIDE)
        result.wide = rescale(from, to, value);
    else if (is_exact(to))
        result.integer = (int64_t)rescale(from, to, value);
    else if (is_exact(from))
        result.real = (double)value.integer / (double)power_of_ten(from.scale);
    else
        result.real = value.real;
    return result;
}

static bool print_value(struct tfs_type from, struct tfs_datum *datum, struct tfs_arena *arena)
{
    struct tfs_buffer text = {0};
    tfs_value_format(&text, from, datum->value);
    datum->value.bytes = tfs_buffer_slice(&text);
    bool kept = !text.failed && tfs_arena_keep(arena, &datum->value.bytes);
    tfs_buffer_destroy(&text);
    return kept;
}

static bool parse_value(struct tfs_type to, struct tfs_datum *datum, struct tfs_arena *arena)
{
    struct tfs_error cause;
    struct tfs_slice text = datum->value.bytes;
    datum->value.wide = 0;
    if (!tfs_arena_keep(arena, &text))
        return false;
    int code = tfs_value_parse(to, text, arena, &datum->value, &cause);
    if (code != 0)
        *datum = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
    return code != ENOMEM;
}

static bool step(struct tfs_type from, struct tfs_type to, struct tfs_datum *datum,
                 struct tfs_arena *arena)
{
    if (datum->state != TFS_SET || (from.kind == TFS_TEXT && to.kind == TFS_TEXT))
        return true;
    if (to.kind == TFS_TEXT)
        return print_value(from, datum, arena);
    if (from.kind == TFS_TEXT)
        return parse_value(to, datum, arena);
    if (from.kind == TFS_DATE)
        datum->value.integer *= DAY_US;
    else if (to.kind == TFS_DATE)
        datum->value.integer /= DAY_US;
    else if (!is_time(to))
        datum->value = convert_number(from, to, datum->value);
    return true;
}

bool tfs_column_convert(const struct tfs_column *column, size_t typing, struct tfs_datum *datum,
                        struct tfs_arena *arena)
{
    size_t wanted = tfs_column_typing(column, column->type);
    while (typing != wanted && TFS_MAX(typing, wanted) < column->typing_count) {
        size_t next = typing < wanted ? typing + 1 : typing - 1;
        if (!step(column->typings[typing].type, column->typings[next].type, datum, arena))
            return false;
        typing = next;
    }
    return true;
}
