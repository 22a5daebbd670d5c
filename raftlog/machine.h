/* What a Raft group replicates: a tablet, or the catalog. */
#pragma once

#include "base/buffer.h"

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
     * entry is replayed or has no proposer here. A refusal is a result, and goes in `reply`; a
     * failure ends this replica. ENOSPC must change nothing, and is tried again if the group has
     * other members. */
    int (*apply)(struct tfs_machine *machine, const struct tfs_entry *entry, void *reply,
                 struct tfs_error *error);
    /* Asks for a snapshot soon, because this group is holding old log or is about to grow. It must
     * not block or call the group. The machine answers with tfs_group_snapshot_taken. */
    void (*snapshot)(struct tfs_machine *machine);

    /* Says that this replica leads in `term` and has applied all that earlier leaders committed,
     * or with 0 that it leads no longer. It never runs during an apply, so it may be late: only a
     * fence proves leadership. It must not wait for the group. May be NULL. */
    void (*lead)(struct tfs_machine *machine, uint64_t term);

    /* A group needs both of these to have several members. In each, EIO ends this replica, and any
     * other failure must change nothing, and is tried again. */

    /* Appends a snapshot and its stamp, no older than the last that was reported or installed. It
     * may run during any other call. */
    int (*give)(struct tfs_machine *machine, struct tfs_buffer *stamp, struct tfs_buffer *state,
                struct tfs_error *error);
    /* Replaces the machine's state, atomically and durably, with what `server_id` gave. It may take
     * seconds, to copy what `state` refers to, and never runs during an apply. */
    int (*install)(struct tfs_machine *machine, uint64_t server_id, struct tfs_slice stamp,
                   struct tfs_slice state, struct tfs_error *error);
};
