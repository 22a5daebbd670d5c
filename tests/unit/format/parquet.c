#include "base/frame.h"
#include "format/parquet/delta.h"
#include "format/parquet/footer.h"
#include "format/parquet/hybrid.h"
#include "format/parquet/reader.h"
#include "format/parquet/writer.h"
#include "support/unit.h"

#include <math.h>
#include <stdio.h>

#define BYTES(literal) ((struct tfs_slice){literal, sizeof(literal) - 1})

enum {
    ROOM = 2048
};

static struct tfs_error error;

static void assert_bytes(const char *start, const char *end, struct tfs_slice wanted)
{
    assert_int_equal(end - start, wanted.size);
    assert_memory_equal(start, wanted.data, wanted.size);
}

TEST(bits_are_packed_lowest_first_at_every_width)
{
    uint64_t seed = 1;
    for (unsigned width = 0; width <= 64; width++) {
        uint64_t values[3 * TFS_BITS_GROUP];
        uint8_t wanted[ROOM] = {0};
        for (size_t i = 0; i < TFS_COUNT(values); i++) {
            values[i] = width == 0 ? 0 : unit_random(&seed) >> (64 - width);
            for (size_t bit = 0, at = i * width; bit < width; bit++, at++)
                wanted[at / 8] |= (values[i] >> bit & 1) << at % 8;
        }
        char packed[ROOM] = {0};
        assert_bytes(packed, tfs_bits_pack(packed, values, 3, width),
                     (struct tfs_slice){(char *)wanted, (size_t)3 * width});
        uint64_t unpacked[TFS_COUNT(values)];
        tfs_bits_unpack(packed, unpacked, 3, width);
        assert_memory_equal(unpacked, values, sizeof values);
    }
}

TEST(hybrid_has_a_run_and_then_a_packed_group)
{
    uint64_t values[48];
    for (size_t i = 0; i < TFS_COUNT(values); i++)
        values[i] = i < 40 ? 5 : i - 40;
    char out[ROOM];
    assert_bytes(out, tfs_hybrid_encode(out, values, TFS_COUNT(values), 3),
                 BYTES("\x50\x05\x03\x88\xc6\xfa"));
}

TEST(int32_deltas_wrap_around_at_32_bits)
{
    int64_t values[] = {INT32_MAX, INT32_MIN, INT32_MIN + 1};
    char out[ROOM] = {0};
    char *end = tfs_delta_packed_encode(out, values, 3, true);
    assert_bytes(out, end, BYTES("\x80\x02\x04\x03\xfe\xff\xff\xff\x0f\x02\0\0\0\0"));
    int64_t decoded[3];
    struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){out, (size_t)(end - out)});
    tfs_delta_packed_decode(&cursor, decoded, 3, true);
    assert_false(cursor.failed);
    assert_memory_equal(decoded, values, sizeof values);
}

static struct tfs_batch *make_batch(const struct tfs_column *column, size_t rows)
{
    struct tfs_batch *batch;
    OK(tfs_batch_create(column, 1, rows, 0, &batch, &error));
    batch->rows = rows;
    return batch;
}

/* Appends the batch as a chunk with pages of `page_rows`, and destroys it. */
static struct tfs_parquet_chunk write_chunk(const struct tfs_column *column,
                                            struct tfs_batch *batch, size_t page_rows,
                                            struct tfs_buffer *out)
{
    struct tfs_parquet_writer writer;
    struct tfs_parquet_page_summary page;
    struct tfs_parquet_chunk chunk;
    tfs_parquet_writer_init(&writer, column);
    for (size_t start = 0; start < batch->rows; start += page_rows)
        OK(tfs_parquet_writer_add_page(&writer, batch->vectors, start, page_rows, &page, &error));
    OK(tfs_parquet_writer_finish(&writer, out, &chunk, &error));
    tfs_parquet_writer_destroy(&writer);
    tfs_batch_destroy(batch);
    return chunk;
}

