/* What spares a look-up most rowsets, bloom filters and the interval tree, and how it ends. */
#include "column/gather.h"
#include "column/key.h"
#include "column/sort.h"
#include "engine/rowset/bloom.h"
#include "engine/rowset/key_page.h"
#include "engine/store/layout.h"
#include "support/samples.h"
#include "support/unit.h"

static uint64_t hash_of(uint64_t number)
{
    return tfs_key_hash((struct tfs_slice){(const char *)&number, sizeof number});
}

TEST(bloom_filter_has_every_key_and_about_one_false_positive_in_a_hundred)
{
    enum {
        PROBES = 200000
    };
    static const size_t counts[] = {1, 25, 1000, TFS_ROWSET_ROWS};
    uint64_t *hashes = calloc(TFS_ROWSET_ROWS, sizeof *hashes);
    for (size_t i = 0; hashes != NULL && i < TFS_ROWSET_ROWS; i++)
        hashes[i] = hash_of(i);
    for (size_t i = 0; i < TFS_COUNT(counts); i++) {
        struct tfs_buffer bytes = {0};
        tfs_bloom_build(&bytes, hashes, counts[i]);
        struct tfs_slice filter = tfs_buffer_slice(&bytes);
        assert_true(tfs_bloom_valid(filter));
        assert_in_range(filter.size, 1, counts[i] * 10 / 8 + 32);
        for (size_t key = 0; key < counts[i]; key++)
            assert_true(tfs_bloom_may_contain(filter, hash_of(key)));
        size_t wrong = 0;
        for (size_t key = counts[i]; key < counts[i] + PROBES; key++)
            wrong += tfs_bloom_may_contain(filter, hash_of(key));
        /* In theory, a split-block filter of 10 bits a key has 1.3%. */
        assert_in_range(wrong, 0, PROBES * 16 / 1000);
        tfs_buffer_destroy(&bytes);
    }
    free(hashes);
}

static const char keys[] = "abcdefghijklmnopqrstuvwxyz";
enum {
    KEYS = sizeof keys - 1,
    MAX_ROWSETS = 40
};

static struct tfs_slice key_at(size_t i)
{
    return (struct tfs_slice){&keys[i], i < KEYS};
}

static struct tfs_layout *draw_layout(uint64_t *seed, const struct tfs_schema *schema)
{
    struct tfs_error error;
    struct tfs_layout *layout;
    OK(tfs_layout_create(NULL, schema, &layout, &error));
    for (uint64_t id = unit_below(seed, MAX_ROWSETS + 1); id > 0; id--) {
        size_t low = unit_below(seed, KEYS);
        size_t high = low + (unit_below(seed, KEYS - low) >> unit_below(seed, 4));
        struct tfs_rowset *rowset;
        OK(tfs_rowset_create(id, 1, key_at(low), key_at(high), &rowset, &error));
        OK(tfs_rowsets_take(&layout->rowsets, rowset, &error));
    }
    OK(tfs_layout_seal(layout, &error));
    return layout;
}

static int note_position(void *found, size_t position, struct tfs_error *error)
{
    (void)error;
    assert_int_equal(*(uint64_t *)found >> position, 0);
    *(uint64_t *)found |= 1ULL << position;
    return 0;
}

/* Returns how many there are. */
static size_t expect_overlapping(const struct tfs_layout *layout, size_t low, size_t high)
{
    struct tfs_error error;
    uint64_t wanted = 0, found = 0;
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        const struct tfs_rowset *rowset = layout->rowsets.items[i];
        if (rowset->max_key.data[0] >= keys[low] &&
            (high == KEYS || rowset->min_key.data[0] <= keys[high]))
            wanted |= 1ULL << i;
    }
    OK(tfs_layout_overlapping(layout, key_at(low), key_at(high), note_position, &found, &error));
    assert_int_equal(found, wanted);
    return (size_t)__builtin_popcountll(wanted);
}

