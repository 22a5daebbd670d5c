/* Keys as bytes whose memcmp order is the order of the values. The encoding is permanent. */
#pragma once

#include "column/batch.h"

#define TFS_MAX_KEY_BYTES (64 * TFS_KIB)

static inline const struct tfs_column *tfs_key_column(const struct tfs_schema *schema, size_t part)
{
    return &schema->columns[schema->key[part]];
}

/* Sets `keys` for every row of a batch that has TFS_WITH_KEYS and the schema's key columns, in any
 * order and all set. The bytes go in its arena. EFBIG, naming the line if it is known, when the
 * values of a key pass TFS_MAX_KEY_BYTES. A key is never empty. */
int tfs_keys_encode(const struct tfs_schema *schema, struct tfs_batch *batch,
                    struct tfs_error *error);

/* Appends the key with these values, one for each key column, in key order. The keys of a wide
 * table are made by column/wide.h. */
void tfs_key_encode(const struct tfs_schema *schema, const union tfs_value *values,
                    struct tfs_buffer *out);

/* Appends one value of a key. */
void tfs_key_put(struct tfs_buffer *out, struct tfs_type type, union tfs_value value);

/* Reads the next value of a key. A bytes value lies in `scratch`, until the next call. */
union tfs_value tfs_key_take(struct tfs_cursor *key, enum tfs_storage storage,
                             struct tfs_buffer *scratch);

/* The bytes that the first value of `key` takes, or 0 if it is cut short. */
size_t tfs_key_value_bytes(struct tfs_slice key, enum tfs_storage storage);

/* XXH3-64, for bloom filters and partitions. */
uint64_t tfs_key_hash(struct tfs_slice key);

struct tfs_key_text {
    char text[200];
};

/* For messages: "7", or "(web1, 2026-03-01)". A long key is cut short. */
struct tfs_key_text tfs_key_text(const struct tfs_schema *schema, struct tfs_slice key);
/* The same, for the encoded values of only these columns. */
struct tfs_key_text tfs_key_parts_text(const struct tfs_schema *schema, struct tfs_key_parts parts,
                                       struct tfs_slice values);
