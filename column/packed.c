#include "column/packed.h"

/* The words may really be doubles, sizes or halves of decimals. */
typedef int64_t word __attribute__((may_alias));

/* These two are inlined, so that each width gets a loop of plain loads and stores. */
static inline __attribute__((always_inline)) void
narrow(char *out, const word *words, size_t stride, size_t count, uint64_t least, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t distance = (uint64_t)words[i * stride] - least;
        memcpy(out + i * width, &distance, width);
    }
}

static inline __attribute__((always_inline)) void widen(const char *in, word *words, size_t stride,
                                                        size_t count, uint64_t least, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t distance = 0;
        memcpy(&distance, in + i * width, width);
        words[i * stride] = (int64_t)(least + distance);
    }
}

static unsigned measure(const word *words, size_t stride, size_t count, int64_t *least)
{
    int64_t low = count == 0 ? 0 : words[0], high = low;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        low = TFS_MIN(low, words[i * stride]);
        high = TFS_MAX(high, words[i * stride]);
    }
    *least = low;
    uint64_t spread = (uint64_t)high - (uint64_t)low;
    unsigned width = spread != 0;
    while (width < sizeof spread && spread >> 8 * width != 0)
        width *= 2;
    return width;
}

void tfs_packed_encode(struct tfs_buffer *out, const void *words, size_t stride, size_t count,
                       unsigned min_width)
{
    int64_t least;
    unsigned width = measure(words, stride, count, &least);
    width = TFS_MAX(width, min_width);
    tfs_buffer_put_u8(out, (uint8_t)width);
    tfs_buffer_put_signed(out, least);
    char *room = tfs_buffer_reserve(out, count * width);
    if (room == NULL)
        return;
    out->size += count * width;
    switch (width) {
    case 1:
        narrow(room, words, stride, count, (uint64_t)least, 1);
        break;
    case 2:
        narrow(room, words, stride, count, (uint64_t)least, 2);
        break;
    case 4:
        narrow(room, words, stride, count, (uint64_t)least, 4);
        break;
    case 8:
        narrow(room, words, stride, count, (uint64_t)least, 8);
        break;
    default:
        break;
    }
}

struct tfs_packed tfs_packed_open(struct tfs_cursor *cursor, size_t count)
{
    struct tfs_packed packed = {.width = tfs_cursor_u8(cursor)};
    packed.least = (uint64_t)tfs_cursor_signed(cursor);
    packed.mask = packed.width < sizeof(word) ? ~(UINT64_MAX << 8 * packed.width) : UINT64_MAX;
    packed.distances = cursor->next;
    tfs_cursor_bytes(cursor, count * packed.width);
    return packed;
}

void tfs_packed_decode(struct tfs_cursor *cursor, void *words, size_t stride, size_t count)
{
    struct tfs_packed packed = tfs_packed_open(cursor, count);
    const char *in = packed.distances;
    uint64_t least = packed.least;
    if (cursor->failed)
        return;
    switch (packed.width) {
    case 0:
        widen(in, words, stride, count, least, 0);
        break;
    case 1:
        widen(in, words, stride, count, least, 1);
        break;
    case 2:
        widen(in, words, stride, count, least, 2);
        break;
    case 4:
        widen(in, words, stride, count, least, 4);
        break;
    case 8:
        widen(in, words, stride, count, least, 8);
        break;
    default:
        cursor->failed = true;
    }
}
