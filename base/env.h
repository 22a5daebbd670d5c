/* Everything that the program asks of the operating system: disk, clock, scheduling and network.
 * Tests replace it to lose unsynced writes, fail the Nth call or move the clock. Most code uses it
 * through base/file.h and base/monitor.h. */
#pragma once

#include "base/util.h"

struct tfs_monitor;
struct tfs_network;
struct tfs_network_events;
struct tfs_thread;

enum tfs_open_mode {
    TFS_OPEN_READ,
    TFS_OPEN_WRITE,   /* read and write a file that exists */
    TFS_OPEN_CREATE,  /* the same, of a new or emptied file */
    TFS_OPEN_SCRATCH, /* the path is a directory; the file has no name and dies at close */
};

struct tfs_space {
    uint64_t total_bytes;
    uint64_t free_bytes;
};

#define TFS_NO_DEADLINE INT64_MAX

/* Calls that return int give 0 or an errno. All are safe from any thread. */
struct tfs_env {
    int (*open)(struct tfs_env *, const char *path, enum tfs_open_mode, int *handle);
    void (*close)(struct tfs_env *, int handle);
    /* All `size` bytes, or ENODATA if the file ends first. */
    int (*read)(struct tfs_env *, int handle, uint64_t offset, void *data, size_t size);
    int (*write)(struct tfs_env *, int handle, uint64_t offset, const void *data, size_t size);
    /* Makes the file's bytes and size durable, but not its name. */
    int (*sync)(struct tfs_env *, int handle);
    /* A hint that a sync of this range will follow. */
    void (*write_back)(struct tfs_env *, int handle, uint64_t offset, uint64_t size);
    int (*size)(struct tfs_env *, int handle, uint64_t *size);
    int (*truncate)(struct tfs_env *, int handle, uint64_t size);
    /* Frees a range, which then reads as zeros. */
    int (*punch)(struct tfs_env *, int handle, uint64_t offset, uint64_t size);
    /* Holds the file against other processes until close; EWOULDBLOCK if one has it. */
    int (*claim)(struct tfs_env *, int handle);
    int (*rename)(struct tfs_env *, const char *from, const char *to);
    int (*remove)(struct tfs_env *, const char *path);
    int (*make_directory)(struct tfs_env *, const char *path);
    int (*sync_directory)(struct tfs_env *, const char *path);
    /* Calls `visit` with each name but "." and "..", until it returns non-zero. */
    int (*list)(struct tfs_env *, const char *path, int (*visit)(void *, const char *name),
                void *context);
    int (*space)(struct tfs_env *, const char *path, struct tfs_space *space);

    /* Since 1970. It may jump either way. */
    int64_t (*wall_us)(struct tfs_env *);
    int64_t (*monotonic_us)(struct tfs_env *);
    uint64_t (*random)(struct tfs_env *);

    int (*spawn)(struct tfs_env *, const char *name, void (*run)(void *), void *context,
                 struct tfs_thread **thread);
    void (*join)(struct tfs_env *, struct tfs_thread *thread);
    void (*lock)(struct tfs_monitor *);
    void (*unlock)(struct tfs_monitor *);
    void (*wait)(struct tfs_monitor *, int64_t deadline_us);
    void (*wake)(struct tfs_monitor *, bool all);

    /* See base/network.h. Until this is called, the network costs no thread and no descriptor. */
    int (*open_network)(struct tfs_env *, const struct tfs_network_events *events, void *context,
                        struct tfs_network **network);
};

/* The real machine. It has no state, so a test may copy it and replace some calls. */
struct tfs_env tfs_env_system(void);
