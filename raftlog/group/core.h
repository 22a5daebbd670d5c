/* libraft's state machine for one group, which does no I/O. Every step is taken by
 * tfs_core_step. raftlog/README.md says where each rule that the library sets its callers is kept.
 * Use a core from one thread at a time. */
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
    uint64_t now_ms; /* it moves only with ticks, so it stops while the group or process does */
    uint64_t floor_index; /* the log holds what follows it, which may reach behind the snapshot */
    bool votes_while_empty;
    uint64_t born_revision; /* set it before the start; see tfs_voters */
    uint64_t revision;      /* the highest of any configuration that it has taken */
    uint64_t snapshot_index;
    uint64_t snapshot_term;
    uint64_t committed_index; /* it never goes back */
    uint64_t persisted_index;
    uint64_t last_index;
    uint64_t barrier_index;       /* of the last election won here */
    bool owes_barrier;            /* the caller is to append it, and clear this */
    struct tfs_messages outgoing; /* the caller empties it */

    /* While no leader is known. */
    uint64_t stand_ms;       /* when to stand, or 0 for the library's random choice */
    uint64_t eager_until_ms; /* it asks for pre-votes at every tick until then */
    unsigned tries;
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

/* start.c */

/* A sole voter leads at once, in the same term, with all its entries committed. Destroy the core
 * after a failure too. */
int tfs_core_start(struct tfs_core *core, struct tfs_runtime *runtime, uint64_t server_id,
                   const struct tfs_core_past *past, struct tfs_error *error);
void tfs_core_destroy(struct tfs_core *core);

/* core.c */

int tfs_core_step(struct tfs_core *core, struct raft_event *event, struct raft_update *update,
                  struct tfs_error *error);
/* Every entry must name a batch from raft_malloc, which the library frees on some failures. The
 * data is elsewhere, so one byte serves. */
static inline void *tfs_core_dummy_batch(void)
{
    return raft_malloc(1);
}

/* Gives the library an entry's type, and a configuration's bytes, which go in `arena`. */
int tfs_core_describe(struct tfs_core *core, const struct tfs_record *entry,
                      struct tfs_arena *arena, struct raft_entry *out, struct tfs_error *error);

/* Sets the term and index of an entry, which the caller must then append. A failure changes
 * nothing. */
int tfs_core_submit(struct tfs_core *core, struct tfs_record *entry, struct tfs_error *error);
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

/* Takes a decoded append, vote, reply or invitation. The caller must then append the message's last
 * `new_count` entries. */
int tfs_core_receive(struct tfs_core *core, struct tfs_message message, size_t *new_count,
                     struct tfs_error *error);
/* Says that a follower's log is committed up to `index`. */
int tfs_core_commit(struct tfs_core *core, uint64_t index, struct tfs_error *error);
/* Says that a follower's machine durably holds a snapshot whose last entry is not in its log. */
int tfs_core_installed(struct tfs_core *core, uint64_t sender_id, const struct tfs_stamp *stamp,
                       struct tfs_error *error);
/* Says that the machine's state is durable up to an entry, and that the log is to begin after
 * `floor_index`. Neither may go back, and one must go forward. */
int tfs_core_snapshot(struct tfs_core *core, uint64_t index, uint64_t term, uint64_t floor_index,
                      struct tfs_error *error);

/* configuration.c */

/* The caller closes `out`, unless this fails. */
int tfs_core_translate(struct tfs_core *core, const struct tfs_membership *members,
                       struct raft_configuration *out, struct tfs_error *error);
/* A step that takes the metadata also takes its configuration. */
int tfs_core_translate_stamp(struct tfs_core *core, const struct tfs_stamp *stamp,
                             struct raft_snapshot_metadata *metadata, struct tfs_error *error);
/* The newest configuration, with nothing that only a leader knows. If it names an earlier replica
 * of this server, that has no vote in it, and its revision is 0. */
struct tfs_membership tfs_core_members(const struct tfs_core *core);
uint64_t tfs_core_configuration_index(const struct tfs_core *core);

/* election.c */

/* Moves the clock, and does what is then due. `seed` differs between groups, and is the same on
 * each of a group's replicas. */
int tfs_core_tick(struct tfs_core *core, uint64_t elapsed_ms, bool may_stand, uint64_t seed,
                  struct tfs_error *error);
/* Asks for pre-votes now. The replica must know no leader. */
int tfs_core_stand(struct tfs_core *core, struct tfs_error *error);
/* True if it was told to stand at once, and has not yet got past its pre-vote. */
bool tfs_core_is_eager(const struct tfs_core *core);
/* Ends this replica's leadership for good, by moving to the next term. */
int tfs_core_resign(struct tfs_core *core, struct tfs_error *error);
/* Steps with a message, and sees to its effect on elections. */
int tfs_core_hear(struct tfs_core *core, struct raft_message *message, struct raft_update *update,
                  struct tfs_error *error);
