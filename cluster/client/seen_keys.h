/* The keys of a first batch, as they are spelled. Its types are not known until it ends, so this
 * refuses only what no choice of types would admit. It keeps each key, so it is for small batches.
 */
#pragma once

#include "column/batch.h"
#include "column/schema.h"
#include "column/text.h"

/* All zero has seen none. */
struct tfs_seen_keys {
    struct tfs_seen_key *index;
    struct tfs_arena arena;
    bool has_others; /* the batch may have added a key that the index does not find */
};

struct tfs_key_terms {
    struct tfs_spelling spelling;
    bool ignore;             /* duplicate and missing keys */
    bool skip_bad;           /* lines */
    uint64_t stray_lines[2]; /* which `skip_bad` may yet skip, or 0 */
};

/* Takes the batch's pieces in order, read with a schema in which every column is text. Refuses a
 * key that is empty, inserted twice, or updated before it is added. */
int tfs_seen_keys_check(struct tfs_seen_keys *keys, const struct tfs_schema *schema,
                        struct tfs_batch *piece, const struct tfs_key_terms *terms,
                        struct tfs_error *error);

/* For lines that are not checked, and so may have added or removed any key. */
void tfs_seen_keys_forget(struct tfs_seen_keys *keys);

void tfs_seen_keys_destroy(struct tfs_seen_keys *keys);
