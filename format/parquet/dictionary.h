/* Numbers the distinct values of a chunk as its pages are written. */
#pragma once

#include "format/parquet/values.h"

enum {
    TFS_DICTIONARY_MAX_VALUES = 32768
};

/* All zero is an empty one. */
struct tfs_dictionary_builder {
    size_t count;
    struct tfs_buffer plain; /* the body of the dictionary page */
    /* Private. */
    size_t capacity;
    struct tfs_dictionary_entry *entries;
    uint16_t *slots; /* a hash table of codes plus 1 */
};

/* Gives each value its code, adding those that are new. Reals are told apart by their bits, and
 * booleans are not allowed. It stops, and makes `*fits` false, rather than pass
 * TFS_DICTIONARY_MAX_VALUES or `limit_bytes`. */
int tfs_dictionary_add(struct tfs_dictionary_builder *builder,
                       const struct tfs_parquet_values *values, size_t limit_bytes, uint64_t *codes,
                       bool *fits, struct tfs_error *error);

/* Keeps only the first `count` values, which take `bytes`. No more may be added. */
void tfs_dictionary_seal(struct tfs_dictionary_builder *builder, size_t count, size_t bytes);

void tfs_dictionary_destroy(struct tfs_dictionary_builder *builder);
