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

/* The first that is in the way, or NULL. */
static const struct tfs_hold *find_rival(const struct tfs_locks *locks, const struct tfs_hold *hold,
                                         int64_t now)
{
    bool ahead = true;
    for (const struct tfs_hold *other = locks->queue; other != NULL; other = other->next) {
        ahead &= other != hold;
        bool holds = other->until_us > now;
        if ((holds || (ahead && other->until_us == 0)) && conflict(&hold->keys, &other->keys))
            return other;
    }
    return NULL;
}

static bool is_far_back(const struct tfs_locks *locks, const struct tfs_hold *hold)
{
    size_t ahead = 0;
    for (const struct tfs_hold *other = locks->queue; other != hold && ahead < TFS_NEAR_WAITERS;
         other = other->next)
        ahead += other->until_us == 0 && conflict(&hold->keys, &other->keys);
    return ahead == TFS_NEAR_WAITERS;
}

static void dequeue(struct tfs_locks *locks, struct tfs_hold *hold)
{
    if (hold->queued) {
        LL_DELETE(locks->queue, hold);
        tfs_wake_all(&locks->monitor);
    }
    *hold = (struct tfs_hold){0};
}

void tfs_locks_request(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys)
{
    tfs_lock(&locks->monitor);
    dequeue(locks, hold);
    *hold = (struct tfs_hold){.keys = keys, .queued = true};
    LL_APPEND(locks->queue, hold);
    tfs_unlock(&locks->monitor);
}

void tfs_locks_seize(struct tfs_locks *locks, struct tfs_hold *hold, struct tfs_key_set keys)
{
    tfs_lock(&locks->monitor);
    if (hold->queued)
        LL_DELETE(locks->queue, hold);
    *hold = (struct tfs_hold){
        .keys = keys, .until_us = TFS_NO_DEADLINE, .queued = true, .prepared = true};
    LL_PREPEND(locks->queue, hold);
    tfs_unlock(&locks->monitor);
}

static enum tfs_grant await(struct tfs_locks *locks, struct tfs_hold *hold, bool firm,
                            int64_t deadline_us)
{
    while (!locks->closed) {
        int64_t now = now_us(locks);
        if (!hold->queued || (hold->until_us != 0 && hold->until_us <= now))
            return TFS_GRANT_LAPSED;
        const struct tfs_hold *rival = hold->until_us != 0 ? NULL : find_rival(locks, hold, now);
        if (rival == NULL) {
            /* Those behind it had no deadline while it waited, and now they may have one. */
            if (hold->until_us == 0 && !firm && hold->next != NULL)
                tfs_wake_all(&locks->monitor);
            if (hold->until_us == 0 || firm)
                hold->until_us = firm ? TFS_NO_DEADLINE : now + TFS_RESERVATION_US;
            return TFS_GRANTED;
        }
        if (now >= deadline_us)
            return rival->prepared ? TFS_GRANT_BEHIND_PREPARED : TFS_GRANT_QUEUED;
        tfs_wait_until(&locks->monitor,
                       rival->until_us == 0 ? deadline_us : TFS_MIN(rival->until_us, deadline_us));
    }
    return TFS_GRANT_CLOSED;
}

enum tfs_grant tfs_locks_await(struct tfs_locks *locks, struct tfs_hold *hold, bool firm,
                               int64_t deadline_us)
{
    tfs_lock(&locks->monitor);
    if (hold->queued && hold->until_us == 0 && is_far_back(locks, hold))
        deadline_us = 0;
    enum tfs_grant grant = await(locks, hold, firm, deadline_us);
    tfs_unlock(&locks->monitor);
    return grant;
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
