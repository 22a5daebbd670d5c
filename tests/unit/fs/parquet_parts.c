#include "base/frame.h"
#include "column/gather.h"
#include "fs/read/parquet/edition.h"
#include "fs/read/parquet/encoder.h"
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
    OK(tfs_parquet_encode_source(&choppy.source, &writer, NULL, &rows, &error));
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

static const struct tfs_column two_columns[] = {{.id = 1, .name = "a", .type.kind = TFS_TEXT},
                                                {.id = 2, .name = "b", .type.kind = TFS_TEXT}};

/* Of one group, whose chunks are these texts, and are known by their first letters. */
static struct tfs_edition *edition_of(struct tfs_scratch *scratch, const char *first,
                                      const char *second, struct tfs_extension extension)
{
    struct tfs_piece *chunks[2];
    for (size_t i = 0; i < 2; i++) {
        struct tfs_slice text = tfs_slice_of(i == 0 ? first : second);
        struct tfs_parquet_chunk chunk = {1, text.size, TFS_COMPRESSION_NONE,
                                          .crc = tfs_crc32(0, text.data, text.size)};
        struct tfs_content *bytes;
        OK(tfs_scratch_keep(scratch, text, &bytes, &error));
        OK(tfs_piece_create(scratch->runtime->env, (struct tfs_piece_id){i + 1, text.data[0]},
                            &chunk, bytes, &chunks[i], &error));
    }
    struct tfs_row_groups groups = {two_columns, 2, {chunks, 2, 2}};
    struct tfs_edition *edition;
    OK(tfs_edition_create(scratch, &groups, extension, &edition, &error));
    tfs_piece_release(chunks[0]);
    tfs_piece_release(chunks[1]);
    return edition;
}

static void expect_at(const struct tfs_edition *edition, uint64_t offset, const char *wanted,
                      size_t wanted_size)
{
    for (size_t start = 0; start < wanted_size; start++) {
        for (size_t size = 1; start + size <= wanted_size; size++) {
            char data[32];
            OK(tfs_edition_read(edition, offset + start, data, size, &error));
            assert_memory_equal(data, wanted + start, size);
        }
    }
}

TEST(later_editions_keep_earlier_bytes_until_they_expire)
{
    struct tfs_env env = tfs_env_system();
    struct tfs_runtime runtime = {.env = &env};
    struct tfs_scratch scratch;
    tfs_scratch_init(&scratch, &runtime);
    struct tfs_edition *first = edition_of(&scratch, "abc", "de", (struct tfs_extension){0});
    assert_int_equal(first->size, first->live_bytes);
    struct tfs_edition *same =
        edition_of(&scratch, "abc", "de", (struct tfs_extension){first, 5, 0});
    assert_ptr_equal(same, first);

    struct tfs_edition *second =
        edition_of(&scratch, "abc", "fg", (struct tfs_extension){first, 10, 0});
    expect_at(second, 0, "PAR1abcde", 9);
    expect_at(second, first->size - 4, "PAR1fg", 6);

    /* A new first chunk takes the rest of its group along. */
    struct tfs_edition *third =
        edition_of(&scratch, "hi", "fg", (struct tfs_extension){second, 20, 15});
    expect_at(third, 0, "PAR1abc\0\0\0", 10);
    expect_at(third, first->size - 2, "\0\0fg", 4);
    expect_at(third, second->size - 4, "PAR1hifg", 8);

    struct tfs_edition *all[] = {first, same, second, third};
    for (size_t i = 0; i < TFS_COUNT(all); i++)
        tfs_edition_release(all[i]);
    assert_int_equal(scratch.memory.used_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_rows_give_equal_bytes_however_they_are_batched),
        cmocka_unit_test(later_editions_keep_earlier_bytes_until_they_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
