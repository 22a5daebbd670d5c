#include "cluster/replica/rounds.h"

#include "cluster/replica/roster.h"

#include <utlist.h>

#define ALL_KINDS ((1U << TFS_ROUND_KINDS) - 1)

/* These two run with the roster's lock, on a set of kinds. */

static void mark(struct tfs_roster *roster, struct tfs_replica *replica, unsigned kinds)
{
    kinds &= atomic_fetch_and(&replica->marks.unmarked, ~kinds);
    for (; kinds != 0; kinds &= kinds - 1) {
        int kind = __builtin_ctz(kinds);
        struct tfs_round_queue *queue = &roster->queues[kind];
        DL_APPEND2(queue->marked, replica, marks.links[kind].prev, marks.links[kind].next);
        queue->count++;
    }
}

static void unmark(struct tfs_roster *roster, struct tfs_replica *replica, unsigned kinds)
{
    kinds &= ~atomic_fetch_or(&replica->marks.unmarked, kinds);
    for (; kinds != 0; kinds &= kinds - 1) {
        int kind = __builtin_ctz(kinds);
        struct tfs_round_queue *queue = &roster->queues[kind];
        DL_DELETE2(queue->marked, replica, marks.links[kind].prev, marks.links[kind].next);
        queue->count--;
    }
}

void tfs_rounds_join(struct tfs_roster *roster, struct tfs_replica *replica)
{
    replica->marks.unmarked = ALL_KINDS;
    mark(roster, replica, ALL_KINDS);
}

void tfs_rounds_quit(struct tfs_roster *roster, struct tfs_replica *replica)
{
    unmark(roster, replica, ALL_KINDS);
    replica->marks.unmarked = 0;
}

/* A visit unmarks a replica before it looks at it, so one that is marked needs no lock. */
static void lock_and_mark(struct tfs_replica *replica, unsigned kinds)
{
    struct tfs_roster *roster = replica->host->roster;
    if ((replica->marks.unmarked & kinds) == 0)
        return;
    tfs_lock(&roster->lock);
    mark(roster, replica, kinds);
    tfs_unlock(&roster->lock);
}

void tfs_rounds_mark(struct tfs_replica *replica)
{
    lock_and_mark(replica, ALL_KINDS);
}

struct tfs_round tfs_round_begin(struct tfs_roster *roster, enum tfs_round_kind kind, size_t patrol)
{
    const tfs_replicas *replicas = &roster->replicas;
    struct tfs_round_queue *queue = &roster->queues[kind];
    tfs_lock(&roster->lock);
    size_t first = tfs_replicas_position(replicas, queue->patrolled_id + 1);
    for (size_t i = 0; i < TFS_MIN(patrol, replicas->count); i++) {
        struct tfs_replica *replica = replicas->items[(first + i) % replicas->count];
        mark(roster, replica, 1U << kind);
        queue->patrolled_id = replica->id;
    }
    struct tfs_round round = {roster, kind, queue->count};
    tfs_unlock(&roster->lock);
    return round;
}

struct tfs_replica *tfs_round_next(struct tfs_round *round)
{
    struct tfs_roster *roster = round->roster;
    struct tfs_replica *found = NULL;
    tfs_lock(&roster->lock);
    for (struct tfs_replica *first;
         found == NULL && round->left > 0 && (first = roster->queues[round->kind].marked) != NULL;
         round->left--) {
        unmark(roster, first, 1U << round->kind);
        if (first->failure.code == 0)
            found = tfs_replica_retain(first);
    }
    tfs_unlock(&roster->lock);
    return found;
}

void tfs_round_leave(struct tfs_round *round, struct tfs_replica *replica, bool unfinished)
{
    if (unfinished)
        lock_and_mark(replica, 1U << round->kind);
    tfs_replica_release(replica);
}
