#include "column/text.h"
#include "column/text/clean.h"
#include "format/print/field.h"
#include "format/print/printer.h"
#include "support/csv.h"
#include "support/unit.h"

#include <math.h>
#include <stdlib.h>

#define BOM "\xEF\xBB\xBF"

static struct tfs_batch *make_batch(const struct tfs_schema *schema, size_t rows)
{
    struct tfs_error error;
    struct tfs_batch *batch;
    OK(tfs_batch_create(schema->columns, schema->column_count, rows,
                        TFS_WITH_OPERATIONS | TFS_WITH_LINES, &batch, &error));
    batch->rows = rows;
    memset(batch->operations, TFS_INSERT, rows);
    return batch;
}

/* Also checks that measuring the rows gives the size of writing them. */
static void write_in(const struct tfs_style *style, const char *const *names, bool with_operations,
                     const struct tfs_batch *batch, size_t cut, struct tfs_buffer *out)
{
    struct tfs_error error;
    struct tfs_printer *writer;
    OK(tfs_printer_create(style, names, batch->vector_count, with_operations, &writer, &error));
    tfs_print_header(writer, out);
    size_t bounds[] = {0, cut, batch->rows};
    for (size_t i = 0; i < 2; i++) {
        size_t before = out->size;
        size_t count = bounds[i + 1] - bounds[i];
        OK(tfs_print_rows(writer, batch, bounds[i], count, out, &error));
        uint64_t measured;
        OK(tfs_measure_rows(writer, batch, bounds[i], count, &measured, &error));
        assert_int_equal(out->size - before, measured);
    }
    tfs_buffer_printf(out, "%s", "");
    tfs_printer_destroy(writer);
}

static void write_all(const char *const *names, bool with_operations, const struct tfs_batch *batch,
                      size_t cut, struct tfs_buffer *out)
{
    write_in(&tfs_rfc_4180, names, with_operations, batch, cut, out);
}

/* Naming the syntax's own NULL changes no text, but sends every field down the plain path. */
static void expect_twins_to_agree(const char *const *names, bool with_operations,
                                  const struct tfs_batch *batch)
{
    for (enum tfs_syntax syntax = TFS_SYNTAX_TSV; syntax <= TFS_SYNTAX_JSONL; syntax++) {
        struct tfs_style style = {.syntax = syntax};
        struct tfs_buffer quick = {0};
        struct tfs_buffer plain = {0};
        write_in(&style, names, with_operations, batch, batch->rows / 2, &quick);
        style.null_text = tfs_style_null(&style);
        write_in(&style, names, with_operations, batch, 0, &plain);
        assert_string_equal(quick.data, plain.data);
        tfs_buffer_destroy(&quick);
        tfs_buffer_destroy(&plain);
    }
}

/* The text, under the first of its lines as the header, reads as the batch. */
static void expect_to_read_back(const struct tfs_schema *schema, struct tfs_batch *batch,
                                const struct tfs_buffer *text, uint64_t seed)
{
    uint64_t line = 2;
    for (size_t row = 0; row < batch->rows; row++) {
        batch->lines[row] = line++;
        for (size_t i = 0; i < batch->vector_count; i++) {
            if (batch->vectors[i].type.kind != TFS_TEXT)
                continue;
            struct tfs_slice value = batch->vectors[i].bytes[row];
            for (size_t at = 0; at < value.size; at++)
                line += value.data[at] == '\n' || value.data[at] == '\r';
        }
    }
    struct tfs_error error;
    struct tfs_buffer written = {0};
    struct tfs_buffer read = {0};
    struct tfs_csv_layout layout = csv_layout(schema);
    layout.header = (struct tfs_slice){text->data, strcspn(text->data, "\n")};
    csv_describe(batch, &written);
    tfs_buffer_put_u8(&written, 0);
    OK(csv_read_all(&layout, tfs_buffer_slice(text), seed, &read, &error));
    assert_string_equal(read.data, written.data);
    tfs_buffer_destroy(&written);
    tfs_buffer_destroy(&read);
}

struct example {
    uint8_t second_kind; /* the first column is text */
    const char *names[2];
    const char *values[2];
    const char *expected;
};

