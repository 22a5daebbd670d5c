#include "format/parquet/hybrid.h"

#include "base/buffer.h"

/* Runs are looked for in whole steps. Shorter ones save little, and slow every reader down. */
enum {
    STEP_VALUES = 32
};

static bool step_is_constant(const uint64_t *values)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < STEP_VALUES; i++)
        difference |= values[i] ^ values[0];
    return difference == 0;
}

char *tfs_hybrid_encode_run(char *out, uint64_t value, size_t count, unsigned width)
{
    out = tfs_put_varint(out, count << 1);
    memcpy(out, &value, sizeof value);
    return out + (width + 7) / 8;
}

/* Only the last values of all may fall short of a group. */
static char *put_packed(char *out, const uint64_t *values, size_t count, unsigned width)
{
    size_t groups = count / TFS_BITS_GROUP;
    size_t rest = count % TFS_BITS_GROUP;
    if (count == 0)
        return out;
    out = tfs_put_varint(out, (groups + (rest > 0)) << 1 | 1);
    out = tfs_bits_pack(out, values, groups, width);
    if (rest == 0)
        return out;
    uint64_t last[TFS_BITS_GROUP] = {0};
    memcpy(last, values + count - rest, rest * sizeof *values);
    return tfs_bits_pack(out, last, 1, width);
}

char *tfs_hybrid_encode(char *out, const uint64_t *values, size_t count, unsigned width)
{
    size_t written = 0;
    for (size_t start = 0; start + STEP_VALUES <= count;) {
        size_t end = start + STEP_VALUES;
        if (step_is_constant(values + start)) {
            while (end < count && values[end] == values[start])
                end++;
            out = put_packed(out, values + written, start - written, width);
            out = tfs_hybrid_encode_run(out, values[start], end - start, width);
            written = end;
        }
        start = end;
    }
    return put_packed(out, values + written, count - written, width);
}

/* These two return how many values they gave, which is 0 for damage. */

static size_t read_packed(struct tfs_cursor *cursor, uint64_t groups, uint64_t *values,
                          size_t wanted, unsigned width)
{
    if (groups > (wanted + TFS_BITS_GROUP - 1) / TFS_BITS_GROUP)
        return 0;
    struct tfs_slice packed = tfs_cursor_bytes(cursor, groups * width);
    if (cursor->failed)
        return 0;
    tfs_bits_unpack(packed.data, values, groups, width);
    return groups * TFS_BITS_GROUP;
}

static size_t read_run(struct tfs_cursor *cursor, uint64_t length, uint64_t *values, size_t wanted,
                       unsigned width)
{
    if (length > wanted)
        return 0;
    uint64_t value = 0;
    tfs_cursor_copy(cursor, &value, (width + 7) / 8);
    for (size_t start = 0; start < length; start += TFS_BITS_GROUP)
        for (size_t i = 0; i < TFS_BITS_GROUP; i++)
            values[start + i] = value;
    return length;
}

void tfs_hybrid_decode(struct tfs_cursor *cursor, uint64_t *values, size_t count, unsigned width)
{
    cursor->failed |= width > TFS_HYBRID_MAX_WIDTH;
    for (size_t done = 0; done < count && !cursor->failed;) {
        uint64_t header = tfs_cursor_varint(cursor);
        size_t given = header & 1
                           ? read_packed(cursor, header >> 1, values + done, count - done, width)
                           : read_run(cursor, header >> 1, values + done, count - done, width);
        cursor->failed |= given == 0;
        done += given;
    }
}

void tfs_hybrid_pick(struct tfs_cursor *cursor, size_t count, unsigned width,
                     const uint32_t *positions, size_t picked, uint64_t *values)
{
    cursor->failed |= width > TFS_HYBRID_MAX_WIDTH;
    for (size_t start = 0, next = 0; next < picked && !cursor->failed;) {
        uint64_t header = tfs_cursor_varint(cursor);
        bool packed = header & 1;
        size_t length = TFS_MIN(header >> 1, count) * (packed ? TFS_BITS_GROUP : 1);
        struct tfs_slice bytes =
            tfs_cursor_bytes(cursor, packed ? length / TFS_BITS_GROUP * width : (width + 7) / 8);
        cursor->failed |= length == 0;
        for (; !cursor->failed && next < picked && positions[next] < start + length; next++) {
            size_t bit = packed ? (positions[next] - start) * width : 0;
            uint32_t word = 0;
            if (width > 0)
                memcpy(&word, bytes.data + bit / 8, sizeof word);
            values[next] = word >> bit % 8 & ((1U << (packed ? width : bytes.size * 8)) - 1);
        }
        start += length;
    }
}