TEST(interval_tree_finds_what_a_search_of_every_rowset_does)
{
    struct tfs_error error;
    const struct tfs_schema *schema;
    struct tfs_column column = {"k", .type.kind = TFS_TEXT, .default_value.state = TFS_NULL};
    OK(tfs_schema_create(&column, 1, &(uint32_t){0}, 1, (struct tfs_table_settings){0}, &schema,
                         &error));
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        struct tfs_layout *layout = draw_layout(&seed, schema);
        size_t deepest = 0;
        for (size_t low = 0; low < KEYS; low++) {
            size_t depth = expect_overlapping(layout, low, low);
            deepest = TFS_MAX(deepest, depth);
            for (size_t high = low + 1; high <= KEYS; high++)
                expect_overlapping(layout, low, high);
        }
        assert_int_equal(layout->overlap, deepest);
        tfs_layout_release(layout);
    }
    tfs_schema_release(schema);
}

/* Sorted, with repeats. */
static struct tfs_batch *draw_keys(const struct tfs_schema *schema, size_t rows, uint64_t *seed)
{
    struct tfs_error error;
    struct tfs_batch *drawn, *sorted;
    unsigned parts = TFS_WITH_KEYS | TFS_WITH_LINES;
    struct tfs_row_ref *refs = calloc(rows, sizeof *refs);
    assert_non_null(refs);
    OK(tfs_batch_create(schema->columns, schema->key_count, rows, parts, &drawn, &error));
    OK(tfs_batch_create_like(drawn, rows, parts, &sorted, &error));
    drawn->rows = rows;
    for (size_t i = 0; i < schema->key_count; i++)
        sample_fill(drawn, i, unit_below(seed, SAMPLE_SHAPES), SAMPLE_NO_NULLS, seed);
    for (size_t row = 0; row < rows; row++)
        drawn->lines[row] = refs[row].row = (uint32_t)row;
    OK(tfs_keys_encode(schema, drawn, &error));
    const struct tfs_batch *from = drawn;
    OK(tfs_rows_sort(&from, refs, rows, &error));
    tfs_batch_gather(sorted, &from, refs, rows);
    OK(tfs_batch_own_bytes(sorted, 0, &error));
    tfs_batch_destroy(drawn);
    free(refs);
    return sorted;
}

static void check_key_page(const struct tfs_batch *all, uint64_t *seed)
{
    struct tfs_error error;
    struct tfs_batch *some;
    struct tfs_cache_value page;
    struct tfs_buffer scratch = {0};
    OK(tfs_batch_create_like(all, all->rows, TFS_WITH_KEYS, &some, &error));
    for (size_t row = 0; row < all->rows; row++) {
        if (unit_below(seed, 2) || (some->rows == 0 && row + 1 == all->rows))
            tfs_batch_append(some, all, row, 1);
    }
    OK(tfs_key_page_create(some, &page, &error));
    for (size_t row = 0, expected = 0; row < all->rows; row++) {
        struct tfs_slice key = all->keys[row];
        while (expected < some->rows && tfs_slice_compare(some->keys[expected], key) < 0)
            expected++;
        uint32_t found = UINT32_MAX;
        bool has = expected < some->rows && tfs_slice_equal(some->keys[expected], key);
        assert_int_equal(tfs_key_page_find(page.data, key, &scratch, &found), has);
        if (has)
            assert_int_equal(found, expected);
    }
    page.destroy(page.data);
    tfs_buffer_destroy(&scratch);
    tfs_batch_destroy(some);
}

TEST(a_key_page_finds_the_first_row_with_the_encoded_key_and_no_other)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        struct tfs_error error;
        struct tfs_column columns[] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
        size_t count = 1 + round % TFS_COUNT(columns);
        for (size_t i = 0; i < count; i++) {
            columns[i].type = sample_types[unit_below(&seed, SAMPLE_TYPES)];
            columns[i].default_value.state = TFS_NULL;
        }
        const struct tfs_schema *schema;
        OK(tfs_schema_create(columns, count, (uint32_t[]){0, 1, 2}, count,
                             (struct tfs_table_settings){0}, &schema, &error));
        struct tfs_batch *all = draw_keys(schema, 1 + unit_below(&seed, 1500), &seed);
        check_key_page(all, &seed);
        tfs_batch_destroy(all);
        tfs_schema_release(schema);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bloom_filter_has_every_key_and_about_one_false_positive_in_a_hundred),
        cmocka_unit_test(interval_tree_finds_what_a_search_of_every_rowset_does),
        cmocka_unit_test(a_key_page_finds_the_first_row_with_the_encoded_key_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