/* Of a page of each value, after a page of one NULL. */
static struct tfs_parquet_chunk describe(enum tfs_type_kind kind, union tfs_value a,
                                         union tfs_value b)
{
    struct tfs_column column = {.type = {kind, kind == TFS_DECIMAL ? 38 : 0, 0, 0}};
    struct tfs_batch *batch = make_batch(&column, 3);
    if (kind == TFS_TEXT || kind == TFS_BINARY)
        assert_true(tfs_arena_keep(&batch->arena, &a.bytes) &&
                    tfs_arena_keep(&batch->arena, &b.bytes));
    tfs_vector_put(batch->vectors, 0, (struct tfs_datum){.state = TFS_NULL});
    tfs_vector_put(batch->vectors, 1, (struct tfs_datum){a, TFS_SET});
    tfs_vector_put(batch->vectors, 2, (struct tfs_datum){b, TFS_SET});
    struct tfs_buffer out = {0};
    struct tfs_parquet_chunk chunk = write_chunk(&column, batch, 1, &out);
    tfs_buffer_destroy(&out);
    assert_int_equal(chunk.nulls, 1);
    return chunk;
}

static void assert_bounds(struct tfs_parquet_chunk chunk, struct tfs_slice min,
                          struct tfs_slice max, bool exact)
{
    assert_true(chunk.has_bounds);
    assert_int_equal(chunk.exact_bounds, exact);
    assert_bytes(chunk.min.bytes, chunk.min.bytes + chunk.min.size, min);
    assert_bytes(chunk.max.bytes, chunk.max.bytes + chunk.max.size, max);
}

TEST(long_decimal_statistics_are_signed_and_big_endian)
{
    assert_bounds(
        describe(TFS_DECIMAL, (union tfs_value){.wide = 258}, (union tfs_value){.wide = -2}),
        BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe"),
        BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x02"), true);
}

TEST(real_statistics_cover_both_zeros_and_are_left_out_for_nan)
{
    union tfs_value zero = {.real = 0};
    assert_bounds(describe(TFS_FLOAT, zero, zero), BYTES("\0\0\0\x80"), BYTES("\0\0\0\0"), false);
    assert_false(describe(TFS_DOUBLE, (union tfs_value){.real = NAN}, zero).has_bounds);
}

/* `statistics` is the whole of that struct in the footer, after the chunk has been stored. */
static void assert_statistics(double a, double b, struct tfs_slice statistics)
{
    struct tfs_column column = {.name = "x", .type.kind = TFS_FLOAT};
    struct tfs_parquet_placed_chunk placed = {
        4, describe(TFS_FLOAT, (union tfs_value){.real = a}, (union tfs_value){.real = b})};
    struct tfs_buffer stored = {0}, footer = {0};
    tfs_parquet_chunk_encode(&stored, &placed.chunk);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&stored));
    tfs_parquet_chunk_decode(&cursor, &placed.chunk);
    assert_true(!cursor.failed && cursor.left == 0);
    tfs_parquet_footer_encode(&footer, &column, 1, &placed, 1);
    assert_non_null(memmem(footer.data, footer.size, statistics.data, statistics.size));
    tfs_buffer_destroy(&stored);
    tfs_buffer_destroy(&footer);
}

TEST(every_chunk_of_reals_counts_its_nans)
{
    assert_statistics(NAN, 1, BYTES("\x36\x02\x66\x02\x00"));
    assert_statistics(NAN, NAN, BYTES("\x36\x02\x66\x04\x00"));
    assert_statistics(1, 1,
                      BYTES("\x36\x02\x28\x04\0\0\x80\x3f\x18\x04\0\0\x80\x3f\x11\x11\x16\0\0"));
}

#define SIXTY "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"

TEST(long_text_is_cut_between_characters_and_still_bounded)
{
    union tfs_value split = {.bytes = BYTES(SIXTY "é語z")};
    assert_bounds(describe(TFS_TEXT, split, split), BYTES(SIXTY "é"), BYTES(SIXTY "ê"), false);
    union tfs_value highest = {.bytes = BYTES(SIXTY "a¿\x7fz")};
    assert_bounds(describe(TFS_TEXT, highest, highest), BYTES(SIXTY "a¿\x7f"), BYTES(SIXTY "b"),
                  false);
    union tfs_value whole = {.bytes = BYTES(SIXTY "éé")};
    assert_bounds(describe(TFS_TEXT, whole, whole), whole.bytes, whole.bytes, true);

    char ones[TFS_PARQUET_BOUND_BYTES + 1];
    union tfs_value unbounded = {.bytes = {memset(ones, 0xff, sizeof ones), sizeof ones}};
    assert_false(describe(TFS_BINARY, whole, unbounded).has_bounds);
}

