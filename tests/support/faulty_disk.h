/* An env whose disk fails on demand, and loses unsynced work in a crash. The files are real, but
 * no fsync is: it remembers what each unsynced change replaced, and a crash puts some of that back.
 * Safe from any thread. */
#pragma once

#include "base/env.h"

struct faulty_disk;

/* Kinds of call, to be or-ed together. */
enum {
    FAULTY_READ = 1,   /* read, size, list, and opening a file that exists */
    FAULTY_GROW = 2,   /* making a file or a directory, and writing past a file's end */
    FAULTY_CHANGE = 4, /* any other write, truncate, punch, rename and remove */
    FAULTY_SYNC = 8,   /* of a file or a directory */
    FAULTY_ANY = 15,
};

struct faulty_plan {
    unsigned kinds;
    uint64_t nth; /* which call of those kinds fails, counting from 1 and from now */
    int code;
    bool lasting; /* every later one fails too */
};

struct faulty_counts {
    uint64_t faults; /* since the last plan was set */
    uint64_t syncs;
    uint64_t open_files;
};

struct faulty_disk *faulty_disk_create(uint64_t seed);
/* Keeps what is unsynced. */
void faulty_disk_destroy(struct faulty_disk *disk);

/* It lives as long as the disk, and has the real clock and threads. To use it with a unit_world,
 * set world->runtime->env to it before opening anything. */
struct tfs_env *faulty_disk_env(struct faulty_disk *disk);

/* Replaces the plan; one of all zeros heals the disk. A write that fails may do part of its work.
 * A full disk is {FAULTY_GROW, 1, ENOSPC, true}. */
void faulty_disk_plan(struct faulty_disk *disk, struct faulty_plan plan);

/* Cuts the power at the `nth` call from now: that one and all later ones fail with EIO. Then
 * destroy whatever uses the disk, and call faulty_disk_crash, or heal it to model kill -9. */
void faulty_disk_cut_power(struct faulty_disk *disk, uint64_t nth);

/* Restarts the machine, and heals the disk. Each unsynced 512-byte sector and each unsynced size is
 * old or new, by the seed, and each directory forgets some of its last unsynced changes to names of
 * files. No file may be open. */
void faulty_disk_crash(struct faulty_disk *disk);

struct faulty_counts faulty_disk_counts(struct faulty_disk *disk);

/* Makes the fsyncs of an ordinary env do nothing, for tests that never crash. */
void faulty_disk_skip_syncs(struct tfs_env *env);
