/* The newest entries of a group of several voters, in memory, and the records that wait for the
 * disk. Every entry that is not durable is here; the rest are a cache. Guarded by the group. */
#pragma once

#include "base/list.h"
#include "raftlog/wal/segment.h"

/* A record with its own bytes. */
struct tfs_held {
    struct tfs_record record;
    tfs_references references;
    bool overtaken;               /* by a truncation or a snapshot */
    struct tfs_held *prev, *next; /* in `unsaved` */
    char data[];
};

/* NULL if memory runs out. */
struct tfs_held *tfs_held_copy(const struct tfs_record *record);
/* Accepts NULL. */
void tfs_held_release(struct tfs_held *held);

/* The bytes in all the tails of one server. */
struct tfs_tail_totals {
    atomic_size_t cached_bytes;
    atomic_size_t unsaved_bytes;
};

/* All zero may be destroyed. */
struct tfs_tail {
    struct tfs_tail_totals *totals;
    TFS_LIST(struct tfs_held *) entries; /* consecutive, from `first` on */
    size_t first;
    struct tfs_held *unsaved; /* in the order in which they must be written */
};

void tfs_tail_destroy(struct tfs_tail *tail);

/* Queues a record for the disk, and takes a reference. An entry replaces those from its index on,
 * and a reset replaces all. */
int tfs_tail_add(struct tfs_tail *tail, struct tfs_held *held, struct tfs_error *error);
/* Takes the oldest record off the queue. */
void tfs_tail_saved(struct tfs_tail *tail);
/* True if the group should take no more entries until the disk has caught up. */
bool tfs_tail_is_backed_up(const struct tfs_tail *tail);

/* NULL if the entry is only in the log. */
struct tfs_held *tfs_tail_find(const struct tfs_tail *tail, uint64_t index);
/* Drops durable entries: those up to `unwanted_index`, and more while the cache is too large. */
void tfs_tail_evict(struct tfs_tail *tail, uint64_t unwanted_index, uint64_t persisted_index);
