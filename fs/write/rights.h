/* The families of a wide table that one writer may change, as of its open. */
#pragma once

#include "column/schema.h"

/* Plain data. All zero is every family. */
struct tfs_family_rights {
    size_t count;
    uint32_t ids[TFS_MAX_FAMILIES];
    /* The name of a family that it may not change, or "": one that the delete of a whole row would
     * reach, and one that a replace of what its path shows would. */
    char barred_from_rows[TFS_MAX_FAMILY_NAME_BYTES + 1];
    char barred_from_path[TFS_MAX_FAMILY_NAME_BYTES + 1];
};

static inline struct tfs_family_set tfs_rights_families(const struct tfs_family_rights *rights)
{
    return (struct tfs_family_set){rights->count > 0 ? rights->ids : NULL, rights->count};
}

/* Leaving that family's cells would pass for having deleted them. */
static inline int tfs_refuse_barred_family(const char *name, struct tfs_error *error)
{
    tfs_error_set(error, EACCES, "it would delete cells of family %s, whose mode forbids that",
                  name);
    tfs_error_hint(error, "the files under families/NAME/ reach one family alone");
    return EACCES;
}
