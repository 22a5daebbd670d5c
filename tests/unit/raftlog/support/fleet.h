/* Several raftlogs in one process, on faulty disks, with a seeded network and a clock that only
 * fleet_step moves. Their threads are real, so a seed fixes the faults but not the interleaving.
 * Every machine checks each entry against what all the others have applied. */
#pragma once

#include "base/list.h"
#include "base/monitor.h"
#include "raftlog/group/message.h"
#include "raftlog/raftlog.h"
#include "support/faulty_disk.h"
#include "support/unit.h"

#include <stdio.h>

/* For any thread. */
#define MUST(condition)                                                             \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)

/* Runs the fleet until the condition holds. */
#define AWAIT(fleet, condition)                                                                  \
    for (int64_t limit_ = fleet_real_us() + 60 * TFS_SECOND_US; !(condition); fleet_step(fleet)) \
    MUST(fleet_real_us() < limit_ || (condition))

/* The same with the clock stopped, so no timer can help or interfere. */
#define AWAIT_AT_ONCE(fleet, condition)                                       \
    for (int64_t limit_ = fleet_real_us() + 60 * TFS_SECOND_US; !(condition); \
         fleet_deliver(fleet))                                                \
    MUST(fleet_real_us() < limit_ || (condition))

enum {
    LONG_MS = 600 * 1000
};

/* A machine that keeps a digest of the values that it has applied. */
struct chain {
    struct tfs_machine machine;
    struct tfs_group *group;
    struct server *server;
    size_t number; /* its group's id is one more */
    struct chain_state {
        uint64_t count, digest;
        char stamp[48];
        size_t stamp_size;
    } now, saved; /* guarded by the fleet */
    atomic_uint_fast64_t leading_term;
    atomic_size_t installs;
    atomic_bool stalled; /* an apply or an install waits while it is set */
    atomic_size_t stalls;
    atomic_bool asked;   /* for a snapshot, which the next fleet_step takes */
    atomic_bool is_full; /* so applies fail with ENOSPC */
    uint64_t revision;   /* if not 0 it was removed, and opens as a newcomer */
};

struct server {
    struct tfs_transport transport;
    struct fleet *fleet;
    uint64_t id;
    struct unit_world *world;
    struct faulty_disk *disk;
    struct tfs_raftlog *raftlog; /* NULL while it is down */
    struct chain *chains;
    bool frozen;  /* as by SIGSTOP: it gets no ticks, and its packets wait */
    bool serving; /* these two are guarded by the fleet */
    size_t calls;
};

struct packet {
    uint64_t from, to;
    enum tfs_lane lane;
    int64_t due_us;
    struct tfs_buffer bytes;
    struct packet *prev, *next;
};

/* All that any replica of one group has applied. */
struct history {
    TFS_LIST(uint64_t) digests;
    uint64_t leaders[1024]; /* by term */
};

struct weather {
    unsigned drop_percent, repeat_percent, max_delay_ms;
    bool cut[TFS_MAX_VOTERS + 1][TFS_MAX_VOTERS + 1]; /* from, to */
    bool bulk_cut;
};

struct fleet {
    struct tfs_voters founders; /* all the servers, unless the test changes it before any starts */
    uint64_t revision;          /* it grows with each replica that is wiped */
    size_t group_count;
    size_t server_count;
    uint64_t retained_bytes; /* 0 unless the test changes it, so that snapshots are sent */
    struct server servers[TFS_MAX_VOTERS + 1]; /* by id */
    bool scripted;         /* packets stay in `packets`, for a test that plays the other servers */
    pthread_mutex_t mutex; /* guards the rest */
    uint64_t seed;
    struct weather weather;
    struct packet *packets;
    uint64_t sent[2], sent_bytes[2]; /* by lane */
    struct history *histories;
};

/* No server is up. */
struct fleet *fleet_create(uint64_t seed, size_t server_count, size_t group_count);
void fleet_destroy(struct fleet *fleet);

int64_t fleet_now_us(void);
int64_t fleet_real_us(void);
/* Moves the clock by 10 ms, unless the fleet is scripted, and delivers what is due. */
void fleet_step(struct fleet *fleet);
/* Delivers what is due, and leaves the clock. */
void fleet_deliver(struct fleet *fleet);
void fleet_run(struct fleet *fleet, int64_t duration_ms);
/* Moves the clock and ticks, and delivers nothing. */
void fleet_jump(struct fleet *fleet, int64_t duration_ms);
void fleet_set_weather(struct fleet *fleet, struct weather weather);
/* Calm, but for a server that is cut off both ways. */
void fleet_isolate(struct fleet *fleet, uint64_t server_id);
uint64_t fleet_sent(struct fleet *fleet, enum tfs_lane lane);
uint64_t fleet_sent_bytes(struct fleet *fleet, enum tfs_lane lane);

/* A server that is up and whose machine believes that it leads, other than `but_id`, or 0. */
uint64_t fleet_leader(struct fleet *fleet, size_t group, uint64_t but_id);
/* How many values of the group any replica has applied. */
uint64_t fleet_applied(struct fleet *fleet, size_t group);
/* True if every replica that is up has applied them all. */
bool fleet_agrees(struct fleet *fleet);

/* Starts them all. */
struct fleet *fleet_start(struct fleet *fleet);
/* Runs the fleet until a leader other than `but_id` has committed a value, and returns that leader.
 */
uint64_t fleet_add(struct fleet *fleet, size_t group, size_t size, uint64_t but_id);
/* Asks each server once. True if one leads and has these voters. */
bool fleet_try_voters(struct fleet *fleet, size_t group, struct tfs_voters voters);

void server_start(struct server *server);
/* Cuts the power, and loses unsynced writes. */
void server_crash(struct server *server);

/* Deletes a replica that has been removed, and opens a newcomer in its place. */
void chain_wipe(struct chain *chain);

void chain_init(struct chain *chain);
uint64_t chain_count(struct chain *chain);
/* Takes a snapshot, and trims the log. */
void chain_save(struct chain *chain);
/* These two are for any thread, and give ESRCH if the server is down. They check the promise of a
 * success. A command has at least 8 bytes. */
int chain_add(struct chain *chain, uint64_t value, size_t size, int64_t timeout_ms,
              struct tfs_error *error);
int chain_fence(struct chain *chain, int64_t timeout_ms, struct tfs_error *error);

/* One of those on its own thread: a fence if `size` is 0. */
struct call {
    struct chain *chain;
    size_t size;
    int64_t timeout_ms;
    struct tfs_error error;
    int code;
    atomic_bool done;
    pthread_t thread;
};

void call_begin(struct call *call);
/* Runs the fleet until the call returns. */
int call_end(struct call *call, struct tfs_error *error);
int call_make(struct chain *chain, size_t size, int64_t timeout_ms, struct tfs_error *error);
