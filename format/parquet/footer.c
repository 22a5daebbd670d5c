/* Field numbers and constants are those of parquet.thrift, in apache/parquet-format. */
#include "format/parquet/footer.h"

#include "format/parquet/thrift.h"

enum {
    FORMAT_VERSION = 1, /* which writers are to give, whatever features they use */
    OPTIONAL = 1,
    MICROS = 2, /* in TimeUnit */
    NOT_CONVERTED = -1
};

/* Members of LogicalType. */
enum logical_type {
    NO_LOGICAL_TYPE = 0,
    STRING = 1,
    DECIMAL = 5,
    DATE = 6,
    TIMESTAMP = 8,
    INTEGER = 10
};

static const struct annotation {
    enum logical_type logical;
    int converted; /* the ConvertedType, for older readers */
    int8_t bits;
} annotations[] = {
    [TFS_BOOLEAN] = {NO_LOGICAL_TYPE, NOT_CONVERTED, 0},
    [TFS_TINYINT] = {INTEGER, 15, 8},
    [TFS_SMALLINT] = {INTEGER, 16, 16},
    [TFS_INT] = {INTEGER, 17, 32},
    [TFS_BIGINT] = {INTEGER, 18, 64},
    [TFS_FLOAT] = {NO_LOGICAL_TYPE, NOT_CONVERTED, 0},
    [TFS_DOUBLE] = {NO_LOGICAL_TYPE, NOT_CONVERTED, 0},
    [TFS_DECIMAL] = {DECIMAL, 5, 0},
    [TFS_DATE] = {DATE, 6, 0},
    [TFS_TIMESTAMP] = {TIMESTAMP, 10, 0},
    [TFS_TIMESTAMPTZ] = {TIMESTAMP, 10, 0},
    [TFS_TEXT] = {STRING, 0, 0},
    [TFS_BINARY] = {NO_LOGICAL_TYPE, NOT_CONVERTED, 0},
};

static const int codecs[] = {
    [TFS_COMPRESSION_NONE] = 0,
    [TFS_COMPRESSION_LZ4] = 7, /* LZ4_RAW */
    [TFS_COMPRESSION_ZSTD] = 6,
};

static void put_logical_type(struct tfs_thrift *element, struct tfs_type type)
{
    const struct annotation *annotation = &annotations[type.kind];
    struct tfs_thrift choice = tfs_thrift_struct(element, 10);
    struct tfs_thrift member = tfs_thrift_struct(&choice, annotation->logical);
    if (annotation->logical == DECIMAL) {
        tfs_thrift_i32(&member, 1, type.scale);
        tfs_thrift_i32(&member, 2, type.precision);
    } else if (annotation->logical == INTEGER) {
        tfs_thrift_i8(&member, 1, annotation->bits);
        tfs_thrift_bool(&member, 2, true); /* isSigned */
    } else if (annotation->logical == TIMESTAMP) {
        tfs_thrift_bool(&member, 1, type.kind == TFS_TIMESTAMPTZ); /* isAdjustedToUTC */
        struct tfs_thrift unit = tfs_thrift_struct(&member, 2);
        tfs_thrift_empty(&unit, MICROS);
        tfs_thrift_end(&unit);
    }
    tfs_thrift_end(&member);
    tfs_thrift_end(&choice);
}

static void put_schema_element(struct tfs_buffer *out, const struct tfs_column *column)
{
    const struct annotation *annotation = &annotations[column->type.kind];
    enum tfs_parquet_type type = tfs_parquet_type_of(column->type);
    struct tfs_thrift element = tfs_thrift_begin(out);
    tfs_thrift_i32(&element, 1, type);
    if (type == TFS_PARQUET_FIXED_LEN_BYTE_ARRAY)
        tfs_thrift_i32(&element, 2, sizeof(tfs_int128));
    tfs_thrift_i32(&element, 3, OPTIONAL);
    tfs_thrift_binary(&element, 4, tfs_slice_of(column->name));
    if (annotation->converted != NOT_CONVERTED)
        tfs_thrift_i32(&element, 6, annotation->converted);
    if (annotation->logical == DECIMAL) {
        tfs_thrift_i32(&element, 7, column->type.scale);
        tfs_thrift_i32(&element, 8, column->type.precision);
    }
    if (annotation->logical != NO_LOGICAL_TYPE)
        put_logical_type(&element, column->type);
    tfs_thrift_end(&element);
}

static void put_schema(struct tfs_thrift *file, const struct tfs_column *columns, size_t count)
{
    tfs_thrift_list(file, 2, TFS_THRIFT_STRUCT, count + 1);
    struct tfs_thrift root = tfs_thrift_begin(file->out);
    tfs_thrift_binary(&root, 4, tfs_slice_of("schema"));
    tfs_thrift_i32(&root, 5, (int32_t)count); /* num_children */
    tfs_thrift_end(&root);
    for (size_t i = 0; i < count; i++)
        put_schema_element(file->out, &columns[i]);
}

static void put_encodings(struct tfs_thrift *metadata, const struct tfs_parquet_chunk *chunk)
{
    /* Levels are RLE. The dictionary, and any page of nothing but NULLs, are PLAIN. */
    uint32_t encodings = chunk->encodings | 1U << TFS_PARQUET_RLE;
    if (chunk->dictionary_bytes > 0 || chunk->nulls > 0)
        encodings |= 1U << TFS_PARQUET_PLAIN;
    tfs_thrift_list(metadata, 2, TFS_THRIFT_I32, (size_t)__builtin_popcount(encodings));
    for (; encodings != 0; encodings &= encodings - 1)
        tfs_buffer_put_signed(metadata->out, __builtin_ctz(encodings));
}

