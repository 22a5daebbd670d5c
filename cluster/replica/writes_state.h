/* What writes.c and resolver.c share. */
#pragma once

#include "base/chore.h"
#include "cluster/replica/sessions.h"
#include "cluster/replica/writes.h"

/* A decision that every tablet has heard. */
struct tfs_spent_decision {
    uint64_t tablet_id;
    struct tfs_batch_id batch_id;
};

struct tfs_writes {
    struct tfs_writes_options options;
    struct tfs_runtime *runtime;
    struct tfs_sessions sessions;
    struct tfs_chore resolver;
    int64_t tidy_at_us; /* the resolver's */
    bool lone;
    struct tfs_monitor monitor;                /* guards the rest */
    TFS_LIST(struct tfs_spent_decision) spent; /* each waits to ride an entry of its tablet */
};

/* Takes a request as if it had come from this process. */
int tfs_writes_take(struct tfs_writes *writes, const struct tfs_write_request *request,
                    struct tfs_write_answer *answer, struct tfs_error *error);

/* Moves a tablet's spent decisions to `out`, as `command.forget` has them. */
void tfs_writes_collect_spent(struct tfs_writes *writes, uint64_t tablet_id,
                              struct tfs_buffer *out);
