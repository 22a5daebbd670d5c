#include "engine/cfile/cfile.h"
#include "column/text.h"
#include "engine/cfile/dump.h"
#include "format/parquet/dictionary.h"
#include "support/samples.h"
#include "support/unit.h"

#include <stdio.h>

enum {
    PAGE = TFS_PARQUET_PAGE_ROWS
};

static struct tfs_error error;
static struct unit_world *world;
static struct tfs_blocks *blocks;

static int set_up(void **state)
{
    (void)state;
    world = unit_world_create(256 * TFS_MIB, 0);
    char directory[128];
    snprintf(directory, sizeof directory, "%s/blocks", world->directory);
    OK(tfs_blocks_open(world->runtime, directory, &blocks, &error));
    tfs_blocks_reclaim(blocks);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    tfs_blocks_destroy(blocks);
    unit_world_destroy(world);
    return 0;
}

static struct tfs_column column_of(enum tfs_type_kind kind, enum tfs_compression compression)
{
    return (struct tfs_column){.id = kind, .type.kind = kind, .compression = compression};
}

static struct tfs_batch *make_batch(const struct tfs_column *columns, size_t count, size_t rows)
{
    struct tfs_batch *batch;
    OK(tfs_batch_create(columns, count, rows, 0, &batch, &error));
    batch->rows = rows;
    return batch;
}

static struct tfs_buffer write_file(const struct tfs_column *columns, const struct tfs_batch *batch,
                                    size_t page_rows)
{
    struct tfs_cfile_writer *writer;
    OK(tfs_cfile_writer_create(columns, batch->vector_count, &writer, &error));
    for (size_t start = 0; start < batch->rows; start += page_rows)
        OK(tfs_cfile_writer_add_page(writer, batch->vectors, start,
                                     TFS_MIN(page_rows, batch->rows - start), &error));
    struct tfs_buffer file = {0};
    OK(tfs_cfile_writer_finish(writer, &file, &error));
    tfs_cfile_writer_destroy(writer);
    return file;
}

static struct tfs_block *store(struct tfs_slice file)
{
    struct tfs_block *block;
    OK(tfs_blocks_create(blocks, file, &(struct tfs_block_label){.part = "base"}, &block, &error));
    return block;
}

static void check_page(const struct tfs_cfile_page *page, const struct tfs_vector *read,
                       const struct tfs_vector *written)
{
    enum tfs_storage storage = tfs_type_storage(written->type);
    size_t nulls = 0;
    bool min_is_met = false;
    bool max_is_met = false;
    for (size_t row = 0; row < page->rows; row++) {
        struct tfs_datum datum = tfs_vector_get(read, row);
        assert_true(
            tfs_datum_identical(storage, datum, tfs_vector_get(written, page->first_row + row)));
        nulls += datum.state == TFS_NULL;
        if (datum.state == TFS_NULL) {
            assert_true(datum.value.wide == 0);
        } else if (page->has_bounds) {
            int above = tfs_value_compare(storage, datum.value, page->min);
            int below = tfs_value_compare(storage, page->max, datum.value);
            assert_true(above >= 0 && below >= 0);
            bool is_long =
                storage == TFS_STORE_BYTES && datum.value.bytes.size > TFS_PARQUET_BOUND_BYTES;
            min_is_met |= above == 0 || is_long;
            max_is_met |= below == 0 || is_long;
        }
    }
    assert_int_equal(page->nulls, nulls);
    assert_int_equal(read->has_gaps, nulls > 0);
    assert_int_equal(page->has_bounds, min_is_met && max_is_met);
    assert_true(page->has_bounds || nulls == page->rows || storage == TFS_STORE_BYTES);
    assert_int_equal(page->csv_bytes, tfs_vector_csv_bytes(written, page->first_row, page->rows));
}

