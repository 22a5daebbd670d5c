/* Joining a raftlog to its transport and its clock. */
#include "raftlog/group/group.h"

#include <assert.h>
#include <stdlib.h>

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
    network->transport = transport;
    tfs_monitor_init(&network->lock, raftlog->runtime->env);
    for (size_t i = 0; i < TFS_WORK_KINDS; i++) {
        int code = tfs_pool_start(&network->pools[i], raftlog->runtime->env, &plans[i], error);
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
    for (size_t i = 0; i < network->outboxes.count; i++)
        tfs_buffer_destroy(&network->outboxes.items[i].packet);
    free(network->outboxes.items);
    free(network);
}

static struct tfs_outbox *find_outbox(struct tfs_peering *network, uint64_t server_id)
{
    struct tfs_error ignored;
    for (size_t i = 0; i < network->outboxes.count; i++)
        if (network->outboxes.items[i].server_id == server_id)
            return &network->outboxes.items[i];
    if (TFS_PUSH(&network->outboxes, (struct tfs_outbox){.server_id = server_id}, &ignored) != 0)
        return NULL;
    return &network->outboxes.items[network->outboxes.count - 1];
}

/* Without memory a message is lost, as it might be on the way. */
void tfs_peering_post(struct tfs_peering *network, const struct tfs_message *message)
{
    tfs_lock(&network->lock);
    struct tfs_outbox *outbox = find_outbox(network, message->peer);
    if (outbox != NULL)
        tfs_message_encode(&outbox->packet, message);
    tfs_unlock(&network->lock);
}

void tfs_peering_flush(struct tfs_peering *network)
{
    tfs_lock(&network->lock);
    for (size_t i = 0; i < network->outboxes.count; i++) {
        struct tfs_outbox *outbox = &network->outboxes.items[i];
        if (outbox->packet.failed)
            tfs_buffer_destroy(&outbox->packet);
        if (outbox->packet.size > 0)
            network->transport->send(network->transport, outbox->server_id, TFS_LANE_CONTROL,
                                     tfs_buffer_slice(&outbox->packet));
        outbox->packet.size = 0;
    }
    tfs_unlock(&network->lock);
}

static void tick_group(struct tfs_group *group, int64_t now_us)
{
    struct tfs_error error;
    if (group->peers.pause_code != 0 && !group->failed)
        tfs_pool_ask(&group->raftlog->network->pools[TFS_WORK_SAVE],
                     &group->peers.jobs[TFS_WORK_SAVE]);
    /* A replica must still be a follower when its install ends. */
    if (!tfs_peers_active(group) || group->peers.snapshot != NULL)
        return;
    tfs_fence_repeat(group);
    if (!tfs_core_is_due(&group->core, now_us))
        return;
    if (tfs_core_timeout(&group->core, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
}

void tfs_raftlog_tick(struct tfs_raftlog *raftlog)
{
    int64_t now_us = tfs_monotonic_us(raftlog->runtime);
    tfs_lock(&raftlog->lock);
    for (struct tfs_group *group = raftlog->groups; group != NULL; group = group->hh.next) {
        if (group->peers.count == 0)
            continue;
        tfs_lock(&group->lock);
        tick_group(group, now_us);
        tfs_unlock(&group->lock);
    }
    tfs_unlock(&raftlog->lock);
    tfs_peering_flush(raftlog->network);
}
