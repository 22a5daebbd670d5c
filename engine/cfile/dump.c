#include "engine/cfile/dump.h"

#include "column/text.h"
#include "engine/cfile/index.h"
#include "format/parquet/reader.h"

#include <inttypes.h>

static const char *const codec_names[] = {
    [TFS_COMPRESSION_NONE] = "none",
    [TFS_COMPRESSION_LZ4] = "lz4",
    [TFS_COMPRESSION_ZSTD] = "zstd",
};

struct dump {
    struct tfs_slice file;
    struct tfs_buffer *out;
    tfs_row_printer *print; /* may be NULL */
    struct tfs_cfile_index index;
    struct tfs_parquet_dictionary *dictionaries; /* one for each chunk, as are `vectors` */
    struct tfs_vector *vectors;
    struct tfs_arena arena;
    struct tfs_arena page_arena;
};

/* Text is quoted, with the bytes that could confuse a reader or a terminal escaped. */
static void put_value(struct tfs_buffer *out, struct tfs_type type, union tfs_value value)
{
    if (type.kind != TFS_TEXT) {
        tfs_value_format(out, type, value);
        return;
    }
    tfs_buffer_put_u8(out, '"');
    for (size_t i = 0; i < value.bytes.size; i++) {
        uint8_t byte = (uint8_t)value.bytes.data[i];
        if (byte < ' ' || byte == 0x7f || byte == '"' || byte == '\\')
            tfs_buffer_printf(out, "\\x%02X", byte);
        else
            tfs_buffer_put_u8(out, byte);
    }
    tfs_buffer_put_u8(out, '"');
}

static void describe_page(struct tfs_buffer *out, const struct tfs_cfile_chunk *chunk,
                          size_t number)
{
    const struct tfs_cfile_page *page = &chunk->pages[number];
    tfs_buffer_printf(out,
                      "  page %zu: first row %" PRIu32 ", rows %" PRIu32 ", nulls %" PRIu32
                      ", offset %" PRIu64 ", bytes %" PRIu32 ", CSV bytes %" PRIu64,
                      number, page->first_row, page->rows, page->nulls, page->offset,
                      page->stored_bytes, page->csv_bytes);
    if (page->has_bounds) {
        tfs_buffer_printf(out, ", min ");
        put_value(out, chunk->type, page->min);
        tfs_buffer_printf(out, ", max ");
        put_value(out, chunk->type, page->max);
    }
    tfs_buffer_put_u8(out, '\n');
}

static void describe_index(struct tfs_buffer *out, const struct tfs_cfile_index *index)
{
    tfs_buffer_printf(out, "CFile version %" PRIu32 ": rows %" PRIu32 ", chunks %zu, pages %zu\n",
                      tfs_cfile_format.version, index->rows, index->chunk_count, index->page_count);
    for (size_t c = 0; c < index->chunk_count; c++) {
        const struct tfs_cfile_chunk *chunk = &index->chunks[c];
        tfs_buffer_printf(out,
                          "chunk %zu: column %" PRIu32 ", %s, encoding %s, compression %s, offset "
                          "%" PRIu64 ", bytes %" PRIu64 "\n",
                          c, chunk->column_id, tfs_type_name(chunk->type).text,
                          tfs_parquet_chunk_encoding(&chunk->parquet),
                          codec_names[chunk->parquet.compression], chunk->offset,
                          chunk->parquet.stored_bytes);
        for (size_t i = 0; i < index->page_count; i++)
            describe_page(out, chunk, i);
    }
}

/* The page is copied, because the file may have no slack after it. */
static int open_page(struct dump *dump, const struct tfs_cfile_chunk *chunk, uint64_t offset,
                     size_t size, uint32_t crc, struct tfs_parquet_page *page,
                     struct tfs_error *error)
{
    struct tfs_slice stored = {dump->file.data + offset, size};
    if (!tfs_arena_keep(&dump->page_arena, &stored))
        return tfs_no_memory(error);
    return tfs_parquet_page_open(chunk->type, &chunk->parquet, stored, crc, page, error);
}

static int load_dictionary(struct dump *dump, size_t c, struct tfs_error *error)
{
    const struct tfs_cfile_chunk *chunk = &dump->index.chunks[c];
    if (chunk->parquet.dictionary_bytes == 0)
        return 0;
    struct tfs_parquet_page page;
    TFS_TRY(open_page(dump, chunk, chunk->offset, chunk->parquet.dictionary_bytes,
                      chunk->parquet.dictionary_crc, &page, error));
    return tfs_parquet_dictionary_decode(&page, &dump->arena, &dump->dictionaries[c], error);
}

