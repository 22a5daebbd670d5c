/* The part of tfs_site_authorise that concerns a wide table's families. Private to access.c. */
#pragma once

#include "fs/tree/entry.h"

enum {
    TFS_READ_BITS = S_IRUSR | S_IRGRP | S_IROTH
};

/* access.c has these two. */
struct tfs_ownership tfs_ownership_as_meant(struct tfs_ownership ownership);
bool tfs_ownership_permits(struct tfs_ownership ownership, const struct tfs_caller *caller,
                           int wanted);

/* False unless some family of the site's table has an owner or mode of its own. */
bool tfs_has_families_apart(const struct tfs_tree_site *site);

/* The part of R_OK and W_OK that the families decide, and not the directory. */
int tfs_wanted_of_families(const struct tfs_tree_site *site, int wanted);
/* EACCES unless they grant it. With W_OK it fills in `rights`, which start zeroed. */
int tfs_check_families(const struct tfs_tree_site *site, int wanted,
                       struct tfs_family_rights *rights, struct tfs_error *error);
/* An ALTER can delete cells of any family. */
int tfs_check_alterable(const struct tfs_tree_site *site, struct tfs_error *error);

/* The read bits that a file of all the families may show. An editor gives its copy of a file that
 * file's mode, which must open no family to anybody new. */
uint32_t tfs_readable_in_all_families(const struct tfs_tree_site *site);
