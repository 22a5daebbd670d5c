/* Growing bytes, and the encoder of every format of ours. Integers are little-endian. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* All zero is an empty buffer. Running out of memory sets `failed` and makes later writes do
 * nothing, so one tfs_buffer_check at the end is enough. */
struct tfs_buffer {
    char *data; /* TFS_SLACK_BYTES past `capacity` may be read and overwritten */
    size_t size;
    size_t capacity;
    bool failed;
};

/* The slow half of the next function. */
void tfs_buffer_grow(struct tfs_buffer *buffer, size_t extra);

/* Room for `extra` bytes at data + size, or NULL. The caller adds what it used to `size`. */
static inline char *tfs_buffer_reserve(struct tfs_buffer *buffer, size_t extra)
{
    if (!buffer->failed && (buffer->data == NULL || extra > buffer->capacity - buffer->size))
        tfs_buffer_grow(buffer, extra);
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

enum {
    TFS_MAX_VARINT_BYTES = 10
};

/* LEB128, into room that has been reserved. Returns its end. */
static inline char *tfs_put_varint(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

static inline uint64_t tfs_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

void tfs_buffer_put(struct tfs_buffer *buffer, const void *data, size_t size);
void tfs_buffer_put_u8(struct tfs_buffer *buffer, uint8_t value);
void tfs_buffer_put_u32(struct tfs_buffer *buffer, uint32_t value);
void tfs_buffer_put_u64(struct tfs_buffer *buffer, uint64_t value);
/* LEB128. */
void tfs_buffer_put_varint(struct tfs_buffer *buffer, uint64_t value);
/* Zigzag, then LEB128. */
void tfs_buffer_put_signed(struct tfs_buffer *buffer, int64_t value);
/* A varint length, then the bytes. */
void tfs_buffer_put_slice(struct tfs_buffer *buffer, struct tfs_slice slice);
/* Leaves a NUL after the text, which `size` does not count. */
void tfs_buffer_printf(struct tfs_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ENOMEM if any write failed. */
static inline int tfs_buffer_check(const struct tfs_buffer *buffer, struct tfs_error *error)
{
    return buffer->failed ? tfs_no_memory(error) : 0;
}

static inline struct tfs_slice tfs_buffer_slice(const struct tfs_buffer *buffer)
{
    return (struct tfs_slice){buffer->data, buffer->size};
}

/* Frees the spare room if it is many MiB, as after a long row. The bytes may move. */
void tfs_buffer_trim(struct tfs_buffer *buffer);

/* Frees the bytes, and leaves an empty buffer. */
void tfs_buffer_destroy(struct tfs_buffer *buffer);
