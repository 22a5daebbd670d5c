/* Reads through direct_io save a copy, leave the page cache alone, and keep their errno. (The page
 * cache wins only for programs that read a few KiB at a time.) But the kernel refuses a shared mmap
 * of such a file unless the reply to INIT sets a flag. Linux has offered it since 6.6; libfuse 3.14
 * does not know it, so it is set here, on the reply's way out. */
#include "fs/kernel/interrupts.h"

#include <errno.h>
#include <linux/fuse.h>
#include <sys/mman.h>
#include <unistd.h>

/* FUSE_DIRECT_IO_ALLOW_MMAP is bit 36 of the flags. */
enum {
    FLAGS2_DIRECT_IO_ALLOW_MMAP = 1 << (36 - 32)
};

enum {
    CROWD = 16 /* requests in hand */
};

/* Each thread's buffer has room for a write of 1 MiB. In a crowd, one that is about to wait with a
 * short request gives back the pages that earlier ones have touched. */
static void shed_pages(char *unused, size_t size)
{
    size_t page = (size_t)getpagesize();
    size_t skip = -(uintptr_t)unused % page;
    if (size >= skip + page)
        madvise(unused + skip, (size - skip) / page * page, MADV_DONTNEED);
}

static ssize_t read_request(int device, void *data, size_t capacity, void *context)
{
    struct tfs_fuse_session *session = context;
    ssize_t size = read(device, data, capacity);
    /* An unmount that overtakes a request on its way to us gives this in place of ENODEV, which is
     * the only end that libfuse takes for a clean one. */
    if (size < 0 && errno == ECONNABORTED)
        errno = ENODEV;
    const struct fuse_in_header *header = data;
    const struct fuse_init_in *init = (const void *)(header + 1);
    if (size >= (ssize_t)(sizeof *header + sizeof *init) && header->opcode == FUSE_INIT) {
        session->direct_mmap =
            (init->flags & FUSE_INIT_EXT) && (init->flags2 & FLAGS2_DIRECT_IO_ALLOW_MMAP);
    }
    if (size > 0)
        tfs_interrupts_watch(session->interrupts, (struct tfs_slice){data, (size_t)size});
    if (size > 0 && tfs_interrupts_count(session->interrupts) > CROWD)
        shed_pages((char *)data + size, capacity - (size_t)size);
    return size;
}

/* The kernel sends nothing else until INIT is answered, so that is the first reply. */
static ssize_t write_reply(int device, struct iovec *parts, int count, void *context)
{
    struct tfs_fuse_session *session = context;
    const struct fuse_out_header *header = parts[0].iov_base;
    tfs_interrupts_unwatch(session->interrupts, header->unique);
    if (session->greeted)
        return writev(device, parts, count);
    session->greeted = true;
    bool accepted = count == 2 && parts[1].iov_len == sizeof(struct fuse_init_out);
    if (accepted && session->direct_mmap) {
        struct fuse_init_out *init = parts[1].iov_base;
        init->flags |= FUSE_INIT_EXT;
        init->flags2 |= FLAGS2_DIRECT_IO_ALLOW_MMAP;
    }
    ssize_t size = writev(device, parts, count);
    if (accepted && size > 0)
        session->options->ready(session->options->ready_context);
    return size;
}

int tfs_handshake_install(struct fuse_session *fuse, struct tfs_error *error)
{
    static const struct fuse_custom_io io = {.read = read_request, .writev = write_reply};
    return fuse_session_custom_io(fuse, &io, fuse_session_fd(fuse)) == 0 ? 0 : tfs_no_memory(error);
}
