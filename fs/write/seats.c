#include "fs/write/seats.h"

/* Of the work budget. */
#define BYTES_A_SEAT (28 * TFS_MIB)
/* Those in turn may be waiting for a majority that another table has. */
#define PATIENCE_US (5 * TFS_SECOND_US)

enum {
    MIN_SEATS = 2,
    TURNS = 2 /* each keeps every core busy, but for its syncs */
};

void tfs_seats_init(struct tfs_seats *seats, const struct tfs_runtime *runtime)
{
    *seats = (struct tfs_seats){.runtime = runtime};
    tfs_monitor_init(&seats->monitor, runtime->env);
}

enum tfs_seat tfs_seats_take(struct tfs_seats *seats, bool needed)
{
    size_t count = TFS_MAX(seats->runtime->work.limit_bytes / BYTES_A_SEAT, (size_t)MIN_SEATS);
    tfs_lock(&seats->monitor);
    bool taken = needed || seats->seated < count;
    seats->seated += taken;
    tfs_unlock(&seats->monitor);
    return taken ? TFS_SEAT_OWN : TFS_SEAT_NONE;
}

enum tfs_seat tfs_seats_await_turn(struct tfs_seats *seats)
{
    tfs_lock(&seats->monitor);
    while (seats->in_turn >= TURNS &&
           tfs_monotonic_us(seats->runtime) < seats->moved_us + PATIENCE_US)
        tfs_wait_until(&seats->monitor, seats->moved_us + PATIENCE_US);
    seats->in_turn++;
    seats->moved_us = tfs_monotonic_us(seats->runtime);
    tfs_unlock(&seats->monitor);
    return TFS_SEAT_TURN;
}

void tfs_seats_leave(struct tfs_seats *seats, enum tfs_seat seat)
{
    if (seat == TFS_SEAT_NONE)
        return;
    tfs_lock(&seats->monitor);
    seats->seated -= seat == TFS_SEAT_OWN;
    seats->in_turn -= seat == TFS_SEAT_TURN;
    tfs_wake_one(&seats->monitor);
    tfs_unlock(&seats->monitor);
}
