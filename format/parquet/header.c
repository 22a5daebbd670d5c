#include "format/parquet/header.h"

#include "format/parquet/thrift.h"

/* PageType, and the fields of PageHeader that hold the rest for each. */
enum {
    DICTIONARY_PAGE = 2,
    DATA_PAGE_V2 = 3,
    CRC_FIELD = 4,
    DICTIONARY_FIELD = 7,
    DATA_V2_FIELD = 8
};

static void put_dictionary_part(struct tfs_thrift *page, const struct tfs_parquet_header *header)
{
    struct tfs_thrift part = tfs_thrift_struct(page, DICTIONARY_FIELD);
    tfs_thrift_i32(&part, 1, (int32_t)header->count);
    tfs_thrift_i32(&part, 2, header->encoding);
    tfs_thrift_end(&part);
}

static void put_data_part(struct tfs_thrift *page, const struct tfs_parquet_header *header)
{
    struct tfs_thrift part = tfs_thrift_struct(page, DATA_V2_FIELD);
    tfs_thrift_i32(&part, 1, (int32_t)header->count); /* num_values */
    tfs_thrift_i32(&part, 2, (int32_t)header->nulls);
    tfs_thrift_i32(&part, 3, (int32_t)header->count); /* num_rows */
    tfs_thrift_i32(&part, 4, header->encoding);
    tfs_thrift_i32(&part, 5, (int32_t)header->level_bytes);
    tfs_thrift_i32(&part, 6, 0); /* repetition_levels_byte_length */
    tfs_thrift_bool(&part, 7, header->is_compressed);
    tfs_thrift_end(&part);
}

void tfs_parquet_header_encode(struct tfs_buffer *out, const struct tfs_parquet_header *header)
{
    struct tfs_thrift page = tfs_thrift_begin(out);
    tfs_thrift_i32(&page, 1, header->is_dictionary ? DICTIONARY_PAGE : DATA_PAGE_V2);
    tfs_thrift_i32(&page, 2, (int32_t)header->expanded_bytes);
    tfs_thrift_i32(&page, 3, (int32_t)header->stored_bytes);
    tfs_thrift_i32(&page, CRC_FIELD, (int32_t)header->crc);
    if (header->is_dictionary)
        put_dictionary_part(&page, header);
    else
        put_data_part(&page, header);
    tfs_thrift_end(&page);
}

/* The next field, which is from 0 to `most`. */
static uint32_t read_field(struct tfs_cursor *cursor, size_t most)
{
    uint32_t value = (uint32_t)tfs_thrift_read_i32(cursor, 1);
    cursor->failed |= value > most;
    return value;
}

static void read_dictionary_part(struct tfs_cursor *cursor, struct tfs_parquet_header *header)
{
    tfs_thrift_read_struct(cursor, DICTIONARY_FIELD - CRC_FIELD);
    header->count = read_field(cursor, header->expanded_bytes);
    header->encoding = read_field(cursor, TFS_PARQUET_PLAIN);
}

static void read_data_part(struct tfs_cursor *cursor, struct tfs_parquet_header *header)
{
    tfs_thrift_read_struct(cursor, DATA_V2_FIELD - CRC_FIELD);
    header->count = read_field(cursor, TFS_PARQUET_PAGE_ROWS);
    header->nulls = read_field(cursor, header->count);
    if (read_field(cursor, header->count) != header->count)
        cursor->failed = true;
    header->encoding = read_field(cursor, TFS_PARQUET_RLE_DICTIONARY);
    header->level_bytes = read_field(cursor, TFS_MIN(header->stored_bytes, header->expanded_bytes));
    read_field(cursor, 0);
    header->is_compressed = tfs_thrift_read_bool(cursor, 1);
}

struct tfs_parquet_header tfs_parquet_header_decode(struct tfs_cursor *cursor)
{
    struct tfs_parquet_header header = {0};
    uint32_t type = read_field(cursor, DATA_PAGE_V2);
    cursor->failed |= type < DICTIONARY_PAGE;
    header.is_dictionary = type == DICTIONARY_PAGE;
    header.expanded_bytes = read_field(cursor, TFS_PARQUET_MAX_PAGE_BYTES);
    header.stored_bytes = read_field(cursor, TFS_PARQUET_MAX_PAGE_BYTES);
    header.crc = read_field(cursor, UINT32_MAX);
    if (header.is_dictionary)
        read_dictionary_part(cursor, &header);
    else
        read_data_part(cursor, &header);
    tfs_thrift_read_end(cursor);
    tfs_thrift_read_end(cursor);
    return header;
}
