#include "format/parquet/values.h"

#include "format/parquet/delta.h"

#include <assert.h>

enum {
    MAX_INT32_DIGITS = 9
};

static const enum tfs_parquet_type type_by_kind[] = {
    [TFS_BOOLEAN] = TFS_PARQUET_BOOLEAN,   [TFS_TINYINT] = TFS_PARQUET_INT32,
    [TFS_SMALLINT] = TFS_PARQUET_INT32,    [TFS_INT] = TFS_PARQUET_INT32,
    [TFS_BIGINT] = TFS_PARQUET_INT64,      [TFS_FLOAT] = TFS_PARQUET_FLOAT,
    [TFS_DOUBLE] = TFS_PARQUET_DOUBLE,     [TFS_DECIMAL] = TFS_PARQUET_INT64,
    [TFS_DATE] = TFS_PARQUET_INT32,        [TFS_TIMESTAMP] = TFS_PARQUET_INT64,
    [TFS_TIMESTAMPTZ] = TFS_PARQUET_INT64, [TFS_TEXT] = TFS_PARQUET_BYTE_ARRAY,
    [TFS_BINARY] = TFS_PARQUET_BYTE_ARRAY,
};

enum tfs_parquet_type tfs_parquet_type_of(struct tfs_type type)
{
    if (tfs_type_storage(type) == TFS_STORE_WIDE)
        return TFS_PARQUET_FIXED_LEN_BYTE_ARRAY;
    if (type.kind == TFS_DECIMAL && type.precision <= MAX_INT32_DIGITS)
        return TFS_PARQUET_INT32;
    return type_by_kind[type.kind];
}

static void put_booleans(char *out, const struct tfs_parquet_values *values)
{
    memset(out, 0, (values->count + 7) / 8);
    for (size_t i = 0; i < values->count; i++)
        ((uint8_t *)out)[i / 8] |= (uint8_t)((values->integers[i] != 0) << i % 8);
}

static void get_booleans(const char *in, const struct tfs_parquet_values *values)
{
    for (size_t i = 0; i < values->count; i++)
        values->integers[i] = (uint8_t)in[i / 8] >> i % 8 & 1;
}

static void put_int32s(char *out, const struct tfs_parquet_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        int32_t value = (int32_t)values->integers[i];
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

static void get_int32s(const char *in, const struct tfs_parquet_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        int32_t value;
        memcpy(&value, in + i * sizeof value, sizeof value);
        values->integers[i] = value;
    }
}

static void put_floats(char *out, const struct tfs_parquet_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        float value = (float)values->reals[i];
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}

static void get_floats(const char *in, const struct tfs_parquet_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        float value;
        memcpy(&value, in + i * sizeof value, sizeof value);
        values->reals[i] = value;
    }
}

static void put_words(char *out, const struct tfs_parquet_values *values)
{
    memcpy(out, values->data, values->count * sizeof(uint64_t));
}

static void get_words(const char *in, const struct tfs_parquet_values *values)
{
    memcpy(values->data, in, values->count * sizeof(uint64_t));
}

/* Parquet's long decimals are big-endian. */
static void reverse_wides(char *out, const char *in, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t halves[2];
        memcpy(halves, in + i * sizeof halves, sizeof halves);
        uint64_t reversed[2] = {__builtin_bswap64(halves[1]), __builtin_bswap64(halves[0])};
        memcpy(out + i * sizeof reversed, reversed, sizeof reversed);
    }
}

static void put_wides(char *out, const struct tfs_parquet_values *values)
{
    reverse_wides(out, values->data, values->count);
}

static void get_wides(const char *in, const struct tfs_parquet_values *values)
{
    reverse_wides(values->data, in, values->count);
}

static const struct {
    size_t bits; /* of a PLAIN value; for a byte array, of its length */
    enum tfs_parquet_encoding delta;
    void (*put)(char *out, const struct tfs_parquet_values *values);
    void (*get)(const char *in, const struct tfs_parquet_values *values);
} types[] = {
    [TFS_PARQUET_BOOLEAN] = {1, TFS_PARQUET_PLAIN, put_booleans, get_booleans},
    [TFS_PARQUET_INT32] = {32, TFS_PARQUET_DELTA_BINARY_PACKED, put_int32s, get_int32s},
    [TFS_PARQUET_INT64] = {64, TFS_PARQUET_DELTA_BINARY_PACKED, put_words, get_words},
    [TFS_PARQUET_FLOAT] = {32, TFS_PARQUET_PLAIN, put_floats, get_floats},
    [TFS_PARQUET_DOUBLE] = {64, TFS_PARQUET_PLAIN, put_words, get_words},
    [TFS_PARQUET_BYTE_ARRAY] = {32, TFS_PARQUET_DELTA_LENGTH_BYTE_ARRAY, NULL, NULL},
    [TFS_PARQUET_FIXED_LEN_BYTE_ARRAY] = {128, TFS_PARQUET_PLAIN, put_wides, get_wides},
};

enum tfs_parquet_encoding tfs_parquet_delta_encoding(enum tfs_parquet_type type)
{
    return types[type].delta;
}

static size_t fixed_bytes(const struct tfs_parquet_values *values)
{
    return (values->count * types[values->type].bits + 7) / 8;
}

size_t tfs_parquet_plain_bytes(const struct tfs_parquet_values *values)
{
    size_t bytes = fixed_bytes(values);
    if (values->type == TFS_PARQUET_BYTE_ARRAY)
        for (size_t i = 0; i < values->count; i++)
            bytes += values->bytes[i].size;
    return bytes;
}

