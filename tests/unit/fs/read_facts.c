#include "fs/read/facts.h"
#include "fs/read/spool.h"
#include "unit/fs/support/reading.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define MEMORY_BYTES (256 * TFS_MIB)

static const char SCHEMA[] = "CREATE TABLE (\"a,b\" text, id int PRIMARY KEY)";

static struct tfs_content *open_fact(struct reading *reading, __typeof__(tfs_open_count) *opener,
                                     uint64_t version)
{
    struct tfs_error error;
    struct tfs_selection selection = {.table = reading->table, .version = version};
    struct tfs_content *content;
    OK(opener(reading->client, &selection, &content, &version, &error));
    return content;
}

static void expect_header(struct reading *reading, enum tfs_header_kind kind, const char *expected)
{
    struct tfs_error error;
    struct tfs_content *content;
    OK(tfs_open_header(&(struct tfs_selection){.table = reading->table}, kind, &content, &error));
    reading_expect(content, expected);
}

TEST(table_with_no_schema_has_empty_facts)
{
    struct reading reading = reading_start(NULL, MEMORY_BYTES, 0);
    reading_expect(open_fact(&reading, tfs_open_count, TFS_LATEST), "0\n");
    reading_expect(open_fact(&reading, tfs_open_version, TFS_LATEST), "0\n");
    reading_expect(open_fact(&reading, tfs_open_schema, TFS_LATEST), "");
    reading_expect(open_fact(&reading, tfs_open_commits, TFS_LATEST),
                   "version,time,operation,rows\n");
    expect_header(&reading, TFS_HEADER_CHANGES, "");
    reading_stop(&reading);
}

TEST(count_and_version_are_those_of_the_version_asked_for)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    uint64_t first = reading_write(&reading, TFS_INSERT, "x,1\ny,2\nz,3\n");
    reading_write(&reading, TFS_DELETE, "id\n2\n");
    reading_expect(open_fact(&reading, tfs_open_count, TFS_LATEST), "2\n");
    reading_expect(open_fact(&reading, tfs_open_count, first), "3\n");
    char expected[32];
    snprintf(expected, sizeof expected, "%" PRIu64 "\n", first);
    reading_expect(open_fact(&reading, tfs_open_version, first), expected);
    reading_stop(&reading);
}

TEST(schema_file_makes_the_same_table)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    char *statement = reading_take(open_fact(&reading, tfs_open_schema, TFS_LATEST));
    struct reading copy = reading_start(statement, MEMORY_BYTES, 2);
    assert_true(tfs_schema_equivalent(reading.table->schema, copy.table->schema));
    free(statement);
    reading_stop(&copy);
    reading_stop(&reading);
}

/* Checks that `text` has this commit's line, but for the fraction of its second. */
static const char *expect_commit(const char *text, uint64_t version, const char *rest)
{
    time_t seconds = (time_t)(version / TFS_SECOND_US);
    struct tm parts;
    char start[64];
    size_t size = (size_t)snprintf(start, sizeof start, "\n%" PRIu64 ",", version);
    strftime(start + size, sizeof start - size, "%F %T", gmtime_r(&seconds, &parts));
    const char *line = strstr(text, start);
    assert_non_null(line);
    const char *zone = strchr(line, '+');
    assert_memory_equal(zone, rest, strlen(rest));
    return zone;
}

TEST(commits_are_listed_oldest_first)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    uint64_t first = reading_write(&reading, TFS_INSERT, "x,1\ny,2\n");
    uint64_t second = reading_write(&reading, TFS_DELETE, "id\n2\n");
    char *text = reading_take(open_fact(&reading, tfs_open_commits, TFS_LATEST));
    expect_commit(expect_commit(text, first, "+00,insert,2\n"), second, "+00,delete,1\n");
    free(text);
    reading_stop(&reading);
}

TEST(write_files_read_as_the_columns_that_they_need)
{
    struct reading keyed = reading_start(SCHEMA, MEMORY_BYTES, 0);
    expect_header(&keyed, TFS_HEADER_ROWS, "\"a,b\",id\n");
    expect_header(&keyed, TFS_HEADER_KEY, "id\n");
    expect_header(&keyed, TFS_HEADER_CHANGES, "_op,\"a,b\",id\n");
    reading_stop(&keyed);

    struct reading keyless = reading_start("CREATE TABLE (a int)", MEMORY_BYTES, 0);
    expect_header(&keyless, TFS_HEADER_ROWS, "a\n");
    expect_header(&keyless, TFS_HEADER_KEYED, "a,_row\n");
    expect_header(&keyless, TFS_HEADER_KEY, "_row\n");
    reading_stop(&keyless);
}

TEST(large_spool_leaves_memory_and_reads_back)
{
    struct tfs_error error;
    struct unit_world *world = unit_world_create(MEMORY_BYTES, 0);
    struct tfs_spool spool = {.runtime = world->runtime};
    struct tfs_buffer expected = {0};
    for (int i = 0; i < 5000; i++) {
        tfs_buffer_printf(&expected, "%01000d\n", i);
        tfs_buffer_printf(&spool.bytes, "%01000d\n", i);
        OK(tfs_spool_drain(&spool, &error));
    }
    assert_in_range(spool.bytes.capacity, 0, 2 * TFS_MIB);
    struct tfs_content *content;
    OK(tfs_spool_finish(&spool, &content, &error));
    tfs_spool_destroy(&spool);
    reading_expect(content, expected.data);
    tfs_buffer_destroy(&expected);
    unit_world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_with_no_schema_has_empty_facts),
        cmocka_unit_test(count_and_version_are_those_of_the_version_asked_for),
        cmocka_unit_test(schema_file_makes_the_same_table),
        cmocka_unit_test(commits_are_listed_oldest_first),
        cmocka_unit_test(write_files_read_as_the_columns_that_they_need),
        cmocka_unit_test(large_spool_leaves_memory_and_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
