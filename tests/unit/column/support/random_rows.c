#include "random_rows.h"

#include "column/key.h"

#include <math.h>

const struct tfs_schema *random_schema(uint64_t *seed)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    static const struct tfs_type types[] = {
        {.kind = TFS_BIGINT}, {.kind = TFS_DOUBLE}, {TFS_DECIMAL, 38, 2, 0}, {.kind = TFS_BINARY}};
    struct tfs_column columns[TFS_COUNT(names)];
    uint32_t key[TFS_COUNT(names)];
    size_t count = 1 + unit_below(seed, TFS_COUNT(names));
    for (size_t i = 0; i < count; i++) {
        columns[i] = (struct tfs_column){.name = names[i],
                                         .type = types[unit_below(seed, TFS_COUNT(types))],
                                         .default_value.state = TFS_NULL};
        key[i] = (uint32_t)(count - 1 - i);
    }
    const struct tfs_schema *schema;
    struct tfs_error error;
    OK(tfs_schema_create(columns, count, key, count, (struct tfs_table_settings){0}, &schema,
                         &error));
    return schema;
}

/* `bits` sets how widely the values of one vector range. */
static union tfs_value random_value(uint64_t *seed, enum tfs_storage storage, unsigned bits,
                                    struct tfs_arena *arena)
{
    static const double reals[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 5e-324, -1.5, 1e308};
    union tfs_value value = {.wide = 0};
    int64_t integer = bits == 0 ? 7 : (int64_t)unit_random(seed) >> (64 - bits);
    if (storage == TFS_STORE_BYTES) {
        size_t size = unit_below(seed, bits + 1);
        char *bytes = tfs_arena_bytes(arena, size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = "\0\1\377"[unit_below(seed, 3)];
        value.bytes = (struct tfs_slice){bytes, size};
    } else if (storage == TFS_STORE_WIDE) {
        value.wide = (tfs_int128)integer * (integer % 2 == 0 ? 1 : INT64_MAX);
    } else if (storage == TFS_STORE_REAL && bits < 32) {
        value.real = reals[(uint64_t)integer % TFS_COUNT(reals)];
    } else {
        value.integer = integer;
    }
    return value;
}

struct tfs_batch *random_batch(uint64_t *seed, const struct tfs_schema *schema, size_t rows,
                               bool with_gaps)
{
    static const unsigned widths[] = {0, 1, 2, 8, 9, 16, 17, 32, 33, 64};
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(schema->columns, schema->column_count, rows, ALL_PARTS, &batch, &error));
    batch->rows = rows;
    for (size_t i = 0; i < batch->vector_count; i++) {
        struct tfs_vector *vector = &batch->vectors[i];
        unsigned bits = widths[unit_below(seed, TFS_COUNT(widths))];
        uint64_t states = with_gaps && unit_below(seed, 2) ? 3 : 1;
        for (size_t row = 0; row < rows; row++) {
            struct tfs_datum datum = {.value.wide = 0, .state = unit_below(seed, states)};
            if (datum.state == TFS_SET)
                datum.value =
                    random_value(seed, tfs_type_storage(vector->type), bits, &batch->arena);
            tfs_vector_put(vector, row, datum);
        }
    }
    for (size_t row = 0; row < rows; row++) {
        batch->operations[row] = (uint8_t)(TFS_INSERT + unit_below(seed, 5));
        batch->lines[row] = unit_random(seed);
        batch->keys[row] = (struct tfs_slice){0};
    }
    if (!with_gaps)
        OK(tfs_keys_encode(schema, batch, &error));
    return batch;
}

void assert_same_row(const struct tfs_batch *a, size_t a_row, const struct tfs_batch *b,
                     size_t b_row)
{
    assert_int_equal(a->vector_count, b->vector_count);
    for (size_t i = 0; i < a->vector_count; i++) {
        const struct tfs_vector *vector = &a->vectors[i];
        struct tfs_datum datum = tfs_vector_get(vector, a_row);
        assert_int_equal(vector->column_id, b->vectors[i].column_id);
        assert_true(tfs_type_equal(vector->type, b->vectors[i].type));
        assert_true(tfs_datum_identical(tfs_type_storage(vector->type), datum,
                                        tfs_vector_get(&b->vectors[i], b_row)));
        assert_true(datum.state == TFS_SET || (vector->has_gaps && datum.value.wide == 0));
    }
    assert_true(a->operations == NULL || a->operations[a_row] == b->operations[b_row]);
    assert_true(a->lines == NULL || a->lines[a_row] == b->lines[b_row]);
    assert_true(a->keys == NULL || tfs_slice_equal(a->keys[a_row], b->keys[b_row]));
}
