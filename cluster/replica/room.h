/* Keeps writers out of the last of a server's disk, which is for the log, a drop, one flush and one
 * compaction. Other programs respect no reserve, so a file also holds enough for a drop. Safe from
 * any thread. */
#pragma once

#include "base/file.h"
#include "base/monitor.h"
#include "cluster/route/router.h"

#define TFS_RESERVE_FILE "reserve"
#define TFS_WORTH_FLUSHING_BYTES TFS_MIB /* for the sake of room */

struct tfs_replica;

enum {
    TFS_MAX_FULL_SERVERS = 64 /* that a server hears of */
};

struct tfs_room {
    struct tfs_runtime *runtime;
    struct tfs_path directory, file;
    struct tfs_monitor filing; /* held to make or remove the file, and guards the next */
    bool has_file;
    struct tfs_monitor lock; /* guards the rest */
    size_t full_count;
    uint64_t full_ids[TFS_MAX_FULL_SERVERS];
};

int tfs_room_init(struct tfs_room *room, struct tfs_runtime *runtime, const char *directory,
                  struct tfs_error *error);

/* True if only the reserve is left. */
bool tfs_room_is_full(const struct tfs_room *room, struct tfs_space space);
/* A disk that cannot be measured counts as endless. */
struct tfs_space tfs_room_measure(const struct tfs_room *room);
/* Takes the master's list of the servers for which that is so. */
void tfs_room_hear(struct tfs_room *room, const uint64_t *full_ids, size_t count);

/* Makes the file, unless it is there. */
void tfs_room_set_aside(struct tfs_room *room);
/* Removes it, if the disk has less free than it holds. */
void tfs_room_give_back(struct tfs_room *room);

enum tfs_demand {
    TFS_DEMAND_NOTHING, /* a batch with no rows, as in a drop */
    TFS_DEMAND_DELETES, /* they may use all but the log's share */
    TFS_DEMAND_ROWS
};

/* For a leader, before it takes a batch or a piece. ENOSPC unless a majority has room. If only this
 * server lacks it, it hands the lead on, and gives TFS_ELSEWHERE. EIO for a sole voter whose log
 * has failed. */
int tfs_replica_find_room(struct tfs_replica *replica, enum tfs_demand demand, size_t bytes,
                          struct tfs_error *error);
