/* Joining a raftlog to its transport and its clock. */
#include "raftlog/group/group.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MAX_TICK_MS = 2 * TFS_TICK_MS
};

/* Each has its own threads, so that a slow machine holds up neither the disk nor the followers. */
static const struct tfs_pool_plan plans[] = {
    [TFS_WORK_SAVE] = {"log-save", 1, TFS_POOL_MAX_JOBS, tfs_save_run},
    [TFS_WORK_SEND] = {"log-send", 2, 1, tfs_send_run},
    [TFS_WORK_APPLY] = {"log-apply", 4, 1, tfs_follow_run},
};

int tfs_raftlog_connect(struct tfs_raftlog *raftlog, struct tfs_transport *transport,
                        struct tfs_error *error)
{
    assert(raftlog->network == NULL);
    struct tfs_peering *network = calloc(1, sizeof *network);
    if (network == NULL)
        return tfs_no_memory(error);
    struct tfs_env *env = raftlog->runtime->env;
    network->transport = transport;
    network->epoch = env->random(env) >> 8;
    network->ticked_ms = (uint64_t)(tfs_monotonic_us(raftlog->runtime) / TFS_MILLISECOND_US);
    tfs_monitor_init(&network->lock, env);
    for (size_t i = 0; i < TFS_WORK_KINDS; i++) {
        int code = tfs_pool_start(&network->pools[i], env, &plans[i], error);
        if (code != 0) {
            tfs_peering_destroy(network);
            return code;
        }
    }
    raftlog->network = network;
    return 0;
}

void tfs_peering_destroy(struct tfs_peering *network)
{
    if (network == NULL)
        return;
    for (size_t i = 0; i < TFS_WORK_KINDS; i++)
        tfs_pool_stop(&network->pools[i]);
    tfs_contacts_destroy(network);
    free(network);
}

static void tick_group(struct tfs_group *group, uint64_t elapsed_ms)
{
    struct tfs_error error;
    struct tfs_peers *peers = &group->peers;
    if (peers->pause_code != 0 && !group->failed)
        tfs_pool_ask(&group->raftlog->network->pools[TFS_WORK_SAVE], &peers->jobs[TFS_WORK_SAVE]);
    if (!tfs_peers_active(group))
        return;
    /* A replica must still be a follower when its install ends. */
    bool may_stand = peers->snapshot == NULL && peers->unsaved_votes == 0 &&
                     (peers->retry_ms == 0 || tfs_peers_voters(peers) == 1);
    if (tfs_core_tick(&group->core, elapsed_ms, may_stand, group->id, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
    if (tfs_core_leading_term(&group->core) == 0 || !tfs_peers_active(group))
        return;
    tfs_fence_repeat(group);
    tfs_replicate_tick(group);
    tfs_lead_tick(group);
    tfs_quiet_tick(group);
    tfs_peers_ask_for_work(group);
}

/* A process that was paused has not been listening, so it must not count that time as silence. */
static uint64_t take_elapsed_ms(struct tfs_raftlog *raftlog)
{
    struct tfs_peering *network = raftlog->network;
    uint64_t now_ms = (uint64_t)(tfs_monotonic_us(raftlog->runtime) / TFS_MILLISECOND_US);
    uint64_t elapsed_ms = TFS_MIN(now_ms - network->ticked_ms, (uint64_t)MAX_TICK_MS);
    network->ticked_ms = now_ms;
    return elapsed_ms;
}

void tfs_raftlog_tick(struct tfs_raftlog *raftlog)
{
    tfs_lock(&raftlog->lock);
    uint64_t elapsed_ms = take_elapsed_ms(raftlog);
    bool has_news = tfs_contacts_tick(raftlog->network, elapsed_ms);
    for (struct tfs_group *group = raftlog->groups; group != NULL; group = group->hh.next) {
        if (group->resting && !has_news)
            continue;
        tfs_lock(&group->lock);
        if (has_news && !group->alone)
            tfs_quiet_take_news(group);
        if (!group->resting)
            tick_group(group, elapsed_ms);
        tfs_unlock(&group->lock);
    }
    tfs_unlock(&raftlog->lock);
    tfs_peering_flush(raftlog->network);
}
