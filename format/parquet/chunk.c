#include "format/parquet/chunk.h"

#include <math.h>

/* These numbers are stored. */
enum {
    HAS_BOUNDS = 1 << 0,
    EXACT_BOUNDS = 1 << 1,
    HAS_NANS = 1 << 2
};

static bool uses(const struct tfs_parquet_chunk *chunk, enum tfs_parquet_encoding encoding)
{
    return chunk->encodings >> encoding & 1;
}

const char *tfs_parquet_chunk_encoding(const struct tfs_parquet_chunk *chunk)
{
    bool dictionary = uses(chunk, TFS_PARQUET_RLE_DICTIONARY);
    if (uses(chunk, TFS_PARQUET_DELTA_BINARY_PACKED) ||
        uses(chunk, TFS_PARQUET_DELTA_LENGTH_BYTE_ARRAY))
        return dictionary ? "dictionary+delta" : "delta";
    if (!dictionary)
        return "plain";
    return uses(chunk, TFS_PARQUET_PLAIN) ? "dictionary+plain" : "dictionary";
}

/* A statistic is a PLAIN value, but a byte array has no length before it. */
static void set_statistic(struct tfs_parquet_statistic *statistic, enum tfs_parquet_type type,
                          union tfs_value value)
{
    if (type == TFS_PARQUET_BYTE_ARRAY) {
        memcpy(statistic->bytes, value.bytes.data, value.bytes.size);
        statistic->size = (uint8_t)value.bytes.size;
        return;
    }
    struct tfs_parquet_values one = {.type = type, .count = 1, .data = &value};
    char *end = tfs_parquet_values_encode(statistic->bytes, TFS_PARQUET_PLAIN, &one);
    statistic->size = (uint8_t)(end - statistic->bytes);
}

/* Parquet wants a bound of zero to cover both zeros. */
static void adjust_real_bounds(struct tfs_parquet_bounds *bounds)
{
    bounds->known &= !isnan(bounds->max.real);
    bounds->exact &= bounds->min.real != 0 && bounds->max.real != 0;
    if (bounds->min.real == 0)
        bounds->min.real = -0.0;
    if (bounds->max.real == 0)
        bounds->max.real = 0.0;
}

void tfs_parquet_chunk_set_bounds(struct tfs_parquet_chunk *chunk, struct tfs_type type,
                                  struct tfs_parquet_bounds bounds)
{
    if (tfs_type_storage(type) == TFS_STORE_REAL)
        adjust_real_bounds(&bounds);
    chunk->nans = bounds.nans;
    chunk->has_bounds = bounds.known;
    chunk->exact_bounds = bounds.known && bounds.exact;
    if (!bounds.known)
        return;
    set_statistic(&chunk->min, tfs_parquet_type_of(type), bounds.min);
    set_statistic(&chunk->max, tfs_parquet_type_of(type), bounds.max);
}

void tfs_parquet_chunk_encode(struct tfs_buffer *out, const struct tfs_parquet_chunk *chunk)
{
    tfs_buffer_put_varint(out, chunk->rows);
    tfs_buffer_put_varint(out, chunk->nulls);
    tfs_buffer_put_varint(out, chunk->stored_bytes);
    tfs_buffer_put_varint(out, chunk->expanded_bytes);
    tfs_buffer_put_u32(out, chunk->crc);
    tfs_buffer_put_u32(out, chunk->dictionary_bytes);
    tfs_buffer_put_u32(out, chunk->dictionary_crc);
    tfs_buffer_put_varint(out, chunk->encodings);
    tfs_buffer_put_u8(out, (uint8_t)chunk->compression);
    tfs_buffer_put_u8(out, (chunk->has_bounds ? HAS_BOUNDS : 0) |
                               (chunk->exact_bounds ? EXACT_BOUNDS : 0) |
                               (chunk->nans > 0 ? HAS_NANS : 0));
    if (chunk->nans > 0)
        tfs_buffer_put_varint(out, chunk->nans);
    tfs_buffer_put_slice(out, (struct tfs_slice){chunk->min.bytes, chunk->min.size});
    tfs_buffer_put_slice(out, (struct tfs_slice){chunk->max.bytes, chunk->max.size});
}

static void decode_statistic(struct tfs_cursor *cursor, struct tfs_parquet_statistic *statistic)
{
    struct tfs_slice bytes = tfs_cursor_slice(cursor);
    cursor->failed |= bytes.size > sizeof statistic->bytes;
    if (cursor->failed)
        return;
    memcpy(statistic->bytes, bytes.data, bytes.size);
    statistic->size = (uint8_t)bytes.size;
}

void tfs_parquet_chunk_decode(struct tfs_cursor *cursor, struct tfs_parquet_chunk *chunk)
{
    *chunk = (struct tfs_parquet_chunk){0};
    chunk->rows = tfs_cursor_varint(cursor);
    chunk->nulls = tfs_cursor_varint(cursor);
    chunk->stored_bytes = tfs_cursor_varint(cursor);
    chunk->expanded_bytes = tfs_cursor_varint(cursor);
    chunk->crc = tfs_cursor_u32(cursor);
    chunk->dictionary_bytes = tfs_cursor_u32(cursor);
    chunk->dictionary_crc = tfs_cursor_u32(cursor);
    chunk->encodings = (uint32_t)tfs_cursor_varint(cursor);
    chunk->compression = tfs_cursor_u8(cursor);
    uint8_t flags = tfs_cursor_u8(cursor);
    chunk->has_bounds = flags & HAS_BOUNDS;
    chunk->exact_bounds = flags & EXACT_BOUNDS;
    chunk->nans = flags & HAS_NANS ? tfs_cursor_varint(cursor) : 0;
    decode_statistic(cursor, &chunk->min);
    decode_statistic(cursor, &chunk->max);
    cursor->failed |= chunk->nulls > chunk->rows || chunk->nans > chunk->rows - chunk->nulls ||
                      chunk->dictionary_bytes > chunk->stored_bytes ||
                      chunk->compression < TFS_COMPRESSION_NONE ||
                      chunk->compression > TFS_COMPRESSION_ZSTD;
}
