#include "cluster/replica/locks.h"

#include <utlist.h>

static bool lists_meet(const struct tfs_key_set *a, const struct tfs_key_set *b)
{
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        int order = tfs_slice_compare(a->keys[i], b->keys[j]);
        if (order == 0)
            return true;
        i += order < 0;
        j += order > 0;
    }
    return false;
}

static bool conflict(const struct tfs_key_set *a, const struct tfs_key_set *b)
{
    /* Bulk batches take turns in any case. */
    if (a->whole_tablet || b->whole_tablet || (a->staged != NULL && b->staged != NULL))
        return true;
    if (a->staged != NULL)
        return tfs_staged_has_any(a->staged, b->keys, b->count);
    if (b->staged != NULL)
        return tfs_staged_has_any(b->staged, a->keys, a->count);
    return lists_meet(a, b);
}

static int64_t now_us(const struct tfs_locks *locks)
{
    return locks->monitor.env->monotonic_us(locks->monitor.env);
}

/* When to look again, or 0 if nothing is in the way. */
static int64_t blocked_until(const struct tfs_locks *locks, const struct tfs_hold *hold)
{
    int64_t now = now_us(locks);
    bool ahead = true;
    for (const struct tfs_hold *other = locks->queue; other != NULL; other = other->next) {
        ahead &= other != hold;
        bool holds = other->until_us > now;
        if ((holds || (ahead && other->until_us == 0)) && conflict(&hold->keys, &other->keys))
            return holds ? other->until_us : TFS_NO_DEADLINE;
    }
    return 0;
}

static void dequeue(struct tfs_locks *locks, struct tfs_hold *hold)
{
    if (hold->queued) {
        LL_DELETE(locks->queue, hold);
        tfs_wake_all(&locks->monitor);
    }
    *hold = (struct tfs_hold){0};
}

int tfs_locks_acquire(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys,
                      bool firm, struct tfs_error *error)
{
    tfs_lock(&locks->monitor);
    dequeue(locks, hold);
    LL_APPEND(locks->queue, hold);
    hold->keys = keys;
    hold->queued = true;
    bool waited = false;
    for (int64_t until; !locks->closed && (until = blocked_until(locks, hold)) != 0; waited = true)
        tfs_wait_until(&locks->monitor, until);

    bool closed = locks->closed;
    if (closed)
        dequeue(locks, hold);
    else
        hold->until_us = firm ? TFS_NO_DEADLINE : now_us(locks) + TFS_RESERVATION_US;
    /* Those behind it had no deadline while it waited, and now they may have one. */
    if (waited && !firm)
        tfs_wake_all(&locks->monitor);
    tfs_unlock(&locks->monitor);
    return closed ? tfs_fail(error, ENOENT, "the table has been dropped or given a new schema") : 0;
}

bool tfs_locks_confirm(struct tfs_locks *locks, struct tfs_hold *hold)
{
    tfs_lock(&locks->monitor);
    bool held = !locks->closed && hold->until_us > now_us(locks);
    if (held)
        hold->until_us = TFS_NO_DEADLINE;
    tfs_unlock(&locks->monitor);
    return held;
}

void tfs_locks_release(struct tfs_locks *locks, struct tfs_hold *hold)
{
    tfs_lock(&locks->monitor);
    dequeue(locks, hold);
    tfs_unlock(&locks->monitor);
}

void tfs_locks_close(struct tfs_locks *locks)
{
    tfs_lock(&locks->monitor);
    locks->closed = true;
    tfs_wake_all(&locks->monitor);
    tfs_unlock(&locks->monitor);
}
