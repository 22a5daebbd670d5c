#include "fs/write/seats.h"

/* Of the work budget. */
#define BYTES_A_SEAT (28 * TFS_MIB)
#define TURN_US (5 * TFS_SECOND_US)

enum {
    MIN_SEATS = 2,
    TURNS = 2 /* each keeps every core busy, but for its syncs */
};

void tfs_seats_init(struct tfs_seats *seats, const struct tfs_runtime *runtime)
{
    *seats = (struct tfs_seats){.runtime = runtime};
    tfs_turns_init(&seats->turns, runtime->env, TURNS, TURN_US);
}

bool tfs_seats_take(struct tfs_seats *seats, bool needed)
{
    size_t count = TFS_MAX(seats->runtime->work.limit_bytes / BYTES_A_SEAT, (size_t)MIN_SEATS);
    if (atomic_fetch_add(&seats->taken, 1) < count || needed)
        return true;
    tfs_seats_leave(seats);
    return false;
}

void tfs_seats_leave(struct tfs_seats *seats)
{
    atomic_fetch_sub(&seats->taken, 1);
}
