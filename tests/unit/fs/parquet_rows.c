#include "base/file.h"
#include "base/frame.h"
#include "format/parquet/reader.h"
#include "support/reading.h"

#include <ftw.h>
#include <inttypes.h>

#define TABLE "CREATE TABLE (k bigint PRIMARY KEY, v text)"
#define MARK "a value to damage"

enum {
    MAX_ROWS = 7, /* so few that no chunk has a dictionary or is compressed */
    OPEN_DIRECTORIES = 8
};

static struct tfs_error error;

static struct tfs_parquet_readers *readers;
static uint64_t paths; /* each open is of another, and so gets a tight file */

static struct reading start(const char *statement)
{
    struct reading reading = reading_start(statement, 64 * TFS_MIB, 2);
    OK(tfs_parquet_readers_create(tfs_client_runtime(reading.client), &readers, &error));
    return reading;
}

static void stop(struct reading *reading)
{
    tfs_parquet_readers_destroy(readers);
    reading_stop(reading);
}

static struct tfs_content *open_at(struct reading *reading, uint64_t version)
{
    struct tfs_caller caller = {0};
    struct tfs_selection selection = {
        .table = reading->table, .version = version, .reader = {readers, &caller, ++paths}};
    struct tfs_content *content;
    OK(tfs_open_parquet(reading->client, &selection, &content, &version, &error));
    return content;
}

/* Destroys the content. */
static struct tfs_buffer take(struct tfs_content *content)
{
    struct tfs_buffer bytes = {0};
    assert_non_null(tfs_buffer_reserve(&bytes, content->size));
    OK(content->read(content, 0, bytes.data, content->size, &error));
    bytes.size = content->size;
    tfs_content_destroy(content);
    return bytes;
}

static size_t read_page(struct tfs_cursor *pages, struct tfs_batch *batch, size_t column)
{
    struct tfs_cursor ahead = *pages;
    struct tfs_parquet_header header = tfs_parquet_header_decode(&ahead);
    struct tfs_slice stored =
        tfs_cursor_bytes(pages, pages->left - ahead.left + header.stored_bytes);
    assert_in_range(header.count, 1, MAX_ROWS);
    struct tfs_parquet_chunk chunk = {.compression = TFS_COMPRESSION_NONE};
    struct tfs_vector *vector = &batch->vectors[column];
    struct tfs_parquet_page page;
    OK(tfs_parquet_page_open(vector->type, &chunk, stored, tfs_crc32(0, stored.data, stored.size),
                             &page, &error));
    OK(tfs_parquet_page_decode(&page, header.count, NULL, vector, &batch->arena, &error));
    return header.count;
}

/* Checks a file whose columns are k and v. In `wanted`, each row group ends in "|". */
static void expect_groups(struct reading *reading, struct tfs_content *content, const char *wanted)
{
    struct tfs_buffer file = take(content);
    assert_memory_equal(file.data, "PAR1", 4);
    assert_memory_equal(file.data + file.size - 4, "PAR1", 4);
    uint32_t footer_bytes;
    memcpy(&footer_bytes, file.data + file.size - 8, sizeof footer_bytes);
    struct tfs_cursor pages = {file.data + 4, file.size - 12 - footer_bytes, false};

    struct tfs_batch *batch;
    struct tfs_buffer text = {0};
    OK(tfs_batch_create(reading->table->schema->columns, 2, MAX_ROWS, 0, &batch, &error));
    while (pages.left > 0) {
        size_t rows = read_page(&pages, batch, 0);
        assert_int_equal(read_page(&pages, batch, 1), rows);
        for (size_t row = 0; row < rows; row++) {
            struct tfs_slice value = batch->vectors[1].bytes[row];
            tfs_buffer_printf(&text, "%" PRId64 "=", batch->vectors[0].integers[row]);
            tfs_buffer_put(&text, value.data, value.size);
            tfs_buffer_put_u8(&text, row + 1 < rows ? ' ' : '|');
        }
    }
    tfs_buffer_put_u8(&text, 0);
    assert_string_equal(text.data, wanted);
    tfs_batch_destroy(batch);
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
}

TEST(row_groups_show_each_store_with_its_changes)
{
    struct reading reading = start(TABLE);
    expect_groups(&reading, open_at(&reading, TFS_LATEST), "");
    uint64_t first = reading_write(&reading, TFS_INSERT, "k,v\n1,a\n2,b\n");
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    struct tfs_content *early = open_at(&reading, TFS_LATEST);

    reading_write(&reading, TFS_UPSERT, "k,v\n2,c\n3,d\n");
    expect_groups(&reading, open_at(&reading, TFS_LATEST), "1=a 2=c|3=d|");
    reading_write(&reading, TFS_DELETE, "k\n1\n2\n");
    expect_groups(&reading, open_at(&reading, TFS_LATEST), "3=d|");

    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    expect_groups(&reading, early, "1=a 2=b|");
    expect_groups(&reading, open_at(&reading, first), "1=a 2=b|");
    stop(&reading);
}

TEST(hidden_key_has_no_chunk)
{
    struct reading reading = start("CREATE TABLE (k bigint, v text)");
    reading_write(&reading, TFS_INSERT, "k,v\n2,a\n1,b\n");
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    reading_write(&reading, TFS_INSERT, "k,v\n2,c\n");
    expect_groups(&reading, open_at(&reading, TFS_LATEST), "2=a 1=b|2=c|");
    stop(&reading);
}

static int damage_container(const char *path, const struct stat *status, int kind,
                            struct FTW *place)
{
    (void)status, (void)place;
    if (kind != FTW_F || strstr(path, ".data") == NULL)
        return 0;
    struct tfs_env env = tfs_env_system();
    struct tfs_buffer bytes = {0};
    OK(tfs_file_load(&env, path, &bytes, &error));
    const char *found = memmem(bytes.data, bytes.size, MARK, strlen(MARK));
    bool is_here = found != NULL;
    if (is_here) {
        struct tfs_file *file;
        OK(tfs_file_open(&env, path, TFS_OPEN_WRITE, &file, &error));
        OK(tfs_file_write(file, (uint64_t)(found - bytes.data), "A", 1, &error));
        tfs_file_close(file);
    }
    tfs_buffer_destroy(&bytes);
    return is_here;
}

TEST(damaged_chunk_is_never_served)
{
    struct reading reading = start(TABLE);
    reading_write(&reading, TFS_INSERT, "k,v\n1," MARK "\n");
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    struct tfs_buffer good = take(open_at(&reading, TFS_LATEST));
    const char *mark = memmem(good.data, good.size, MARK, strlen(MARK));
    assert_non_null(mark);
    assert_int_equal(nftw(reading.world->directory, damage_container, OPEN_DIRECTORIES, 0), 1);

    struct tfs_content *content = open_at(&reading, TFS_LATEST);
    char byte;
    OK(content->read(content, 4, &byte, 1, &error));
    for (int distance = -1; distance <= 1; distance++)
        REFUSED(content->read(content, (uint64_t)(mark + distance - good.data), &byte, 1, &error),
                EIO, "fails its checksum");
    tfs_content_destroy(content);
    tfs_buffer_destroy(&good);
    stop(&reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(row_groups_show_each_store_with_its_changes),
        cmocka_unit_test(hidden_key_has_no_chunk),
        cmocka_unit_test(damaged_chunk_is_never_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