/* Writes the batch, checks all that reads back, and returns what is said of the first chunk. */
static struct tfs_parquet_chunk round_trip(const struct tfs_column *columns,
                                           const struct tfs_batch *batch, size_t page_rows)
{
    struct tfs_buffer file = write_file(columns, batch, page_rows);
    struct tfs_block *block = store(tfs_buffer_slice(&file));
    struct tfs_cfile cfile;
    OK(tfs_cfile_open(world->runtime->cache, block, &cfile, &error));
    assert_int_equal(cfile.index->rows, batch->rows);
    assert_int_equal(cfile.index->chunk_count, batch->vector_count);
    assert_int_equal(cfile.index->page_count, (batch->rows + page_rows - 1) / page_rows);

    struct tfs_batch *read = make_batch(columns, batch->vector_count, page_rows);
    for (size_t c = 0; c < batch->vector_count; c++) {
        const struct tfs_cfile_chunk *chunk = &cfile.index->chunks[c];
        assert_int_equal(chunk->column_id, columns[c].id);
        assert_int_equal(chunk->parquet.crc,
                         tfs_crc32(0, file.data + chunk->offset, chunk->parquet.stored_bytes));
        for (size_t page = 0; page < cfile.index->page_count; page++) {
            OK(tfs_cfile_read_page(&cfile, c, page, &read->vectors[c], &read->arena, &error));
            assert_int_equal(chunk->pages[page].first_row, page * page_rows);
            check_page(&chunk->pages[page], &read->vectors[c], &batch->vectors[c]);
        }
    }
    struct tfs_parquet_chunk first = cfile.index->chunks[0].parquet;
    tfs_batch_destroy(read);
    tfs_cfile_close(&cfile);
    tfs_block_release(block);
    tfs_buffer_destroy(&file);
    return first;
}

static struct tfs_parquet_chunk round_trip_sample(struct tfs_column column, enum sample_shape shape,
                                                  size_t rows)
{
    uint64_t seed = 1;
    struct tfs_batch *batch = make_batch(&column, 1, rows);
    sample_fill(batch, 0, shape, SAMPLE_NO_NULLS, &seed);
    struct tfs_parquet_chunk chunk = round_trip(&column, batch, PAGE);
    tfs_batch_destroy(batch);
    return chunk;
}

TEST(random_files_read_back_with_true_statistics)
{
    for (uint64_t trial = 0; trial < 120; trial++) {
        uint64_t seed = trial;
        struct tfs_column columns[SAMPLE_TYPES];
        for (uint32_t i = 0; i < SAMPLE_TYPES; i++)
            columns[i] = (struct tfs_column){.id = i,
                                             .type = sample_types[i],
                                             .encoding = unit_below(&seed, 4),
                                             .compression = 1 + unit_below(&seed, 3)};
        size_t rows = 1 + unit_below(&seed, trial % 4 == 0 ? 3 * PAGE : 600);
        struct tfs_batch *batch = make_batch(columns, SAMPLE_TYPES, rows);
        for (size_t i = 0; i < SAMPLE_TYPES; i++) {
            enum sample_shape shape = unit_below(&seed, SAMPLE_SHAPES);
            sample_fill(batch, i, shape, unit_below(&seed, SAMPLE_NULL_PATTERNS + 1) % 4, &seed);
        }
        round_trip(columns, batch, trial % 8 == 0 ? PAGE : 1 + unit_below(&seed, 300));
        tfs_batch_destroy(batch);
    }
}

