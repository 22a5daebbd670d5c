#include "unit/cluster/support/draw.h"

#include "support/unit.h"

#include <stdio.h>

enum {
    MAX_KEY_COLUMNS = 3
};

static const struct tfs_type types[] = {
    {.kind = TFS_BOOLEAN},
    {.kind = TFS_TINYINT},
    {.kind = TFS_INT},
    {.kind = TFS_BIGINT},
    {.kind = TFS_FLOAT},
    {.kind = TFS_DOUBLE},
    {.kind = TFS_DECIMAL, .precision = 9, .scale = 2},
    {.kind = TFS_DECIMAL, .precision = 30, .scale = 4},
    {.kind = TFS_DATE},
    {.kind = TFS_TIMESTAMP},
    {.kind = TFS_TEXT},
    {.kind = TFS_BINARY},
};

bool draw_one_in(uint64_t *seed, uint64_t odds)
{
    return unit_below(seed, odds) == 0;
}

uint64_t draw_size(uint64_t *seed, uint64_t most)
{
    uint64_t bits = 64 - (uint64_t)__builtin_clzll(most);
    return 1 + unit_below(seed, ((most - 1) >> unit_below(seed, bits)) + 1);
}

/* Values that are prefixes of each other, need quotes, hold zeros, or spell the column's name. */
static struct tfs_slice draw_bytes(uint64_t *seed, const struct tfs_column *column,
                                   uint64_t variety, struct tfs_arena *arena)
{
    static const char letters[] = {'a', 'b', ',', '"', '\n', ' ', '\0', '\xff'};
    size_t size = draw_one_in(seed, 50) ? 300 : unit_below(seed, 64 - __builtin_clzll(variety));
    char *bytes = tfs_arena_bytes(arena, size + 1);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = letters[unit_below(seed, column->type.kind == TFS_TEXT ? 6 : 8)];
    struct tfs_slice name = tfs_slice_of(column->name);
    if (draw_one_in(seed, 30) && tfs_arena_keep(arena, &name))
        return name;
    return (struct tfs_slice){bytes, size};
}

struct tfs_datum draw_value(uint64_t *seed, const struct tfs_column *column, uint64_t variety,
                            struct tfs_arena *arena)
{
    struct tfs_datum datum = {.value.wide = 0};
    int64_t number = (int64_t)unit_below(seed, variety) - (int64_t)variety / 2;
    enum tfs_storage storage = tfs_type_storage(column->type);
    if (storage == TFS_STORE_BYTES)
        datum.value.bytes = draw_bytes(seed, column, variety, arena);
    else if (storage == TFS_STORE_REAL)
        datum.value.real = (double)number / 4;
    else if (storage == TFS_STORE_WIDE)
        datum.value.wide = number * ((tfs_int128)INT64_MAX + 2);
    else if (column->type.kind == TFS_BOOLEAN)
        datum.value.integer = number % 2 != 0;
    else
        datum.value.integer = column->type.kind == TFS_TINYINT ? number % 8 : number;
    return datum;
}

void draw_column(uint64_t *seed, size_t number, struct tfs_column *column, struct tfs_arena *arena)
{
    char name[24];
    snprintf(name, sizeof name, "c%zu", number);
    column->name = tfs_arena_string(arena, tfs_slice_of(name));
    column->type = types[unit_below(seed, TFS_COUNT(types))];
    column->compression = (enum tfs_compression)unit_below(seed, TFS_COMPRESSION_ZSTD + 1);
    column->not_null = draw_one_in(seed, 4);
    column->default_value.state = TFS_NULL;
    if (draw_one_in(seed, 3))
        column->default_value = draw_value(seed, column, 100, arena);
}

void draw_table(uint64_t *seed, struct draw_shape shape, struct model *model)
{
    static const struct {
        size_t count;
        uint32_t positions[MAX_KEY_COLUMNS];
        uint8_t kinds[MAX_KEY_COLUMNS];
    } keys[DRAW_KEY_SHAPES] = {
        [DRAW_INTEGER_KEY] = {1, {0}, {TFS_BIGINT}},
        [DRAW_TEXT_KEY] = {1, {1}, {TFS_TEXT}},
        [DRAW_COMPOSITE_KEY] = {3, {3, 0, 2}, {TFS_TINYINT, TFS_BINARY, TFS_INT}},
    };
    struct tfs_column *columns = model_allocate(&model->arena, shape.columns, sizeof *columns);
    for (size_t i = 0; i < shape.columns; i++)
        draw_column(seed, i, &columns[i], &model->arena);
    for (size_t i = 0; i < keys[shape.key].count; i++) {
        struct tfs_column *column = &columns[keys[shape.key].positions[i]];
        column->type = (struct tfs_type){.kind = keys[shape.key].kinds[i]};
        column->default_value = (struct tfs_datum){.state = TFS_NULL};
    }
    struct tfs_error error;
    OK(tfs_schema_create(columns, shape.columns, keys[shape.key].positions, keys[shape.key].count,
                         (struct tfs_table_settings){.history_us = shape.history_us},
                         &model->schema, &error));

    const struct tfs_schema *schema = model->schema;
    while (model->keys.count < shape.keys) {
        union tfs_value values[MAX_KEY_COLUMNS];
        for (size_t i = 0; i < schema->key_count; i++)
            values[i] =
                draw_value(seed, &schema->columns[schema->key[i]], 4 * shape.keys, &model->arena)
                    .value;
        model_key(model, values);
    }
}

struct drawing {
    uint64_t *seed;
    struct model *model;
    struct draw_wish wish;
    struct model_batch *batch;
    size_t first_key, key_count; /* the neighbourhood that the batch writes to */
    bool *named;                 /* the columns of its header */
    bool ragged;                 /* each line leaves out columns of its own */
};

