#include "column/gather.h"
#include "fs/read/parquet_encoder.h"
#include "fs/read/parquet_extents.h"
#include "support/unit.h"

static struct tfs_error error;

/* Gives the rows of `all` in batches of random size. */
struct choppy_source {
    struct tfs_source source;
    const struct tfs_batch *all;
    struct tfs_batch *piece;
    size_t done;
    size_t most_rows;
    uint64_t seed;
};

static int next_piece(struct tfs_source *source, const struct tfs_batch **batch,
                      struct tfs_error *unused)
{
    (void)unused;
    struct choppy_source *choppy = TFS_CONTAINER(source, struct choppy_source, source);
    size_t rows = 1 + unit_below(&choppy->seed, choppy->most_rows);
    rows = TFS_MIN(rows, choppy->all->rows - choppy->done);
    tfs_batch_reset(choppy->piece);
    tfs_batch_append(choppy->piece, choppy->all, choppy->done, rows);
    choppy->done += rows;
    *batch = rows > 0 ? choppy->piece : NULL;
    return tfs_batch_own_bytes(choppy->piece, 0, &error);
}

static struct tfs_parquet_chunk encode(const struct tfs_column *column, const struct tfs_batch *all,
                                       size_t most_rows)
{
    struct choppy_source choppy = {.source.next = next_piece, .all = all, .most_rows = most_rows};
    OK(tfs_batch_create_like(all, all->rows, 0, &choppy.piece, &error));
    struct tfs_parquet_writer writer;
    tfs_parquet_writer_init(&writer, column);
    uint64_t rows;
    OK(tfs_parquet_encode_source(&choppy.source, &writer, &rows, &error));
    struct tfs_buffer out = {0};
    struct tfs_parquet_chunk chunk;
    OK(tfs_parquet_writer_finish(&writer, &out, &chunk, &error));
    assert_int_equal(rows, all->rows);
    assert_int_equal(chunk.rows, all->rows);
    tfs_buffer_destroy(&out);
    tfs_parquet_writer_destroy(&writer);
    tfs_batch_destroy(choppy.piece);
    return chunk;
}

TEST(equal_rows_give_equal_bytes_however_they_are_batched)
{
    uint64_t seed = 1;
    struct tfs_column column = {.id = 1, .type.kind = TFS_BINARY};
    struct tfs_batch *all;
    OK(tfs_batch_create(&column, 1, 15000, 0, &all, &error));
    /* A few long values end a page early. */
    for (; all->rows < all->capacity; all->rows++) {
        bool is_long = all->rows > 5000 && all->rows < 7000 && all->rows % 400 == 0;
        size_t size = is_long ? TFS_PARQUET_STAGING_BYTES / 3 : unit_below(&seed, 20);
        char *bytes = tfs_arena_bytes(&all->arena, size);
        assert_non_null(bytes);
        all->vectors->bytes[all->rows] = (struct tfs_slice){memset(bytes, (int)seed, size), size};
    }
    struct tfs_parquet_chunk whole = encode(&column, all, SIZE_MAX);
    for (size_t most_rows = 1; most_rows <= 10000; most_rows *= 100)
        assert_int_equal(encode(&column, all, most_rows).crc, whole.crc);
    tfs_batch_destroy(all);
}

static struct tfs_content *content_of(const char *text)
{
    struct tfs_buffer buffer = {0};
    struct tfs_content *content;
    tfs_buffer_put(&buffer, text, strlen(text));
    OK(tfs_content_from_buffer(&buffer, &content, &error));
    return content;
}

TEST(any_range_reads_across_extents)
{
    const char wanted[] = "abcdefghij";
    struct tfs_extents extents = {.made = content_of("ijabf")};
    OK(tfs_extents_add(&extents, (struct tfs_extent){.size = 2, .made_offset = 2}, &error));
    OK(tfs_extents_add(&extents, (struct tfs_extent){.size = 3, .stored = content_of("cde")},
                       &error));
    OK(tfs_extents_add(&extents, (struct tfs_extent){.size = 1, .made_offset = 4}, &error));
    OK(tfs_extents_add(&extents, (struct tfs_extent){.size = 2, .stored = content_of("gh")},
                       &error));
    OK(tfs_extents_add(&extents, (struct tfs_extent){.size = 2}, &error));
    struct tfs_content *file;
    OK(tfs_extents_open(&extents, &file, &error));
    assert_int_equal(file->size, strlen(wanted));
    for (size_t start = 0; start < file->size; start++) {
        for (size_t size = 1; start + size <= file->size; size++) {
            char data[sizeof wanted] = {0};
            OK(file->read(file, start, data, size, &error));
            assert_memory_equal(data, wanted + start, size);
        }
    }
    tfs_content_destroy(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_rows_give_equal_bytes_however_they_are_batched),
        cmocka_unit_test(any_range_reads_across_extents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
