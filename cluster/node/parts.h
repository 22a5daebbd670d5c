/* The inside of a node, for this folder and for a client in the same process. */
#pragma once

#include "base/chore.h"
#include "base/file.h"
#include "cluster/master/steward.h"
#include "cluster/node/identity.h"
#include "cluster/node/mirror.h"
#include "cluster/node/node.h"
#include "cluster/read/service.h"
#include "cluster/replica/writes.h"

/* What the leading master was last told. */
struct tfs_pulse {
    struct tfs_monitor lock; /* held for a whole heartbeat */
    uint64_t serial;
    uint64_t revision; /* in the last reply, even one to a heartbeat that was not taken */
    tfs_reports reports;
};

struct tfs_node {
    struct tfs_runtime *runtime;
    struct tfs_path directory;
    struct tfs_file *claim;
    uint64_t id;
    char address[TFS_ADDRESS_BYTES]; /* at which others reach it */
    int64_t dead_after_us;
    uint64_t split_bytes;
    struct tfs_wire *wire; /* NULL if it is a whole cluster */
    tfs_wire_handler *gates[TFS_SERVICE_COUNT];
    struct tfs_transport transport;
    struct tfs_raftlog *raftlog;
    struct tfs_router *router;
    struct tfs_mirror mirror;
    struct tfs_server *server;
    struct tfs_writes *writes;
    struct tfs_reads *reads;
    struct tfs_steward steward;
    atomic_bool is_master; /* so `steward` may be used */
    atomic_bool is_open;   /* until then, peers get only a hello */
    bool has_aside;        /* files of an earlier server; once it is open, the clearer's */
    bool disowned;         /* its start failed, and the next will make a new server */

    struct tfs_pulse pulse;
    atomic_uint_least64_t heard_revision; /* of the leading master's catalog */
    atomic_bool nudged;                   /* a client says that it has changed */
    struct tfs_chore ticker, beater, keeper, splitter, prover, clearer;
    uint64_t doubted_id; /* the clearer's: the tablet that it last found wanting, or 0 */
    atomic_int beater_complaint, keeper_complaint; /* the last failure that each logged */

    struct tfs_monitor reconciling;            /* held to change this group, and is taken first */
    atomic_uint_least64_t reconciled_revision; /* in this run */
    atomic_uint_least64_t reconciled_heirs;    /* the server's count of them, at that time */
    const struct tfs_catalog *matched; /* one that every replica here agrees with, or NULL */

    /* Guards the rest, and is never held for I/O. Once the node is open `identity` changes only
     * with `reconciling` held too. */
    struct tfs_monitor lock;
    struct tfs_identity identity;
    tfs_reports moved; /* the groups whose moves it has completed, with their generations */
};

/* By enum tfs_service. Their context is the node. */
extern tfs_wire_handler *const tfs_node_services[TFS_SERVICE_COUNT];

/* Saves an identity, and then makes a copy of it the node's. */
int tfs_node_set_identity(struct tfs_node *node, const struct tfs_identity *identity,
                          struct tfs_error *error);
/* Opens the catalog and its group, if this server is among the masters and has yet to. */
int tfs_node_open_master(struct tfs_node *node, struct tfs_error *error);

/* form.c: founds or joins a cluster, unless it has, and learns its own address. */
int tfs_node_form(struct tfs_node *node, const struct tfs_node_options *options,
                  struct tfs_error *error);
/* EINVAL, saying that the directory cannot be mounted alone. */
int tfs_node_refuse_alone(struct tfs_node *node, const struct tfs_cluster *cluster,
                          struct tfs_error *error);

/* renew.c: for a start that damage has failed, with that error. It waits until the cluster can do
 * without this server, and sets `disowned`. It always fails. */
int tfs_node_disown(struct tfs_node *node, const struct tfs_node_options *options,
                    struct tfs_error *error);

/* Writes its identity again if that is damaged, and its catalog in any case. */
int tfs_node_mend(void *context, struct tfs_error *error);

/* clear.c: starts the chore that removes what an earlier server has set aside here, if any has. */
int tfs_node_start_clearing(struct tfs_node *node, struct tfs_error *error);

/* listen.c */
int tfs_node_listen(struct tfs_node *node, const struct tfs_node_options *options,
                    struct tfs_error *error);
tfs_wire_handler tfs_node_serve;

/* reconcile.c: fetches the catalog, then makes and removes replicas until they match it. */
int tfs_node_reconcile(struct tfs_node *node, int64_t deadline_us, struct tfs_error *error);
/* For a whole cluster, before its tablets start: marks the replicas that have been lost. */
int tfs_node_load_known(struct tfs_node *node, struct tfs_error *error);

/* moves.c: carries on the changes of voters in the groups that it leads, and updates `moved`. */
int tfs_node_drive_moves(struct tfs_node *node, int64_t deadline_us, struct tfs_error *error);

/* splits.c: the chore that splits large tablets, and tells the catalog of splits that it lacks. */
void tfs_node_tend_splits(void *context);
int tfs_node_serve_split(struct tfs_node *node, struct tfs_cursor *request,
                         struct tfs_error *error);

/* upkeep.c: the threads of a node that listens. */
int tfs_node_start_chores(struct tfs_node *node, struct tfs_error *error);
int tfs_node_beat(struct tfs_node *node, struct tfs_error *error);
