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
    /* Those who wait ahead of a holder may be waiting for it. */
    bool yields = hold->until_us <= now;
    for (const struct tfs_hold *other = locks->queue; other != NULL; other = other->next) {
        yields &= other != hold;
        bool holds = other->until_us > now;
        if (other != hold && (holds || (yields && other->waiting)) &&
            conflict(&hold->keys, &other->keys))
            return holds ? other->until_us : TFS_NO_DEADLINE;
    }
    return 0;
}

static void dequeue(struct tfs_locks *locks, struct tfs_hold *hold)
{
    if (hold->queued)
        DL_DELETE(locks->queue, hold);
    *hold = (struct tfs_hold){0};
}

int tfs_locks_acquire(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys,
                      bool firm, struct tfs_error *error)
{
    tfs_lock(&locks->monitor);
    if (hold->until_us <= now_us(locks)) {
        dequeue(locks, hold);
        DL_APPEND(locks->queue, hold);
    }
    hold->keys = keys;
    hold->queued = hold->waiting = true;
    bool waited = false;
    for (int64_t until; !locks->closed && (until = blocked_until(locks, hold)) != 0; waited = true)
        tfs_wait_until(&locks->monitor, until);
    hold->waiting = false;

    bool closed = locks->closed;
    int64_t now = now_us(locks);
    if (closed)
        dequeue(locks, hold);
    else if (firm)
        hold->until_us = TFS_NO_DEADLINE;
    else if (hold->until_us <= now)
        hold->until_us = now + TFS_RESERVATION_US;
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
    if (locks->queue != NULL)
        tfs_wake_all(&locks->monitor);
    tfs_unlock(&locks->monitor);
}

void tfs_locks_close(struct tfs_locks *locks)
{
    tfs_lock(&locks->monitor);
    locks->closed = true;
    tfs_wake_all(&locks->monitor);
    tfs_unlock(&locks->monitor);
}
