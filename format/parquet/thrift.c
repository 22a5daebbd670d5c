#include "format/parquet/thrift.h"

#include <assert.h>

enum {
    MAX_NIBBLE = 15
};

static uint8_t nibbles(int high, enum tfs_thrift_type type)
{
    return (uint8_t)(high << 4 | (int)type);
}

static void put_field(struct tfs_thrift *thrift, int field, enum tfs_thrift_type type)
{
    int step = field - thrift->last_field;
    assert(step > 0 && step <= MAX_NIBBLE);
    tfs_buffer_put_u8(thrift->out, nibbles(step, type));
    thrift->last_field = field;
}

struct tfs_thrift tfs_thrift_struct(struct tfs_thrift *parent, int field)
{
    put_field(parent, field, TFS_THRIFT_STRUCT);
    return tfs_thrift_begin(parent->out);
}

void tfs_thrift_end(struct tfs_thrift *thrift)
{
    tfs_buffer_put_u8(thrift->out, 0);
}

void tfs_thrift_bool(struct tfs_thrift *thrift, int field, bool value)
{
    put_field(thrift, field, value ? TFS_THRIFT_TRUE : TFS_THRIFT_FALSE);
}

void tfs_thrift_i8(struct tfs_thrift *thrift, int field, int8_t value)
{
    put_field(thrift, field, TFS_THRIFT_I8);
    tfs_buffer_put_u8(thrift->out, (uint8_t)value);
}

void tfs_thrift_i32(struct tfs_thrift *thrift, int field, int32_t value)
{
    put_field(thrift, field, TFS_THRIFT_I32);
    tfs_buffer_put_signed(thrift->out, value);
}

void tfs_thrift_i64(struct tfs_thrift *thrift, int field, int64_t value)
{
    put_field(thrift, field, TFS_THRIFT_I64);
    tfs_buffer_put_signed(thrift->out, value);
}

void tfs_thrift_binary(struct tfs_thrift *thrift, int field, struct tfs_slice value)
{
    put_field(thrift, field, TFS_THRIFT_BINARY);
    tfs_buffer_put_slice(thrift->out, value);
}

void tfs_thrift_empty(struct tfs_thrift *thrift, int field)
{
    struct tfs_thrift empty = tfs_thrift_struct(thrift, field);
    tfs_thrift_end(&empty);
}

void tfs_thrift_list(struct tfs_thrift *thrift, int field, enum tfs_thrift_type item, size_t count)
{
    put_field(thrift, field, TFS_THRIFT_LIST);
    tfs_buffer_put_u8(thrift->out, nibbles((int)TFS_MIN(count, (size_t)MAX_NIBBLE), item));
    if (count >= MAX_NIBBLE)
        tfs_buffer_put_varint(thrift->out, count);
}

static void expect(struct tfs_cursor *cursor, uint8_t byte)
{
    if (tfs_cursor_u8(cursor) != byte)
        cursor->failed = true;
}

int32_t tfs_thrift_read_i32(struct tfs_cursor *cursor, int step)
{
    expect(cursor, nibbles(step, TFS_THRIFT_I32));
    int64_t value = tfs_cursor_signed(cursor);
    cursor->failed |= value < INT32_MIN || value > INT32_MAX;
    return (int32_t)value;
}

bool tfs_thrift_read_bool(struct tfs_cursor *cursor, int step)
{
    uint8_t byte = tfs_cursor_u8(cursor);
    bool value = byte == nibbles(step, TFS_THRIFT_TRUE);
    cursor->failed |= !value && byte != nibbles(step, TFS_THRIFT_FALSE);
    return value;
}

void tfs_thrift_read_struct(struct tfs_cursor *cursor, int step)
{
    expect(cursor, nibbles(step, TFS_THRIFT_STRUCT));
}

void tfs_thrift_read_end(struct tfs_cursor *cursor)
{
    expect(cursor, 0);
}
