/* libraft's state machine for one group, which does no I/O. Every step is taken in core.c.
 * raftlog/README.md says where each rule that the library sets its callers is kept. Use a core from
 * one thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "base/runtime.h"
#include "raftlog/group/message.h"
#include "raftlog/group/stamp.h"
#include "raftlog/wal/segment.h"

struct tfs_messages {
    struct tfs_message *items;
    size_t count;
    size_t capacity;
};

/* All zero may be destroyed. */
struct tfs_core {
    struct tfs_runtime *runtime; /* NULL until `raft` is initialised */
    struct raft raft;
    uint64_t snapshot_index;
    uint64_t snapshot_term;
    uint64_t committed_index; /* unlike the library's, it never goes back */
    uint64_t persisted_index;
    uint64_t last_index;
    uint64_t barrier_index;       /* of the last election won here */
    struct tfs_messages outgoing; /* the caller empties it */
};

/* What is on disk. */
struct tfs_core_past {
    uint64_t term;
    uint64_t voted_for;
    struct tfs_stamp snapshot;
    uint64_t last_index;
    /* Gives an entry after the snapshot. Only a configuration needs its data. */
    int (*entry)(void *context, uint64_t index, struct tfs_record *entry, struct tfs_error *error);
    void *context;
};

/* A sole voter leads at once, in the same term, with all its entries committed. Destroy the core
 * after a failure too. */
int tfs_core_start(struct tfs_core *core, struct tfs_runtime *runtime, uint64_t server_id,
                   const struct tfs_core_past *past, struct tfs_error *error);
void tfs_core_destroy(struct tfs_core *core);

/* Sets the term and index of a command, which the caller must then append. A failure changes
 * nothing. */
int tfs_core_submit(struct tfs_core *core, struct tfs_record *command, struct tfs_error *error);
/* Says that the entries up to `index` are durable. Reports may come late, or twice. */
int tfs_core_persisted(struct tfs_core *core, uint64_t index, struct tfs_error *error);
/* Entries up to here may be applied. */
uint64_t tfs_core_applicable_index(const struct tfs_core *core);

/* The term in which this replica leads, or 0. */
uint64_t tfs_core_leading_term(const struct tfs_core *core);
/* The leader's id, or 0. */
uint64_t tfs_core_leader(const struct tfs_core *core);
/* How far a peer's log is known to match; 0 unless this replica leads. */
uint64_t tfs_core_match_index(const struct tfs_core *core, uint64_t server_id);

/* The library must be told of a timeout only when one is due. */
bool tfs_core_is_due(const struct tfs_core *core, int64_t now_us);
int tfs_core_timeout(struct tfs_core *core, struct tfs_error *error);
/* Takes a decoded append, vote or reply from a voter. The caller must then append the message's
 * last `new_count` entries, or the barrier if this replica has become the leader. */
int tfs_core_receive(struct tfs_core *core, struct tfs_message message, size_t *new_count,
                     struct tfs_error *error);
/* Says that a follower's machine durably holds a snapshot whose last entry is not in its log. */
int tfs_core_installed(struct tfs_core *core, uint64_t sender_id, const struct tfs_stamp *stamp,
                       struct tfs_error *error);

/* Says that a configuration entry is committed. */
int tfs_core_configured(struct tfs_core *core, const struct tfs_record *entry,
                        struct tfs_error *error);
/* Says that the machine's state is durable. An older snapshot than the last is passed over. */
int tfs_core_snapshot(struct tfs_core *core, const struct tfs_stamp *stamp,
                      struct tfs_error *error);
