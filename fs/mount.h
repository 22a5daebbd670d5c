/* A cluster's tables as a FUSE directory. */
#pragma once

#include "cluster/client/client.h"

#include <sys/ioctl.h>

/* The type in the mount table is "fuse." and this. */
#define TFS_MOUNT_SUBTYPE "tabletfs"

/* An ioctl on any directory of a mount. It returns the id of the process that serves it. */
#define TFS_IOCTL_PROCESS _IO('t', 0xf0)

/* Under a mount: its health, which begins with TFS_STATUS_WELL unless something is wrong. */
#define TFS_STATUS_PATH ".cluster/status"
#define TFS_STATUS_WELL "OK:"

/* Two on a file that is open for writing rows, with which one batch is made of several files. */
struct tfs_next_file {
    uint32_t syntax; /* an enum tfs_syntax */
    char name[256];  /* for messages */
};
/* The next write begins another file, with its own header, byte order mark and line numbers. */
#define TFS_IOCTL_NEXT_FILE _IOW('t', 0xf1, struct tfs_next_file)

struct tfs_batch_report {
    uint64_t rows;                   /* taken so far, or committed by the last fsync */
    uint64_t skipped;                /* lines, by with/skip-bad and with/ignore */
    char message[TFS_MESSAGE_BYTES]; /* of the last refusal, or empty */
};
#define TFS_IOCTL_REPORT _IOR('t', 0xf2, struct tfs_batch_report)

struct tfs_mount_options {
    const char *source; /* what the mount table shows */
    const char *mountpoint;
    const char *fuse_options; /* for libfuse, separated by commas; may be empty */
    uint32_t max_read_bytes;  /* their max_read, which libfuse must be told again; or 0 */
    unsigned idle_threads;    /* the most that wait for a request */
    bool shared;              /* those let other users in, who may then make tables */
    /* Called once, from any thread, when the kernel has begun to use the mount. */
    void (*ready)(void *context);
    void *ready_context;
};

/* Mounts, and serves until it is unmounted or until SIGTERM, SIGINT or SIGHUP, which also unmount.
 * Batches that are still open then commit nothing. libfuse explains its failures on stderr. */
int tfs_mount_serve(struct tfs_client *client, const struct tfs_mount_options *options,
                    struct tfs_error *error);
