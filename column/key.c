#include "column/key.h"

#include "column/wide.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#define SIGN_BIT ((uint64_t)1 << 63)
#define NAN_BITS ((uint64_t)0x7ff8 << 48)

/* In a bytes value, a zero byte is followed by one of these. */
enum {
    END_MARK = 0,
    ZERO_MARK = 1,
    TERMINATOR_BYTES = 2
};

static char *put_word(char *out, uint64_t word)
{
    word = htobe64(word);
    memcpy(out, &word, sizeof word);
    return out + sizeof word;
}

static char *put_integer(char *out, int64_t value)
{
    return put_word(out, (uint64_t)value ^ SIGN_BIT);
}

static char *put_real(char *out, double value)
{
    uint64_t bits = 0;
    if (isnan(value))
        bits = NAN_BITS;
    else if (value != 0)
        memcpy(&bits, &value, sizeof bits);
    return put_word(out, bits & SIGN_BIT ? ~bits : bits ^ SIGN_BIT);
}

static char *put_wide(char *out, tfs_int128 value)
{
    return put_word(put_integer(out, (int64_t)(value >> 64)), (uint64_t)value);
}

static char *put_bytes(char *out, struct tfs_slice value)
{
    while (value.size > 0) {
        const char *zero = memchr(value.data, 0, value.size);
        size_t size = zero == NULL ? value.size : (size_t)(zero - value.data) + 1;
        out = mempcpy(out, value.data, size);
        if (zero != NULL)
            *out++ = ZERO_MARK;
        value = (struct tfs_slice){value.data + size, value.size - size};
    }
    *out++ = 0;
    *out++ = END_MARK;
    return out;
}

static size_t escaped_size(struct tfs_slice value)
{
    size_t size = value.size + TERMINATOR_BYTES;
    if (value.size > 0 && memchr(value.data, 0, value.size) != NULL)
        for (size_t i = 0; i < value.size; i++)
            size += value.data[i] == 0;
    return size;
}

static const struct tfs_vector *key_vector(const struct tfs_schema *schema,
                                           const struct tfs_batch *batch, size_t part)
{
    const struct tfs_vector *vector =
        tfs_batch_vector(batch, schema->columns[schema->key[part]].id);
    assert(vector != NULL);
    return vector;
}

/* The limit is on what the user wrote, so escapes and terminators do not count. */
static int check_limit(const struct tfs_schema *schema, const struct tfs_batch *batch, size_t row,
                       struct tfs_error *error)
{
    size_t bytes = 0;
    for (size_t part = 0; part < schema->key_count; part++) {
        const struct tfs_vector *vector = key_vector(schema, batch, part);
        enum tfs_storage storage = tfs_type_storage(vector->type);
        size_t size =
            storage == TFS_STORE_BYTES ? vector->bytes[row].size : tfs_storage_bytes(storage);
        /* A cell's row and its column each have the whole limit. */
        bytes = tfs_schema_is_wide(schema) ? TFS_MAX(bytes, size) : bytes + size;
    }
    if (bytes <= TFS_MAX_KEY_BYTES)
        return 0;
    tfs_error_set(error, EFBIG, "the key has %zu bytes, and the limit is %zu KiB", bytes,
                  TFS_MAX_KEY_BYTES / TFS_KIB);
    if (batch->lines != NULL)
        tfs_error_prefix(error, "line %" PRIu64, batch->lines[row]);
    return EFBIG;
}

/* Points each key at room of its own, and leaves it empty. */
static int allocate_keys(const struct tfs_schema *schema, struct tfs_batch *batch,
                         struct tfs_error *error)
{
    struct tfs_slice *keys = batch->keys;
    size_t rows = batch->rows, fixed_bytes = 0, total_bytes = 0;
    memset(keys, 0, rows * sizeof *keys);
    for (size_t part = 0; part < schema->key_count; part++) {
        const struct tfs_vector *vector = key_vector(schema, batch, part);
        enum tfs_storage storage = tfs_type_storage(vector->type);
        if (storage != TFS_STORE_BYTES) {
            fixed_bytes += tfs_storage_bytes(storage);
            continue;
        }
        for (size_t row = 0; row < rows; row++) {
            size_t size = escaped_size(vector->bytes[row]);
            keys[row].size += size;
            total_bytes += size;
        }
    }
    if (total_bytes + fixed_bytes > TFS_MAX_KEY_BYTES)
        for (size_t row = 0; row < rows; row++)
            if (keys[row].size + fixed_bytes > TFS_MAX_KEY_BYTES)
                TFS_TRY(check_limit(schema, batch, row, error));
    char *next = tfs_arena_bytes(&batch->arena, total_bytes + rows * fixed_bytes);
    if (next == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < rows; row++) {
        size_t size = keys[row].size + fixed_bytes;
        keys[row] = (struct tfs_slice){next, 0};
        next += size;
    }
    return 0;
}

