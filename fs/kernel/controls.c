/* The ioctls of fs/mount.h. */
#include "fs/kernel/session.h"
#include "fs/write/writer.h"

#include <unistd.h>

static void next_file(struct tfs_fuse_request *request, struct tfs_writer *writer,
                      const struct tfs_next_file *next)
{
    struct tfs_slice name = {next->name, strnlen(next->name, sizeof next->name)};
    int code = next->syntax > TFS_SYNTAX_JSONL
                   ? EINVAL
                   : tfs_writer_next_file(writer, (enum tfs_syntax)next->syntax, name);
    if (code == 0)
        fuse_reply_ioctl(request->fuse, 0, NULL, 0);
    tfs_fuse_request_end(request, code);
}

static void report(struct tfs_fuse_request *request, struct tfs_writer *writer)
{
    struct tfs_tally tally = tfs_writer_report(writer, &request->error);
    struct tfs_batch_report out = {.rows = tally.rows, .skipped = tally.skipped};
    strncpy(out.message, request->error.message, sizeof out.message);
    fuse_reply_ioctl(request->fuse, 0, &out, sizeof out);
}

static void on_ioctl(fuse_req_t fuse, fuse_ino_t inode, unsigned command, void *argument,
                     struct fuse_file_info *info, unsigned flags, const void *input,
                     size_t input_size, size_t output_size)
{
    struct tfs_fuse_request request;
    (void)inode, (void)argument, (void)output_size;
    tfs_fuse_request_begin(&request, fuse);
    struct tfs_writer *writer =
        flags & FUSE_IOCTL_DIR ? NULL : tfs_open_file_writer(tfs_handle_of(info));
    if (command == TFS_IOCTL_PROCESS)
        fuse_reply_ioctl(fuse, getpid(), NULL, 0);
    else if (command == TFS_IOCTL_NEXT_FILE && writer != NULL &&
             input_size == sizeof(struct tfs_next_file))
        next_file(&request, writer, input);
    else if (command == TFS_IOCTL_REPORT && writer != NULL)
        report(&request, writer);
    else
        fuse_reply_err(fuse, ENOTTY);
}

void tfs_handle_controls(struct fuse_lowlevel_ops *operations)
{
    operations->ioctl = on_ioctl;
}
