#include "cluster/read/holds.h"

#include "cluster/read/protocol.h"

#include <stdlib.h>

#define REAP_EVERY_US TFS_SECOND_US

enum {
    MAX_EXPIRING_HOLDS = 1 << 18
};

int tfs_hold_create(uint64_t id, enum tfs_hold_kind kind, struct tfs_replica *replica,
                    struct tfs_read_hold **out, struct tfs_error *error)
{
    struct tfs_read_hold *hold = malloc(sizeof *hold);
    if (hold == NULL)
        return tfs_no_memory(error);
    *hold = (struct tfs_read_hold){.id = id, .kind = kind, .references = 1};
    hold->replica = replica != NULL ? tfs_replica_retain(replica) : NULL;
    *out = hold;
    return 0;
}

void tfs_hold_release(struct tfs_read_hold *hold)
{
    if (hold == NULL || !tfs_reference_drop(&hold->references))
        return;
    if (hold->kind == TFS_HOLD_VERSION)
        tfs_moment_close(hold->replica->tablet, &hold->moment);
    tfs_layout_release(hold->layout);
    tfs_block_release(hold->block);
    tfs_replica_release(hold->replica);
    free(hold);
}

void tfs_holds_init(struct tfs_holds *holds, struct tfs_runtime *runtime)
{
    *holds = (struct tfs_holds){.runtime = runtime};
    tfs_monitor_init(&holds->monitor, runtime->env);
}

static struct tfs_read_hold *find(struct tfs_holds *holds, uint64_t id)
{
    struct tfs_read_hold *hold = NULL;
    HASH_FIND(hh, holds->table, &id, sizeof id, hold);
    return hold;
}

static void take_out(struct tfs_holds *holds, struct tfs_read_hold *hold)
{
    HASH_DEL(holds->table, hold);
    holds->expiring -= hold->expires_us != TFS_NO_DEADLINE;
}

/* The lock is held, but given up while their memory is freed. */
static void drop_expired(struct tfs_holds *holds, int64_t now_us)
{
    struct tfs_read_hold *expired = NULL;
    for (struct tfs_read_hold *hold = holds->table, *next; hold != NULL; hold = next) {
        next = hold->hh.next;
        if (hold->expires_us > now_us)
            continue;
        take_out(holds, hold);
        hold->next_expired = expired;
        expired = hold;
    }
    tfs_unlock(&holds->monitor);
    for (struct tfs_read_hold *next; expired != NULL; expired = next) {
        next = expired->next_expired;
        tfs_hold_release(expired);
    }
    tfs_lock(&holds->monitor);
}

static void reap(void *context)
{
    struct tfs_holds *holds = context;
    tfs_lock(&holds->monitor);
    while (!holds->stopping) {
        tfs_wait_until(&holds->monitor, tfs_monotonic_us(holds->runtime) + REAP_EVERY_US);
        drop_expired(holds, tfs_monotonic_us(holds->runtime));
    }
    tfs_unlock(&holds->monitor);
}

void tfs_holds_destroy(struct tfs_holds *holds)
{
    tfs_lock(&holds->monitor);
    holds->stopping = true;
    tfs_wake_all(&holds->monitor);
    drop_expired(holds, TFS_NO_DEADLINE);
    tfs_unlock(&holds->monitor);
    if (holds->reaper != NULL)
        holds->runtime->env->join(holds->runtime->env, holds->reaper);
}

static int add(struct tfs_holds *holds, struct tfs_read_hold *hold, bool expires,
               struct tfs_error *error)
{
    struct tfs_env *env = holds->runtime->env;
    if (expires && holds->expiring == MAX_EXPIRING_HOLDS)
        return tfs_fail(error, ENFILE, "readers already hold %d tablets and blocks on this server",
                        MAX_EXPIRING_HOLDS);
    if (expires && holds->reaper == NULL && env->spawn(env, "holds", reap, holds, &holds->reaper))
        return tfs_fail(error, EAGAIN, "cannot start a thread");
    hold->expires_us =
        expires ? tfs_monotonic_us(holds->runtime) + TFS_HOLD_LIFE_US : TFS_NO_DEADLINE;
    HASH_ADD(hh, holds->table, id, sizeof hold->id, hold);
    if (!TFS_HASH_ADDED(hold->hh))
        return tfs_no_memory(error);
    tfs_reference_add(&hold->references);
    holds->expiring += expires;
    return 0;
}

int tfs_holds_add(struct tfs_holds *holds, struct tfs_read_hold *hold, bool expires,
                  struct tfs_error *error)
{
    tfs_lock(&holds->monitor);
    int code = find(holds, hold->id) != NULL ? 0 : add(holds, hold, expires, error);
    tfs_unlock(&holds->monitor);
    return code;
}

struct tfs_read_hold *tfs_holds_find(struct tfs_holds *holds, uint64_t id)
{
    tfs_lock(&holds->monitor);
    struct tfs_read_hold *hold = find(holds, id);
    if (hold != NULL)
        tfs_reference_add(&hold->references);
    if (hold != NULL && hold->expires_us != TFS_NO_DEADLINE)
        hold->expires_us = tfs_monotonic_us(holds->runtime) + TFS_HOLD_LIFE_US;
    tfs_unlock(&holds->monitor);
    return hold;
}

void tfs_holds_drop(struct tfs_holds *holds, uint64_t id)
{
    tfs_lock(&holds->monitor);
    struct tfs_read_hold *hold = find(holds, id);
    if (hold != NULL)
        take_out(holds, hold);
    tfs_unlock(&holds->monitor);
    tfs_hold_release(hold);
}
