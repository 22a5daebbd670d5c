/* Lets Ctrl-C free a caller whose request is blocked.
 *
 * The kernel holds a caller until its request is answered, whatever signal comes. Work that waits
 * for a majority, a key or a compaction cannot be called back, so the request is *given up*: it is
 * answered from here while its thread goes on, and the kernel ignores that thread's later reply.
 * FUSE_INTERRUPT is of no use for this, since it comes for the first signal only, and that may be
 * a SIGCHLD. Safe from any thread. */
#pragma once

#include "fs/kernel/session.h"

int tfs_interrupts_create(struct tfs_env *env, int device, struct tfs_interrupts **out,
                          struct tfs_error *error);
/* Before the handles are destroyed. */
void tfs_interrupts_destroy(struct tfs_interrupts *interrupts);

/* Takes each request as it is read from the device. */
void tfs_interrupts_watch(struct tfs_interrupts *interrupts, struct tfs_slice request);
/* How many requests are in hand. */
size_t tfs_interrupts_count(const struct tfs_interrupts *interrupts);
/* Takes the id of each reply before it is written. */
void tfs_interrupts_unwatch(struct tfs_interrupts *interrupts, uint64_t id);

/* Waits for the requests on a released handle that were given up. */
void tfs_interrupts_await(struct tfs_interrupts *interrupts, const struct tfs_handle *handle);
