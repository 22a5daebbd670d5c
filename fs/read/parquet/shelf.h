/* The chunks that have been encoded, kept for later opens: one for each slot, and least recently
 * used first to go. Safe from any thread. */
#pragma once

#include "fs/read/parquet/piece.h"
#include "fs/read/parquet/scratch.h"

/* A thread's right to encode one row group. It lives with that thread. */
struct tfs_shelf_claim {
    uint64_t group;
    struct tfs_shelf_claim *next;
};

struct tfs_shelf {
    struct tfs_scratch scratch;
    /* Private, and guarded by the lock. */
    struct tfs_monitor lock;
    struct tfs_shelved *by_slot;
    struct tfs_shelved *by_age;
    uint64_t bytes;
    struct tfs_shelf_claim *claims;
};

void tfs_shelf_init(struct tfs_shelf *shelf, struct tfs_runtime *runtime);

/* NULL if it has no such chunk. The caller releases it. */
struct tfs_piece *tfs_shelf_find(struct tfs_shelf *shelf, struct tfs_piece_id id);

/* Keeps the piece if it can, within 4 GiB and a quarter of the disk's free space. */
void tfs_shelf_add(struct tfs_shelf *shelf, uint64_t table_id, struct tfs_piece *piece);

/* Waits while another thread has claimed the same group, so that rival opens encode it once. */
void tfs_shelf_claim(struct tfs_shelf *shelf, struct tfs_shelf_claim *claim);
void tfs_shelf_unclaim(struct tfs_shelf *shelf, struct tfs_shelf_claim *claim);

/* Drops the chunks of a table (0 for none), and those last used before a monotonic time. False if
 * nothing is left. */
bool tfs_shelf_clear(struct tfs_shelf *shelf, uint64_t table_id, int64_t before_us);
