/* Resolves the lines of a staged batch in one range of keys. Several can run at once. */
#pragma once

#include "column/scan.h"
#include "engine/bulk/resolve.h"

/* The arguments of tfs_resolve. */
struct tfs_resolving {
    struct tfs_site *site;
    const struct tfs_layout *layout;
    const struct tfs_staged *staged;
    struct tfs_edit_rules rules;
};

/* Leaves out the groups that are `skipped`. Destroy the resolution even if this fails. */
int tfs_resolve_stretch(const struct tfs_resolving *terms, const bool *skipped,
                        struct tfs_key_range range, struct tfs_resolution *resolution,
                        struct tfs_error *error);
