/* What a leading master has heard from the servers in its term. None of it is stored. It reads no
 * clock and does no I/O, and is for one thread at a time. */
#pragma once

#include "cluster/master/census.h"
#include "cluster/master/heartbeat.h"
#include "cluster/master/placement.h"

struct tfs_heard {
    uint64_t server_id;
    int64_t time_us;
    uint64_t serial;
    struct tfs_space space;
    bool full;
    tfs_reports reports;
};

/* Set the first two, and zero the rest. */
struct tfs_watch {
    uint64_t own_id; /* this server is always up */
    int64_t dead_after_us;
    uint64_t fallen_id; /* the last leader, if it is out of reach; it is given no time to speak */
    uint64_t term;
    int64_t began_us, now_us;
    TFS_LIST(struct tfs_heard) heard;
};

void tfs_watch_destroy(struct tfs_watch *watch);

/* Call it before each use. It begins anew in another term, or after a gap in which this master,
 * and not the servers, may have been silent. */
void tfs_watch_advance(struct tfs_watch *watch, uint64_t term, int64_t now_us);

int tfs_watch_hear(struct tfs_watch *watch, const struct tfs_heartbeat *heartbeat, bool *taken,
                   struct tfs_error *error);

/* A server that has not been heard counts as up, until it has had time to speak. */
enum tfs_liveness tfs_watch_liveness(const struct tfs_watch *watch,
                                     const struct tfs_server_record *server);
/* True once every other server has spoken, or has had time to. */
bool tfs_watch_is_complete(const struct tfs_watch *watch, const struct tfs_cluster *cluster);

/* tfs_loads_count, with each server's liveness. */
int tfs_watch_loads(const struct tfs_watch *watch, const struct tfs_catalog *catalog,
                    tfs_loads *loads, struct tfs_error *error);
/* Of the servers that are up. */
struct tfs_space tfs_watch_space(const struct tfs_watch *watch);

/* Takes a group in hand, and so sets `unfit` in each load. */
void tfs_watch_mark_unfit(const struct tfs_watch *watch, tfs_loads *loads, uint64_t group_id,
                          const struct tfs_placement *placement);

/* What the members that are up say of one group. */
/* Appends the ids of up to `most` servers that are up and full, and then a 0. */
void tfs_watch_put_full(const struct tfs_watch *watch, size_t most, struct tfs_buffer *out);

struct tfs_group_view {
    size_t working;
    uint64_t leader_id;       /* or 0 */
    struct tfs_report report; /* the leader's, or else any member's */
};

struct tfs_group_view tfs_watch_group(const struct tfs_watch *watch, uint64_t group_id,
                                      const struct tfs_placement *placement);

int tfs_watch_census(const struct tfs_watch *watch, const struct tfs_catalog *catalog,
                     struct tfs_arena *arena, struct tfs_census *census, struct tfs_error *error);
