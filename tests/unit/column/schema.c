#include "column/schema.h"
#include "support/unit.h"

#include <stdio.h>

static int create_named(const char *const *names, size_t count, const struct tfs_schema **out,
                        struct tfs_error *error)
{
    struct tfs_column *columns = calloc(count + 1, sizeof *columns);
    assert_non_null(columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct tfs_column){
            .name = names[i], .type.kind = TFS_INT, .default_value.state = TFS_NULL};
    int code =
        tfs_schema_create(columns, count, NULL, 0, (struct tfs_table_settings){0}, out, error);
    free(columns);
    return code;
}

static const struct tfs_schema *example(void)
{
    struct tfs_column columns[] = {
        {.name = "n",
         .type = {TFS_DECIMAL, 10, 2, 0},
         .default_value.value.integer = -3,
         .encoding = TFS_ENCODING_DELTA},
        {.name = "s",
         .type = {TFS_TEXT, 0, 0, 9},
         .default_value.value.bytes = {"hi", 2},
         .compression = TFS_COMPRESSION_ZSTD},
    };
    struct tfs_table_settings settings = {5, 3, TFS_COMPRESSION_NONE};
    const struct tfs_schema *schema;
    struct tfs_error error;
    OK(tfs_schema_create(columns, 2, (uint32_t[]){1}, 1, settings, &schema, &error));
    return schema;
}

TEST(table_without_a_key_gets_a_hidden_one)
{
    const struct tfs_schema *schema = NULL;
    struct tfs_error error;
    OK(create_named((const char *[]){"a", "b"}, 2, &schema, &error));
    assert_int_equal(schema->visible_count, 2);
    const struct tfs_column *row = &schema->columns[schema->key[0]];
    assert_string_equal(row->name, "_row");
    assert_true(row->in_key && row->not_null);
    assert_ptr_equal(tfs_schema_column(schema, TFS_ROW_COLUMN_ID), row);
    assert_string_equal(tfs_schema_column(schema, 2)->name, "b");
    assert_null(tfs_schema_column(schema, 3));
    tfs_schema_release(schema);
}

TEST(names_match_regardless_of_case_spaces_and_normal_form)
{
    const struct tfs_schema *schema = NULL;
    struct tfs_error error;
    OK(create_named((const char *[]){"Café", "straße", "a b"}, 3, &schema, &error));
    assert_ptr_equal(tfs_schema_find(schema, tfs_slice_of(" CAFE\u0301\t")), &schema->columns[0]);
    assert_ptr_equal(tfs_schema_find(schema, tfs_slice_of("STRASSE\u00a0")), &schema->columns[1]);
    static const char *const others[] = {"cafe", "ab", "", "caf\xe9"};
    for (size_t i = 0; i < TFS_COUNT(others); i++)
        assert_null(tfs_schema_find(schema, tfs_slice_of(others[i])));
    tfs_schema_release(schema);
}

TEST(bad_names_are_refused)
{
    const struct tfs_schema *schema = NULL;
    struct tfs_error error;
    static const char *const cases[][2] = {
        {"ID ", "\"ID \" repeats \"id\""}, {"_ROW", "reserved"}, {"_op", "reserved"},
        {"_version", "reserved"},          {" ", "empty"},       {"\xff", "not UTF-8"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++)
        REFUSED(create_named((const char *[]){"id", cases[i][0]}, 2, &schema, &error), EINVAL,
                cases[i][1]);
    REFUSED(create_named(NULL, 0, &schema, &error), EINVAL, "at least one column");
}

TEST(limits_are_exact)
{
    const struct tfs_schema *schema = NULL;
    struct tfs_error error;
    char texts[TFS_MAX_COLUMNS + 1][16];
    const char *names[TFS_COUNT(texts)];
    for (size_t i = 0; i < TFS_COUNT(texts); i++) {
        snprintf(texts[i], sizeof texts[i], "c%zu", i);
        names[i] = texts[i];
    }
    /* This character folds to four. */
    struct tfs_buffer longest = {0};
    for (int i = 0; i < TFS_MAX_COLUMN_NAME_CHARACTERS; i++)
        tfs_buffer_printf(&longest, "\u1f82");
    names[0] = longest.data;
    OK(create_named(names, TFS_MAX_COLUMNS, &schema, &error));
    for (size_t i = 0; i < TFS_MAX_COLUMNS; i++)
        assert_ptr_equal(tfs_schema_find(schema, tfs_slice_of(names[i])), &schema->columns[i]);
    tfs_schema_release(schema);
    REFUSED(create_named(names, TFS_MAX_COLUMNS + 1, &schema, &error), EINVAL, "at most 2000");
    tfs_buffer_printf(&longest, "x");
    names[0] = longest.data;
    REFUSED(create_named(names, 1, &schema, &error), EINVAL, "longer than 256 characters");
    tfs_buffer_destroy(&longest);
}

TEST(encoding_is_pinned_and_reads_back)
{
    static const char expected[] = "\1\3\5\3\1\2"
                                   "\1\1n\x08\x0a\2\0\3\0\0\5\1\0\0"
                                   "\2\1s\x0c\x09\1\0\3\0\2hi\1\0\0"
                                   "\1\1\0\0\0"
                                   "\0\0\0\0\0\0\0\0\0";
    const struct tfs_schema *schema = example(), *decoded;
    struct tfs_buffer bytes = {0};
    tfs_schema_encode(&bytes, schema);
    assert_int_equal(bytes.size, sizeof expected - 1);
    assert_memory_equal(bytes.data, expected, bytes.size);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
    struct tfs_error error;
    OK(tfs_schema_decode(&cursor, &decoded, &error));
    tfs_buffer_destroy(&bytes);
    assert_true(tfs_schema_equivalent(schema, decoded));
    tfs_schema_release(schema);
    tfs_schema_release(decoded);
}

TEST(damage_is_refused_or_gives_a_sound_schema)
{
    const struct tfs_schema *schema = example(), *decoded;
    struct tfs_buffer bytes = {0};
    struct tfs_error error;
    tfs_schema_encode(&bytes, schema);
    for (size_t at = 0; at < bytes.size; at++) {
        struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){bytes.data, at});
        REFUSED(tfs_schema_decode(&cursor, &decoded, &error), EIO, "damaged");
        for (int step = 0; step < 256; step++) {
            bytes.data[at] = (char)(bytes.data[at] + 1);
            cursor = tfs_cursor_of(tfs_buffer_slice(&bytes));
            if (tfs_schema_decode(&cursor, &decoded, &error) != 0) {
                assert_int_equal(error.code, EIO);
                continue;
            }
            const struct tfs_column *key = &decoded->columns[decoded->key[0]];
            assert_ptr_equal(tfs_schema_column(decoded, key->id), key);
            tfs_schema_release(decoded);
        }
    }
    tfs_buffer_destroy(&bytes);
    tfs_schema_release(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_without_a_key_gets_a_hidden_one),
        cmocka_unit_test(names_match_regardless_of_case_spaces_and_normal_form),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(encoding_is_pinned_and_reads_back),
        cmocka_unit_test(damage_is_refused_or_gives_a_sound_schema),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
