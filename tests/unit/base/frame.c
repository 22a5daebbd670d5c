#include "base/frame.h"

#include "support/unit.h"

static const struct tfs_format format = {"TFSTESTS", 2, "sample"};

TEST(checksum_is_that_of_gzip)
{
    assert_int_equal(tfs_crc32(0, "123456789", 9), 0xcbf43926);
    assert_int_equal(tfs_crc32(tfs_crc32(0, "1234", 4), "56789", 5), 0xcbf43926);
}

TEST(header_tells_damage_from_a_newer_version)
{
    struct tfs_error error;
    struct tfs_buffer file = {0};
    tfs_header_put(&file, &format);
    assert_int_equal(file.size, TFS_HEADER_BYTES);
    assert_memory_equal(file.data, "TFSTESTS\2\0\0\0", 12);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&file));
    OK(tfs_header_read(&cursor, &format, &error));

    cursor = tfs_cursor_of(tfs_buffer_slice(&file));
    REFUSED(tfs_header_read(&cursor, &(struct tfs_format){"TFSTESTS", 1, "sample"}, &error),
            ENOTSUP, "sample format version 2 is unknown");
    for (size_t at = 0; at < file.size; at++) {
        file.data[at] ^= 1;
        cursor = tfs_cursor_of(tfs_buffer_slice(&file));
        REFUSED(tfs_header_read(&cursor, &format, &error), EIO, at < 8 ? "magic" : "checksum");
        file.data[at] ^= 1;
    }
    tfs_buffer_destroy(&file);
}

static void expect_no_frame(const char *data, size_t size)
{
    struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){data, size});
    struct tfs_slice payload;
    assert_false(tfs_frame_read(&cursor, &payload));
    assert_int_equal(cursor.left, size);
}

TEST(frame_that_is_cut_flipped_or_all_zero_is_not_read)
{
    struct tfs_buffer file = {0};
    size_t start = tfs_frame_begin(&file);
    tfs_buffer_put(&file, "payload", 7);
    tfs_frame_end(&file, start);
    for (size_t at = 0; at < file.size; at++) {
        expect_no_frame(file.data, at);
        file.data[at] ^= 1;
        expect_no_frame(file.data, file.size);
        file.data[at] ^= 1;
    }
    expect_no_frame((char[32]){0}, 32);

    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&file));
    struct tfs_slice payload;
    assert_true(tfs_frame_read(&cursor, &payload));
    assert_true(tfs_slice_equal(payload, tfs_slice_of("payload")));
    assert_int_equal(cursor.left, 0);
    tfs_buffer_destroy(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_is_that_of_gzip),
        cmocka_unit_test(header_tells_damage_from_a_newer_version),
        cmocka_unit_test(frame_that_is_cut_flipped_or_all_zero_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
