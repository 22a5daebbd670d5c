/* The bytes of one open file: fixed when it was opened, exactly sized, and readable at any offset.
 * Nothing under read/ knows FUSE. */
#pragma once

#include "base/buffer.h"

#include <sys/uio.h>

/* The parts last only for the call. */
typedef void tfs_borrower(void *context, const struct iovec *parts, int count);

struct tfs_content {
    uint64_t size;
    /* Fills `data` from a range that lies inside `size`. Safe from several threads at once. */
    int (*read)(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                struct tfs_error *error);
    void (*destroy)(struct tfs_content *content);
    /* NULL, or as `read` without its copy, for a range that is not empty: on success it has called
     * `borrow` once, with the bytes where they lie. ENOTSUP, with no message, if this range must be
     * read instead. */
    int (*lend)(struct tfs_content *content, uint64_t offset, size_t size, tfs_borrower *borrow,
                void *context, struct tfs_error *error);
};

static inline void tfs_content_destroy(struct tfs_content *content)
{
    if (content != NULL)
        content->destroy(content);
}

/* Takes the buffer's bytes, even on failure. ENOMEM if a write to it had failed. */
int tfs_content_from_buffer(struct tfs_buffer *buffer, struct tfs_content **out,
                            struct tfs_error *error);
/* The same, unless `code` says that writing the text failed, in which case that is returned. */
int tfs_content_if_written(int code, struct tfs_buffer *text, struct tfs_content **out,
                           struct tfs_error *error);
