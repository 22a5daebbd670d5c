#include "column/key.h"
#include "support/random_rows.h"

#include <math.h>

#define BYTES(literal) ((struct tfs_slice){literal, sizeof(literal) - 1})

static const struct tfs_schema *keyed_by(struct tfs_type first, const struct tfs_type *second)
{
    struct tfs_column columns[] = {
        {.name = "a", .type = first, .default_value.state = TFS_NULL},
        {.name = "b", .type = second ? *second : first, .default_value.state = TFS_NULL}};
    size_t count = second ? 2 : 1;
    const struct tfs_schema *schema;
    struct tfs_error error;
    OK(tfs_schema_create(columns, count, (uint32_t[]){0, 1}, count, (struct tfs_table_settings){0},
                         &schema, &error));
    return schema;
}

TEST(encoding_is_pinned)
{
    const struct {
        struct tfs_type type;
        union tfs_value value;
        struct tfs_slice key;
    } cases[] = {
        {{.kind = TFS_TINYINT}, {.integer = 7}, BYTES("\x80\0\0\0\0\0\0\7")},
        {{.kind = TFS_BIGINT}, {.integer = -2}, BYTES("\x7f\xff\xff\xff\xff\xff\xff\xfe")},
        {{.kind = TFS_DOUBLE}, {.real = 1.0}, BYTES("\xbf\xf0\0\0\0\0\0\0")},
        {{.kind = TFS_FLOAT}, {.real = -1.0}, BYTES("\x40\x0f\xff\xff\xff\xff\xff\xff")},
        {{.kind = TFS_DOUBLE}, {.real = -0.0}, BYTES("\x80\0\0\0\0\0\0\0")},
        {{.kind = TFS_DOUBLE}, {.real = -NAN}, BYTES("\xff\xf8\0\0\0\0\0\0")},
        {{TFS_DECIMAL, 19, 0, 0}, {.wide = 258}, BYTES("\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\1\2")},
        {{.kind = TFS_TEXT}, {.bytes = {NULL, 0}}, BYTES("\0\0")},
        {{.kind = TFS_BINARY}, {.bytes = BYTES("a\0z")}, BYTES("a\0\1z\0\0")},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        const struct tfs_schema *schema = keyed_by(cases[i].type, NULL);
        struct tfs_buffer key = {0};
        tfs_key_encode(schema, &cases[i].value, &key);
        assert_int_equal(key.size, cases[i].key.size);
        assert_memory_equal(key.data, cases[i].key.data, key.size);
        tfs_buffer_destroy(&key);
        tfs_schema_release(schema);
    }
}

TEST(hash_is_pinned)
{
    assert_int_equal(tfs_key_hash(BYTES("")), 0x2d06800538d394c2);
    assert_int_equal(tfs_key_hash(BYTES("\x80\0\0\0\0\0\0\7")), 0x4b2f788e2229c72e);
    assert_int_equal(tfs_key_hash(BYTES("web1\0\0")), 0xba269c290c4afca7);
}

static int compare_by_values(const struct tfs_schema *schema, const struct tfs_batch *batch,
                             size_t a, size_t b)
{
    int order = 0;
    for (size_t part = 0; part < schema->key_count && order == 0; part++) {
        const struct tfs_vector *vector = &batch->vectors[schema->key[part]];
        order = tfs_value_compare(tfs_type_storage(vector->type), tfs_vector_get(vector, a).value,
                                  tfs_vector_get(vector, b).value);
    }
    return TFS_ORDER(order, 0);
}

static void assert_key_holds_row(const struct tfs_schema *schema, const struct tfs_batch *batch,
                                 size_t row)
{
    union tfs_value values[6];
    struct tfs_buffer scratch = {0}, alone = {0};
    struct tfs_cursor key = tfs_cursor_of(batch->keys[row]);
    for (size_t part = 0; part < schema->key_count; part++) {
        const struct tfs_vector *vector = &batch->vectors[schema->key[part]];
        enum tfs_storage storage = tfs_type_storage(vector->type);
        values[part] = tfs_vector_get(vector, row).value;
        assert_int_equal(
            tfs_value_compare(storage, tfs_key_take(&key, storage, &scratch), values[part]), 0);
    }
    assert_true(key.left == 0 && !key.failed);
    tfs_key_encode(schema, values, &alone);
    assert_true(tfs_slice_equal(tfs_buffer_slice(&alone), batch->keys[row]));
    tfs_buffer_destroy(&scratch);
    tfs_buffer_destroy(&alone);
}

TEST(keys_order_as_their_values_and_decode_to_them)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *batch = random_batch(&seed, schema, 40, false);
        for (size_t a = 0; a < batch->rows; a++) {
            assert_key_holds_row(schema, batch, a);
            for (size_t b = 0; b < a; b++) {
                int order = tfs_slice_compare(batch->keys[a], batch->keys[b]);
                assert_int_equal(TFS_ORDER(order, 0), compare_by_values(schema, batch, a, b));
            }
        }
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
    }
}

TEST(limit_counts_values_and_not_escapes)
{
    const struct tfs_schema *schema = keyed_by((struct tfs_type){.kind = TFS_BINARY}, NULL);
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(schema->columns, 1, 1, ALL_PARTS, &batch, &error));
    char *zeros = TFS_ARENA_NEW(&batch->arena, char, TFS_MAX_KEY_BYTES + 1);
    batch->rows = 1;
    batch->lines[0] = 12;
    batch->vectors[0].bytes[0] = (struct tfs_slice){zeros, TFS_MAX_KEY_BYTES};
    OK(tfs_keys_encode(schema, batch, &error));
    assert_int_equal(batch->keys[0].size, 2 * TFS_MAX_KEY_BYTES + 2);
    batch->vectors[0].bytes[0].size++;
    REFUSED(tfs_keys_encode(schema, batch, &error), EFBIG, "line 12: the key has 65537 bytes");
    tfs_batch_destroy(batch);
    tfs_schema_release(schema);
}

TEST(messages_show_keys_as_values_and_cut_between_characters)
{
    const struct tfs_schema *one = keyed_by((struct tfs_type){.kind = TFS_INT}, NULL);
    const struct tfs_schema *two =
        keyed_by((struct tfs_type){.kind = TFS_TEXT}, &(struct tfs_type){.kind = TFS_DATE});
    assert_string_equal(tfs_key_text(one, BYTES("\x80\0\0\0\0\0\0\7")).text, "7");
    assert_string_equal(tfs_key_text(two, BYTES("web1\0\0\x80\0\0\0\0\0\0\1")).text,
                        "(web1, 1970-01-02)");
    assert_string_equal(tfs_key_text(two, BYTES("web1\0\0\x80")).text, "(web1, ?)");

    struct tfs_buffer key = {0};
    for (int i = 0; i < 500; i++)
        tfs_buffer_printf(&key, "é");
    tfs_buffer_put(&key, "\0\0\x80\0\0\0\0\0\0\1", 10);
    struct tfs_key_text shown = tfs_key_text(two, tfs_buffer_slice(&key));
    assert_string_equal(shown.text + 193, "é...");
    tfs_buffer_destroy(&key);
    tfs_schema_release(one);
    tfs_schema_release(two);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encoding_is_pinned),
        cmocka_unit_test(hash_is_pinned),
        cmocka_unit_test(keys_order_as_their_values_and_decode_to_them),
        cmocka_unit_test(limit_counts_values_and_not_escapes),
        cmocka_unit_test(messages_show_keys_as_values_and_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
