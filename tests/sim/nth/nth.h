/* Fails the Nth call of an operation on one node. See ../README.md. */
#pragma once

#include "cluster/client/client.h"
#include "sim/cluster/shape.h"
#include "sim/env/machine.h"

/* All that a user can see of the one table. */
struct state {
    bool exists, defined;
    uint32_t extra; /* the N of the column or family cN, or 0 */
    size_t tablets;
    struct rows rows;
};

struct operation {
    const char *name;
    enum {
        NO_TABLE,
        NO_SCHEMA,
        NO_ROWS,
        FILLED /* on disk, with changes on disk and in memory, and new rows in memory */
    } start;
    size_t tablets;
    int (*run)(struct tfs_error *error);
    void (*model)(struct state *state); /* NULL if it changes nothing that shows */
};

enum fault {
    FAULT_DISK,   /* one call fails with EIO */
    FAULT_FULL,   /* one change fails with ENOSPC */
    FAULT_POWER,  /* the power is cut at a change or a sync */
    FAULT_MEMORY, /* one allocation fails */
    FAULTS
};

struct trial {
    const struct shape *shape;
    const struct operation *operation;
    struct sim_machine *machine;
    struct tfs_client *client; /* while the node runs */
    struct state state;        /* as it must be now */
    uint64_t past_version;     /* of the first batch, or 0 */
    struct rows past;          /* what that left */
    bool sheltered;            /* the test's own allocations are not counted */
    /* Private to node.c. */
    struct sim_process *process;
    struct tfs_runtime *runtime;
    struct tfs_node *node;
};

extern struct trial trial;
extern const struct operation operations[];
extern const size_t operation_count;

/* node.c */

void node_start(void);
/* It may have died. Fails the run if it leaves a thread, a file or a budget in use. */
void node_stop(void);
/* Calls `run` on a thread of the node's process. Fails the run if it does not return. */
int node_call(int (*run)(struct tfs_error *error), struct tfs_error *error);
/* The same, and it must succeed. */
void node_must(const char *what, int (*run)(struct tfs_error *error));
/* Runs `rest` in a copy of the whole simulation, and gives the status of that OS process. */
int node_fork(void (*rest)(void));

/* table.c, on the node's threads */

int table_make(struct tfs_error *error);
int table_define(struct tfs_error *error);
int table_load(struct batch *batch, bool bulk, struct tfs_error *error);
int table_upkeep(enum tfs_upkeep upkeep, struct tfs_error *error);
int table_alter(struct alter alter, struct tfs_error *error);
int table_drop(bool with_rows, struct tfs_error *error);
int table_observe(uint64_t version, struct state *state, struct tfs_error *error);

/* operations.c */

/* Brings the table and `trial.state` to the operation's start. */
int operation_prepare(struct tfs_error *error);

/* trial.c */

/* Lives in memory that forks share. */
struct attempt {
    enum fault fault;
    uint64_t nth; /* 0 for none */
    uint64_t calls;
    bool injected;
    bool stopped; /* the node asked for a restart */
    enum result {
        SUCCEEDED,
        FAILED,
        UNKNOWN,
        RESULTS
    } result;
    struct tfs_error error;
    int frame_count;
    void *frames[16]; /* of the call that failed */
};

void trial_begin(const struct shape *shape, const struct operation *operation);
/* In a fork. True if every check passes. */
bool trial_passes(struct attempt *attempt);
void trial_end(void);