static bool errs(const struct drawing *drawing)
{
    return drawing->wish.careless && draw_one_in(drawing->seed, drawing->wish.lines / 2 + 1);
}

static bool is_live(const struct drawing *drawing, const struct model_key *key)
{
    if (key->drawn_in == drawing->batch->number)
        return key->drawn_live;
    return !drawing->wish.replace && model_row(key, model_latest(drawing->model)) != NULL;
}

/* NULL if it finds none that suits the operation. */
static struct model_key *draw_key(const struct drawing *drawing, enum tfs_operation operation)
{
    enum {
        TRIES = 6
    };
    bool any = errs(drawing);
    bool may_repeat = drawing->wish.operation == 0 || any || draw_one_in(drawing->seed, 8);
    for (size_t try = 0; try < TRIES; try++) {
        size_t position = drawing->first_key + unit_below(drawing->seed, drawing->key_count);
        struct model_key *key = drawing->model->keys.items[position];
        if ((drawing->wish.keep_off != 0 && key->drawn_in == drawing->wish.keep_off) ||
            (key->drawn_in == drawing->batch->number && !may_repeat))
            continue;
        if (any || operation != (is_live(drawing, key) ? TFS_INSERT : TFS_UPDATE))
            return key;
    }
    return NULL;
}

static struct tfs_datum draw_extreme(uint64_t *seed, struct tfs_type type)
{
    struct tfs_datum datum = {.value.wide = 0};
    tfs_int128 value = draw_one_in(seed, 2) ? model_highest(type) : -model_highest(type);
    if (tfs_type_storage(type) == TFS_STORE_WIDE)
        datum.value.wide = value;
    else
        datum.value.integer = (int64_t)value;
    return datum;
}

static struct tfs_datum draw_field(const struct drawing *drawing, size_t position,
                                   enum tfs_operation operation, bool is_new)
{
    uint64_t *seed = drawing->seed;
    const struct tfs_column *column = &drawing->model->schema->columns[position];
    bool is_number = tfs_type_is_number(column->type);
    bool needed = is_new && column->not_null && column->default_value.state != TFS_SET;
    bool left_out = !drawing->named[position] || (drawing->ragged && draw_one_in(seed, 3));
    if ((operation == TFS_INCREMENT && !is_number) || (left_out && (!needed || errs(drawing))))
        return (struct tfs_datum){.state = TFS_ABSENT};
    bool errs_on_nulls = drawing->batch->number % 4 == 0;
    if (draw_one_in(seed, 6) && (!column->not_null || (errs_on_nulls && errs(drawing))))
        return (struct tfs_datum){.state = TFS_NULL};
    if (operation == TFS_INCREMENT && tfs_type_storage(column->type) != TFS_STORE_REAL &&
        errs(drawing))
        return draw_extreme(seed, column->type);
    /* Few values, so that rows are often changed to what they are, or back to what they were. */
    return draw_value(seed, column, draw_one_in(seed, 2) ? 3 : 1000, &drawing->model->arena);
}

static enum tfs_operation draw_operation(const struct drawing *drawing)
{
    if (drawing->wish.plain)
        return draw_one_in(drawing->seed, 3) ? TFS_DELETE : TFS_UPSERT;
    if (drawing->wish.operation != 0)
        return drawing->wish.operation;
    return (enum tfs_operation)(TFS_INSERT + unit_below(drawing->seed, TFS_DELETE));
}

static void draw_line(const struct drawing *drawing)
{
    const struct tfs_schema *schema = drawing->model->schema;
    struct model_batch *batch = drawing->batch;
    struct model_line line = {.operation = draw_operation(drawing)};
    bool gets_row = tfs_schema_has_row_key(schema) && line.operation == TFS_INSERT &&
                    draw_one_in(drawing->seed, drawing->wish.lines + 1);
    if (!gets_row && (line.key = draw_key(drawing, line.operation)) == NULL)
        return;
    bool is_new = gets_row || !is_live(drawing, line.key);
    line.values = model_allocate(&batch->arena, schema->column_count, sizeof *line.values);
    for (size_t i = 0; i < schema->column_count; i++) {
        line.values[i].state = TFS_ABSENT;
        if (!schema->columns[i].in_key)
            line.values[i] = draw_field(drawing, i, line.operation, is_new);
    }
    if (!gets_row) {
        for (size_t i = 0; i < schema->key_count; i++)
            line.values[schema->key[i]] = (struct tfs_datum){.value = line.key->values[i]};
        line.key->drawn_in = batch->number;
        line.key->drawn_live = line.operation != TFS_DELETE;
    }
    batch->lines[batch->count++] = line;
}

void draw_batch(uint64_t *seed, struct model *model, struct draw_wish wish,
                struct model_batch *batch)
{
    size_t columns = model->schema->column_count;
    struct drawing drawing = {seed, model, wish, batch, .key_count = model->keys.count};
    if (draw_one_in(seed, 2)) {
        size_t wanted = wish.lines * draw_size(seed, 8);
        drawing.key_count = TFS_MIN(wanted, drawing.key_count);
        drawing.first_key = unit_below(seed, model->keys.count - drawing.key_count + 1);
    }
    drawing.ragged = draw_one_in(seed, 4);
    drawing.named = model_allocate(&batch->arena, columns, sizeof *drawing.named);
    uint64_t odds = draw_one_in(seed, 2) ? 1 : draw_size(seed, columns);
    for (size_t i = 0; i < columns; i++)
        drawing.named[i] = draw_one_in(seed, odds);

    batch->options.replace = wish.replace;
    batch->lines = model_allocate(&batch->arena, wish.lines, sizeof *batch->lines);
    for (size_t i = 0; i < wish.lines; i++)
        draw_line(&drawing);
}
