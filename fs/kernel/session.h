/* What the handlers of FUSE requests share. */
#pragma once

#define FUSE_USE_VERSION 312

#include "base/monitor.h"
#include "fs/kernel/linger.h"
#include "fs/mount.h"
#include "fs/tree/entry.h"

#include <fuse_lowlevel.h>

struct tfs_fuse_session {
    struct tfs_fs *fs;
    const struct tfs_mount_options *options;
    struct tfs_inodes *inodes;
    struct tfs_interrupts *interrupts;
    struct tfs_linger linger;
    atomic_bool greeted;        /* INIT has been answered */
    atomic_bool direct_mmap;    /* the kernel can map a file that is open with direct_io */
    struct tfs_monitor monitor; /* guards the list */
    struct tfs_handle *handles;
};

/* Begins whatever an open file or directory holds. The session destroys those that the kernel never
 * releases. */
struct tfs_handle {
    void (*destroy)(struct tfs_handle *handle);
    /* Optional, and never waits: a caller has been told ETIMEDOUT while its request goes on. */
    void (*interrupt)(struct tfs_handle *handle, bool in_write);
    struct tfs_handle *prev, *next;
};

void tfs_handle_attach(struct tfs_fuse_session *session, struct tfs_handle *handle,
                       struct fuse_file_info *info);
void tfs_handle_destroy(struct tfs_fuse_session *session, struct tfs_handle *handle);
/* The handler of RELEASE and RELEASEDIR. Nobody waits for it or hears its result. */
void tfs_handle_release(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info);

static inline struct tfs_handle *tfs_handle_of(const struct fuse_file_info *info)
{
    return (struct tfs_handle *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

/* One request. It points into itself, so it must not be copied. */
struct tfs_fuse_request {
    fuse_req_t fuse;
    struct tfs_fuse_session *session;
    struct tfs_caller caller;
    struct tfs_tree_site site; /* once it has been entered */
    struct tfs_error error;
};

void tfs_fuse_request_begin(struct tfs_fuse_request *request, fuse_req_t fuse);
/* Begins, and enters the inode's site. */
int tfs_fuse_request_enter(struct tfs_fuse_request *request, fuse_req_t fuse, fuse_ino_t inode);
/* The same, for a change that depends on what the caller's process has done before. It learns who
 * that is before anything can block, since an interrupted caller does not stay. */
int tfs_fuse_request_enter_as_process(struct tfs_fuse_request *request, fuse_req_t fuse,
                                      fuse_ino_t inode);
/* As tfs_fuse_request_enter, once it has learnt what other mounts have done to the inode's table.
 */
int tfs_fuse_request_enter_afresh(struct tfs_fuse_request *request, fuse_req_t fuse,
                                  fuse_ino_t inode);
/* Replies with the result of some work. ENOSYS, as an older server gives, becomes EIO: the kernel
 * would take it for the success of this and every later FLUSH, FSYNC, OPEN or ACCESS. */
void tfs_reply(fuse_req_t fuse, int code);
/* Leaves the site. A `code` other than 0 is the reply; otherwise the handler has replied. */
void tfs_fuse_request_end(struct tfs_fuse_request *request, int code);
/* Puts the request's error in `errors`, and returns its code. */
int tfs_fuse_request_refuse(struct tfs_fuse_request *request, uint64_t table_id);

/* Describes a child of `parent`, and counts one look-up of its inode. */
int tfs_fuse_request_describe(struct tfs_fuse_request *request, fuse_ino_t parent,
                              const struct tfs_tree_entry *child, struct fuse_entry_param *out);

/* Each of these fills in its handlers. */
void tfs_handle_names(struct fuse_lowlevel_ops *operations);
void tfs_handle_directories(struct fuse_lowlevel_ops *operations);
void tfs_handle_files(struct fuse_lowlevel_ops *operations);
void tfs_handle_controls(struct fuse_lowlevel_ops *operations);

/* NULL unless the file is open for writing to a table. */
struct tfs_writer *tfs_open_file_writer(struct tfs_handle *handle);
/* ftruncate. */
int tfs_open_file_truncate(struct tfs_fuse_request *request, struct tfs_handle *handle,
                           uint64_t size);

/* Shows requests and replies to `interrupts`, and asks the kernel, during INIT, for mmap with
 * direct_io. Call it after mounting. */
int tfs_handshake_install(struct fuse_session *fuse, struct tfs_error *error);