TEST(encoding_follows_the_data_and_the_setting)
{
    enum {
        FULL_PAGES = TFS_DICTIONARY_MAX_VALUES / PAGE
    };
    static const struct {
        enum tfs_type_kind kind;
        enum tfs_encoding setting;
        enum sample_shape shape;
        size_t pages;
        const char *encoding;
    } cases[] = {
        {TFS_BIGINT, TFS_ENCODING_AUTO, SAMPLE_FEW, 2, "dictionary"},
        {TFS_BIGINT, TFS_ENCODING_AUTO, SAMPLE_RISING, 2, "delta"},
        {TFS_TEXT, TFS_ENCODING_AUTO, SAMPLE_RISING, 2, "delta"},
        {TFS_INT, TFS_ENCODING_AUTO, SAMPLE_FEW_THEN_RANDOM, 4, "dictionary+delta"},
        {TFS_DOUBLE, TFS_ENCODING_AUTO, SAMPLE_FEW_THEN_RANDOM, 4, "dictionary+plain"},
        {TFS_TEXT, TFS_ENCODING_PLAIN, SAMPLE_FEW, 2, "plain"},
        {TFS_INT, TFS_ENCODING_DELTA, SAMPLE_FEW, 2, "delta"},
        {TFS_DOUBLE, TFS_ENCODING_DELTA, SAMPLE_FEW, 2, "plain"},
        {TFS_BIGINT, TFS_ENCODING_DICTIONARY, SAMPLE_RISING, FULL_PAGES, "dictionary"},
        {TFS_BIGINT, TFS_ENCODING_DICTIONARY, SAMPLE_RISING, FULL_PAGES + 1, "dictionary+delta"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        struct tfs_column column = column_of(cases[i].kind, TFS_COMPRESSION_LZ4);
        column.encoding = cases[i].setting;
        struct tfs_parquet_chunk chunk =
            round_trip_sample(column, cases[i].shape, cases[i].pages * PAGE);
        assert_string_equal(tfs_parquet_chunk_encoding(&chunk), cases[i].encoding);
    }
}

TEST(chunk_is_compressed_as_set_and_only_where_it_pays)
{
    for (enum tfs_compression codec = TFS_COMPRESSION_NONE; codec <= TFS_COMPRESSION_ZSTD;
         codec++) {
        struct tfs_parquet_chunk text =
            round_trip_sample(column_of(TFS_TEXT, codec), SAMPLE_RISING, PAGE);
        assert_int_equal(text.compression, codec);
        assert_int_equal(text.stored_bytes < text.expanded_bytes, codec != TFS_COMPRESSION_NONE);
        struct tfs_parquet_chunk noise =
            round_trip_sample(column_of(TFS_BIGINT, codec), SAMPLE_RANDOM, PAGE);
        assert_int_equal(noise.compression, TFS_COMPRESSION_NONE);
    }
}

static struct tfs_datum long_value(struct tfs_arena *arena, char letter, size_t size)
{
    char *bytes = tfs_arena_bytes(arena, size);
    assert_non_null(bytes);
    return (struct tfs_datum){.value.bytes = {memset(bytes, letter, size), size}};
}

TEST(page_holds_values_of_the_largest_size)
{
    struct tfs_column column = column_of(TFS_TEXT, TFS_COMPRESSION_LZ4);
    struct tfs_batch *batch = make_batch(&column, 1, 2);
    tfs_vector_put(batch->vectors, 0, long_value(&batch->arena, 'x', TFS_MAX_VALUE_BYTES));
    tfs_vector_put(batch->vectors, 1, long_value(&batch->arena, 'y', TFS_MAX_VALUE_BYTES));
    round_trip(&column, batch, 2);
    tfs_batch_destroy(batch);
}

TEST(repeated_long_value_is_stored_and_decoded_once)
{
    const size_t value_bytes = 80 * TFS_KIB;
    struct tfs_column column = column_of(TFS_TEXT, TFS_COMPRESSION_NONE);
    struct tfs_batch *batch = make_batch(&column, 1, PAGE);
    struct tfs_datum value = long_value(&batch->arena, 'x', value_bytes);
    tfs_vector_fill(batch->vectors, 0, PAGE, value);
    struct tfs_buffer file = write_file(&column, batch, PAGE);
    assert_in_range(file.size, value_bytes, value_bytes + TFS_KIB);

    struct tfs_block *block = store(tfs_buffer_slice(&file));
    struct tfs_batch *read = make_batch(&column, 1, PAGE);
    struct tfs_cache *forgetful;
    struct tfs_cfile cfile;
    OK(tfs_cache_create(&world->env, 0, &forgetful, &error));
    OK(tfs_cfile_open(forgetful, block, &cfile, &error));
    OK(tfs_cfile_read_page(&cfile, 0, 0, read->vectors, &read->arena, &error));
    tfs_cfile_close(&cfile);
    tfs_cache_destroy(forgetful);
    assert_in_range(read->arena.bytes, value_bytes, 2 * value_bytes);
    assert_true(tfs_slice_equal(read->vectors->bytes[PAGE - 1], value.value.bytes));
    tfs_block_release(block);
    tfs_batch_destroy(read);
    tfs_batch_destroy(batch);
    tfs_buffer_destroy(&file);
}

/* Two pages each of deltas, dictionary codes and compressed text. */
static struct tfs_buffer small_file(void)
{
    uint64_t seed = 7;
    struct tfs_column columns[] = {column_of(TFS_BIGINT, TFS_COMPRESSION_NONE),
                                   column_of(TFS_BINARY, TFS_COMPRESSION_ZSTD),
                                   column_of(TFS_TEXT, TFS_COMPRESSION_LZ4)};
    columns[1].encoding = TFS_ENCODING_DICTIONARY;
    struct tfs_batch *batch = make_batch(columns, TFS_COUNT(columns), 40);
    sample_fill(batch, 0, SAMPLE_RISING, SAMPLE_SOME_NULLS, &seed);
    sample_fill(batch, 1, SAMPLE_FEW, SAMPLE_SOME_NULLS, &seed);
    sample_fill(batch, 2, SAMPLE_RISING, SAMPLE_NO_NULLS, &seed);
    struct tfs_buffer file = write_file(columns, batch, 20);
    tfs_batch_destroy(batch);
    return file;
}

static int read_everything(struct tfs_slice file)
{
    struct tfs_block *block = store(file);
    struct tfs_cfile cfile;
    int code = tfs_cfile_open(world->runtime->cache, block, &cfile, &error);
    for (size_t c = 0; code == 0 && c < cfile.index->chunk_count; c++) {
        struct tfs_column column = {.type = cfile.index->chunks[c].type};
        struct tfs_batch *read = make_batch(&column, 1, cfile.index->rows);
        for (size_t page = 0; code == 0 && page < cfile.index->page_count; page++)
            code = tfs_cfile_read_page(&cfile, c, page, read->vectors, &read->arena, &error);
        tfs_batch_destroy(read);
    }
    tfs_cfile_close(&cfile);
    tfs_block_release(block);
    return code;
}

static int dump_everything(struct tfs_slice file)
{
    struct tfs_buffer text = {0};
    int code = tfs_cfile_dump(file, NULL, &text, &error);
    tfs_buffer_destroy(&text);
    return code;
}

TEST(any_flipped_byte_or_cut_is_damage)
{
    struct tfs_buffer file = small_file();
    uint8_t *bytes = (uint8_t *)file.data;
    OK(read_everything(tfs_buffer_slice(&file)));
    OK(dump_everything(tfs_buffer_slice(&file)));
    for (size_t i = 0; i < file.size; i++) {
        bytes[i] ^= 1U << i % 8;
        REFUSED(read_everything(tfs_buffer_slice(&file)), EIO, "block ");
        assert_int_equal(dump_everything(tfs_buffer_slice(&file)), EIO);
        bytes[i] ^= 1U << i % 8;
        assert_int_equal(dump_everything((struct tfs_slice){file.data, i}), EIO);
    }
    tfs_buffer_destroy(&file);
}

TEST(wrong_index_with_a_right_checksum_is_survived)
{
    struct tfs_buffer file = small_file();
    uint64_t start;
    size_t end = file.size - sizeof start;
    memcpy(&start, file.data + end, sizeof start);
    struct tfs_buffer frame = {.data = file.data, .size = end};
    size_t refusals = 0;
    for (size_t i = start + TFS_FRAME_BYTES; i < end; i++) {
        for (unsigned bit = 0; bit < 8; bit++) {
            ((uint8_t *)file.data)[i] ^= 1U << bit;
            tfs_frame_end(&frame, start);
            int read = read_everything(tfs_buffer_slice(&file));
            int dumped = dump_everything(tfs_buffer_slice(&file));
            assert_true((read == 0 && dumped == 0) ||
                        (dumped == EIO && (read == 0 || read == EIO)));
            refusals += read == EIO;
            ((uint8_t *)file.data)[i] ^= 1U << bit;
        }
    }
    assert_true(refusals > end - start);
    tfs_buffer_destroy(&file);
}

TEST(dump_shows_the_index_and_the_rows)
{
    struct tfs_column columns[] = {column_of(TFS_INT, TFS_COMPRESSION_LZ4),
                                   column_of(TFS_TEXT, TFS_COMPRESSION_LZ4)};
    struct tfs_batch *batch = make_batch(columns, 2, 2);
    batch->vectors[0].integers[0] = -3;
    batch->vectors[0].integers[1] = 12;
    tfs_vector_put(&batch->vectors[1], 0, long_value(&batch->arena, '\n', 1));
    tfs_vector_put(&batch->vectors[1], 1, (struct tfs_datum){.state = TFS_NULL});
    struct tfs_buffer file = write_file(columns, batch, PAGE);
    struct tfs_buffer text = {0};
    OK(tfs_cfile_dump(tfs_buffer_slice(&file), NULL, &text, &error));
    tfs_buffer_put_u8(&text, 0);
    assert_non_null(strstr(text.data, "chunk 0: column 4, int, encoding delta, compression none"));
    assert_non_null(strstr(text.data, "CSV bytes 4, min -3, max 12\n"));
    assert_non_null(strstr(text.data, "\nrow 0: -3\t\"\\x0A\"\nrow 1: 12\tNULL\n"));
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
    tfs_batch_destroy(batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_files_read_back_with_true_statistics),
        cmocka_unit_test(encoding_follows_the_data_and_the_setting),
        cmocka_unit_test(chunk_is_compressed_as_set_and_only_where_it_pays),
        cmocka_unit_test(page_holds_values_of_the_largest_size),
        cmocka_unit_test(repeated_long_value_is_stored_and_decoded_once),
        cmocka_unit_test(any_flipped_byte_or_cut_is_damage),
        cmocka_unit_test(wrong_index_with_a_right_checksum_is_survived),
        cmocka_unit_test(dump_shows_the_index_and_the_rows),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
