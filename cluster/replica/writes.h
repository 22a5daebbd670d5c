/* TFS_SERVICE_WRITE on one server, and the thread that finishes what writers left undone. */
#pragma once

#include "cluster/replica/server.h"

struct tfs_writes;

struct tfs_writes_options {
    struct tfs_server *server;
    /* Ends a hold of a table whose holder has gone. It makes sure that the catalog will not drop
     * the tablet on that holder's word, or alter it, or fails with ENOENT because it has dropped
     * it. `version` is set if the hold was for an ALTER that the catalog has made. */
    int (*bar)(void *context, uint64_t table_id, uint64_t tablet_id, struct tfs_batch_id hold,
               uint64_t *version, int64_t deadline_us, struct tfs_error *error);
    void *context;
    uint64_t catalog_id; /* the decider that such holds name */
    bool manual_upkeep;  /* decisions are forgotten only by entries that writers cause */
};

int tfs_writes_create(const struct tfs_writes_options *options, struct tfs_writes **out,
                      struct tfs_error *error);
/* Call it once the server's tablets are open. A node that no other process can reach is `lone`: its
 * writers died with it, so it first ends every batch that is still prepared. */
int tfs_writes_start(struct tfs_writes *writes, bool lone, struct tfs_error *error);
/* After the router has stopped, and before the server goes. No request may be running. */
void tfs_writes_destroy(struct tfs_writes *writes);

/* Gives the term in which the replica leads, once its prepared batches have their keys. */
int tfs_writes_lead(struct tfs_writes *writes, struct tfs_replica *replica, uint64_t *term,
                    struct tfs_error *error);

/* As a tfs_wire_handler. */
int tfs_writes_serve(struct tfs_writes *writes, const struct tfs_wire_request *call,
                     struct tfs_buffer *reply, struct tfs_error *error);

/* Ends the sessions of replicas that have been removed, which would keep their blocks alive. */
void tfs_writes_let_go(struct tfs_writes *writes);
