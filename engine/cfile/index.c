#include "engine/cfile/index.h"

const struct tfs_format tfs_cfile_format = {"TFSCFILE", 1, "CFile"};

static void encode_page(struct tfs_buffer *out, enum tfs_storage storage,
                        const struct tfs_cfile_page *page)
{
    tfs_buffer_put_varint(out, page->nulls);
    tfs_buffer_put_varint(out, page->stored_bytes);
    tfs_buffer_put_u32(out, page->crc);
    tfs_buffer_put_varint(out, page->csv_bytes);
    tfs_buffer_put_u8(out, page->has_bounds);
    if (page->has_bounds) {
        tfs_value_encode(out, storage, page->min);
        tfs_value_encode(out, storage, page->max);
    }
}

void tfs_cfile_index_encode(struct tfs_buffer *out, size_t start,
                            const struct tfs_cfile_index *index)
{
    size_t frame = tfs_frame_begin(out);
    tfs_buffer_put_varint(out, index->chunk_count);
    tfs_buffer_put_varint(out, index->page_count);
    for (size_t i = 0; i < index->page_count; i++)
        tfs_buffer_put_varint(out, index->chunks[0].pages[i].rows);
    for (size_t c = 0; c < index->chunk_count; c++) {
        const struct tfs_cfile_chunk *chunk = &index->chunks[c];
        tfs_buffer_put_varint(out, chunk->column_id);
        tfs_type_encode(out, chunk->type);
        tfs_parquet_chunk_encode(out, &chunk->parquet);
        for (size_t i = 0; i < index->page_count; i++)
            encode_page(out, tfs_type_storage(chunk->type), &chunk->pages[i]);
    }
    tfs_frame_end(out, frame);
    tfs_buffer_put_u64(out, frame - start);
}

static uint32_t decode_number(struct tfs_cursor *cursor, uint32_t most)
{
    uint64_t number = tfs_cursor_varint(cursor);
    cursor->failed |= number > most;
    return (uint32_t)number;
}

/* Gives the pages of every chunk their rows. */
static void decode_rows(struct tfs_cursor *cursor, struct tfs_cfile_index *index,
                        struct tfs_cfile_page *pages)
{
    for (size_t i = 0; i < index->page_count; i++) {
        uint32_t rows = decode_number(cursor, TFS_PARQUET_PAGE_ROWS);
        cursor->failed |= rows == 0 || rows > UINT32_MAX - index->rows;
        for (size_t c = 0; c < index->chunk_count; c++) {
            pages[c * index->page_count + i].first_row = index->rows;
            pages[c * index->page_count + i].rows = rows;
        }
        index->rows += rows;
    }
}

static void decode_page(struct tfs_cursor *cursor, enum tfs_storage storage,
                        struct tfs_cfile_page *page)
{
    page->nulls = decode_number(cursor, page->rows);
    page->stored_bytes = decode_number(cursor, UINT32_MAX);
    page->crc = tfs_cursor_u32(cursor);
    page->csv_bytes = tfs_cursor_varint(cursor);
    page->has_bounds = decode_number(cursor, 1);
    if (page->has_bounds) {
        page->min = tfs_value_decode(cursor, storage);
        page->max = tfs_value_decode(cursor, storage);
    }
}

/* Returns the offset at which the chunk ends. */
static uint64_t decode_chunk(struct tfs_cursor *cursor, const struct tfs_cfile_index *index,
                             uint64_t offset, struct tfs_cfile_chunk *chunk,
                             struct tfs_cfile_page *pages)
{
    chunk->column_id = decode_number(cursor, UINT32_MAX);
    chunk->type = tfs_type_decode(cursor);
    chunk->offset = offset;
    chunk->pages = pages;
    tfs_parquet_chunk_decode(cursor, &chunk->parquet);
    offset += chunk->parquet.dictionary_bytes;
    for (size_t i = 0; i < index->page_count && !cursor->failed; i++) {
        decode_page(cursor, tfs_type_storage(chunk->type), &pages[i]);
        pages[i].offset = offset;
        offset += pages[i].stored_bytes;
    }
    cursor->failed |=
        chunk->parquet.rows != index->rows || chunk->parquet.stored_bytes != offset - chunk->offset;
    return offset;
}

static int decode_index(struct tfs_slice payload, uint64_t chunks_end, struct tfs_arena *arena,
                        struct tfs_cfile_index *index, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(payload);
    *index = (struct tfs_cfile_index){0};
    index->chunk_count = tfs_cursor_count(&cursor);
    index->page_count = tfs_cursor_count(&cursor);
    size_t total = index->chunk_count * index->page_count;
    cursor.failed |= total == 0 || total > cursor.left;
    TFS_TRY(tfs_cursor_check(&cursor, "the CFile's index", error));

    struct tfs_cfile_chunk *chunks =
        TFS_ARENA_NEW(arena, struct tfs_cfile_chunk, index->chunk_count);
    struct tfs_cfile_page *pages = TFS_ARENA_NEW(arena, struct tfs_cfile_page, total);
    if (chunks == NULL || pages == NULL)
        return tfs_no_memory(error);
    index->chunks = chunks;
    decode_rows(&cursor, index, pages);
    uint64_t offset = TFS_HEADER_BYTES;
    for (size_t c = 0; c < index->chunk_count && !cursor.failed; c++)
        offset = decode_chunk(&cursor, index, offset, &chunks[c], pages + c * index->page_count);
    cursor.failed |= offset != chunks_end || cursor.left > 0;
    return tfs_cursor_check(&cursor, "the CFile's index", error);
}

static int check_header(const struct tfs_cfile_bytes *file, struct tfs_error *error)
{
    char header[TFS_HEADER_BYTES];
    if (file->size < TFS_HEADER_BYTES + TFS_FRAME_BYTES + TFS_CFILE_TRAILER_BYTES)
        return tfs_fail(error, EIO, "the CFile is cut short");
    TFS_TRY(file->read(file->context, 0, header, sizeof header, error));
    struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){header, sizeof header});
    return tfs_header_read(&cursor, &tfs_cfile_format, error);
}

int tfs_cfile_index_load(const struct tfs_cfile_bytes *file, struct tfs_arena *arena,
                         struct tfs_cfile_index *index, struct tfs_error *error)
{
    TFS_TRY(check_header(file, error));
    uint64_t end = file->size - TFS_CFILE_TRAILER_BYTES;
    uint64_t start;
    TFS_TRY(file->read(file->context, end, &start, sizeof start, error));
    if (start < TFS_HEADER_BYTES || start >= end)
        return tfs_fail(error, EIO, "the CFile's trailer is damaged");

    /* It stays in the arena, because bounds point into it. */
    char *frame = tfs_arena_bytes(arena, end - start);
    if (frame == NULL)
        return tfs_no_memory(error);
    TFS_TRY(file->read(file->context, start, frame, end - start, error));
    struct tfs_cursor cursor = tfs_cursor_of((struct tfs_slice){frame, end - start});
    struct tfs_slice payload;
    if (!tfs_frame_read(&cursor, &payload) || cursor.left > 0)
        return tfs_fail(error, EIO, "the CFile's index fails its checksum");
    return decode_index(payload, start, arena, index, error);
}
