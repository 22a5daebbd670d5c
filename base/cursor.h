/* The bounds-checked decoder of everything that comes from a disk or a peer. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Reading past the end sets `failed` and gives zeros from then on, so one tfs_cursor_check before
 * the values are trusted is enough. A decoder may set `failed` for a value that makes no sense. */
struct tfs_cursor {
    const char *next;
    size_t left;
    bool failed;
};

static inline struct tfs_cursor tfs_cursor_of(struct tfs_slice bytes)
{
    return (struct tfs_cursor){bytes.data, bytes.size, false};
}

/* The next `size` bytes, in place; empty if there are not that many. */
static inline struct tfs_slice tfs_cursor_bytes(struct tfs_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        cursor->left = 0;
        return (struct tfs_slice){"", 0};
    }
    if (size == 0)
        return (struct tfs_slice){"", 0};
    struct tfs_slice bytes = {cursor->next, size};
    cursor->next += size;
    cursor->left -= size;
    return bytes;
}

/* Copies the next `size` bytes, or zeros. */
static inline void tfs_cursor_copy(struct tfs_cursor *cursor, void *out, size_t size)
{
    struct tfs_slice bytes = tfs_cursor_bytes(cursor, size);
    if (bytes.size == size)
        memcpy(out, bytes.data, size);
    else
        memset(out, 0, size);
}

static inline uint8_t tfs_cursor_u8(struct tfs_cursor *cursor)
{
    uint8_t value;
    tfs_cursor_copy(cursor, &value, sizeof value);
    return value;
}

static inline uint32_t tfs_cursor_u32(struct tfs_cursor *cursor)
{
    uint32_t value;
    tfs_cursor_copy(cursor, &value, sizeof value);
    return value;
}

static inline uint64_t tfs_cursor_u64(struct tfs_cursor *cursor)
{
    uint64_t value;
    tfs_cursor_copy(cursor, &value, sizeof value);
    return value;
}

static inline uint64_t tfs_cursor_varint(struct tfs_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = tfs_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

/* A varint that fails the cursor if it is above `most`. */
static inline uint64_t tfs_cursor_up_to(struct tfs_cursor *cursor, uint64_t most)
{
    uint64_t value = tfs_cursor_varint(cursor);
    cursor->failed |= value > most;
    return cursor->failed ? 0 : value;
}

static inline int64_t tfs_cursor_signed(struct tfs_cursor *cursor)
{
    uint64_t zigzag = tfs_cursor_varint(cursor);
    return (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
}

static inline struct tfs_slice tfs_cursor_slice(struct tfs_cursor *cursor)
{
    return tfs_cursor_bytes(cursor, tfs_cursor_varint(cursor));
}

/* A varint count of items that each take at least a byte, so it is safe to allocate by. */
static inline size_t tfs_cursor_count(struct tfs_cursor *cursor)
{
    uint64_t count = tfs_cursor_varint(cursor);
    if (count > cursor->left)
        cursor->failed = true;
    return cursor->failed ? 0 : count;
}

/* EIO, saying that `what` is damaged, if any read failed. */
static inline int tfs_cursor_check(const struct tfs_cursor *cursor, const char *what,
                                   struct tfs_error *error)
{
    return cursor->failed ? tfs_fail(error, EIO, "%s is damaged", what) : 0;
}
