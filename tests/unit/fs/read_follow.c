#include "fs/read/follow.h"
#include "unit/fs/support/reading.h"

#include <inttypes.h>

#define MEMORY_BYTES (256 * TFS_MIB)

static const char SCHEMA[] = "CREATE TABLE (id int PRIMARY KEY, note text)";
static const char HEADER[] = "_op,_version,id,note\n";

static struct tfs_follow *follow_table(struct reading *reading)
{
    struct tfs_error error;
    struct tfs_follow *follow;
    OK(tfs_follow_open(reading->client, reading->table, 0, &follow, &error));
    return follow;
}

/* Reads as `cat` does from `*offset`, and checks that this gives the rest of `expected`. */
static void expect_rest(struct tfs_follow *follow, uint64_t *offset, struct tfs_slice expected)
{
    struct tfs_error error;
    char data[50000];
    size_t got;
    do {
        OK(tfs_follow_read(follow, *offset, data, sizeof data, &got, &error));
        assert_in_range(*offset + got, 0, expected.size);
        assert_memory_equal(data, expected.data + *offset, got);
        *offset += got;
    } while (got > 0);
    assert_int_equal(*offset, expected.size);
}

TEST(follow_starts_at_open_and_grows_by_each_commit)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    reading_write(&reading, TFS_INSERT, "1,before\n");
    struct tfs_follow *follow = follow_table(&reading);
    uint64_t offset = 0;
    expect_rest(follow, &offset, tfs_slice_of(HEADER));

    uint64_t a = reading_write(&reading, TFS_INSERT, "3,c\n2,\"b,b\"\n");
    uint64_t b = reading_write(&reading, TFS_UPDATE, "3,changed\n");
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    uint64_t c = reading_write(&reading, TFS_DELETE, "id\n1\n");
    struct tfs_buffer expected = {0};
    tfs_buffer_printf(&expected,
                      "%supsert,%" PRIu64 ",2,\"b,b\"\nupsert,%" PRIu64 ",3,c\nupsert,%" PRIu64
                      ",3,changed\ndelete,%" PRIu64 ",1,\n",
                      HEADER, a, a, b, c);
    uint64_t size;
    OK(tfs_follow_size(follow, &size, &error));
    assert_int_equal(size, expected.size);
    expect_rest(follow, &offset, tfs_buffer_slice(&expected));

    tfs_buffer_destroy(&expected);
    tfs_follow_destroy(follow);
    reading_stop(&reading);
}

TEST(large_commit_passes_through_bounded_memory)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct tfs_follow *follow = follow_table(&reading);
    const int rows = 150000;
    struct tfs_buffer csv = {0};
    for (int id = 0; id < rows; id++)
        tfs_buffer_printf(&csv, "%d,%050d\n", id, id);
    uint64_t version = reading_write(&reading, TFS_INSERT, csv.data);
    uint64_t next = reading_write(&reading, TFS_DELETE, "id\n0\n");
    struct tfs_buffer expected = {0};
    tfs_buffer_printf(&expected, "%s", HEADER);
    for (int id = 0; id < rows; id++)
        tfs_buffer_printf(&expected, "upsert,%" PRIu64 ",%d,%050d\n", version, id, id);
    tfs_buffer_printf(&expected, "delete,%" PRIu64 ",0,\n", next);

    uint64_t size;
    OK(tfs_follow_size(follow, &size, &error));
    assert_in_range(size, sizeof HEADER, 2 * TFS_MIB);
    assert_int_equal(expected.data[size - 1], '\n');
    uint64_t offset = 0;
    expect_rest(follow, &offset, tfs_buffer_slice(&expected));
    assert_in_range(atomic_load(&reading.world->runtime->work.used_bytes), 0, 6 * TFS_MIB);

    offset -= TFS_MIB;
    expect_rest(follow, &offset, tfs_buffer_slice(&expected));
    char byte;
    size_t got;
    REFUSED(tfs_follow_read(follow, 0, &byte, 1, &got, &error), ESPIPE, "are gone");

    tfs_buffer_destroy(&csv);
    tfs_buffer_destroy(&expected);
    tfs_follow_destroy(follow);
    reading_stop(&reading);
}

TEST(table_with_no_key_shows_its_row_key)
{
    struct reading reading = reading_start("CREATE TABLE (a int)", MEMORY_BYTES, 2);
    struct tfs_follow *follow = follow_table(&reading);
    uint64_t offset = 0;
    expect_rest(follow, &offset, tfs_slice_of("_op,_version,a,_row\n"));
    tfs_follow_destroy(follow);
    reading_stop(&reading);
}

TEST(follower_that_falls_out_of_history_is_told)
{
    struct tfs_error error;
    struct reading reading = reading_start(
        "CREATE TABLE (id int PRIMARY KEY, note text) WITH (history = '0')", MEMORY_BYTES, 2);
    struct tfs_follow *follow = follow_table(&reading);
    reading_write(&reading, TFS_INSERT, "1,a\n");
    reading_write(&reading, TFS_UPDATE, "1,b\n");
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    char byte;
    size_t got;
    REFUSED(tfs_follow_read(follow, strlen(HEADER), &byte, 1, &got, &error), ESTALE, "history");
    tfs_follow_destroy(follow);
    reading_stop(&reading);
}

TEST(follower_of_a_dropped_table_is_told)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct tfs_follow *follow = follow_table(&reading);
    uint64_t offset = 0;
    expect_rest(follow, &offset, tfs_slice_of(HEADER));
    OK(tfs_client_drop(reading.client, reading.table, true, &error));
    uint64_t size;
    assert_int_equal(tfs_follow_size(follow, &size, &error), ENOENT);
    tfs_follow_destroy(follow);
    reading_stop(&reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follow_starts_at_open_and_grows_by_each_commit),
        cmocka_unit_test(large_commit_passes_through_bounded_memory),
        cmocka_unit_test(table_with_no_key_shows_its_row_key),
        cmocka_unit_test(follower_that_falls_out_of_history_is_told),
        cmocka_unit_test(follower_of_a_dropped_table_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
