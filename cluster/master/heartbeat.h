/* What a server tells the leading master: that it lives, and how its replicas have changed. */
#pragma once

#include "base/env.h"
#include "meta/cluster.h"

#define TFS_BEAT_US (250 * TFS_MILLISECOND_US)
/* A server is down after this much silence. */
#define TFS_DOWN_US (2 * TFS_SECOND_US)
/* Servers that were started together have joined within this time of the first master's lead. */
#define TFS_GATHERING_US TFS_SECOND_US

/* These numbers are sent. */
enum tfs_replica_state {
    TFS_REPLICA_GONE,
    TFS_REPLICA_WORKING,
    TFS_REPLICA_DAMAGED
};

struct tfs_report {
    uint64_t group_id;
    enum tfs_replica_state state;
    uint64_t term;       /* in which it leads, or 0 */
    uint64_t generation; /* of a moving placement that it leads and has brought about, or 0 */
    uint64_t rows;
    uint64_t bytes;
};

/* By ascending group. */
typedef TFS_LIST(struct tfs_report) tfs_reports;

void tfs_reports_sort(tfs_reports *reports);
/* NULL if there is none. */
const struct tfs_report *tfs_reports_find(const tfs_reports *reports, uint64_t group_id);
/* Appends the changes that turn `before` into `after`. */
int tfs_reports_diff(const tfs_reports *before, const tfs_reports *after, tfs_reports *changes,
                     struct tfs_error *error);
/* A failure changes nothing. */
int tfs_reports_patch(tfs_reports *reports, const tfs_reports *changes, struct tfs_error *error);

struct tfs_heartbeat {
    struct tfs_server_record server;
    struct tfs_space space;
    bool full;         /* only its reserve is left */
    uint64_t serial;   /* random */
    uint64_t base;     /* the serial of the heartbeat that `changes` follow, or 0 if they are all */
    uint64_t revision; /* in the last reply that the server had, or 0 */
    tfs_reports changes;
};

void tfs_heartbeat_encode(struct tfs_buffer *out, const struct tfs_heartbeat *heartbeat);
/* The caller frees the changes, after a failure too. */
int tfs_heartbeat_decode(struct tfs_cursor *cursor, struct tfs_heartbeat *heartbeat,
                         struct tfs_error *error);
