#include "format/parquet/lookup.h"

#include "format/parquet/dictionary.h"

enum {
    /* Up to this size for each row, one copy of a whole dictionary beats one for each value. */
    WHOLE_COPY_BYTES_PER_ROW = 16
};

static inline int look_up_fixed(const struct tfs_parquet_values *dictionary, const uint64_t *codes,
                                const struct tfs_parquet_values *values, size_t value_bytes,
                                struct tfs_error *error)
{
    const char *from = dictionary->data;
    char *to = values->data;
    size_t known = dictionary->count;
    size_t count = values->count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        if (codes[i] >= known)
            return tfs_parquet_damaged(error);
        memcpy(to + i * value_bytes, from + codes[i] * value_bytes, value_bytes);
    }
    return 0;
}

static int look_up_in_copy(const struct tfs_parquet_dictionary *dictionary, const uint64_t *codes,
                           const struct tfs_parquet_values *values, struct tfs_arena *arena,
                           struct tfs_error *error)
{
    struct tfs_slice copy = dictionary->bytes;
    if (!tfs_arena_keep(arena, &copy))
        return tfs_no_memory(error);
    const struct tfs_parquet_dictionary from = *dictionary;
    const struct tfs_parquet_values to = *values;
#pragma GCC unroll 4
    for (size_t i = 0; i < to.count; i++) {
        if (codes[i] >= from.values.count)
            return tfs_parquet_damaged(error);
        struct tfs_slice value = from.values.bytes[codes[i]];
        /* An empty value points elsewhere, and may end up pointing anywhere. */
        uintptr_t offset = (uintptr_t)value.data - (uintptr_t)from.bytes.data;
        to.bytes[i] = (struct tfs_slice){copy.data + (value.size > 0 ? offset : 0), value.size};
    }
    return 0;
}

static int look_up_and_copy(const struct tfs_parquet_values *dictionary, const uint64_t *codes,
                            const struct tfs_parquet_values *values, struct tfs_arena *arena,
                            struct tfs_error *error)
{
    uint16_t copied_at[TFS_DICTIONARY_MAX_VALUES]; /* for each code, its first position plus 1 */
    memset(copied_at, 0, dictionary->count * sizeof *copied_at);
    for (size_t i = 0; i < values->count; i++) {
        uint64_t code = codes[i];
        if (code >= dictionary->count)
            return tfs_parquet_damaged(error);
        if (copied_at[code] != 0) {
            values->bytes[i] = values->bytes[copied_at[code] - 1];
            continue;
        }
        copied_at[code] = (uint16_t)(i + 1);
        values->bytes[i] = dictionary->bytes[code];
        if (!tfs_arena_keep(arena, &values->bytes[i]))
            return tfs_no_memory(error);
    }
    return 0;
}

int tfs_parquet_look_up(const struct tfs_parquet_dictionary *dictionary, const uint64_t *codes,
                        const struct tfs_parquet_values *values, struct tfs_arena *arena,
                        struct tfs_error *error)
{
    if (dictionary == NULL)
        return tfs_parquet_damaged(error);
    if (values->type == TFS_PARQUET_FIXED_LEN_BYTE_ARRAY)
        return look_up_fixed(&dictionary->values, codes, values, sizeof(tfs_int128), error);
    if (values->type != TFS_PARQUET_BYTE_ARRAY)
        return look_up_fixed(&dictionary->values, codes, values, sizeof(int64_t), error);
    if (dictionary->bytes.size <= values->count * WHOLE_COPY_BYTES_PER_ROW)
        return look_up_in_copy(dictionary, codes, values, arena, error);
    return look_up_and_copy(&dictionary->values, codes, values, arena, error);
}
