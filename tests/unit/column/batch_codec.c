#include "column/batch_codec.h"
#include "column/coded.h"
#include "support/random_rows.h"

static int decode(struct tfs_slice bytes, struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    return tfs_batch_decode(&cursor, 0, out, error);
}

static void encode_either_way(struct tfs_buffer *out, const struct tfs_batch *batch, uint64_t round)
{
    (round % 2 == 0 ? tfs_batch_encode : tfs_batch_encode_tightly)(out, batch);
}

TEST(encoding_is_pinned)
{
    static const char expected[] = "\2\3\2"
                                   "\1\4\5\x0c\0"
                                   "\2"
                                   "\1\x14\0\1"
                                   "\0\2\1\0\0\x2d\1"
                                   "\xff\1\0\1\0\0\2hi";
    struct tfs_column columns[] = {{.id = 1, .type.kind = TFS_INT},
                                   {.id = 5, .type.kind = TFS_TEXT}};
    struct tfs_batch *batch;
    struct tfs_error error;
    OK(tfs_batch_create(columns, 2, 2, ALL_PARTS, &batch, &error));
    batch->rows = 2;
    memset(batch->operations, TFS_UPSERT, 2);
    memcpy(batch->lines, (uint64_t[]){10, 11}, 16);
    memcpy(batch->vectors[0].integers, (int64_t[]){-1, 300}, 16);
    tfs_vector_fill(&batch->vectors[1], 0, 1, (struct tfs_datum){{.wide = 0}, TFS_NULL});
    batch->vectors[1].bytes[1] = tfs_slice_of("hi");
    assert_true(tfs_arena_keep(&batch->arena, &batch->vectors[1].bytes[1]));
    struct tfs_buffer bytes = {0};
    tfs_batch_encode(&bytes, batch);
    assert_int_equal(bytes.size, sizeof expected - 1);
    assert_memory_equal(bytes.data, expected, bytes.size);
    tfs_buffer_destroy(&bytes);
    tfs_batch_destroy(batch);
}

TEST(batches_read_back_and_own_their_bytes)
{
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *batch = random_batch(&seed, schema, round % 70, true), *decoded;
        struct tfs_buffer bytes = {0};
        struct tfs_error error;
        encode_either_way(&bytes, batch, round / 70);
        OK(decode(tfs_buffer_slice(&bytes), &decoded, &error));
        memset(bytes.data, 0x55, bytes.size);
        assert_int_equal(decoded->rows, batch->rows);
        assert_true(decoded->operations != NULL && decoded->lines != NULL);
        for (size_t row = 0; row < batch->rows; row++)
            assert_same_row(decoded, row, batch, row);
        tfs_buffer_destroy(&bytes);
        tfs_batch_destroy(batch);
        tfs_batch_destroy(decoded);
        tfs_schema_release(schema);
    }
}

/* Of a batch that must read back. Its values differ only in their last byte. */
static size_t tight_bytes(size_t rows, size_t distinct, size_t value_bytes)
{
    struct tfs_batch *batch, *decoded;
    struct tfs_error error;
    OK(tfs_batch_create(&(struct tfs_column){.type.kind = TFS_TEXT}, 1, rows, 0, &batch, &error));
    for (; batch->rows < rows; batch->rows++) {
        char *value = TFS_ARENA_NEW(&batch->arena, char, value_bytes);
        value[value_bytes - 1] = (char)(batch->rows % distinct);
        batch->vectors[0].bytes[batch->rows] = (struct tfs_slice){value, value_bytes};
    }
    struct tfs_buffer bytes = {0};
    tfs_batch_encode_tightly(&bytes, batch);
    OK(decode(tfs_buffer_slice(&bytes), &decoded, &error));
    for (size_t row = 0; row < rows; row++)
        assert_same_row(decoded, row, batch, row);
    size_t size = bytes.size;
    tfs_buffer_destroy(&bytes);
    tfs_batch_destroy(batch);
    tfs_batch_destroy(decoded);
    return size;
}

TEST(few_short_values_are_written_once_and_others_in_full)
{
    assert_in_range(tight_bytes(1000, TFS_MAX_CODES, 10), 1000, 1400);
    assert_in_range(tight_bytes(1000, TFS_MAX_CODES, TFS_MAX_CODED_BYTES), 2000, 2100);
    assert_in_range(tight_bytes(1000, TFS_MAX_CODES + 1, 10), 10000, 10100);
    assert_in_range(tight_bytes(1000, 2, TFS_MAX_CODED_BYTES + 1), 33000, 33100);
}

TEST(damage_is_refused_or_gives_a_sound_batch)
{
    for (uint64_t round = 0; round < 80; round++) {
        uint64_t seed = round;
        const struct tfs_schema *schema = random_schema(&seed);
        struct tfs_batch *batch = random_batch(&seed, schema, 5, true), *decoded;
        struct tfs_buffer bytes = {0}, again = {0};
        struct tfs_error error;
        encode_either_way(&bytes, batch, round);
        for (size_t at = 0; at < bytes.size; at++) {
            REFUSED(decode((struct tfs_slice){bytes.data, at}, &decoded, &error), EIO, "damaged");
            char original = bytes.data[at];
            bytes.data[at] = (char)unit_random(&seed);
            if (decode(tfs_buffer_slice(&bytes), &decoded, &error) == 0) {
                tfs_batch_encode(&again, decoded); /* reads every value */
                tfs_batch_destroy(decoded);
            } else {
                assert_int_equal(error.code, EIO);
            }
            bytes.data[at] = original;
        }
        tfs_buffer_destroy(&bytes);
        tfs_buffer_destroy(&again);
        tfs_batch_destroy(batch);
        tfs_schema_release(schema);
    }
}

TEST(few_bytes_cannot_ask_for_much_memory_yet_large_constant_batches_read_back)
{
    struct tfs_batch *batch, *decoded;
    struct tfs_error error;
    static const char billion_rows[] = "\x80\x80\x80\x80\4\0\1\1\4\0\0\0";
    REFUSED(decode((struct tfs_slice){billion_rows, sizeof billion_rows - 1}, &decoded, &error),
            EIO, "damaged");

    size_t rows = TFS_MIB + 1;
    OK(tfs_batch_create(&(struct tfs_column){.type.kind = TFS_INT}, 1, rows, 0, &batch, &error));
    batch->rows = rows;
    tfs_vector_fill(batch->vectors, 0, rows, (struct tfs_datum){.value.integer = 4});
    struct tfs_buffer bytes = {0};
    tfs_batch_encode(&bytes, batch);
    OK(decode(tfs_buffer_slice(&bytes), &decoded, &error));
    assert_same_row(decoded, rows - 1, batch, rows - 1);
    tfs_buffer_destroy(&bytes);
    tfs_batch_destroy(batch);
    tfs_batch_destroy(decoded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encoding_is_pinned),
        cmocka_unit_test(batches_read_back_and_own_their_bytes),
        cmocka_unit_test(few_short_values_are_written_once_and_others_in_full),
        cmocka_unit_test(damage_is_refused_or_gives_a_sound_batch),
        cmocka_unit_test(few_bytes_cannot_ask_for_much_memory_yet_large_constant_batches_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
