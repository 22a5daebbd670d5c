#include "fs/read/text_window.h"
#include "unit/fs/support/reading.h"

#include <pthread.h>

#define MEMORY_BYTES (256 * TFS_MIB)

enum {
    ROWS = 60000, /* about 7 MiB of text */
    MAX_NOTE_BYTES = 200,
    READERS = 4
};

static const char SCHEMA[] = "CREATE TABLE (id int PRIMARY KEY, n bigint, note text)";
static const struct tfs_selection LATEST = {.version = TFS_LATEST};

/* A row's line follows from its id and how often it has been written; 0 times is absent. */
struct model {
    uint8_t writes[ROWS];
};

static void put_line(struct tfs_buffer *out, int id, int writes)
{
    uint64_t seed = (uint64_t)id * 256 + (uint64_t)writes;
    int width = 1 + (int)unit_below(&seed, MAX_NOTE_BYTES);
    if (width % 7 == 0)
        tfs_buffer_printf(out, "%d,,\"a,\"\"%0*d\"\"\n\"\n", id, width, writes);
    else
        tfs_buffer_printf(out, "%d,%d,%0*d\n", id, id * -writes, width, id);
}

static char *model_text(const struct model *model)
{
    struct tfs_buffer text = {0};
    tfs_buffer_printf(&text, "id,n,note\n");
    for (int id = 0; id < ROWS; id++) {
        if (model->writes[id] > 0)
            put_line(&text, id, model->writes[id]);
    }
    return text.data;
}

/* Upserts or deletes every `step`th row from `first` up to `end`. */
static uint64_t change(struct reading *reading, struct model *model, enum tfs_operation operation,
                       int first, int end, int step)
{
    struct tfs_buffer csv = {0};
    tfs_buffer_printf(&csv, "id,n,note\n");
    for (int id = first; id < end; id += step) {
        model->writes[id] = operation == TFS_DELETE ? 0 : model->writes[id] + 1;
        put_line(&csv, id, model->writes[id]);
    }
    uint64_t version = reading_write(reading, operation, csv.data);
    tfs_buffer_destroy(&csv);
    return version;
}

/* Clean rowsets, then changed ones, then rows that overlap them and are still in memory. */
static void fill_every_store(struct reading *reading, struct model *model)
{
    change(reading, model, TFS_INSERT, 0, ROWS - 2000, 1);
    reading_upkeep(reading, TFS_UPKEEP_FLUSH);
    change(reading, model, TFS_UPSERT, ROWS / 2, ROWS - 1000, 50);
    change(reading, model, TFS_DELETE, ROWS / 2, ROWS / 2 + 5000, 3);
    reading_upkeep(reading, TFS_UPKEEP_FLUSH);
    change(reading, model, TFS_UPSERT, ROWS / 2, ROWS, 300);
}

static void expect_model(struct tfs_content *content, const struct model *model)
{
    char *expected = model_text(model);
    reading_expect(content, expected);
    free(expected);
}

TEST(small_table_reads_as_literal_csv)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    reading_expect(reading_open(&reading, LATEST), "id,n,note\n");
    reading_write(&reading, TFS_INSERT, "2,,\"\"\n1,-5,\"a,b\"\n");
    reading_expect(reading_open(&reading, LATEST), "id,n,note\n1,-5,\"a,b\"\n2,,\"\"\n");
    reading_stop(&reading);
}

TEST(sequential_read_equals_the_model_with_any_number_of_threads)
{
    for (size_t threads = 0; threads <= 3; threads += 3) {
        struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, threads);
        struct model model = {0};
        fill_every_store(&reading, &model);
        expect_model(reading_open(&reading, LATEST), &model);
        /* This open uses the cached map over other rowsets. */
        reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
        expect_model(reading_open(&reading, LATEST), &model);
        reading_stop(&reading);
    }
}