/* Appends values[row] to each key. */
#define EXTEND_KEYS(keys, rows, put, values)                                           \
    for (size_t row = 0; row < (rows); row++) {                                        \
        char *key = (char *)(keys)[row].data;                                          \
        (keys)[row].size = (size_t)(put(key + (keys)[row].size, (values)[row]) - key); \
    }

static void extend_keys(struct tfs_slice *keys, size_t rows, struct tfs_vector vector)
{
    switch (tfs_type_storage(vector.type)) {
    case TFS_STORE_INTEGER:
        EXTEND_KEYS(keys, rows, put_integer, vector.integers)
        break;
    case TFS_STORE_REAL:
        EXTEND_KEYS(keys, rows, put_real, vector.reals)
        break;
    case TFS_STORE_WIDE:
        EXTEND_KEYS(keys, rows, put_wide, vector.wides)
        break;
    case TFS_STORE_BYTES:
        EXTEND_KEYS(keys, rows, put_bytes, vector.bytes)
        break;
    }
}

int tfs_keys_encode(const struct tfs_schema *schema, struct tfs_batch *batch,
                    struct tfs_error *error)
{
    TFS_TRY(allocate_keys(schema, batch, error));
    for (size_t part = 0; part < schema->key_count; part++)
        extend_keys(batch->keys, batch->rows, *key_vector(schema, batch, part));
    if (tfs_schema_is_wide(schema))
        tfs_wide_finish_keys(batch->keys, batch->rows);
    return 0;
}

void tfs_key_put(struct tfs_buffer *out, struct tfs_type type, union tfs_value value)
{
    enum tfs_storage storage = tfs_type_storage(type);
    size_t size =
        storage == TFS_STORE_BYTES ? escaped_size(value.bytes) : tfs_storage_bytes(storage);
    struct tfs_slice room = {tfs_buffer_reserve(out, size), 0};
    if (room.data == NULL)
        return;
    extend_keys(&room, 1, (struct tfs_vector){.type = type, .values = &value});
    out->size += size;
}

void tfs_key_encode(const struct tfs_schema *schema, const union tfs_value *values,
                    struct tfs_buffer *out)
{
    for (size_t part = 0; part < schema->key_count; part++)
        tfs_key_put(out, tfs_key_column(schema, part)->type, values[part]);
}

static uint64_t take_word(struct tfs_cursor *cursor)
{
    return be64toh(tfs_cursor_u64(cursor));
}

static struct tfs_slice take_bytes(struct tfs_cursor *cursor, struct tfs_buffer *scratch)
{
    scratch->size = 0;
    for (;;) {
        uint8_t byte = tfs_cursor_u8(cursor);
        if (byte == 0 && tfs_cursor_u8(cursor) == END_MARK)
            return tfs_buffer_slice(scratch);
        tfs_buffer_put_u8(scratch, byte);
    }
}

union tfs_value tfs_key_take(struct tfs_cursor *key, enum tfs_storage storage,
                             struct tfs_buffer *scratch)
{
    union tfs_value value = {.wide = 0};
    if (storage == TFS_STORE_BYTES) {
        value.bytes = take_bytes(key, scratch);
        return value;
    }
    uint64_t word = take_word(key);
    if (storage == TFS_STORE_WIDE)
        value.wide = (tfs_int128)((tfs_uint128)(word ^ SIGN_BIT) << 64 | take_word(key));
    else if (storage == TFS_STORE_REAL && !(word & SIGN_BIT))
        value.integer = (int64_t)~word;
    else
        value.integer = (int64_t)(word ^ SIGN_BIT);
    return value;
}

size_t tfs_key_value_bytes(struct tfs_slice key, enum tfs_storage storage)
{
    if (storage != TFS_STORE_BYTES)
        return key.size < tfs_storage_bytes(storage) ? 0 : tfs_storage_bytes(storage);
    for (size_t size = 0; size + TERMINATOR_BYTES <= key.size;) {
        const char *zero = memchr(key.data + size, 0, key.size - size - 1);
        if (zero == NULL)
            break;
        size = (size_t)(zero - key.data) + TERMINATOR_BYTES;
        if (zero[1] == END_MARK)
            return size;
    }
    return 0;
}

uint64_t tfs_key_hash(struct tfs_slice key)
{
    return XXH3_64bits(key.data, key.size);
}
