#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "formats are copied as little-endian");

enum {
    FIRST_CAPACITY_BYTES = 192
};

#define MAX_SPARE_BYTES (8 * TFS_MIB)

static bool grow(struct tfs_buffer *buffer, size_t extra)
{
    if (extra > SIZE_MAX / 4)
        return false;
    size_t capacity = TFS_MAX(buffer->capacity + buffer->capacity / 2, buffer->size + extra);
    capacity = TFS_MAX(capacity, (size_t)FIRST_CAPACITY_BYTES);
    char *data = realloc(buffer->data, capacity + TFS_SLACK_BYTES);
    if (data == NULL)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void tfs_buffer_grow(struct tfs_buffer *buffer, size_t extra)
{
    buffer->failed = !grow(buffer, extra);
}

void tfs_buffer_put(struct tfs_buffer *buffer, const void *data, size_t size)
{
    char *room = tfs_buffer_reserve(buffer, size);
    if (room == NULL || size == 0)
        return;
    memcpy(room, data, size);
    buffer->size += size;
}

void tfs_buffer_put_u8(struct tfs_buffer *buffer, uint8_t value)
{
    tfs_buffer_put(buffer, &value, sizeof value);
}

void tfs_buffer_put_u32(struct tfs_buffer *buffer, uint32_t value)
{
    tfs_buffer_put(buffer, &value, sizeof value);
}

void tfs_buffer_put_u64(struct tfs_buffer *buffer, uint64_t value)
{
    tfs_buffer_put(buffer, &value, sizeof value);
}

void tfs_buffer_put_varint(struct tfs_buffer *buffer, uint64_t value)
{
    char *room = tfs_buffer_reserve(buffer, TFS_MAX_VARINT_BYTES);
    if (room != NULL)
        buffer->size += (size_t)(tfs_put_varint(room, value) - room);
}

void tfs_buffer_put_signed(struct tfs_buffer *buffer, int64_t value)
{
    tfs_buffer_put_varint(buffer, tfs_zigzag(value));
}

void tfs_buffer_put_slice(struct tfs_buffer *buffer, struct tfs_slice slice)
{
    tfs_buffer_put_varint(buffer, slice.size);
    tfs_buffer_put(buffer, slice.data, slice.size);
}

void tfs_buffer_printf(struct tfs_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    buffer->failed |= size < 0;
    char *room = tfs_buffer_reserve(buffer, (size_t)size + 1);
    if (room == NULL)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

void tfs_buffer_trim(struct tfs_buffer *buffer)
{
    if (buffer->capacity - buffer->size <= TFS_MAX(MAX_SPARE_BYTES, buffer->size / 2))
        return;
    char *data = realloc(buffer->data, buffer->size + TFS_SLACK_BYTES);
    if (data == NULL)
        return;
    buffer->data = data;
    buffer->capacity = buffer->size;
}

void tfs_buffer_destroy(struct tfs_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct tfs_buffer){0};
}
