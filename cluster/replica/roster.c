#include "cluster/replica/roster.h"

#include <stdlib.h>

void tfs_replicas_destroy(tfs_replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++)
        tfs_replica_release(replicas->items[i]);
    free(replicas->items);
    *replicas = (tfs_replicas){0};
}

size_t tfs_replicas_position(const tfs_replicas *replicas, uint64_t id)
{
    size_t low = 0;
    for (size_t high = replicas->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (replicas->items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int tfs_roster_add(struct tfs_roster *roster, struct tfs_replica *replica, struct tfs_error *error)
{
    tfs_replicas *replicas = &roster->replicas;
    tfs_lock(&roster->lock);
    int code = TFS_RESERVE(replicas, 1, error);
    if (code == 0) {
        size_t at = tfs_replicas_position(replicas, replica->id);
        memmove(&replicas->items[at + 1], &replicas->items[at],
                (replicas->count++ - at) * sizeof(struct tfs_replica *));
        replicas->items[at] = tfs_replica_retain(replica);
        tfs_rounds_join(roster, replica);
    }
    tfs_unlock(&roster->lock);
    return code;
}

void tfs_roster_remove(struct tfs_roster *roster, uint64_t id)
{
    tfs_replicas *replicas = &roster->replicas;
    struct tfs_replica *removed = NULL;
    tfs_lock(&roster->lock);
    size_t at = tfs_replicas_position(replicas, id);
    if (at < replicas->count && replicas->items[at]->id == id) {
        removed = replicas->items[at];
        tfs_rounds_quit(roster, removed);
        memmove(&replicas->items[at], &replicas->items[at + 1],
                (--replicas->count - at) * sizeof(struct tfs_replica *));
    }
    tfs_unlock(&roster->lock);
    tfs_replica_release(removed);
}

struct tfs_replica *tfs_roster_find(struct tfs_roster *roster, uint64_t id)
{
    const tfs_replicas *replicas = &roster->replicas;
    tfs_lock(&roster->lock);
    size_t at = tfs_replicas_position(replicas, id);
    bool found = at < replicas->count && replicas->items[at]->id == id;
    struct tfs_replica *replica = found ? tfs_replica_retain(replicas->items[at]) : NULL;
    tfs_unlock(&roster->lock);
    return replica;
}

struct tfs_replica *tfs_roster_after(struct tfs_roster *roster, uint64_t id)
{
    const tfs_replicas *replicas = &roster->replicas;
    tfs_lock(&roster->lock);
    size_t at = tfs_replicas_position(replicas, id + 1);
    while (at < replicas->count && replicas->items[at]->failure.code != 0)
        at++;
    struct tfs_replica *replica =
        at < replicas->count ? tfs_replica_retain(replicas->items[at]) : NULL;
    tfs_unlock(&roster->lock);
    return replica;
}

int tfs_roster_list(struct tfs_roster *roster, tfs_replicas *out, struct tfs_error *error)
{
    tfs_lock(&roster->lock);
    int code = TFS_RESERVE(out, roster->replicas.count + 1, error);
    for (size_t i = 0; code == 0 && i < roster->replicas.count; i++)
        out->items[out->count++] = tfs_replica_retain(roster->replicas.items[i]);
    tfs_unlock(&roster->lock);
    return code;
}
