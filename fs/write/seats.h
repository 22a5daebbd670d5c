/* Bounds the memory of a crowd of large batches, each of which needs some MiB however little is
 * left of the budget. Only those with a seat are parsed as they arrive. A writer may stall in its
 * seat for ever, so nobody waits for one: the others' bytes go to a scratch file, and at its close
 * each of those waits for a turn, which nobody keeps while idle. Safe from any thread. */
#pragma once

#include "base/monitor.h"
#include "base/runtime.h"

enum tfs_seat {
    TFS_SEAT_NONE,
    TFS_SEAT_OWN,
    TFS_SEAT_TURN,
};

struct tfs_seats {
    const struct tfs_runtime *runtime;
    struct tfs_monitor monitor; /* guards the rest */
    size_t seated, in_turn;
    int64_t moved_us; /* when a turn last began */
};

/* It holds no resource, so there is nothing to destroy. */
void tfs_seats_init(struct tfs_seats *seats, const struct tfs_runtime *runtime);

/* TFS_SEAT_NONE if all are taken, unless the batch cannot do without. */
enum tfs_seat tfs_seats_take(struct tfs_seats *seats, bool needed);
enum tfs_seat tfs_seats_await_turn(struct tfs_seats *seats);
/* Accepts TFS_SEAT_NONE. */
void tfs_seats_leave(struct tfs_seats *seats, enum tfs_seat seat);