/* DuckDB, polars and pyarrow read these bytes as the int column "n", with 7 and NULL. */
TEST(smallest_file_has_the_pinned_bytes)
{
    struct tfs_column column = {.name = "n", .type.kind = TFS_INT};
    struct tfs_batch *batch = make_batch(&column, 2);
    batch->vectors->integers[0] = 7;
    tfs_vector_put(batch->vectors, 1, (struct tfs_datum){.state = TFS_NULL});
    struct tfs_buffer out = {0};
    struct tfs_parquet_placed_chunk placed = {4, write_chunk(&column, batch, 2, &out)};
    assert_bytes(out.data, out.data + out.size,
                 BYTES("\x15\x06\x15\x0e\x15\x0e\x15\xf5\x94\x91\xa6\x0f\x4c\x15\x04\x15"
                       "\x02\x15\x04\x15\x0a\x15\x04\x15\x00\x12\x00\x00\x03\x01\x80\x02"
                       "\x04\x01\x0e"));

    out.size = 0;
    tfs_parquet_footer_encode(&out, &column, 1, &placed, 1);
    struct tfs_slice start =
        BYTES("\x15\x02\x19\x2c\x48\x06\x73\x63\x68\x65\x6d\x61\x15\x02"
              "\x00\x15\x02\x25\x02\x18\x01\x6e\x25\x22\x4c\xac\x13\x20\x11\x00"
              "\x00\x00\x16\x04\x19\x1c\x19\x1c\x26\x00\x1c\x15\x02\x19\x35\x00"
              "\x06\x0a\x19\x18\x01\x6e\x15\x00\x16\x04\x16\x46\x16\x46\x26\x08"
              "\x3c\x36\x02\x28\x04\x07\x00\x00\x00\x18\x04\x07\x00\x00\x00\x11"
              "\x11\x00\x00\x00\x16\x46\x16\x04\x26\x08\x16\x46\x00");
    assert_bytes(out.data, out.data + start.size, start);
    struct tfs_cursor end = tfs_cursor_of((struct tfs_slice){out.data + out.size - 8, 8});
    assert_int_equal(tfs_cursor_u32(&end), out.size - 8);
    assert_memory_equal(end.next, "PAR1", 4);
    tfs_buffer_destroy(&out);
}

/* Trusts any checksum. Each page is copied, so that a sanitizer sees a read past its slack. */
static int open_unchecked(struct tfs_type type, const struct tfs_parquet_chunk *chunk,
                          struct tfs_slice stored, struct tfs_buffer *copy,
                          struct tfs_parquet_page *page)
{
    tfs_buffer_put(copy, stored.data, stored.size);
    return tfs_parquet_page_open(type, chunk, tfs_buffer_slice(copy),
                                 tfs_crc32(0, stored.data, stored.size), page, &error);
}

/* Picking must survive any page, and agree with `whole` if that could be decoded. */
static void check_picks(const struct tfs_column *column, const struct tfs_parquet_page *page,
                        const struct tfs_parquet_dictionary *dictionary, size_t rows,
                        const struct tfs_vector *whole)
{
    struct tfs_batch *batch = make_batch(column, rows);
    uint32_t picks[TFS_PARQUET_PAGE_ROWS];
    uint64_t codes[TFS_PARQUET_CODES_ROOM];
    size_t count = 0;
    for (size_t row = rows % 3; row < rows - rows % 5; row += 1 + rows % 7)
        picks[count++] = (uint32_t)row;
    int code = tfs_parquet_page_pick(page, rows, dictionary, picks, count, batch->vectors,
                                     &batch->arena, &error);
    assert_true(code == 0 || (code == EIO && whole == NULL));
    for (size_t i = 0; whole != NULL && i < count; i++)
        assert_true(tfs_datum_identical(tfs_type_storage(column->type),
                                        tfs_vector_get(batch->vectors, i),
                                        tfs_vector_get(whole, picks[i])));
    if (tfs_parquet_page_needs_dictionary(page)) {
        code = tfs_parquet_page_codes(page, rows, UINT64_MAX, codes, &error);
        assert_true(code == 0 || (code == EIO && whole == NULL));
        for (size_t row = 0; whole != NULL && row < rows; row++)
            assert_int_equal(codes[row] == UINT64_MAX, whole->states[row] == TFS_NULL);
    }
    tfs_batch_destroy(batch);
}

