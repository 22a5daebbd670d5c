/* Owners and modes. A table has one of each, which govern everything under it, but for the cells of
 * a family that has its own; tfs_site_authorise enforces them. */
#pragma once

#include "fs/tree/entry.h"

/* As stat shows it, for any entry but a temporary file. */
struct tfs_ownership tfs_site_ownership(const struct tfs_tree_site *site);

/* True for root and for the mount's owner, who holds the data directory or the cluster's key. */
bool tfs_caller_is_trusted(const struct tfs_caller *caller, const struct tfs_fs *fs);

/* The mode of a table that stands for a file of this mode. Its owner may write it, even if the file
 * was read-only. */
uint32_t tfs_mode_for_table(uint32_t file_mode);

/* chmod and chown of the site's table or family. Any part of `change` may be TFS_KEEP. EPERM if the
 * caller may not; ESTALE if the table has had another owner since the site was entered. */
int tfs_site_change_ownership(const struct tfs_tree_site *site, struct tfs_ownership change,
                              struct tfs_error *error);

/* chmod of anything inside a table changes nothing, because cp -p, rsync and editors do it. A
 * person who meant to shut others out is told so. */
void tfs_site_ignore_mode(const struct tfs_tree_site *site, uint32_t mode);
