/* libraft's state machine for one group, which does no I/O. Every step is taken in core.c, and each
 * rule that the library sets its callers is kept there, in a function named for it. Use a core from
 * one thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/runtime.h"
#include "raftlog/group/stamp.h"
#include "raftlog/wal/segment.h"

/* All zero may be destroyed. */
struct tfs_core {
    struct tfs_runtime *runtime; /* NULL until `raft` is initialised */
    struct raft raft;
    uint64_t snapshot_index;
    uint64_t persisted_index;
    uint64_t last_index;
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

/* A sole voter leads at once, in the same term, with all its entries committed. ENOTSUP if this
 * server is not that. Destroy the core after a failure too. */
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

/* Says that a configuration entry is committed. */
int tfs_core_configured(struct tfs_core *core, const struct tfs_record *entry,
                        struct tfs_error *error);
/* Says that the machine's state is durable. An older snapshot than the last is passed over. */
int tfs_core_snapshot(struct tfs_core *core, const struct tfs_stamp *stamp,
                      struct tfs_error *error);
