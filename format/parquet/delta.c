#include "format/parquet/delta.h"

#include "base/buffer.h"
#include "format/parquet/bits.h"

enum {
    MINIBLOCKS = 4,
    MINIBLOCK_VALUES = 64,
    MINIBLOCK_GROUPS = MINIBLOCK_VALUES / TFS_BITS_GROUP,
    BLOCK_VALUES = MINIBLOCKS * MINIBLOCK_VALUES,
    HEADER_VARINTS = 4
};

size_t tfs_delta_packed_bound(size_t count)
{
    size_t headers =
        (count / BLOCK_VALUES + 1 + HEADER_VARINTS) * (TFS_BITS_VARINT_BYTES + MINIBLOCKS);
    return headers + (count + MINIBLOCK_VALUES) * sizeof(int64_t);
}

static inline int64_t wrap(uint64_t value, bool narrow)
{
    return narrow ? (int32_t)value : (int64_t)value;
}

/* Encodes the `count` values that follow values[0]. */
static inline __attribute__((always_inline)) char *encode_block(char *out, const int64_t *values,
                                                                size_t count, bool narrow)
{
    uint64_t deltas[BLOCK_VALUES];
    int64_t least = INT64_MAX;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        int64_t delta = wrap((uint64_t)values[i + 1] - (uint64_t)values[i], narrow);
        deltas[i] = (uint64_t)delta;
        least = TFS_MIN(least, delta);
    }
    for (size_t i = count; i % MINIBLOCK_VALUES != 0; i++)
        deltas[i] = (uint64_t)least;

    char *widths = tfs_put_varint(out, tfs_zigzag(least));
    memset(widths, 0, MINIBLOCKS);
    out = widths + MINIBLOCKS;
    for (size_t start = 0; start < count; start += MINIBLOCK_VALUES) {
        uint64_t *miniblock = deltas + start;
        uint64_t bits = 0;
        for (size_t i = 0; i < MINIBLOCK_VALUES; i++)
            bits |= miniblock[i] -= (uint64_t)least;
        unsigned width = tfs_bits_width(bits);
        *widths++ = (char)width;
        out = tfs_bits_pack(out, miniblock, MINIBLOCK_GROUPS, width);
    }
    return out;
}

char *tfs_delta_packed_encode(char *out, const int64_t *values, size_t count, bool narrow)
{
    out = tfs_put_varint(out, BLOCK_VALUES);
    out = tfs_put_varint(out, MINIBLOCKS);
    out = tfs_put_varint(out, count);
    out = tfs_put_varint(out, tfs_zigzag(values[0]));
    for (size_t done = 1; done < count; done += BLOCK_VALUES) {
        size_t size = TFS_MIN(count - done, (size_t)BLOCK_VALUES);
        out = narrow ? encode_block(out, values + done - 1, size, true)
                     : encode_block(out, values + done - 1, size, false);
    }
    return out;
}

/* Decodes the `count` values that follow values[0]. */
static inline __attribute__((always_inline)) void
decode_block(struct tfs_cursor *cursor, int64_t *values, size_t count, bool narrow)
{
    uint64_t least = (uint64_t)tfs_cursor_signed(cursor);
    uint8_t widths[MINIBLOCKS];
    tfs_cursor_copy(cursor, widths, sizeof widths);
    uint64_t value = (uint64_t)*values++;
    for (size_t start = 0; start < count; start += MINIBLOCK_VALUES) {
        unsigned width = widths[start / MINIBLOCK_VALUES];
        cursor->failed |= width > 64;
        struct tfs_slice packed = tfs_cursor_bytes(cursor, (size_t)width * MINIBLOCK_GROUPS);
        if (cursor->failed)
            return;
        uint64_t deltas[MINIBLOCK_VALUES];
        tfs_bits_unpack(packed.data, deltas, MINIBLOCK_GROUPS, width);
        size_t size = TFS_MIN(count - start, (size_t)MINIBLOCK_VALUES);
#pragma GCC unroll 8
        for (size_t i = 0; i < size; i++) {
            value += least + deltas[i];
            values[start + i] = wrap(value, narrow);
        }
    }
}

static void skip_block(struct tfs_cursor *cursor, size_t count)
{
    uint8_t widths[MINIBLOCKS];
    tfs_cursor_signed(cursor);
    tfs_cursor_copy(cursor, widths, sizeof widths);
    for (size_t start = 0; start < count; start += MINIBLOCK_VALUES)
        tfs_cursor_bytes(cursor, (size_t)widths[start / MINIBLOCK_VALUES] * MINIBLOCK_GROUPS);
}

void tfs_delta_packed_decode(struct tfs_cursor *cursor, int64_t *values, size_t count, bool narrow)
{
    tfs_delta_packed_decode_first(cursor, values, count, count, narrow);
}

void tfs_delta_packed_decode_first(struct tfs_cursor *cursor, int64_t *values, size_t count,
                                   size_t wanted, bool narrow)
{
    const uint64_t header[] = {BLOCK_VALUES, MINIBLOCKS, count};
    for (size_t i = 0; i < TFS_COUNT(header); i++)
        if (tfs_cursor_varint(cursor) != header[i])
            cursor->failed = true;
    values[0] = wrap((uint64_t)tfs_cursor_signed(cursor), narrow);
    for (size_t done = 1; done < count && !cursor->failed; done += BLOCK_VALUES) {
        size_t size = TFS_MIN(count - done, (size_t)BLOCK_VALUES);
        if (done >= wanted)
            skip_block(cursor, size);
        else if (narrow)
            decode_block(cursor, values + done - 1, size, true);
        else
            decode_block(cursor, values + done - 1, size, false);
    }
}
