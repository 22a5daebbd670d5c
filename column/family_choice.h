/* The families that a read of a wide table needs. */
#pragma once

#include "column/predicate.h"

/* All zero wants every key, as a typed table does. */
struct tfs_family_choice {
    const struct tfs_schema *schema;
    bool wanted[TFS_MAX_FAMILIES]; /* by position */
};

/* False only if the filter lets no cell of the family through. */
bool tfs_filter_reaches_family(struct tfs_filter filter, const struct tfs_family *family);

/* Those of `set` in which the filter may match. The schema must outlive the choice. */
void tfs_families_choose(const struct tfs_schema *schema, struct tfs_family_set set,
                         struct tfs_filter filter, struct tfs_family_choice *choice);

bool tfs_family_chosen(const struct tfs_family_choice *choice, struct tfs_slice key);

bool tfs_family_set_has(struct tfs_family_set set, uint32_t id);

/* The family of a key, which in a typed table is empty. */
struct tfs_slice tfs_family_of_key(const struct tfs_schema *schema, struct tfs_slice key);

static inline bool tfs_keys_share_store(const struct tfs_schema *schema, struct tfs_slice a,
                                        struct tfs_slice b)
{
    return !tfs_schema_is_wide(schema) ||
           tfs_slice_equal(tfs_family_of_key(schema, a), tfs_family_of_key(schema, b));
}