TEST(changed_pages_are_sized_exactly_wherever_their_changes_lie)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct model model = {0};
    change(&reading, &model, TFS_INSERT, 0, ROWS, 1);
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    change(&reading, &model, TFS_UPSERT, 0, ROWS, 70);
    uint64_t version = change(&reading, &model, TFS_DELETE, 5, ROWS, 110);
    struct model earlier = model;
    expect_model(reading_open(&reading, LATEST), &model);
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    change(&reading, &model, TFS_UPSERT, 0, ROWS, 210);
    change(&reading, &model, TFS_DELETE, 0, ROWS / 3, 1);
    expect_model(reading_open(&reading, LATEST), &model);
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    expect_model(reading_open(&reading, (struct tfs_selection){.version = version}), &earlier);
    reading_stop(&reading);
}

TEST(row_that_is_changed_to_equal_the_header_is_quoted_and_counted)
{
    struct reading reading =
        reading_start("CREATE TABLE (a text PRIMARY KEY, b text)", MEMORY_BYTES, 2);
    reading_write(&reading, TFS_INSERT, "b,a\n0,a\n1,z\n");
    reading_upkeep(&reading, TFS_UPKEEP_FLUSH);
    reading_write(&reading, TFS_UPSERT, "b,a\n\"b\",\"a\"\n");
    reading_expect(reading_open(&reading, LATEST), "a,b\n\"a\",b\nz,1\n");
    reading_stop(&reading);
}

struct reader {
    struct tfs_content *content;
    const char *expected;
    uint64_t seed;
    atomic_size_t *next_piece; /* shared, as the kernel's read-ahead is */
    size_t wrong;
};

static void gather_parts(void *buffer, const struct iovec *parts, int count)
{
    for (int i = 0; i < count; i++)
        tfs_buffer_put(buffer, parts[i].iov_base, parts[i].iov_len);
}

/* Borrows about half of the ranges, and reads the rest. */
static void check_range(struct reader *reader, uint64_t offset, size_t size)
{
    struct tfs_error error;
    struct tfs_content *content = reader->content;
    struct tfs_buffer text = {0};
    size = TFS_MIN(size, content->size - offset);
    int code = size > 0 && unit_below(&reader->seed, 2) == 0
                   ? content->lend(content, offset, size, gather_parts, &text, &error)
                   : ENOTSUP;
    if (code == ENOTSUP && tfs_buffer_reserve(&text, size + 1) != NULL) {
        code = content->read(content, offset, text.data, size, &error);
        text.size += size;
    }
    struct tfs_slice expected = {reader->expected + offset, size};
    reader->wrong += code != 0 || !tfs_slice_equal(tfs_buffer_slice(&text), expected);
    tfs_buffer_destroy(&text);
}

static void *read_around(void *context)
{
    struct reader *reader = context;
    const size_t piece_bytes = 100 * TFS_KIB;
    for (size_t piece;
         (piece = atomic_fetch_add(reader->next_piece, 1)) * piece_bytes < reader->content->size;)
        check_range(reader, piece * piece_bytes, piece_bytes);
    for (int i = 0; i < 20; i++) {
        uint64_t offset = i == 0 ? 3 : unit_below(&reader->seed, reader->content->size);
        check_range(reader, offset, unit_below(&reader->seed, i % 5 == 0 ? 3 * TFS_MIB : 5000));
    }
    return NULL;
}

static void read_from_several_threads(struct tfs_content *content, const char *expected)
{
    atomic_size_t next_piece = 0;
    struct reader readers[READERS];
    pthread_t threads[READERS];
    for (size_t i = 0; i < READERS; i++) {
        readers[i] = (struct reader){content, expected, i, &next_piece, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, read_around, &readers[i]), 0);
    }
    for (size_t i = 0; i < READERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < READERS; i++)
        assert_int_equal(readers[i].wrong, 0);
}