static int load_page(struct dump *dump, size_t c, size_t number, struct tfs_error *error)
{
    const struct tfs_cfile_chunk *chunk = &dump->index.chunks[c];
    const struct tfs_cfile_page *place = &chunk->pages[number];
    struct tfs_parquet_page page;
    TFS_TRY(open_page(dump, chunk, place->offset, place->stored_bytes, place->crc, &page, error));
    struct tfs_vector *vector = &dump->vectors[c];
    vector->column_id = chunk->column_id;
    vector->type = chunk->type;
    vector->states = TFS_ARENA_NEW(&dump->page_arena, uint8_t, place->rows);
    vector->values = TFS_ARENA_NEW(&dump->page_arena, union tfs_value, place->rows);
    if (vector->states == NULL || vector->values == NULL)
        return tfs_no_memory(error);
    const struct tfs_parquet_dictionary *dictionary =
        chunk->parquet.dictionary_bytes > 0 ? &dump->dictionaries[c] : NULL;
    return tfs_parquet_page_decode(&page, place->rows, dictionary, vector, &dump->page_arena,
                                   error);
}

static void put_row(struct dump *dump, size_t first_row, size_t row)
{
    if (dump->print != NULL && dump->print(dump->out, dump->vectors, dump->index.chunk_count, row))
        return;
    tfs_buffer_printf(dump->out, "row %zu:", first_row + row);
    for (size_t c = 0; c < dump->index.chunk_count; c++) {
        struct tfs_datum datum = tfs_vector_get(&dump->vectors[c], row);
        tfs_buffer_put_u8(dump->out, c == 0 ? ' ' : '\t');
        if (datum.state == TFS_SET)
            put_value(dump->out, dump->vectors[c].type, datum.value);
        else
            tfs_buffer_printf(dump->out, "NULL");
    }
    tfs_buffer_put_u8(dump->out, '\n');
}

static int put_rows(struct dump *dump, size_t number, struct tfs_error *error)
{
    tfs_arena_reset(&dump->page_arena);
    for (size_t c = 0; c < dump->index.chunk_count; c++)
        if (load_page(dump, c, number, error) != 0)
            return tfs_context(error, "chunk %zu, page %zu", c, number);
    const struct tfs_cfile_page *page = &dump->index.chunks[0].pages[number];
    for (size_t row = 0; row < page->rows; row++)
        put_row(dump, page->first_row, row);
    return tfs_buffer_check(dump->out, error);
}

static int check_chunks(const struct dump *dump, struct tfs_error *error)
{
    for (size_t c = 0; c < dump->index.chunk_count; c++) {
        const struct tfs_cfile_chunk *chunk = &dump->index.chunks[c];
        if (tfs_crc32(0, dump->file.data + chunk->offset, chunk->parquet.stored_bytes) !=
            chunk->parquet.crc)
            return tfs_fail(error, EIO, "chunk %zu fails its checksum", c);
    }
    return 0;
}

static int read_memory(void *file, uint64_t offset, void *data, size_t size,
                       struct tfs_error *error)
{
    (void)error;
    memcpy(data, ((const struct tfs_slice *)file)->data + offset, size);
    return 0;
}

static int run_dump(struct dump *dump, struct tfs_error *error)
{
    struct tfs_cfile_bytes file = {dump->file.size, read_memory, &dump->file};
    TFS_TRY(tfs_cfile_index_load(&file, &dump->arena, &dump->index, error));
    describe_index(dump->out, &dump->index);

    size_t count = dump->index.chunk_count;
    dump->dictionaries = TFS_ARENA_NEW(&dump->arena, struct tfs_parquet_dictionary, count);
    dump->vectors = TFS_ARENA_NEW(&dump->arena, struct tfs_vector, count);
    if (dump->dictionaries == NULL || dump->vectors == NULL)
        return tfs_no_memory(error);
    for (size_t c = 0; c < count; c++)
        if (load_dictionary(dump, c, error) != 0)
            return tfs_context(error, "chunk %zu, dictionary", c);
    for (size_t i = 0; i < dump->index.page_count; i++)
        TFS_TRY(put_rows(dump, i, error));
    /* Last, so that damage is reported by page. */
    return check_chunks(dump, error);
}

int tfs_cfile_dump(struct tfs_slice file, tfs_row_printer *print, struct tfs_buffer *out,
                   struct tfs_error *error)
{
    struct dump dump = {.file = file, .out = out, .print = print};
    int code = run_dump(&dump, error);
    tfs_arena_destroy(&dump.arena);
    tfs_arena_destroy(&dump.page_arena);
    return code;
}