static void put_statistics(struct tfs_thrift *metadata, struct tfs_type type,
                           const struct tfs_parquet_chunk *chunk)
{
    struct tfs_thrift statistics = tfs_thrift_struct(metadata, 12);
    tfs_thrift_i64(&statistics, 3, (int64_t)chunk->nulls);
    if (chunk->has_bounds) {
        tfs_thrift_binary(&statistics, 5, (struct tfs_slice){chunk->max.bytes, chunk->max.size});
        tfs_thrift_binary(&statistics, 6, (struct tfs_slice){chunk->min.bytes, chunk->min.size});
        tfs_thrift_bool(&statistics, 7, chunk->exact_bounds);
        tfs_thrift_bool(&statistics, 8, chunk->exact_bounds);
    }
    if (tfs_type_storage(type) == TFS_STORE_REAL)
        tfs_thrift_i64(&statistics, 9, (int64_t)chunk->nans);
    tfs_thrift_end(&statistics);
}

static void put_chunk(struct tfs_buffer *out, const struct tfs_column *column,
                      const struct tfs_parquet_placed_chunk *placed)
{
    const struct tfs_parquet_chunk *chunk = &placed->chunk;
    struct tfs_thrift outer = tfs_thrift_begin(out);
    tfs_thrift_i64(&outer, 2, 0); /* file_offset, which is required but no longer used */
    struct tfs_thrift metadata = tfs_thrift_struct(&outer, 3);
    tfs_thrift_i32(&metadata, 1, tfs_parquet_type_of(column->type));
    put_encodings(&metadata, chunk);
    tfs_thrift_list(&metadata, 3, TFS_THRIFT_BINARY, 1); /* path_in_schema */
    tfs_buffer_put_slice(out, tfs_slice_of(column->name));
    tfs_thrift_i32(&metadata, 4, codecs[chunk->compression]);
    tfs_thrift_i64(&metadata, 5, (int64_t)chunk->rows);
    tfs_thrift_i64(&metadata, 6, (int64_t)chunk->expanded_bytes);
    tfs_thrift_i64(&metadata, 7, (int64_t)chunk->stored_bytes);
    tfs_thrift_i64(&metadata, 9, (int64_t)(placed->offset + chunk->dictionary_bytes));
    if (chunk->dictionary_bytes > 0)
        tfs_thrift_i64(&metadata, 11, (int64_t)placed->offset);
    put_statistics(&metadata, column->type, chunk);
    tfs_thrift_end(&metadata);
    tfs_thrift_end(&outer);
}

static void put_row_group(struct tfs_buffer *out, const struct tfs_column *columns, size_t count,
                          const struct tfs_parquet_placed_chunk *chunks)
{
    uint64_t expanded_bytes = 0;
    uint64_t stored_bytes = 0;
    struct tfs_thrift group = tfs_thrift_begin(out);
    tfs_thrift_list(&group, 1, TFS_THRIFT_STRUCT, count);
    for (size_t i = 0; i < count; i++) {
        put_chunk(out, &columns[i], &chunks[i]);
        expanded_bytes += chunks[i].chunk.expanded_bytes;
        stored_bytes += chunks[i].chunk.stored_bytes;
    }
    tfs_thrift_i64(&group, 2, (int64_t)expanded_bytes);
    tfs_thrift_i64(&group, 3, (int64_t)chunks[0].chunk.rows);
    tfs_thrift_i64(&group, 5, (int64_t)chunks[0].offset);
    tfs_thrift_i64(&group, 6, (int64_t)stored_bytes);
    tfs_thrift_end(&group);
}

/* Readers ignore statistics unless each column declares the order of its type. */
static void put_column_orders(struct tfs_thrift *file, size_t count)
{
    tfs_thrift_list(file, 7, TFS_THRIFT_STRUCT, count);
    for (size_t i = 0; i < count; i++) {
        struct tfs_thrift order = tfs_thrift_begin(file->out);
        tfs_thrift_empty(&order, 1); /* TYPE_ORDER */
        tfs_thrift_end(&order);
    }
}

void tfs_parquet_footer_encode(struct tfs_buffer *out, const struct tfs_column *columns,
                               size_t column_count, const struct tfs_parquet_placed_chunk *chunks,
                               size_t group_count)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < group_count; i++)
        rows += chunks[i * column_count].chunk.rows;

    size_t start = out->size;
    struct tfs_thrift file = tfs_thrift_begin(out);
    tfs_thrift_i32(&file, 1, FORMAT_VERSION);
    put_schema(&file, columns, column_count);
    tfs_thrift_i64(&file, 3, (int64_t)rows);
    tfs_thrift_list(&file, 4, TFS_THRIFT_STRUCT, group_count);
    for (size_t i = 0; i < group_count; i++)
        put_row_group(out, columns, column_count, chunks + i * column_count);
    tfs_thrift_binary(&file, 6, tfs_slice_of("tabletfs version " TFS_VERSION));
    put_column_orders(&file, column_count);
    tfs_thrift_end(&file);
    tfs_buffer_put_u32(out, (uint32_t)(out->size - start));
    tfs_buffer_put(out, TFS_PARQUET_MAGIC, sizeof TFS_PARQUET_MAGIC - 1);
}
