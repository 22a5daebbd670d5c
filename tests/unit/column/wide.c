/* The stored forms of a wide table's schema and keys. */
#include "column/wide.h"

#include "column/alter.h"
#include "column/family.h"
#include "column/past.h"
#include "support/unit.h"

/* Its one family has had its limit raised, at version 7. */
static const struct tfs_schema *example(void)
{
    struct tfs_error error;
    struct tfs_family family = {
        .name = "f", .keep = {2, 1, 5}, .compression = TFS_COMPRESSION_ZSTD};
    const struct tfs_schema *schema = NULL;
    const struct tfs_schema *dated = NULL;
    OK(tfs_schema_create_wide(&family, 1, (struct tfs_table_settings){0}, &schema, &error));
    family.keep.versions = 3;
    OK(tfs_alter_begin(&schema, &error));
    OK(tfs_alter_family(&schema, family, &error));
    OK(tfs_schema_date(schema, 7, &dated, &error));
    tfs_schema_release(schema);
    return dated;
}

TEST(families_are_pinned)
{
    static const char expected[] = "\2\1\1\1f\0\3\3\1\5"
                                   "\1\2\1\5\2\7";
    const struct tfs_schema *schema = example();
    struct tfs_buffer bytes = {0};
    tfs_families_encode(&bytes, schema);
    assert_int_equal(bytes.size, sizeof expected - 1);
    assert_memory_equal(bytes.data, expected, bytes.size);
    tfs_buffer_destroy(&bytes);
    tfs_schema_release(schema);
}

TEST(damage_is_refused_or_gives_a_sound_schema)
{
    const struct tfs_schema *schema = example();
    struct tfs_buffer bytes = {0};
    struct tfs_error error;
    tfs_schema_encode(&bytes, schema);
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        const struct tfs_schema *decoded = NULL;
        struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
        ((uint8_t *)bytes.data)[bit / 8] ^= 1U << bit % 8;
        if (tfs_schema_decode(&cursor, &decoded, &error) != 0)
            assert_int_equal(error.code, EIO);
        else if (tfs_schema_is_wide(decoded))
            assert_true(decoded->column_count == TFS_WIDE_COLUMNS &&
                        decoded->families[0].keep.versions > 0);
        ((uint8_t *)bytes.data)[bit / 8] ^= 1U << bit % 8;
        tfs_schema_release(decoded);
    }
    tfs_buffer_destroy(&bytes);
    tfs_schema_release(schema);
}

TEST(keys_are_pinned)
{
    static const char expected[] = "r\0\1:\0\0"
                                   "f\1q:\0\0"
                                   "\x7f\xff\xff\xff\xff\xff\xff\xfd";
    struct tfs_buffer key = {0};
    tfs_wide_put_row(&key, (struct tfs_slice){"r\0:", 3});
    tfs_wide_put_column(&key, tfs_slice_of("f:q:"));
    tfs_wide_put_timestamp(&key, 2);
    assert_int_equal(key.size, sizeof expected - 1);
    assert_memory_equal(key.data, expected, key.size);
    assert_int_equal(tfs_wide_key_row(tfs_buffer_slice(&key)).size, 6);
    assert_true(tfs_slice_equal(tfs_wide_key_family(tfs_buffer_slice(&key)), tfs_slice_of("f")));
    assert_int_equal(tfs_wide_key_timestamp(tfs_buffer_slice(&key)), 2);
    tfs_buffer_destroy(&key);
}

TEST(counters_take_all_of_64_bits_and_nothing_else)
{
    static const char *const bad[] = {
        "", "-", "1.0", " 1", "1e3", "9223372036854775808", "-9223372036854775809"};
    int64_t value = 0;
    assert_true(tfs_counter_parse(tfs_slice_of("-9223372036854775808"), &value) &&
                value == INT64_MIN);
    assert_true(tfs_counter_parse(tfs_slice_of("+9223372036854775807"), &value) &&
                value == INT64_MAX);
    for (size_t i = 0; i < TFS_COUNT(bad); i++)
        assert_false(tfs_counter_parse(tfs_slice_of(bad[i]), &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(families_are_pinned),
        cmocka_unit_test(damage_is_refused_or_gives_a_sound_schema),
        cmocka_unit_test(keys_are_pinned),
        cmocka_unit_test(counters_take_all_of_64_bits_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