size_t tfs_parquet_values_bound(enum tfs_parquet_encoding encoding, size_t count,
                                size_t plain_bytes)
{
    if (encoding == TFS_PARQUET_PLAIN)
        return plain_bytes;
    bool has_bytes = encoding == TFS_PARQUET_DELTA_LENGTH_BYTE_ARRAY;
    return tfs_delta_packed_bound(count) + (has_bytes ? plain_bytes : 0);
}

/* A copy of constant size, into the slack, has no branch on the length to mispredict. */
static inline char *put_bytes(char *out, struct tfs_slice value)
{
    if (value.size > TFS_SLACK_BYTES)
        memcpy(out, value.data, value.size);
    else if (value.size > 0)
        memcpy(out, value.data, TFS_SLACK_BYTES);
    return out + value.size;
}

static char *put_plain_arrays(char *out, const struct tfs_slice *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t size = (uint32_t)values[i].size;
        memcpy(out, &size, sizeof size);
        out = put_bytes(out + sizeof size, values[i]);
    }
    return out;
}

static void get_plain_arrays(struct tfs_cursor *cursor, struct tfs_slice *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = tfs_cursor_bytes(cursor, tfs_cursor_u32(cursor));
}

static char *put_delta_arrays(char *out, const struct tfs_slice *values, size_t count)
{
    assert(count > 0);
    int64_t lengths[TFS_PARQUET_PAGE_ROWS];
    for (size_t i = 0; i < count; i++)
        lengths[i] = (int64_t)values[i].size;
    out = tfs_delta_packed_encode(out, lengths, count, true);
    for (size_t i = 0; i < count; i++)
        out = put_bytes(out, values[i]);
    return out;
}

static void get_delta_arrays(struct tfs_cursor *cursor, struct tfs_slice *values, size_t count)
{
    int64_t lengths[TFS_PARQUET_PAGE_ROWS];
    tfs_delta_packed_decode(cursor, lengths, count, true);
    if (cursor->failed)
        return;
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (uint32_t)lengths[i];
    const char *next = tfs_cursor_bytes(cursor, total).data;
    if (cursor->failed)
        return;
    for (size_t i = 0; i < count; i++) {
        values[i] = (struct tfs_slice){next, (uint32_t)lengths[i]};
        next += (uint32_t)lengths[i];
    }
}

char *tfs_parquet_values_encode(char *out, enum tfs_parquet_encoding encoding,
                                const struct tfs_parquet_values *values)
{
    if (encoding == TFS_PARQUET_DELTA_BINARY_PACKED)
        return tfs_delta_packed_encode(out, values->integers, values->count,
                                       values->type == TFS_PARQUET_INT32);
    if (encoding == TFS_PARQUET_DELTA_LENGTH_BYTE_ARRAY)
        return put_delta_arrays(out, values->bytes, values->count);
    if (values->type == TFS_PARQUET_BYTE_ARRAY)
        return put_plain_arrays(out, values->bytes, values->count);
    types[values->type].put(out, values);
    return out + fixed_bytes(values);
}

static void get_plain(struct tfs_cursor *cursor, const struct tfs_parquet_values *values)
{
    if (values->type == TFS_PARQUET_BYTE_ARRAY) {
        get_plain_arrays(cursor, values->bytes, values->count);
        return;
    }
    struct tfs_slice bytes = tfs_cursor_bytes(cursor, fixed_bytes(values));
    if (!cursor->failed)
        types[values->type].get(bytes.data, values);
}

void tfs_parquet_values_decode(struct tfs_cursor *cursor, enum tfs_parquet_encoding encoding,
                               const struct tfs_parquet_values *values)
{
    if (encoding == TFS_PARQUET_PLAIN)
        get_plain(cursor, values);
    else if (encoding != types[values->type].delta || values->count == 0)
        cursor->failed = true;
    else if (values->type == TFS_PARQUET_BYTE_ARRAY)
        get_delta_arrays(cursor, values->bytes, values->count);
    else
        tfs_delta_packed_decode(cursor, values->integers, values->count,
                                values->type == TFS_PARQUET_INT32);
}

static void pick_delta_arrays(struct tfs_cursor *cursor, const int64_t *lengths,
                              const uint32_t *positions, const struct tfs_parquet_values *values)
{
    for (size_t i = 0, next = 0; i < values->count; i++, next++) {
        uint64_t skipped = 0;
        for (; next < positions[i]; next++)
            skipped += (uint32_t)lengths[next];
        tfs_cursor_bytes(cursor, skipped);
        values->bytes[i] = tfs_cursor_bytes(cursor, (uint32_t)lengths[next]);
    }
}

void tfs_parquet_values_pick(struct tfs_cursor *cursor, enum tfs_parquet_encoding encoding,
                             size_t total, const uint32_t *positions,
                             const struct tfs_parquet_values *values)
{
    union tfs_parquet_page_values room;
    struct tfs_parquet_values all = {values->type, total, {.data = &room}};
    bool arrays = values->type == TFS_PARQUET_BYTE_ARRAY;
    bool deltas = encoding != TFS_PARQUET_PLAIN && encoding == types[values->type].delta;
    if (deltas)
        tfs_delta_packed_decode_first(cursor, all.integers, total, positions[values->count - 1] + 1,
                                      values->type != TFS_PARQUET_INT64);
    else
        tfs_parquet_values_decode(cursor, encoding, &all);
    if (cursor->failed)
        return;
    if (deltas && arrays) {
        pick_delta_arrays(cursor, all.integers, positions, values);
    } else if (arrays || values->type == TFS_PARQUET_FIXED_LEN_BYTE_ARRAY) {
        for (size_t i = 0; i < values->count; i++)
            memcpy(&values->bytes[i], &room.bytes[positions[i]], sizeof(tfs_int128));
    } else {
        for (size_t i = 0; i < values->count; i++)
            memcpy(&values->integers[i], &room.words[positions[i]], sizeof(int64_t));
    }
}
