#include "format/parquet/dictionary.h"

#include "column/key.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 32,
    GROWTH = 4,
    SLOTS_PER_ENTRY = 8, /* sparse, because each collision is a mispredicted branch */
    INLINE_BYTES = 16
};

/* Two words and a size identify any value but a long byte array, which has its hash there. */
struct tfs_dictionary_entry {
    uint64_t low, high;
    uint32_t size;
    uint32_t end; /* of the value in `plain` */
};

/* The ways in which a vector holds values. The search is compiled once for each. */
enum shape {
    WORD,
    WIDE,
    BYTES
};

static inline struct tfs_dictionary_entry identify(const void *values, size_t i, enum shape shape)
{
    struct tfs_dictionary_entry entry = {0};
    if (shape == WORD) {
        memcpy(&entry.low, (const uint64_t *)values + i, sizeof entry.low);
    } else if (shape == WIDE) {
        tfs_uint128 value = ((const tfs_uint128 *)values)[i];
        entry.low = (uint64_t)value;
        entry.high = (uint64_t)(value >> 64);
    } else {
        struct tfs_slice value = ((const struct tfs_slice *)values)[i];
        entry.size = (uint32_t)value.size;
        entry.low = tfs_parquet_word_at(value, 0);
        entry.high = value.size > INLINE_BYTES ? tfs_key_hash(value)
                                               : tfs_parquet_word_at(value, sizeof entry.low);
    }
    return entry;
}

static inline unsigned slot_shift(const struct tfs_dictionary_builder *builder)
{
    return (unsigned)__builtin_clzll(builder->capacity * SLOTS_PER_ENTRY) + 1;
}

static inline size_t first_slot(const struct tfs_dictionary_entry *entry, unsigned shift)
{
    uint64_t mixed = entry->low + entry->high * 0xc2b2ae3d27d4eb4f + entry->size;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> shift;
}

static void link_entry(struct tfs_dictionary_builder *builder, size_t code)
{
    size_t slot = first_slot(&builder->entries[code], slot_shift(builder));
    while (builder->slots[slot] != 0)
        slot = (slot + 1) & (builder->capacity * SLOTS_PER_ENTRY - 1);
    builder->slots[slot] = (uint16_t)(code + 1);
}

static int grow(struct tfs_dictionary_builder *builder, struct tfs_error *error)
{
    size_t capacity = TFS_MAX(builder->capacity * GROWTH, (size_t)FIRST_CAPACITY);
    struct tfs_dictionary_entry *entries = realloc(builder->entries, capacity * sizeof *entries);
    if (entries == NULL)
        return tfs_no_memory(error);
    builder->entries = entries;
    uint16_t *slots = calloc(capacity * SLOTS_PER_ENTRY, sizeof *slots);
    if (slots == NULL)
        return tfs_no_memory(error);
    free(builder->slots);
    builder->slots = slots;
    builder->capacity = capacity;
    for (size_t code = 0; code < builder->count; code++)
        link_entry(builder, code);
    return 0;
}

static inline bool matches(const struct tfs_dictionary_builder *builder,
                           const struct tfs_dictionary_entry *entry,
                           const struct tfs_dictionary_entry *wanted, const struct tfs_slice *bytes,
                           enum shape shape)
{
    if (entry->low != wanted->low || (shape != WORD && entry->high != wanted->high))
        return false;
    if (shape != BYTES)
        return true;
    return entry->size == wanted->size &&
           (entry->size <= INLINE_BYTES ||
            memcmp(builder->plain.data + entry->end - entry->size, bytes->data, entry->size) == 0);
}

/* Gives codes to values from `i` on, and returns the position of the first that is new. */
static inline __attribute__((always_inline)) size_t
find_known(const struct tfs_dictionary_builder *builder, const struct tfs_parquet_values *values,
           size_t i, uint64_t *restrict codes, enum shape shape)
{
    unsigned shift = slot_shift(builder);
    size_t mask = builder->capacity * SLOTS_PER_ENTRY - 1;
    for (; i < values->count; i++) {
        const struct tfs_slice *bytes = shape == BYTES ? &values->bytes[i] : NULL;
        /* Rows that share one long value cost no more than short ones. */
        if (shape == BYTES && bytes->size > INLINE_BYTES && i > 0 &&
            bytes->data == bytes[-1].data && bytes->size == bytes[-1].size) {
            codes[i] = codes[i - 1];
            continue;
        }
        struct tfs_dictionary_entry wanted = identify(values->data, i, shape);
        for (size_t slot = first_slot(&wanted, shift);; slot = (slot + 1) & mask) {
            size_t held = builder->slots[slot];
            if (held == 0)
                return i;
            codes[i] = held - 1;
            if (matches(builder, &builder->entries[held - 1], &wanted, bytes, shape))
                break;
        }
    }
    return i;
}

static int insert(struct tfs_dictionary_builder *builder, const struct tfs_parquet_values *one,
                  size_t bytes, enum shape shape, struct tfs_error *error)
{
    if (builder->count == builder->capacity)
        TFS_TRY(grow(builder, error));
    char *room = tfs_buffer_reserve(&builder->plain, bytes);
    if (room == NULL)
        return tfs_no_memory(error);
    tfs_parquet_values_encode(room, TFS_PARQUET_PLAIN, one);
    builder->plain.size += bytes;
    struct tfs_dictionary_entry *entry = &builder->entries[builder->count];
    *entry = identify(one->data, 0, shape);
    entry->end = (uint32_t)builder->plain.size;
    link_entry(builder, builder->count++);
    return 0;
}

static inline __attribute__((always_inline)) int
add(struct tfs_dictionary_builder *builder, const struct tfs_parquet_values *values,
    size_t limit_bytes, uint64_t *codes, bool *fits, enum shape shape, struct tfs_error *error)
{
    for (size_t i = 0; (i = find_known(builder, values, i, codes, shape)) < values->count; i++) {
        struct tfs_parquet_values one = {.type = values->type, .count = 1};
        one.data = shape == WORD ? (void *)&values->integers[i] : (void *)&values->wides[i];
        size_t bytes = tfs_parquet_plain_bytes(&one);
        *fits = builder->count < TFS_DICTIONARY_MAX_VALUES &&
                builder->plain.size + bytes <= limit_bytes;
        if (!*fits)
            return 0;
        codes[i] = builder->count;
        TFS_TRY(insert(builder, &one, bytes, shape, error));
    }
    return 0;
}

int tfs_dictionary_add(struct tfs_dictionary_builder *builder,
                       const struct tfs_parquet_values *values, size_t limit_bytes, uint64_t *codes,
                       bool *fits, struct tfs_error *error)
{
    *fits = true;
    if (builder->capacity == 0)
        TFS_TRY(grow(builder, error));
    if (values->type == TFS_PARQUET_BYTE_ARRAY)
        return add(builder, values, limit_bytes, codes, fits, BYTES, error);
    if (values->type == TFS_PARQUET_FIXED_LEN_BYTE_ARRAY)
        return add(builder, values, limit_bytes, codes, fits, WIDE, error);
    return add(builder, values, limit_bytes, codes, fits, WORD, error);
}

void tfs_dictionary_seal(struct tfs_dictionary_builder *builder, size_t count, size_t bytes)
{
    free(builder->entries);
    free(builder->slots);
    builder->plain.size = bytes;
    if (count == 0)
        tfs_buffer_destroy(&builder->plain);
    *builder = (struct tfs_dictionary_builder){.count = count, .plain = builder->plain};
}

void tfs_dictionary_destroy(struct tfs_dictionary_builder *builder)
{
    tfs_dictionary_seal(builder, 0, 0);
}
