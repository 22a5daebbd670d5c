/* What a Raft group replicates: a tablet, or the catalog. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* A committed command. Its bytes last for the call only. */
struct tfs_entry {
    uint64_t index;
    uint64_t term;
    struct tfs_slice data;
    /* The group's own state at this entry (index, term and configuration), opaque to the machine.
     * Stored with the machine's state, it makes that state a Raft snapshot. */
    struct tfs_slice stamp;
};

struct tfs_machine {
    /* Applies entries in order, on one thread at a time. `reply` is the proposer's, or NULL if the
     * entry is replayed. A refusal is a result, and goes in `reply`; a failure ends this replica.
     */
    int (*apply)(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error);
    /* Asks for a snapshot soon, because this group is holding old log. It must not block. The
     * machine answers with tfs_group_snapshot_taken. */
    void (*snapshot)(struct tfs_machine *machine);
};