static void expect_written(const struct example *example, enum tfs_operation operation)
{
    struct tfs_error error;
    struct tfs_type types[] = {{.kind = TFS_TEXT}, {.kind = example->second_kind}};
    const struct tfs_schema *schema = csv_schema(types, 2);
    struct tfs_batch *batch = make_batch(schema, 1);
    for (size_t i = 0; i < 2; i++) {
        struct tfs_datum datum = {.value.wide = 0,
                                  .state = example->values[i] ? TFS_SET : TFS_NULL};
        if (datum.state == TFS_SET) {
            struct tfs_slice text = tfs_slice_of(example->values[i]);
            assert_true(tfs_arena_keep(&batch->arena, &text));
            OK(tfs_value_parse(types[i], text, &batch->arena, &datum.value, &error));
        }
        tfs_vector_put(&batch->vectors[i], 0, datum);
    }
    struct tfs_buffer text = {0};
    batch->operations[0] = operation;
    write_all(example->names, operation != TFS_INSERT, batch, 0, &text);
    assert_string_equal(text.data, example->expected);
    if (operation == TFS_INSERT)
        expect_to_read_back(schema, batch, &text, 0);
    tfs_buffer_destroy(&text);
    tfs_batch_destroy(batch);
    tfs_schema_release(schema);
}

TEST(only_what_needs_quotes_gets_them)
{
    static const struct example examples[] = {
        {TFS_TEXT, {"a", "b"}, {" x;'\t\\", NULL}, "a,b\n x;'\t\\,\n"},
        {TFS_TEXT, {"a", "b"}, {"", "5\" disk"}, "a,b\n\"\",\"5\"\" disk\"\n"},
        {TFS_TEXT, {"a,", "\""}, {"x,y", "x\ry"}, "\"a,\",\"\"\"\"\n\"x,y\",\"x\ry\"\n"},
        {TFS_BINARY, {"a", "b"}, {"x", "\\x0a\\x5c"}, "a,b\nx,\\x0A\\x5C\n"},
        {TFS_BINARY, {"a", "b"}, {"x", "\"\\xff"}, "a,b\nx,\"\"\"\\xFF\"\n"},
        {TFS_BINARY, {"a", "b"}, {"x", ""}, "a,b\nx,\"\"\n"},
    };
    for (size_t i = 0; i < TFS_COUNT(examples); i++)
        expect_written(&examples[i], TFS_INSERT);
    expect_written(&(struct example){TFS_TEXT, {"a", "b"}, {"a", "b"}, "_op,a,b\nupsert,a,b\n"},
                   TFS_UPSERT);
}

TEST(a_row_that_looks_like_the_header_is_not_lost)
{
    static const struct example examples[] = {
        {TFS_TEXT, {"a", "b"}, {"a", "b"}, "a,b\n\"a\",b\n"},
        {TFS_TEXT, {"a", "b"}, {"a", "B"}, "a,b\n\"a\",B\n"},
        {TFS_TEXT, {"a", "b"}, {"a", "c"}, "a,b\na,c\n"},
        {TFS_TEXT, {"a", "b"}, {BOM "a", "b"}, "a,b\n\"" BOM "a\",b\n"},
        {TFS_INT, {"a,", "2026"}, {"a,", "2026"}, "\"a,\",2026\n\"a,\",\"2026\"\n"},
        {TFS_INT, {"a", "07"}, {"a", "7"}, "a,07\na,7\n"},
        {TFS_BINARY, {"a", "b\\xFF"}, {"a", "b\\xff"}, "a,b\\xFF\n\"a\",b\\xFF\n"},
        {TFS_TEXT, {"a,", "b,"}, {"a,", "b,"}, "\"a,\",\"b,\"\n\"a,\",\"b,\" \n"},
    };
    for (size_t i = 0; i < TFS_COUNT(examples); i++)
        expect_written(&examples[i], TFS_INSERT);
}