TEST(concurrent_reads_at_any_offset_equal_the_model_even_with_no_budget)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct model model = {0};
    fill_every_store(&reading, &model);
    char *expected = model_text(&model);
    struct tfs_budget *work = &reading.world->runtime->work;
    for (size_t taken = 0; taken <= work->limit_bytes; taken += work->limit_bytes) {
        tfs_budget_take(work, taken);
        struct tfs_content *content = reading_open(&reading, LATEST);
        assert_int_equal(content->size, strlen(expected));
        read_from_several_threads(content, expected);
        tfs_content_destroy(content);
        tfs_budget_release(work, taken);
    }
    free(expected);
    reading_stop(&reading);
}

TEST(open_file_and_past_version_stay_fixed_through_writes_and_compaction)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct model model = {0};
    change(&reading, &model, TFS_INSERT, 0, ROWS, 2);
    uint64_t version = change(&reading, &model, TFS_UPSERT, 0, ROWS, 501);
    struct model before = model;
    struct tfs_content *content = reading_open(&reading, LATEST);

    change(&reading, &model, TFS_DELETE, 0, ROWS, 10);
    change(&reading, &model, TFS_UPSERT, 0, ROWS, 7);
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    expect_model(content, &before);
    expect_model(reading_open(&reading, (struct tfs_selection){.version = version}), &before);
    expect_model(reading_open(&reading, LATEST), &model);
    reading_stop(&reading);
}

TEST(head_and_tail_hold_one_segment)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct model model = {0};
    change(&reading, &model, TFS_INSERT, 0, ROWS, 1);
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    for (int from_end = 0; from_end <= 1; from_end++) {
        char data[100];
        struct tfs_content *content = reading_open(&reading, LATEST);
        uint64_t offset = from_end ? content->size - sizeof data : 0;
        OK(content->read(content, offset, data, sizeof data, &error));
        assert_in_range(atomic_load(&reading.world->runtime->work.used_bytes), 1,
                        2 * TFS_TEXT_SEGMENT_BYTES - 1);
        tfs_content_destroy(content);
    }
    reading_stop(&reading);
}

TEST(rows_larger_than_a_segment_are_read_whole)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    struct tfs_buffer csv = {0};
    tfs_buffer_printf(&csv, "id,n,note\n");
    for (int id = 0; id < 6; id++)
        tfs_buffer_printf(&csv, "%d,1,%0*d\n", id, id % 2 == 0 ? 1500000 : 5, id);
    reading_write(&reading, TFS_INSERT, csv.data);
    reading_expect(reading_open(&reading, LATEST), csv.data);
    tfs_buffer_destroy(&csv);
    reading_stop(&reading);
}

TEST(stored_row_that_equals_the_header_is_quoted_and_counted)
{
    struct reading reading =
        reading_start("CREATE TABLE (a text PRIMARY KEY, b text)", MEMORY_BYTES, 2);
    reading_write(&reading, TFS_INSERT, "b,a\nx,0\n");
    reading_write(&reading, TFS_INSERT, "b,a\n\"b\",\"a\"\n");
    char *in_memory = reading_take(reading_open(&reading, LATEST));
    assert_non_null(strstr(in_memory, "a,b\n0,x\n\"a\","));
    /* A new version, so that the size comes from the stored widths and not from the cache. */
    reading_write(&reading, TFS_UPSERT, "b,a\nx,0\n");
    reading_upkeep(&reading, TFS_UPKEEP_COMPACT);
    reading_expect(reading_open(&reading, LATEST), in_memory);
    free(in_memory);
    reading_stop(&reading);
}

TEST(since_shows_net_changes)
{
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    uint64_t first = reading_write(&reading, TFS_INSERT, "1,1,a\n2,2,b\n3,3,c\n");
    reading_write(&reading, TFS_UPDATE, "id,n\n3,30\n");
    uint64_t last = reading_write(&reading, TFS_DELETE, "id\n1\n");
    struct tfs_selection selection = {.version = TFS_LATEST, .since = first};
    reading_expect(reading_open(&reading, selection), "_op,id,n,note\ndelete,1,,\nupsert,3,30,c\n");
    selection.since = last;
    reading_expect(reading_open(&reading, selection), "_op,id,n,note\n");
    reading_stop(&reading);
}

