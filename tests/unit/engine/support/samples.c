#include "samples.h"

#include "format/parquet/values.h"
#include "support/unit.h"

#include <float.h>
#include <math.h>

enum {
    STRETCH_ROWS = TFS_PARQUET_PAGE_ROWS,
    LONG_CHARACTERS = 90
};

const struct tfs_type sample_types[SAMPLE_TYPES] = {
    {.kind = TFS_BOOLEAN},   {.kind = TFS_TINYINT},     {.kind = TFS_SMALLINT},
    {.kind = TFS_INT},       {.kind = TFS_BIGINT},      {.kind = TFS_FLOAT},
    {.kind = TFS_DOUBLE},    {TFS_DECIMAL, 9, 2, 0},    {TFS_DECIMAL, 18, 0, 0},
    {TFS_DECIMAL, 38, 5, 0}, {.kind = TFS_DATE},        {.kind = TFS_TIMESTAMP},
    {.kind = TFS_TEXT},      {.kind = TFS_TIMESTAMPTZ}, {.kind = TFS_BINARY},
};

struct range {
    tfs_int128 least, most;
};

static struct range range_of(struct tfs_type type)
{
    /* Dates and times run from the year 1 to 9999. */
    static const struct range ranges[] = {
        [TFS_BOOLEAN] = {0, 1},
        [TFS_TINYINT] = {INT8_MIN, INT8_MAX},
        [TFS_SMALLINT] = {INT16_MIN, INT16_MAX},
        [TFS_INT] = {INT32_MIN, INT32_MAX},
        [TFS_BIGINT] = {INT64_MIN, INT64_MAX},
        [TFS_DATE] = {-719162, 2932896},
        [TFS_TIMESTAMP] = {-62135596800000000, 253402300799999999},
        [TFS_TIMESTAMPTZ] = {-62135596800000000, 253402300799999999},
    };
    if (type.kind != TFS_DECIMAL)
        return ranges[type.kind];
    tfs_int128 most = 0;
    for (int digit = 0; digit < type.precision; digit++)
        most = most * 10 + 9;
    return (struct range){-most, most};
}

static tfs_int128 make_whole(struct tfs_type type, enum sample_shape shape, uint64_t pick)
{
    struct range range = range_of(type);
    if (shape == SAMPLE_EXTREME) {
        tfs_int128 edges[] = {range.least, range.most, 0, range.least + 1, range.most - 1};
        return edges[pick % TFS_COUNT(edges)];
    }
    tfs_uint128 number = pick;
    if (shape != SAMPLE_RISING) {
        number = unit_random(&pick);
        number = number << 64 | unit_random(&pick);
    }
    tfs_uint128 span = (tfs_uint128)range.most - (tfs_uint128)range.least + 1;
    return (tfs_int128)((tfs_uint128)range.least + number % span);
}

static double make_real(struct tfs_type type, enum sample_shape shape, uint64_t pick)
{
    bool single = type.kind == TFS_FLOAT;
    double edges[] = {NAN,
                      INFINITY,
                      -INFINITY,
                      0.0,
                      -0.0,
                      single ? FLT_MAX : DBL_MAX,
                      single ? FLT_TRUE_MIN : DBL_TRUE_MIN};
    if (shape == SAMPLE_EXTREME)
        return edges[pick % TFS_COUNT(edges)];
    double real =
        shape == SAMPLE_RISING ? (double)pick / 4 : (double)(int64_t)unit_random(&pick) / 1e12;
    return single ? (float)real : real;
}

static struct tfs_slice make_bytes(struct tfs_type type, enum sample_shape shape, uint64_t pick,
                                   struct tfs_arena *arena)
{
    static const char *const characters[] = {
        "a", "b", "\"", ",", "\x7f", "é", "¿", "語", "\xf4\x8f\xbf\xbf"};
    static const size_t edge_lengths[] = {0, 1, 8, 16, 17, 64, 65, LONG_CHARACTERS};
    struct tfs_buffer text = {0};
    bool extreme = shape == SAMPLE_EXTREME;
    if (shape == SAMPLE_RISING) {
        tfs_buffer_printf(&text, "item %09u", (unsigned)pick);
    } else {
        size_t length = extreme ? edge_lengths[unit_below(&pick, TFS_COUNT(edge_lengths))]
                                : unit_below(&pick, 24);
        uint64_t choice = unit_random(&pick);
        for (size_t i = 0; i < length; i++, choice = extreme ? choice : unit_random(&pick)) {
            const char *character = characters[choice % TFS_COUNT(characters)];
            if (type.kind == TFS_TEXT)
                tfs_buffer_put(&text, character, strlen(character));
            else
                tfs_buffer_put_u8(&text, (uint8_t)(extreme ? choice % 3 - 1 : choice));
        }
    }
    struct tfs_slice value = tfs_buffer_slice(&text);
    assert_true(value.size == 0 || tfs_arena_keep(arena, &value));
    tfs_buffer_destroy(&text);
    return value;
}

/* Equal picks give equal values. */
static uint64_t pick_for(enum sample_shape shape, size_t row, size_t rows, uint64_t *seed)
{
    uint64_t random = unit_random(seed);
    if (shape == SAMPLE_RISING)
        return row * 3 + random % 3;
    if (shape == SAMPLE_RUNS)
        return row / 75 % 4 == 3 ? random % 300 : row / 75;
    if (shape == SAMPLE_FEW || (shape == SAMPLE_FEW_THEN_RANDOM && row < rows / 2))
        return random % 11;
    return random;
}

static bool is_null(enum sample_nulls nulls, size_t row, uint64_t *seed)
{
    if (nulls == SAMPLE_SOME_NULLS)
        return unit_below(seed, row / 200 % 2 == 0 ? 3 : 100) == 0;
    if (nulls == SAMPLE_NULL_STRETCHES)
        return row / STRETCH_ROWS % 2 == 0;
    return nulls == SAMPLE_ALL_NULLS;
}

void sample_fill(struct tfs_batch *batch, size_t vector, enum sample_shape shape,
                 enum sample_nulls nulls, uint64_t *seed)
{
    struct tfs_type type = batch->vectors[vector].type;
    enum tfs_storage storage = tfs_type_storage(type);
    for (size_t row = 0; row < batch->rows; row++) {
        uint64_t pick = pick_for(shape, row, batch->rows, seed);
        struct tfs_datum datum = {.value.wide = 0, .state = TFS_SET};
        if (is_null(nulls, row, seed))
            datum.state = TFS_NULL;
        else if (storage == TFS_STORE_BYTES)
            datum.value.bytes = make_bytes(type, shape, pick, &batch->arena);
        else if (storage == TFS_STORE_REAL)
            datum.value.real = make_real(type, shape, pick);
        else if (storage == TFS_STORE_WIDE)
            datum.value.wide = make_whole(type, shape, pick);
        else
            datum.value.integer = (int64_t)make_whole(type, shape, pick);
        tfs_vector_put(&batch->vectors[vector], row, datum);
    }
}