static struct tfs_slice invent_bytes(bool binary, struct tfs_arena *arena, uint64_t *seed)
{
    static const char *const parts[] = {"a", "b", "word", " ", "é", ",", "\n", "\rx", BOM, "\""};
    size_t count =
        unit_below(seed, unit_below(seed, 2000) == 0 ? 100000 : 1 << unit_below(seed, 6));
    size_t choices = 1 + unit_below(seed, TFS_COUNT(parts));
    char *start = tfs_arena_bytes(arena, count * 4 + 1);
    assert_non_null(start);
    char *end = start;
    for (size_t i = 0; i < count; i++) {
        if (binary)
            *end++ = (char)unit_random(seed);
        else
            end = stpcpy(end, parts[unit_below(seed, choices)]);
    }
    *end = ','; /* what lies past a value must not matter */
    return (struct tfs_slice){start, (size_t)(end - start)};
}

/* Of any length, and often next to a power of ten. */
static tfs_int128 invent_number(struct tfs_type type, uint64_t *seed)
{
    tfs_uint128 bits = (tfs_uint128)unit_random(seed) << 64 | unit_random(seed);
    tfs_uint128 magnitude = bits % 2 ? bits >> unit_below(seed, 128)
                                     : tfs_wide_power_of_ten(unit_below(seed, 39)) - bits / 2 % 2;
    tfs_int128 value = (tfs_int128)(magnitude % (tfs_number_limit(type) + 1));
    return unit_below(seed, 2) ? value : -value;
}

static union tfs_value invent_value(struct tfs_type type, struct tfs_arena *arena, uint64_t *seed)
{
    static const double specials[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, 1e-4, 1e9, 1e15};
    int64_t day = TFS_FIRST_DAY + (int64_t)unit_below(seed, TFS_LAST_DAY - TFS_FIRST_DAY + 1);
    int64_t unit = (int64_t)tfs_powers_of_ten[unit_below(seed, 9)];
    union tfs_value value = {.integer = (int64_t)unit_random(seed)};
    switch (type.kind) {
    case TFS_BOOLEAN:
        return (union tfs_value){.integer = value.integer & 1};
    case TFS_FLOAT:
    case TFS_DOUBLE:
        if (day % 3 == 0)
            value.real = (double)(value.integer >> unit_below(seed, 64)) / (double)unit;
        else if (day % 7 == 0)
            value.real = specials[unit_below(seed, TFS_COUNT(specials))];
        return (union tfs_value){.real = type.kind == TFS_FLOAT ? (float)value.real : value.real};
    case TFS_DATE:
        return (union tfs_value){.integer = day};
    case TFS_TIMESTAMP:
    case TFS_TIMESTAMPTZ:
        value.integer = day * TFS_DAY_US + (int64_t)unit_below(seed, TFS_DAY_US) / unit * unit;
        return value;
    case TFS_TEXT:
    case TFS_BINARY:
        return (union tfs_value){.bytes = invent_bytes(type.kind == TFS_BINARY, arena, seed)};
    default:
        if (tfs_type_storage(type) == TFS_STORE_WIDE)
            return (union tfs_value){.wide = invent_number(type, seed)};
        return (union tfs_value){.integer = (int64_t)invent_number(type, seed)};
    }
}

static struct tfs_type invent_type(uint64_t *seed)
{
    uint64_t kind = 1 + unit_below(seed, TFS_BINARY + 3);
    if (kind != TFS_DECIMAL && kind <= TFS_BINARY)
        return (struct tfs_type){.kind = (uint8_t)kind};
    uint8_t precision = (uint8_t)(1 + unit_below(seed, TFS_MAX_DECIMAL_DIGITS));
    return (struct tfs_type){TFS_DECIMAL, precision, (uint8_t)unit_below(seed, precision + 1), 0};
}

TEST(any_table_is_measured_exactly_and_reads_back_equal)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    for (uint64_t seed = 1, round = 0; round < 400; round++) {
        struct tfs_type types[TFS_COUNT(names)];
        size_t count = 1 + unit_below(&seed, TFS_COUNT(names));
        for (size_t i = 0; i < count; i++)
            types[i] = invent_type(&seed);
        const struct tfs_schema *schema = csv_schema(types, count);
        struct tfs_batch *batch = make_batch(schema, 1 + unit_below(&seed, 400));
        for (size_t i = 0; i < count; i++) {
            bool gaps = i > 0 && unit_below(&seed, 2);
            for (size_t row = 0; row < batch->rows; row++) {
                struct tfs_datum datum = {.value.wide = 0, .state = TFS_NULL};
                if (!gaps || unit_below(&seed, 4) != 0)
                    datum =
                        (struct tfs_datum){invent_value(types[i], &batch->arena, &seed), TFS_SET};
                tfs_vector_put(&batch->vectors[i], row, datum);
            }
        }
        struct tfs_buffer text = {0};
        write_all(names, false, batch, unit_below(&seed, batch->rows), &text);
        expect_to_read_back(schema, batch, &text, seed);
        expect_twins_to_agree(names, round % 3 == 0, batch);
        tfs_buffer_destroy(&text);
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
    }
}