static int decode_unchecked(const struct tfs_column *column, const struct tfs_parquet_chunk *chunk,
                            const char *bytes)
{
    struct tfs_batch *batch = make_batch(column, chunk->rows);
    struct tfs_buffer copies[2] = {0};
    struct tfs_parquet_page page;
    struct tfs_parquet_dictionary dictionary = {0};
    struct tfs_slice first = {bytes, chunk->dictionary_bytes};
    struct tfs_slice second = {bytes + first.size, chunk->stored_bytes - first.size};
    int code = first.size > 0 ? open_unchecked(column->type, chunk, first, &copies[0], &page) : 0;
    if (code == 0 && first.size > 0)
        code = tfs_parquet_dictionary_decode(&page, &batch->arena, &dictionary, &error);
    if (code == 0)
        code = open_unchecked(column->type, chunk, second, &copies[1], &page);
    if (code == 0) {
        const struct tfs_parquet_dictionary *known = first.size > 0 ? &dictionary : NULL;
        code = tfs_parquet_page_decode(&page, batch->rows, known, batch->vectors, &batch->arena,
                                       &error);
        check_picks(column, &page, known, batch->rows, code == 0 ? batch->vectors : NULL);
    }
    for (size_t row = 0; code == 0 && column->type.kind == TFS_TEXT && row < batch->rows; row++)
        assert_true(tfs_arena_keep(&batch->arena, &batch->vectors->bytes[row]));
    tfs_buffer_destroy(&copies[0]);
    tfs_buffer_destroy(&copies[1]);
    tfs_batch_destroy(batch);
    return code;
}

static struct tfs_batch *repetitive_batch(const struct tfs_column *column, uint64_t *seed)
{
    struct tfs_batch *batch = make_batch(column, 1 + unit_below(seed, 500));
    for (size_t row = 0; row < batch->rows; row++) {
        uint64_t number = row / 40 % 2 == 0 ? row % 7 * 1000 : unit_below(seed, 2);
        struct tfs_datum datum = {.value.wide = number};
        if (column->type.kind == TFS_TEXT) {
            char text[64];
            snprintf(text, sizeof text, "%.*s", (int)(number % 61), SIXTY);
            datum.value.bytes = tfs_slice_of(text);
            assert_true(tfs_arena_keep(&batch->arena, &datum.value.bytes));
        }
        tfs_vector_put(batch->vectors, row,
                       row % 50 == 49 ? (struct tfs_datum){.state = TFS_NULL} : datum);
    }
    return batch;
}

TEST(damaged_page_with_a_right_checksum_gives_values_or_eio)
{
    static const struct tfs_type types[] = {{.kind = TFS_BOOLEAN}, {.kind = TFS_INT},
                                            {.kind = TFS_BIGINT},  {.kind = TFS_TEXT},
                                            {.kind = TFS_TEXT},    {TFS_DECIMAL, 30, 0, 0}};
    const size_t trials = 300;
    const size_t changes = 100;
    size_t refusals = 0;
    for (uint64_t trial = 0; trial < trials; trial++) {
        uint64_t seed = trial;
        struct tfs_column column = {.type = types[trial % TFS_COUNT(types)]};
        column.encoding = unit_below(&seed, 4);
        column.compression = unit_below(&seed, 4);
        struct tfs_batch *batch = repetitive_batch(&column, &seed);
        struct tfs_buffer out = {0};
        struct tfs_parquet_chunk chunk = write_chunk(&column, batch, batch->rows, &out);
        OK(decode_unchecked(&column, &chunk, out.data));
        for (size_t i = 0; i < changes; i++) {
            char *byte = out.data + unit_below(&seed, i % 2 ? out.size : TFS_MIN(out.size, 80));
            char saved = *byte;
            *byte = (char)unit_random(&seed);
            int code = decode_unchecked(&column, &chunk, out.data);
            assert_true(code == 0 || code == EIO);
            refusals += code == EIO;
            *byte = saved;
        }
        tfs_buffer_destroy(&out);
    }
    assert_true(refusals > trials * changes / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_are_packed_lowest_first_at_every_width),
        cmocka_unit_test(hybrid_has_a_run_and_then_a_packed_group),
        cmocka_unit_test(int32_deltas_wrap_around_at_32_bits),
        cmocka_unit_test(long_decimal_statistics_are_signed_and_big_endian),
        cmocka_unit_test(real_statistics_cover_both_zeros_and_are_left_out_for_nan),
        cmocka_unit_test(every_chunk_of_reals_counts_its_nans),
        cmocka_unit_test(long_text_is_cut_between_characters_and_still_bounded),
        cmocka_unit_test(smallest_file_has_the_pinned_bytes),
        cmocka_unit_test(damaged_page_with_a_right_checksum_gives_values_or_eio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