TEST(row_key_is_shown_only_with_since)
{
    struct reading reading = reading_start("CREATE TABLE (a int)", MEMORY_BYTES, 2);
    uint64_t version = reading_write(&reading, TFS_INSERT, "9\n3\n");
    reading_expect(reading_open(&reading, LATEST), "a\n9\n3\n");
    struct tfs_selection selection = {.version = TFS_LATEST, .since = version};
    reading_expect(reading_open(&reading, selection), "_op,a,_row\n");
    reading_stop(&reading);
}

struct closing {
    struct tfs_content *content;
    pthread_t thread;
    atomic_bool closed;
    bool closed_early;
};

static void *close_content(void *context)
{
    struct closing *closing = context;
    tfs_content_destroy(closing->content);
    closing->closed = true;
    return NULL;
}

/* The pause only gives a wrong close its chance. */
static void close_at_once(void *context, const struct iovec *parts, int count)
{
    struct closing *closing = context;
    (void)parts, (void)count;
    assert_int_equal(pthread_create(&closing->thread, NULL, close_content, closing), 0);
    nanosleep(&(struct timespec){.tv_nsec = 100L * 1000 * 1000}, NULL);
    closing->closed_early = closing->closed;
}

TEST(reader_may_close_as_soon_as_it_has_its_reply)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    reading_write(&reading, TFS_INSERT, "1,1,a\n");
    struct closing closing = {.content = reading_open(&reading, LATEST)};
    OK(closing.content->lend(closing.content, closing.content->size - 1, 1, close_at_once, &closing,
                             &error));
    pthread_join(closing.thread, NULL);
    assert_false(closing.closed_early);
    reading_stop(&reading);
}

TEST(segment_of_the_wrong_size_is_refused)
{
    struct tfs_error error;
    struct reading reading = reading_start(SCHEMA, MEMORY_BYTES, 2);
    reading_write(&reading, TFS_INSERT, "1,1,a\n");
    struct tfs_selection selection = {.table = reading.table, .version = TFS_LATEST};
    struct tfs_text_query *query;
    struct tfs_text_map map = {0};
    struct tfs_text_window *window;
    OK(tfs_text_query_create(reading.client, &selection, &query, &error));
    OK(tfs_text_map_build(query, &map, &error));
    OK(tfs_text_window_create(query, &map, &window, &error));

    char data[6];
    map.segments.items[0].bytes++;
    REFUSED(tfs_text_window_read(window, 0, data, sizeof data, &error), EIO, "came to 6");
    REFUSED(tfs_text_window_lend(window, 0, sizeof data, NULL, NULL, &error), EIO, "came to 6");
    map.segments.items[0].bytes--;
    OK(tfs_text_window_read(window, 0, data, sizeof data, &error));
    assert_memory_equal(data, "1,1,a\n", sizeof data);

    tfs_text_window_destroy(window);
    tfs_text_map_destroy(&map);
    tfs_text_query_destroy(query);
    reading_stop(&reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_table_reads_as_literal_csv),
        cmocka_unit_test(sequential_read_equals_the_model_with_any_number_of_threads),
        cmocka_unit_test(changed_pages_are_sized_exactly_wherever_their_changes_lie),
        cmocka_unit_test(row_that_is_changed_to_equal_the_header_is_quoted_and_counted),
        cmocka_unit_test(concurrent_reads_at_any_offset_equal_the_model_even_with_no_budget),
        cmocka_unit_test(open_file_and_past_version_stay_fixed_through_writes_and_compaction),
        cmocka_unit_test(head_and_tail_hold_one_segment),
        cmocka_unit_test(rows_larger_than_a_segment_are_read_whole),
        cmocka_unit_test(stored_row_that_equals_the_header_is_quoted_and_counted),
        cmocka_unit_test(since_shows_net_changes),
        cmocka_unit_test(row_key_is_shown_only_with_since),
        cmocka_unit_test(reader_may_close_as_soon_as_it_has_its_reply),
        cmocka_unit_test(segment_of_the_wrong_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
