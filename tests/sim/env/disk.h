/* A machine's disk, in memory. Paths are absolute, with no "." or "..". */
#pragma once

#include "base/env.h"
#include "sim/env/inode.h"

struct sim_process;

enum sim_call {
    SIM_CALL_READ,   /* read, size, list, and opening a file that exists */
    SIM_CALL_CHANGE, /* making, writing, truncating, punching, renaming and removing */
    SIM_CALL_SYNC,   /* of a file or a directory, and a commit of LMDB */
};

struct sim_disk {
    /* Growth past this is ENOSPC, as if other programs had the rest. */
    uint64_t room_bytes;
    uint64_t used_bytes;
    int64_t sync_us; /* the longest that a sync takes, or 0 for no time */
    /* If set, it is asked before each call, which fails with what it returns unless that is 0. A
     * write that fails does part of its work, and a sync that fails loses part of the file's. */
    int (*intercept)(void *context, enum sim_call call);
    void *context;
    struct sim_inode *root; /* private */
};

#define SIM_DISK_BYTES (4096 * TFS_MIB)

struct sim_handle {
    bool open, writable, claims;
    struct sim_inode *inode; /* NULL once its process is dead */
};

void sim_disk_init(struct sim_disk *disk);
void sim_disk_destroy(struct sim_disk *disk);
/* Removes everything. No file may be open. */
void sim_disk_wipe(struct sim_disk *disk);
/* Flips a bit in one of a directory's files. False if they are all empty. */
bool sim_disk_flip_bit(struct sim_disk *disk, const char *directory);

/* The rest is for this folder. */

void sim_disk_provide(struct tfs_env *env);
/* Begins a call: other threads may run, and the process may die. Gives 0 or an errno. */
int sim_disk_enter(struct sim_process *process, enum sim_call call);
/* NULL if there is none. */
struct sim_inode *sim_disk_find(struct sim_disk *disk, const char *path);
void sim_disk_let_go(struct sim_process *process);
void sim_disk_lose_power(struct sim_disk *disk);
void sim_disk_expect_closed(const struct sim_process *process);
