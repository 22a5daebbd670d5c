#include "column/wide.h"

#include "column/key.h"

#include <endian.h>

static const struct tfs_type binary = {.kind = TFS_BINARY};

struct tfs_slice tfs_wide_key_row(struct tfs_slice key)
{
    return (struct tfs_slice){key.data, tfs_key_value_bytes(key, TFS_STORE_BYTES)};
}

struct tfs_slice tfs_wide_key_family(struct tfs_slice key)
{
    size_t start = tfs_wide_key_row(key).size;
    size_t end = start;
    while (end < key.size && (uint8_t)key.data[end] > TFS_FAMILY_END)
        end++;
    return (struct tfs_slice){key.data + start, end - start};
}

int64_t tfs_wide_key_timestamp(struct tfs_slice key)
{
    struct tfs_slice cell = tfs_wide_key_cell(key);
    struct tfs_cursor cursor =
        tfs_cursor_of((struct tfs_slice){key.data + cell.size, key.size - cell.size});
    return (int64_t)(be64toh(tfs_cursor_u64(&cursor)) ^ INT64_MAX);
}

void tfs_wide_put_row(struct tfs_buffer *out, struct tfs_slice row)
{
    tfs_key_put(out, binary, (union tfs_value){.bytes = row});
}

static void end_family(char *column, size_t size)
{
    char *colon = memchr(column, ':', size);
    if (colon != NULL)
        *colon = TFS_FAMILY_END;
}

void tfs_wide_put_column(struct tfs_buffer *out, struct tfs_slice column)
{
    size_t start = out->size;
    tfs_key_put(out, binary, (union tfs_value){.bytes = column});
    if (!out->failed)
        end_family(out->data + start, out->size - start);
}

void tfs_wide_put_timestamp(struct tfs_buffer *out, int64_t timestamp)
{
    tfs_buffer_put_u64(out, htobe64((uint64_t)timestamp ^ INT64_MAX));
}

void tfs_wide_finish_keys(struct tfs_slice *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *key = (char *)keys[i].data;
        size_t row = tfs_wide_key_row(keys[i]).size;
        size_t cell = tfs_wide_key_cell(keys[i]).size;
        end_family(key + row, cell - row);
        uint64_t timestamp;
        memcpy(&timestamp, key + cell, sizeof timestamp);
        timestamp = ~timestamp;
        memcpy(key + cell, &timestamp, sizeof timestamp);
    }
}

bool tfs_counter_parse(struct tfs_slice text, int64_t *value)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    size_t at = negative || (text.size > 0 && text.data[0] == '+');
    bool good = at < text.size;
    for (*value = 0; good && at < text.size; at++) {
        int digit = text.data[at] - '0';
        good = digit >= 0 && digit <= 9 && !__builtin_mul_overflow(*value, 10, value) &&
               !__builtin_add_overflow(*value, negative ? -digit : digit, value);
    }
    return good;
}
