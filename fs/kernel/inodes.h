/* The inodes that the kernel knows. Safe from any thread.
 *
 * A directory has one inode. No look-up of a file is cached, and no two threads get the same inode,
 * so each open has an inode to itself: a reader's size and mapped pages are those of its own
 * snapshot, and the kernel does not make writers queue. st_ino is the entry's serial.
 *
 * The exception is a Parquet file, whose readers make thousands of small reads and need the page
 * cache. Its first open binds the inode to those bytes for good. Later look-ups that would get the
 * same bytes share it, and an open that turns out to need others starts again with ESTALE.
 *
 * Views have names without end, and the kernel forgets one only when the machine is short of
 * memory. So only the most recently used of their inodes are kept. The number of any other is
 * ESTALE, on which the kernel looks the path up again. */
#pragma once

#include "fs/kernel/session.h"
#include "fs/read/follow.h"

/* What the readers of one inode see. There are several only by way of /proc/PID/fd. */
struct tfs_reading {
    struct tfs_content *content; /* either this, or */
    struct tfs_follow *follow;
    uint64_t version; /* as tfs_site_read gave it */
    struct stat stat;
};

struct tfs_inode;

int tfs_inodes_create(struct tfs_env *env, struct tfs_inodes **out, struct tfs_error *error);
/* Every inode must have been released and every reading ended. */
void tfs_inodes_destroy(struct tfs_inodes *inodes);

/* Counts one look-up of the site's entry, and gives its inode's number. `stat` is the site's, and
 * takes the size of a bound inode. */
int tfs_inodes_look_up(struct tfs_inodes *inodes, fuse_ino_t parent,
                       const struct tfs_tree_site *site, struct stat *stat, fuse_ino_t *number,
                       struct tfs_error *error);
void tfs_inodes_forget(struct tfs_inodes *inodes, fuse_ino_t number, uint64_t lookups);
/* The kernel treats a directory's inode as dead after rmdir, so the next look-up needs another. */
void tfs_inodes_retire(struct tfs_inodes *inodes, fuse_ino_t parent, uint64_t serial);

/* Copies the inode's entry. False if the number is stale. */
bool tfs_inodes_entry(struct tfs_inodes *inodes, fuse_ino_t number, struct tfs_tree_entry *out);

/* The inode then stays until it is released. NULL if the number is stale. */
struct tfs_inode *tfs_inodes_retain(struct tfs_inodes *inodes, fuse_ino_t number);
void tfs_inode_release(struct tfs_inode *inode);
const struct tfs_tree_entry *tfs_inode_entry(const struct tfs_inode *inode);
/* For one that the caller has retained, and that has no readers. */
bool tfs_inode_is_being_written(struct tfs_inode *inode);

/* A file opened with `>` is not the one that readers see, and until it is closed its st_ino says
 * so. Otherwise `grep x rows.csv > rows.csv`, which is safe here, would refuse to run. */
void tfs_inode_begin_rewrite(struct tfs_inode *inode);
uint64_t tfs_inode_serial(const struct tfs_inode *inode);

/* Marks the file whose creation made its table, until it is closed. */
void tfs_inode_set_made_table(struct tfs_inode *inode);
bool tfs_inodes_made_table(struct tfs_inodes *inodes, fuse_ino_t number);

/* Joins the inode's readers, and opens the file at `site` if there are none. */
int tfs_inode_begin_reading(struct tfs_inode *inode, const struct tfs_tree_site *site,
                            const struct tfs_reading **out, struct tfs_error *error);
/* The same for a Parquet file. The caller keeps `own`, which may be NULL, until it ends reading.
 * ESTALE if the inode is bound to other bytes; the kernel then looks the name up once more. */
int tfs_inode_begin_sharing(struct tfs_inode *inode, const struct tfs_tree_site *site,
                            const struct tfs_reading **out, struct tfs_content **own,
                            struct tfs_error *error);
void tfs_inode_end_reading(struct tfs_inode *inode);

/* False unless the inode has readers. Their file's size is exact. */
bool tfs_inode_stat_reading(struct tfs_inode *inode, struct stat *stat);

/* Gives `stat` the size of a bound inode, which must never change. */
void tfs_inode_stat_bound(struct tfs_inode *inode, struct stat *stat);
