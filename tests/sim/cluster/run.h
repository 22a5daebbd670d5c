/* One seed: a cluster or a local mount, with one table, its clients, and what befalls them. */
#pragma once

#include "cluster/client/snapshot.h"
#include "cluster/node/node.h"
#include "sim/cluster/shape.h"
#include "sim/cluster/wraps.h"
#include "sim/env/network.h"

#define TABLE_NAME "t"

enum {
    MAX_HOSTS = 10,
    MAX_WORKERS = 6
};

/* One process of a host, from its start until it has been taken apart. */
struct life {
    struct host *host;
    struct sim_process *process;
    struct tfs_thread *thread;
    bool ready, stopping, over;
    bool needs_restart; /* a full disk has stopped a tablet that has one replica */
    struct tfs_runtime *runtime;
    struct tfs_node *node;
    struct tfs_client *client;
    struct tfs_thread *workers[MAX_WORKERS]; /* while they work */
};

/* A machine whose process is started again whenever it ends. */
struct host {
    struct sim_machine *machine;
    bool serves, mounts, follower_reads;
    bool reads_only; /* for now */
    size_t worker_count;
    bool retired;
    bool joined, shunned;   /* the operator has seen it in the cluster, and has tried to drain it */
    uint64_t drained_id;    /* its server's, while that is being drained */
    bool wipes;             /* before its next start */
    int64_t downtime_us;    /* the same */
    uint64_t syncs_to_live; /* if not 0, the Nth from now fails */
    struct tfs_error failure; /* of its last start, if that failed */
    struct life *life;        /* the latest, which may be dead */
    struct tfs_thread *supervisor;
};

struct run {
    bool local;
    const struct shape *shape;
    size_t founders, replicas;
    char masters[128];
    struct tfs_node_options node_options;
    int64_t timeout_us;

    struct host hosts[MAX_HOSTS];
    size_t host_count;
    struct host *admin; /* its client gives orders, and makes the last checks */
    /* The only server that loses or damages what it has synced, so a majority never does. */
    struct host *rotten;
    TFS_LIST(struct life *) lives;
    unsigned erased_on[256]; /* by tablet id, a bit for each machine */

    uint64_t table_id;
    size_t operations_to_go, operations_running;
    bool working;                  /* the table is there */
    bool calm;                     /* no more faults begin */
    bool disk_failed, disk_filled; /* so EIO, or ENOSPC, may be a true answer */
    int64_t last_fault_us;
    struct history history;
    struct rows guess; /* at the table, from which to draw batches that are likely to commit */
    uint64_t last_version;
};

extern struct run run;

/* The first thread of a seed. Its context is the number of operations, a size_t. */
void run_seed(void *context);

/* hosts.c */
struct host *host_add(bool serves, bool mounts);
/* The one that is running and has opened its node and client, or NULL. */
struct life *host_life(const struct host *host);
/* Asks its process to end cleanly. */
void host_stop(struct host *host);
void host_retire(struct host *host);
/* Retires them all, and waits until all that they ever started has ended. */
void hosts_destroy(void);

/* table.c */
int table_create(struct tfs_client *client, const char *name, bool keyless,
                 struct tfs_error *error);
/* The index of the tablet that has that key. */
size_t table_tablet_of(const struct tfs_table *table, size_t key);
/* Sends a batch that is in the history, and records how it ended. */
void table_write(struct life *life, struct batch *batch, bool bulk, struct tfs_error *error);
/* The same, to any table. */
void table_send(struct life *life, const struct tfs_table *table, struct batch *batch, bool bulk,
                struct tfs_error *error);
/* Takes a snapshot at `*version`, and sets that to the snapshot's. It scans after `idle_us`. */
int table_read(struct tfs_client *client, uint64_t *version, int64_t idle_us, struct rows *rows,
               struct tfs_error *error);
int table_read_row(struct tfs_client *client, size_t key, uint64_t *version, struct rows *rows,
                   struct tfs_error *error);

/* definitions.c */
int alter_table(struct life *life, struct tfs_error *error);
/* `listed` is how many the table's list of commits has. */
void check_alters(const struct tfs_schema *schema, size_t listed);
/* Makes a table, and most likely drops it. */
int make_side_table(struct life *life, struct tfs_error *error);
void check_side_tables(struct tfs_client *client);

/* keyless.c */
/* Makes a table with no key, and gives it one while it inserts rows. */
void key_side_table(struct life *life);
int check_keyless_tables(struct tfs_client *client, struct tfs_error *error);

/* work.c */
/* Fails the run unless `code` is 0, or the faults so far can explain it. */
void work_judge(const struct life *life, const char *what, int code, const struct tfs_error *error);
void work(void *context);
/* An empty batch, which begins now. */
struct batch *work_begin_batch(void);
/* Ends the workers' rests. */
void work_hurry(void);

/* faults.c and orders.c: threads that end once `calm`, with their faults undone. */
void bring_faults(void *unused);
void give_orders(void *unused);

/* audit.c: waits for the cluster to recover, and checks everything. */
void audit(void *life);

/* describe.c: logs each server's view of the catalog, and of its replicas. */
void describe_cluster(void);

/* sabotage.c: takes out the safeguard of that name. False if there is none. */
bool sabotage(const char *name);
