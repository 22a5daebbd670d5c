#include "column/key.h"
#include "column/partition.h"
#include "column/prune.h"
#include "support/random_rows.h"

enum {
    ROWS = 60,
    TRIALS = 1500,
    MOST_PREDICATES = 4
};

static struct tfs_error error;

/* A filter whose values come from the batch, so that ties are common. */
struct drawn {
    struct tfs_filter filter;
    struct tfs_predicate predicates[MOST_PREDICATES];
    union tfs_value values[MOST_PREDICATES][2];
};

static void draw_filter(uint64_t *seed, const struct tfs_batch *batch, struct drawn *out)
{
    size_t model = unit_below(seed, ROWS);
    out->filter = (struct tfs_filter){out->predicates, 1 + unit_below(seed, MOST_PREDICATES)};
    for (size_t i = 0; i < out->filter.count; i++) {
        const struct tfs_vector *vector = &batch->vectors[unit_below(seed, batch->vector_count)];
        enum tfs_storage storage = tfs_type_storage(vector->type);
        enum tfs_comparison comparison = 1 + unit_below(seed, TFS_NOT_NULL);
        if (storage != TFS_STORE_BYTES && (comparison == TFS_PREFIX || comparison == TFS_CONTAINS))
            comparison = TFS_EQUAL;
        union tfs_value a = tfs_vector_get(vector, model).value;
        union tfs_value b = tfs_vector_get(vector, unit_below(seed, ROWS)).value;
        bool swap = comparison == TFS_IN && tfs_value_compare(storage, a, b) > 0;
        out->values[i][swap] = a;
        out->values[i][!swap] = b;
        if (comparison == TFS_PREFIX)
            out->values[i][0].bytes.size = unit_below(seed, a.bytes.size + 1);
        out->predicates[i] =
            (struct tfs_predicate){vector->column_id, vector->type, comparison,
                                   comparison == TFS_IN ? 2 : comparison < TFS_IN, out->values[i]};
    }
}

TEST(a_decoded_filter_picks_from_vectors_the_rows_that_match_one_by_one)
{
    size_t matches = 0;
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        uint64_t seed = trial;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *batch = random_batch(&seed, schema, ROWS, true);
        struct drawn drawn;
        draw_filter(&seed, batch, &drawn);
        struct tfs_buffer bytes = {0};
        struct tfs_scan_spec spec = {.version = 9, .filter = drawn.filter, .limit = trial};
        tfs_scan_spec_encode(&bytes, &spec);
        struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){bytes.data, bytes.size - 1});
        REFUSED(tfs_scan_spec_decode(&cursor, &batch->arena, &spec, &error), EIO, "damaged");
        cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
        OK(tfs_scan_spec_decode(&cursor, &batch->arena, &spec, &error));
        tfs_buffer_destroy(&bytes);
        assert_int_equal(spec.limit, trial);
        OK(tfs_filter_check(spec.filter, schema, &error));

        uint32_t rows[ROWS];
        size_t count = tfs_filter_select(spec.filter, batch, rows);
        size_t next = 0;
        for (size_t row = 0; row < ROWS; row++) {
            if (tfs_filter_matches(drawn.filter, batch, row))
                assert_true(next < count && rows[next++] == row);
        }
        assert_int_equal(next, count);
        matches += count;
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
    }
    assert_true(matches > TRIALS);
}

TEST(no_matching_key_lies_outside_the_pruned_range)
{
    size_t pruned = 0;
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        uint64_t seed = trial;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *batch = random_batch(&seed, schema, ROWS, false);
        struct drawn drawn;
        struct tfs_key_range range = {0};
        draw_filter(&seed, batch, &drawn);
        OK(tfs_prune_keys(drawn.filter, schema, &batch->arena, &range, &error));
        for (size_t row = 0; row < ROWS; row++) {
            bool inside =
                tfs_slice_compare(batch->keys[row], range.lower) >= 0 &&
                (range.upper.size == 0 || tfs_slice_compare(batch->keys[row], range.upper) < 0);
            assert_true(inside || !tfs_filter_matches(drawn.filter, batch, row));
            pruned += !inside;
        }
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
    }
    assert_true(pruned > TRIALS * ROWS / 10);
}

#define BEFORE(digit)                        \
    {                                        \
        {"\x80\0\0\0\0\0\0" digit, 8}, false \
    }

/* The key is (a, b), with HASH (a) PARTITIONS 4, and RANGE (b) below 5, below 9 and from 9. */
static size_t count_wanted(const struct tfs_predicate *predicates, size_t count, size_t *first)
{
    static const uint32_t key[] = {0, 1};
    static const struct tfs_column columns[] = {
        {.name = "a", .type.kind = TFS_INT, .default_value.state = TFS_NULL},
        {.name = "b", .type.kind = TFS_INT, .default_value.state = TFS_NULL}};
    static const struct tfs_partition_range ranges[] = {
        {.upper = BEFORE("\5")}, {BEFORE("\5"), BEFORE("\11"), 0}, {.lower = BEFORE("\11")}};
    const struct tfs_schema *base, *schema;
    OK(tfs_schema_create(columns, 2, key, 2, (struct tfs_table_settings){0}, &base, &error));
    struct tfs_hash_level level = {{1, key}, 4};
    struct tfs_schema draft = *base;
    draft.partitioning = (struct tfs_partitioning){1, &level, {1, key + 1}, 3, ranges};
    OK(tfs_schema_assemble(&draft, &schema, &error));
    bool wanted[12];
    size_t total = 0;
    OK(tfs_prune_partitions((struct tfs_filter){predicates, count}, schema, wanted, &error));
    for (size_t i = TFS_COUNT(wanted); i-- > 0;) {
        total += wanted[i];
        *first = wanted[i] ? i : *first;
    }
    tfs_schema_release(schema);
    tfs_schema_release(base);
    return total;
}

TEST(only_partitions_that_can_hold_a_match_are_wanted)
{
    static const union tfs_value values[] = {{.integer = 4}, {.integer = 5}, {.integer = 9}};
    static const struct {
        enum tfs_comparison comparison;
        size_t value, value_count, first_range, ranges;
    } cases[] = {
        {TFS_LESS, 1, 1, 0, 1},     {TFS_AT_MOST, 1, 1, 0, 2}, {TFS_GREATER, 0, 1, 1, 2},
        {TFS_AT_LEAST, 2, 1, 2, 1}, {TFS_EQUAL, 1, 1, 1, 1},   {TFS_IN, 1, 2, 1, 2},
        {TFS_UNEQUAL, 1, 1, 0, 3},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        struct tfs_predicate predicates[] = {{2,
                                              {.kind = TFS_INT},
                                              cases[i].comparison,
                                              cases[i].value_count,
                                              &values[cases[i].value]},
                                             {1, {.kind = TFS_INT}, TFS_EQUAL, 1, values}};
        size_t first = 0;
        assert_int_equal(count_wanted(predicates, 1, &first), cases[i].ranges * 4);
        assert_int_equal(first, cases[i].first_range * 4);
        assert_int_equal(count_wanted(predicates, 2, &first), cases[i].ranges);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_decoded_filter_picks_from_vectors_the_rows_that_match_one_by_one),
        cmocka_unit_test(no_matching_key_lies_outside_the_pruned_range),
        cmocka_unit_test(only_partitions_that_can_hold_a_match_are_wanted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
