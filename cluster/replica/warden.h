/* The thread that looks after a server's disk: it follows up damage that reads have met, scrubs at
 * a steady pace, and keeps the reserve. */
#pragma once

#include "base/chore.h"

struct tfs_server;

struct tfs_warden {
    /* Heals what the node keeps outside the server. It may be NULL, and is set before any scrub. */
    int (*mend_node)(void *node, struct tfs_error *error);
    void *node;

    /* Only its thread uses the rest. */
    struct tfs_chore chore;
    int64_t every_us;    /* from the start of one scrub to the start of the next */
    int64_t begin_us;    /* of the next */
    uint64_t suspicions; /* that it has followed up */
    bool settled;        /* it has mended what start-up found */
    bool scrubbing;
    uint64_t tablet_id; /* the scrub has finished those up to this one... */
    uint64_t block_id;  /* ...and the next one's blocks up to this */
    int64_t credit_bytes;
};

int tfs_warden_start(struct tfs_server *server, int64_t scrub_every_us, struct tfs_error *error);

/* The end of any scrub: heals the containers' records, the log, and the node's own files.
 * Safe from any thread. */
int tfs_warden_mend_shared(struct tfs_server *server, struct tfs_error *error);
