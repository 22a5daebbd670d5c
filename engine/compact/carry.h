/* The rows of a wide table's quiet families, which a flush keeps in memory instead of making tiny
 * rowsets. The manifest carries them as they were at the freeze, so they hold no log. */
#pragma once

#include "engine/store/layout.h"

static inline const struct tfs_revision *tfs_revision_at_freeze(const struct tfs_revision *revision)
{
    while (revision->late)
        revision = revision->older;
    return revision;
}

/* All zero carries nothing. */
struct tfs_carry {
    struct tfs_family_choice families;
    struct tfs_buffer rows; /* as the manifest has them */
};

/* Takes the smallest families of a frozen MemRowSet, up to about `max_bytes` of memory in all. The
 * schema must outlive the carry. */
int tfs_carry_choose(struct tfs_memstore *frozen, const struct tfs_schema *schema, size_t max_bytes,
                     struct tfs_carry *carry, struct tfs_error *error);

static inline bool tfs_carry_has(const struct tfs_carry *carry, struct tfs_slice key)
{
    return carry->rows.size > 0 && tfs_family_chosen(&carry->families, key);
}

/* Edits a copy of the newest layout, while nothing is being applied: its active MemRowSet gains the
 * carried rows of the frozen one, with their later changes. */
int tfs_carry_publish(const struct tfs_carry *carry, struct tfs_layout *layout,
                      struct tfs_error *error);

/* Puts a manifest's rows into an empty MemRowSet, or with NULL only checks them. EIO for damage. */
int tfs_carry_load(struct tfs_slice rows, struct tfs_memstore *store, struct tfs_error *error);
