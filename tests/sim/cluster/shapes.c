#include "column/key.h"
#include "column/wide.h"
#include "sim/cluster/shape.h"
#include "sim/env/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ID,
    N,
    NOTE,
    OWN_COLUMNS,
    OWN_FAMILIES = 2,
    MAX_TEXT_BYTES = 256
};

/* The serial, then letters that follow from it and the key. */
static struct tfs_slice make_note(uint32_t serial, size_t key, char *note)
{
    size_t size = (size_t)sprintf(note, "%u:", serial);
    size_t end = size + (serial % 8 == 0 ? 200 : serial % 13);
    for (uint32_t bits = serial * KEY_COUNT + (uint32_t)key; size < end; size++)
        note[size] = (char)('a' + ((bits = bits * 1664525 + 1013904223) >> 28));
    return (struct tfs_slice){note, size};
}

static int64_t leading_number(struct tfs_slice text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.size && text.data[i] != ':'; i++)
        number = number * 10 + (text.data[i] - '0');
    return number;
}

static uint32_t read_note(struct tfs_slice note, size_t key)
{
    char text[MAX_TEXT_BYTES];
    uint32_t serial = (uint32_t)leading_number(note);
    if (!tfs_slice_equal(note, make_note(serial, key, text)))
        sim_fail("key %zu has a note that was never written", key);
    return serial;
}

/* These put a value in the piece's last row. */

static void put_integer(struct tfs_batch *piece, size_t column, int64_t value)
{
    tfs_vector_put(&piece->vectors[column], piece->rows - 1,
                   (struct tfs_datum){.value.integer = value});
}

static void put_bytes(struct tfs_batch *piece, size_t column, struct tfs_slice bytes)
{
    if (!tfs_arena_keep(&piece->arena, &bytes))
        sim_fail("the simulation is out of memory");
    tfs_vector_put(&piece->vectors[column], piece->rows - 1,
                   (struct tfs_datum){.value.bytes = bytes});
}

static struct tfs_predicate compare(const struct tfs_column *column, enum tfs_comparison comparison,
                                    union tfs_value value, struct tfs_arena *arena)
{
    union tfs_value *kept = TFS_ARENA_NEW(arena, union tfs_value, 1);
    if (kept == NULL || (column->type.kind == TFS_BINARY && !tfs_arena_keep(arena, &value.bytes)))
        sim_fail("the simulation is out of memory");
    *kept = value;
    return (struct tfs_predicate){column->id, column->type, comparison, 1, kept};
}

static struct row *row_of(struct rows *rows, int64_t key)
{
    if (key < 0 || key >= KEY_COUNT)
        sim_fail("a read gives the key %" PRId64 ", which was never written", key);
    return &rows->of[key];
}

/* A typed table is (id, n, note), and its extras show their defaults. */

static void put_typed(struct tfs_batch *piece, const struct batch *batch, size_t index)
{
    char text[MAX_TEXT_BYTES];
    struct line line = batch->lines[index];
    piece->operations[piece->rows++] = line.operation;
    put_integer(piece, ID, line.key);
    if (line.operation != TFS_DELETE)
        put_integer(piece, N, batch_n(batch, index));
    if (line.has_note)
        put_bytes(piece, NOTE, make_note(batch->serial, line.key, text));
}

static uint32_t extra_column(const struct tfs_schema *schema, size_t index)
{
    return OWN_COLUMNS + index < schema->column_count
               ? (uint32_t)strtoul(schema->columns[OWN_COLUMNS + index].name + 1, NULL, 10)
               : 0;
}

static void take_typed(const struct tfs_batch *batch, size_t at, const struct tfs_schema *schema,
                       struct rows *rows)
{
    const struct tfs_vector *vectors = batch->vectors;
    int64_t key = vectors[ID].integers[at];
    struct row *row = row_of(rows, key);
    if (row->exists)
        sim_fail("a read gives key %" PRId64 " twice", key);
    *row = (struct row){vectors[N].integers[at], 0, true};
    if (vectors[NOTE].states[at] == TFS_SET)
        row->note = read_note(vectors[NOTE].bytes[at], (size_t)key);
    for (size_t i = OWN_COLUMNS; i < schema->visible_count; i++) {
        if (vectors[i].integers[at] != schema->columns[i].default_value.value.integer)
            sim_fail("key %" PRId64 " lacks the default of %s", key, schema->columns[i].name);
    }
}

static void bound_typed(const struct tfs_schema *schema, size_t key, struct tfs_buffer *bounds)
{
    for (size_t i = 0; i < 2; i++)
        tfs_key_encode(schema, &(union tfs_value){.integer = (int64_t)key}, &bounds[i]);
    tfs_buffer_put_u8(&bounds[1], 0);
}

