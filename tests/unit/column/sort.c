#include "column/sort.h"
#include "support/random_rows.h"

/* The result must be a permutation in (key, line) order. It frees the batches. */
static void assert_sorts(struct tfs_batch *first, struct tfs_batch *second)
{
    const struct tfs_batch *batches[] = {first, second};
    size_t count = first->rows + second->rows;
    struct tfs_arena arena = {0};
    struct tfs_row_ref *refs = TFS_ARENA_NEW(&arena, struct tfs_row_ref, count);
    bool *seen = TFS_ARENA_NEW(&arena, bool, count);
    for (size_t i = 0; i < count; i++)
        refs[i] = (struct tfs_row_ref){i >= first->rows, i < first->rows ? i : i - first->rows};
    struct tfs_error error;
    OK(tfs_rows_sort(batches, refs, count, &error));
    struct tfs_slice last_key = {0};
    uint64_t last_line = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tfs_batch *batch = batches[refs[i].batch];
        size_t row = refs[i].row, place = refs[i].batch * first->rows + row;
        assert_false(seen[place]);
        seen[place] = true;
        int order = tfs_slice_compare(last_key, batch->keys[row]);
        assert_true(order < 0 || (order == 0 && last_line <= batch->lines[row]));
        last_key = batch->keys[row];
        last_line = batch->lines[row];
    }
    tfs_arena_destroy(&arena);
    tfs_batch_destroy(first);
    tfs_batch_destroy(second);
}

TEST(encoded_keys_sort_by_key_then_line)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *first = random_batch(&seed, schema, unit_below(&seed, 1500), false);
        assert_sorts(first, random_batch(&seed, schema, round % 4 * 100, false));
        tfs_schema_release(schema);
    }
}

/* Each key is `prefix` zeros, up to `spread` more, and perhaps a 1. */
static struct tfs_batch *zero_keys(uint64_t *seed, size_t rows, size_t prefix, size_t spread)
{
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(NULL, 0, rows, ALL_PARTS, &batch, &error));
    char *one = TFS_ARENA_NEW(&batch->arena, char, prefix + spread + 1) + prefix + spread;
    *one = 1;
    for (; batch->rows < rows; batch->rows++) {
        size_t zeros = prefix + unit_below(seed, spread + 1);
        size_t size = zeros + (spread > 0 && unit_below(seed, 2));
        batch->keys[batch->rows] = (struct tfs_slice){one - zeros, size};
        batch->lines[batch->rows] = unit_random(seed);
    }
    return batch;
}

TEST(equal_keys_long_prefixes_and_keys_that_part_one_by_one_sort)
{
    static const size_t shapes[][3] = {{50000, 16, 0}, {500, 60000, 3}, {4000, 0, 4000}};
    uint64_t seed = 1;
    for (size_t i = 0; i < TFS_COUNT(shapes); i++) {
        struct tfs_batch *first = zero_keys(&seed, shapes[i][0], shapes[i][1], shapes[i][2]);
        assert_sorts(first, zero_keys(&seed, 10, shapes[i][1], shapes[i][2]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encoded_keys_sort_by_key_then_line),
        cmocka_unit_test(equal_keys_long_prefixes_and_keys_that_part_one_by_one_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
