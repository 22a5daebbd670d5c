/* Tablet servers in one process, with no master or client: each has a faulty disk, and they meet on
 * loopback. They hold the replicas of one tablet of (id, n, note), and a model of its rows. */
#pragma once

#include "base/chore.h"
#include "cluster/replica/server.h"
#include "support/unit.h"
#include "unit/cluster/support/machine.h"

enum {
    TROOP_TABLET = 7,
    TROOP_OTHER_TABLET = 99, /* a decider, whose part the test plays */
    TROOP_IDS = 4096,
};

struct member {
    uint64_t id;
    struct machine *machine;
    struct unit_world *world;
    /* While it runs. */
    struct tfs_server *server;
    struct tfs_replica *replica;
    atomic_uint_least64_t copy_requests; /* that it has been sent */
    atomic_uint_least64_t failing_copy;  /* the one of those that it refuses */
    bool failing_power;                  /* its disk has been told to cut it */
    struct tfs_router *router;
    /* Private. */
    struct tfs_wire *wire;
    struct tfs_raftlog *raftlog;
    struct tfs_transport transport;
    struct tfs_chore ticker;
    atomic_bool open;
};

/* The n of each id, or 0 if there is no such row. */
struct troop_rows {
    int64_t n[TROOP_IDS];
};

struct troop {
    const struct tfs_schema *schema;
    size_t count;
    struct member members[TFS_MAX_VOTERS];
    struct troop_rows rows;
    uint64_t version; /* of the last commit */
    uint64_t seed, batches;
    bool manual_upkeep;     /* for members that start from now on */
    bool behind_rafts_back; /* a tablet may be loaded whose group then refuses to open */
};

/* The first `founders` of the `count` servers begin the group, and the rest wait to join it. */
struct troop *troop_create(size_t count, size_t founders, uint64_t seed);
void troop_destroy(struct troop *troop);

/* Cuts its power, so it loses some of what was not synced. */
void troop_crash(struct member *member);
void troop_start(struct troop *troop, struct member *member);
void troop_restart(struct troop *troop, struct member *member);
/* Waits for one that can prove that it leads. A member whose power has failed is restarted. */
struct member *troop_leader(struct troop *troop);
struct member *troop_follower(struct troop *troop);
/* Returns once that member leads. */
void troop_elect(struct troop *troop, struct member *member);
/* Flushes every member that runs, after which none has log for one that does not. */
void troop_trim(struct troop *troop);
/* Lets other threads run, and fails the test if the wait that began at `since_us` never ends. */
void troop_pause(struct troop *troop, int64_t since_us);
int64_t troop_now_us(struct troop *troop);

#define AWAIT(troop, condition)                                 \
    for (int64_t start_us = troop_now_us(troop); !(condition);) \
    troop_pause(troop, start_us)

static inline struct tfs_tablet_stat troop_stat(const struct member *member)
{
    return tfs_tablet_stat(member->replica->tablet);
}

/* Of all the blocks that are alive on it. */
uint64_t troop_live_bytes(const struct member *member);

/* One operation on `count` ids from `first`, each with the same n. */
struct troop_lines {
    enum tfs_operation operation;
    int64_t first;
    size_t count;
    int64_t n;
    size_t note_bytes; /* of noise */
    bool bulk, replace;
    bool prepares; /* and waits for TROOP_OTHER_TABLET */
};

#define LINES(operation, first, count, ...) \
    ((struct troop_lines){operation, first, count, .n = __VA_ARGS__})
/* Each of its two groups is two pieces. */
#define LARGE(operation, first, n, ...) \
    LINES(operation, first, 600, n, .note_bytes = 4000, .bulk = true, __VA_ARGS__)

struct troop_batch {
    struct troop_lines lines;
    struct tfs_command command;
    struct tfs_batch *rows;
    TFS_LIST(struct tfs_buffer) pieces; /* of a bulk batch, which has two groups */
};

struct troop_batch troop_batch(struct troop *troop, struct troop_lines lines);
void troop_batch_destroy(struct troop_batch *batch);

/* These ask whichever member leads until one answers, as a client would. */

/* Returns the refusal, if any. */
int troop_stage(struct troop *troop, const struct troop_batch *batch, size_t piece);
/* Every `step`th piece from `first`, none of which may be refused. */
void troop_stage_each(struct troop *troop, const struct troop_batch *batch, size_t first,
                      size_t step);
struct tfs_verdict troop_propose(struct troop *troop, struct tfs_command command,
                                 const struct tfs_batch *rows);
/* Proposes a command that only names the batch, such as its outcome. */
struct tfs_verdict troop_tell(struct troop *troop, enum tfs_command_kind kind,
                              const struct troop_batch *batch, uint64_t version);
/* Checks a bulk batch, and logs a batch of either kind. The model is left alone. */
struct tfs_verdict troop_send(struct troop *troop, const struct troop_batch *batch);

/* The refusal that the model would give, or 0. */
int troop_predict(const struct troop *troop, struct troop_lines lines);
/* Puts a commit in the model. */
void troop_record(struct troop *troop, struct troop_lines lines, uint64_t version);
/* Stages, sends and records a batch that must commit. */
void troop_write(struct troop *troop, struct troop_lines lines);

/* Checks one member's rows as of a version that it has, and returns a checksum of the notes. */
uint32_t troop_expect_at(struct troop *troop, struct member *member, uint64_t version,
                         const struct troop_rows *rows);
/* Waits for the members that run to catch up, and checks that each has exactly the model's rows. */
void troop_expect(struct troop *troop);
