/* What inodes.c and readings.c share. */
#pragma once

#include "base/hash.h"
#include "fs/kernel/inodes.h"

enum {
    MAX_RETRYING_THREADS = 1024,
    MAX_VIEW_INODES = 4096 /* of files, and as many of directories */
};

/* Files have their own, so that reading many rows does not cost a shell its working directory. */
enum queue_kind {
    LASTING,
    VIEW_FILES,
    VIEW_DIRECTORIES,
    QUEUES
};

/* Least recently used first. */
struct queue {
    struct tfs_inode *first;
    size_t count;
};

struct name_key {
    fuse_ino_t parent;
    uint64_t serial;
};

struct tfs_inode {
    struct tfs_inodes *inodes;
    struct tfs_tree_entry entry;
    atomic_bool rewriting; /* it was opened with O_TRUNC, and is still open */
    /* Guarded by the lock of `inodes`. */
    fuse_ino_t number; /* never reused */
    UT_hash_handle numbered;
    struct queue *queue;
    struct tfs_inode *prev, *next;
    uint64_t lookups; /* that the kernel has not forgotten */
    size_t opens;
    bool made_table;                   /* creating it did, and it is still open */
    pid_t thread;                      /* that looked it up first */
    struct tfs_parquet_identity bound; /* all zero until then, as are the next two */
    off_t bound_size;
    struct timespec bound_time;
    struct name_key key;
    UT_hash_handle hh; /* `tbl` is NULL unless it is in `by_name` */
    /* Guarded by its own lock, which is held while the file is opened. */
    struct tfs_monitor monitor;
    size_t readers;
    struct tfs_reading reading;
};

struct tfs_inodes {
    struct tfs_inode root;
    struct tfs_monitor monitor;
    struct queue queues[QUEUES];
    fuse_ino_t last_number;
    struct tfs_inode *by_number; /* all but the root */
    struct tfs_inode *by_name;
    /* Those that were told ESTALE. The kernel tries only once more, so they get no bound inode. */
    pid_t retrying[MAX_RETRYING_THREADS];
    size_t next_retrying;
};

/* NULL if the thread is not retrying. */
static inline pid_t *tfs_find_retrying(struct tfs_inodes *inodes, pid_t thread)
{
    for (size_t i = 0; i < MAX_RETRYING_THREADS; i++) {
        if (inodes->retrying[i] == thread)
            return &inodes->retrying[i];
    }
    return NULL;
}