static size_t where_typed(const struct tfs_schema *schema, struct where where,
                          struct tfs_arena *arena, struct tfs_predicate *predicates)
{
    const struct tfs_column *columns = schema->columns;
    union tfs_value values[] = {{.integer = (int64_t)where.first},
                                {.integer = (int64_t)where.end},
                                {.integer = where.least_n}};
    predicates[0] = compare(&columns[ID], TFS_AT_LEAST, values[0], arena);
    predicates[1] = compare(&columns[ID], TFS_LESS, values[1], arena);
    predicates[2] = compare(&columns[N], TFS_AT_LEAST, values[2], arena);
    return 3;
}

static void alter_typed(struct tfs_buffer *out, struct alter alter)
{
    tfs_buffer_printf(out, "%s COLUMN c%u", alter.drops ? "DROP" : "ADD", alter.extra);
    if (!alter.drops)
        tfs_buffer_printf(out, " bigint DEFAULT %u", alter.extra);
}

const struct shape typed_shape = {
    "(id bigint PRIMARY KEY, n bigint, note text)",
    "id",
    "PARTITION VALUES < 64, PARTITION 64 <= VALUES < 128, PARTITION 128 <= VALUES < 192",
    put_typed,
    take_typed,
    bound_typed,
    where_typed,
    alter_typed,
    extra_column,
};

/* A wide table's row has the cells a:n and b:note. All puts have one timestamp, far in the future,
 * so that the last to commit is the one that shows. */

static struct tfs_slice name_row(size_t key, char *text)
{
    return (struct tfs_slice){text, (size_t)sprintf(text, "%03zu", key)};
}

static void put_cell(struct tfs_batch *piece, struct line line, const char *column,
                     struct tfs_slice value)
{
    char text[MAX_TEXT_BYTES];
    piece->operations[piece->rows++] = line.operation;
    put_bytes(piece, TFS_WIDE_ROW, name_row(line.key, text));
    if (line.operation == TFS_DELETE)
        return;
    put_bytes(piece, TFS_WIDE_COLUMN, tfs_slice_of(column));
    put_bytes(piece, TFS_WIDE_VALUE, value);
    if (line.operation != TFS_INCREMENT)
        put_integer(piece, TFS_WIDE_TIMESTAMP, INT64_MAX / 2);
}

static void put_wide(struct tfs_batch *piece, const struct batch *batch, size_t index)
{
    char text[MAX_TEXT_BYTES];
    struct line line = batch->lines[index];
    sprintf(text, "%" PRId64, batch_n(batch, index));
    put_cell(piece, line, "a:n", tfs_slice_of(text));
    if (line.has_note)
        put_cell(piece, line, "b:note", make_note(batch->serial, line.key, text));
}

static void take_wide(const struct tfs_batch *batch, size_t at, const struct tfs_schema *schema,
                      struct rows *rows)
{
    (void)schema;
    int64_t key = leading_number(batch->vectors[TFS_WIDE_ROW].bytes[at]);
    struct tfs_slice value = batch->vectors[TFS_WIDE_VALUE].bytes[at];
    bool is_n = tfs_slice_equal(batch->vectors[TFS_WIDE_COLUMN].bytes[at], tfs_slice_of("a:n"));
    struct row *row = row_of(rows, key);
    if (is_n ? row->exists : row->note != 0)
        sim_fail("a read gives two versions of a cell of key %" PRId64, key);
    if (is_n)
        *row = (struct row){leading_number(value), row->note, true};
    else
        row->note = read_note(value, (size_t)key);
}

static void bound_wide(const struct tfs_schema *schema, size_t key, struct tfs_buffer *bounds)
{
    char text[MAX_TEXT_BYTES];
    (void)schema;
    for (size_t i = 0; i < 2; i++)
        tfs_wide_put_row(&bounds[i], name_row(key, text));
    tfs_wide_step_past(&bounds[1]);
}

/* Values are bytes here, so `least_n` must be 0. */
static size_t where_wide(const struct tfs_schema *schema, struct where where,
                         struct tfs_arena *arena, struct tfs_predicate *predicates)
{
    char text[MAX_TEXT_BYTES];
    const struct tfs_column *row = &schema->columns[TFS_WIDE_ROW];
    predicates[0] =
        compare(row, TFS_AT_LEAST, (union tfs_value){.bytes = name_row(where.first, text)}, arena);
    predicates[1] =
        compare(row, TFS_LESS, (union tfs_value){.bytes = name_row(where.end, text)}, arena);
    return 2;
}

static void alter_wide(struct tfs_buffer *out, struct alter alter)
{
    tfs_buffer_printf(out, "%s FAMILY c%u", alter.drops ? "DROP" : "ADD", alter.extra);
}

static uint32_t extra_family(const struct tfs_schema *schema, size_t index)
{
    return OWN_FAMILIES + index < schema->family_count
               ? (uint32_t)strtoul(schema->families[OWN_FAMILIES + index].name + 1, NULL, 10)
               : 0;
}

const struct shape wide_shape = {
    "(FAMILY a, FAMILY b)",
    "row",
    "PARTITION VALUES < '064', PARTITION '064' <= VALUES < '128', PARTITION '128' <= VALUES",
    put_wide,
    take_wide,
    bound_wide,
    where_wide,
    alter_wide,
    extra_family,
};
