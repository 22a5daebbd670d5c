/* Files and directories in memory, with what a power cut could undo. Private to the disk. */
#pragma once

#include "base/list.h"

struct sim_disk;

enum {
    SIM_SECTOR_BYTES = 512
};

struct sim_entry {
    char *name;
    struct sim_inode *inode; /* a reference */
};

struct sim_inode {
    struct sim_disk *disk;
    size_t references;
    bool is_directory, claimed;

    char *bytes; /* zeros from `size` to `capacity` */
    uint64_t size, capacity, allocated_bytes, punched_bytes;
    TFS_LIST(struct sim_overwrite) overwrites; /* since the last sync */
    int real_file;                             /* that LMDB uses in place of `bytes`, or -1 */

    TFS_LIST(struct sim_entry) entries;
    TFS_LIST(struct sim_renaming) renamings; /* since the last sync */
};

struct sim_inode *sim_inode_create(struct sim_disk *disk, bool is_directory);
struct sim_inode *sim_inode_retain(struct sim_inode *inode);
/* Accepts NULL. */
void sim_inode_release(struct sim_inode *inode);

/* With no `data`, zeros. */
void sim_inode_write(struct sim_inode *inode, uint64_t offset, const void *data, uint64_t size);
void sim_inode_truncate(struct sim_inode *inode, uint64_t size);
void sim_inode_punch(struct sim_inode *inode, uint64_t offset, uint64_t size);

struct sim_inode *sim_inode_find(const struct sim_inode *directory, const char *name);
/* Makes `name` mean `inode`, or nothing if that is NULL. If `joined`, a power cut undoes this
 * together with the change before it. */
void sim_inode_link(struct sim_inode *directory, const char *name, struct sim_inode *inode,
                    bool joined);

void sim_inode_sync(struct sim_inode *inode);
/* Each sector goes back to any state that it has had since the last sync, and unless `keep_size`
 * so does the size. A directory forgets some of its last changes, and all that is in it follows. */
void sim_inode_lose(struct sim_inode *inode, bool keep_size);
