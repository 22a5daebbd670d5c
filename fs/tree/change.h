/* Making, removing and renaming names. Each call checks that the caller may, returns 0 or an errno,
 * and puts a refusal in `errors`. */
#pragma once

#include "fs/tree/entry.h"

/* Makes a table; `parent` must be the root. */
int tfs_site_mkdir(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                   struct tfs_tree_entry *child);

/* Brings back a file that the caller has hidden, or makes a temporary one. In the root, x.csv makes
 * the table x, which `made_table` then says. */
int tfs_site_create(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                    struct tfs_tree_entry *child, bool *made_table);

/* unlink and rmdir. It drops a table or a temporary file, and only hides anything else. */
int tfs_site_remove(const struct tfs_tree_site *parent, const char *name,
                    struct tfs_tree_entry *removed);

/* Renaming a temporary file over a target writes it there, and commits. Unless it `replaces`, a
 * target that has appeared since the kernel looked is EEXIST. */
int tfs_site_rename(const struct tfs_tree_site *parent, const char *name,
                    const struct tfs_tree_site *new_parent, const char *new_name, bool replaces);
