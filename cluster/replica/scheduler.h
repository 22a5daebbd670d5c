/* A server's maintenance: flushes, compactions, and giving space back. Flushes have a thread of
 * their own, so that one tablet's long merge does not keep the others' memory full. */
#pragma once

#include "cluster/replica/roster.h"

struct tfs_scheduler;

struct tfs_scheduler_options {
    struct tfs_runtime *runtime;
    struct tfs_roster *roster;
    struct tfs_blocks *blocks;
    struct tfs_raftlog *raftlog;
    size_t flush_bytes;
    struct tfs_room *room;
};

int tfs_scheduler_create(const struct tfs_scheduler_options *options, struct tfs_scheduler **out,
                         struct tfs_error *error);
/* Until it is started, work is done only on request, and no writer is held back. */
int tfs_scheduler_start(struct tfs_scheduler *scheduler, struct tfs_error *error);
/* Waits for the steps that are running. */
void tfs_scheduler_destroy(struct tfs_scheduler *scheduler);

/* Back-pressure: holds a writer while memory is full, and delays it while rowsets overlap deeply.
 * It fails only if the flush that would make room does. */
int tfs_scheduler_admit(struct tfs_scheduler *scheduler, struct tfs_replica *replica, bool bulk,
                        struct tfs_error *error);
/* Back-pressure for what has no writer here: while memory is full, it flushes on the caller's
 * thread. That delays a follower's applying, and neither its log nor its heartbeats. */
void tfs_scheduler_make_room(struct tfs_scheduler *scheduler, struct tfs_replica *replica);
/* A replica calls it after each entry that may have changed its rows. */
void tfs_scheduler_written(struct tfs_scheduler *scheduler, struct tfs_replica *replica);

/* On the caller's thread: flushes, and with `compact` takes every step that has any benefit. */
int tfs_scheduler_run(struct tfs_scheduler *scheduler, struct tfs_replica *replica, bool compact,
                      struct tfs_error *error);
/* Gives back the space of dead blocks and of the log. */
int tfs_scheduler_sweep(struct tfs_scheduler *scheduler, struct tfs_error *error);
