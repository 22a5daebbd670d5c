#include "support/random_rows.h"

enum {
    SOURCES = 600,
    SOURCE_ROWS = 5,
    STRETCH_ROWS = 100,
    GATHERED_ROWS = 2500
};

TEST(gathered_rows_equal_their_sources)
{
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *from[SOURCES] = {0}, *to;
        for (size_t i = 1; i < SOURCES; i++)
            from[i] = random_batch(&seed, schema, i == 100 ? STRETCH_ROWS : SOURCE_ROWS,
                                   round % 2 == 0 && i % 100 == 0);
        struct tfs_row_ref refs[GATHERED_ROWS];
        for (size_t i = 0; i < GATHERED_ROWS; i++)
            refs[i] = (struct tfs_row_ref){1 + unit_below(&seed, SOURCES - 1),
                                           unit_below(&seed, SOURCE_ROWS)};
        for (uint32_t row = 1; row < STRETCH_ROWS; row++)
            refs[row - 1] = refs[row + 1500] = (struct tfs_row_ref){100, row};
        struct tfs_error error;
        OK(tfs_batch_create_like(from[1], GATHERED_ROWS + 2, ALL_PARTS, &to, &error));
        tfs_batch_append(to, from[1], 3, 2);
        tfs_batch_gather(to, (const struct tfs_batch *const *)from, refs, GATHERED_ROWS);
        assert_int_equal(to->rows, GATHERED_ROWS + 2);
        assert_same_row(to, 1, from[1], 4);
        for (size_t i = 0; i < GATHERED_ROWS; i++)
            assert_same_row(to, i + 2, from[refs[i].batch], refs[i].row);
        for (size_t i = 0; i < SOURCES; i++)
            tfs_batch_destroy(from[i]);
        tfs_batch_destroy(to);
        tfs_schema_release(schema);
    }
}

TEST(kept_rows_outlive_the_batch_that_they_came_from)
{
    static const uint32_t kept[] = {0, 3, 4, 19};
    for (uint64_t round = 0; round < 100; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        uint64_t twin_seed = seed;
        struct tfs_batch *from = random_batch(&seed, schema, 20, round % 2), *to;
        struct tfs_batch *twin = random_batch(&twin_seed, schema, 20, round % 2);
        struct tfs_error error;
        OK(tfs_batch_create_like(from, 20, ALL_PARTS, &to, &error));
        tfs_batch_append(to, from, 0, 20);
        tfs_batch_keep(to, kept, TFS_COUNT(kept));
        OK(tfs_batch_own_bytes(to, 0, &error));
        tfs_batch_destroy(from);
        assert_int_equal(to->rows, TFS_COUNT(kept));
        for (size_t i = 0; i < to->rows; i++)
            assert_same_row(to, i, twin, kept[i]);
        tfs_batch_destroy(twin);
        tfs_batch_destroy(to);
        tfs_schema_release(schema);
    }
}

TEST(rows_within_a_limit_are_the_most_that_fit)
{
    struct tfs_column columns[] = {{.type.kind = TFS_INT}, {.type.kind = TFS_TEXT}};
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(columns, 2, 50, 0, &batch, &error));
    batch->rows = 50;
    tfs_vector_fill(&batch->vectors[1], 0, 50, (struct tfs_datum){.value.bytes = {"sixsix", 6}});
    assert_int_equal(tfs_batch_row_bytes(batch, 1, 10), 300);
    for (size_t limit = 0; limit < 1600; limit++)
        assert_int_equal(tfs_batch_rows_within(batch, 3, 47, limit),
                         TFS_MIN(TFS_MAX(limit / 30, 1), 47));
    tfs_batch_destroy(batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gathered_rows_equal_their_sources),
        cmocka_unit_test(kept_rows_outlive_the_batch_that_they_came_from),
        cmocka_unit_test(rows_within_a_limit_are_the_most_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
