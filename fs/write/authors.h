/* An author holds one process's batch in an open file. Processes that share the descriptor at
 * the same time get one each, so that neither can commit half of the other's line; those that take
 * turns use the same one. A list is its first author, or NULL. For one thread at a time. */
#pragma once

#include "fs/write/sink.h"

struct tfs_author {
    struct tfs_author *next;
    struct tfs_sink *sink;
    bool open; /* a batch has begun, and what follows describes it */
    bool replace;
    int refusal;
    uint64_t owner;
    uid_t user;
    struct tfs_process process;
    struct tfs_process giver; /* whose bytes begin the batch, if it changed hands */
    bool attached; /* `owner` has not closed the file since it wrote, so `process` lives */
};

/* For a writer that commits with fsync again and again. */
void tfs_authors_recognise(const struct tfs_author *authors, struct tfs_caller *caller);
/* Call it at each close. */
void tfs_authors_detach(struct tfs_author *authors, uint64_t owner);

/* These find an open author, or return NULL. */
struct tfs_author *tfs_author_of_owner(struct tfs_author *authors, uint64_t owner);
struct tfs_author *tfs_author_of_process(struct tfs_author *authors, struct tfs_caller *caller);

/* For a caller that has none: the open author of an ancestor, or else one that is not open, which
 * may be new, with a sink like `model`. NULL for want of memory. */
struct tfs_author *tfs_authors_take(struct tfs_author **authors, const struct tfs_sink *model,
                                    struct tfs_caller *caller);

/* Discards their batches, and all that their sinks have learned, such as a header. */
void tfs_authors_reset(struct tfs_author *authors, const struct tfs_sink *model);
void tfs_authors_destroy(struct tfs_author *authors);