/* Every length around the vector sizes, with each notable byte at each place or just past the end.
 */
TEST(vector_and_portable_text_equal_the_plain_field)
{
    enum {
        LONGEST = 70
    };
    static const char notable[] = ",\"\n\r\xEF\x2A\xAC\x01";
    static const char *const names[] = {"name"};
    const struct tfs_schema *schema = csv_schema(&(struct tfs_type){.kind = TFS_TEXT}, 1);
    for (size_t size = 0; size <= LONGEST; size++) {
        struct tfs_batch *batch = make_batch(schema, (size + 1) * strlen(notable));
        struct tfs_buffer expected = {0};
        tfs_buffer_printf(&expected, "name\n");
        for (size_t row = 0; row < batch->rows; row++) {
            char *text = memset(tfs_arena_bytes(&batch->arena, size + 1), 'x', size + 1);
            text[row % (size + 1)] = notable[row / (size + 1)];
            batch->vectors[0].bytes[row] = (struct tfs_slice){text, size};
            char field[2 * LONGEST + 2 + TFS_SLACK_BYTES];
            char *end =
                tfs_print_text_field(field, &tfs_rfc_4180, batch->vectors[0].bytes[row], false);
            tfs_buffer_printf(&expected, "%.*s\n", (int)(end - field), field);
        }
        for (int portable = 0; portable < 2; portable++) {
            struct tfs_buffer text = {0};
            setenv("TABLETFS_PORTABLE", portable ? "1" : "0", true);
            write_all(names, false, batch, 0, &text);
            assert_string_equal(text.data, expected.data);
            tfs_buffer_destroy(&text);
        }
        tfs_buffer_destroy(&expected);
        tfs_batch_destroy(batch);
    }
    unsetenv("TABLETFS_PORTABLE");
    tfs_schema_release(schema);
}

/* Every byte at each place of a value that is otherwise plain, or just past its end. */
TEST(vector_binary_equals_the_plain_field)
{
    static const size_t sizes[] = {0, 1, 15, 16, 17, 33};
    static const char *const names[] = {"name"};
    const struct tfs_schema *schema = csv_schema(&(struct tfs_type){.kind = TFS_BINARY}, 1);
    for (const size_t *size = sizes; size < sizes + TFS_COUNT(sizes); size++) {
        struct tfs_batch *batch = make_batch(schema, (*size + 1) * 256);
        struct tfs_buffer expected = {0};
        struct tfs_buffer text = {0};
        tfs_buffer_printf(&expected, "name\n");
        for (size_t row = 0; row < batch->rows; row++) {
            char *bytes = memset(tfs_arena_bytes(&batch->arena, *size + 1), 'x', *size + 1);
            bytes[row / 256] = (char)row;
            union tfs_value value = {.bytes = {bytes, *size}};
            batch->vectors[0].bytes[row] = value.bytes;
            char field[64];
            char *end = tfs_print_field(field, &tfs_rfc_4180, batch->vectors[0].type, value);
            tfs_buffer_printf(&expected, "%.*s\n", (int)(end - field), field);
        }
        write_all(names, false, batch, 0, &text);
        assert_string_equal(text.data, expected.data);
        expect_twins_to_agree(names, false, batch);
        tfs_buffer_destroy(&text);
        tfs_buffer_destroy(&expected);
        tfs_batch_destroy(batch);
    }
    tfs_schema_release(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_needs_quotes_gets_them),
        cmocka_unit_test(a_row_that_looks_like_the_header_is_not_lost),
        cmocka_unit_test(any_table_is_measured_exactly_and_reads_back_equal),
        cmocka_unit_test(vector_and_portable_text_equal_the_plain_field),
        cmocka_unit_test(vector_binary_equals_the_plain_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
