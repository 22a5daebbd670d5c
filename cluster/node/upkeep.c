/* The threads of a node that listens. The ticker and the beater never wait for the disk, so a
 * busy server keeps its leads and stays up. */
#include "cluster/node/parts.h"

#include <stdlib.h>

#define PATIENCE_US (3 * TFS_SECOND_US)

static int64_t patience(const struct tfs_node *node)
{
    return tfs_monotonic_us(node->runtime) + PATIENCE_US;
}

static void tick(void *context)
{
    tfs_raftlog_tick(((struct tfs_node *)context)->raftlog);
}

static uint64_t moved_generation(struct tfs_node *node, uint64_t group_id)
{
    tfs_lock(&node->lock);
    const struct tfs_report *moved = tfs_reports_find(&node->moved, group_id);
    uint64_t generation = moved != NULL ? moved->generation : 0;
    tfs_unlock(&node->lock);
    return generation;
}

static int report_master(struct tfs_node *node, tfs_reports *reports, struct tfs_error *error)
{
    struct tfs_group *group = tfs_master_group(node->steward.master);
    struct tfs_report report = {TFS_CATALOG_GROUP_ID, TFS_REPLICA_WORKING,
                                .generation = moved_generation(node, TFS_CATALOG_GROUP_ID)};
    if (tfs_group_leader(group) == node->id)
        report.term = tfs_group_status(group).term;
    return TFS_PUSH(reports, report, error);
}

static int report_all(struct tfs_node *node, tfs_reports *reports, struct tfs_error *error)
{
    if (node->is_master)
        TFS_TRY(report_master(node, reports, error));
    tfs_replica_reports replicas = {0};
    int code = tfs_server_list(node->server, &replicas, error);
    for (size_t i = 0; code == 0 && i < replicas.count; i++) {
        const struct tfs_replica_report *replica = &replicas.items[i];
        struct tfs_report report = {
            .group_id = replica->tablet_id,
            .state = replica->damaged ? TFS_REPLICA_DAMAGED : TFS_REPLICA_WORKING,
            .term = replica->leads ? replica->term : 0,
            .generation = moved_generation(node, replica->tablet_id),
            .rows = replica->rows,
            .bytes = replica->bytes,
        };
        code = TFS_PUSH(reports, report, error);
    }
    free(replicas.items);
    return code;
}

/* The master sees from the next reports which of them were made. */
static void hand_over(struct tfs_node *node, const struct tfs_beat_reply *reply)
{
    for (size_t i = 0; i < reply->handover_count; i++) {
        struct tfs_error ignored;
        struct tfs_replica *replica = NULL;
        if (tfs_server_find(node->server, reply->handovers[i].tablet_id, &replica, &ignored) != 0)
            continue;
        tfs_replica_transfer(replica, reply->handovers[i].heir_id, 0, &ignored);
        tfs_replica_release(replica);
    }
}

static int send_changes(struct tfs_node *node, const tfs_reports *reports, bool *taken,
                        struct tfs_error *error)
{
    struct tfs_env *env = node->runtime->env;
    struct tfs_pulse *pulse = &node->pulse;
    struct tfs_heartbeat heartbeat = {.server.id = node->id,
                                      .serial = env->random(env) | 1,
                                      .base = pulse->serial,
                                      .revision = pulse->revision};
    memcpy(heartbeat.server.address, node->address, sizeof node->address);
    tfs_lock(&node->lock);
    heartbeat.server.may_be_master = node->identity.may_be_master;
    tfs_unlock(&node->lock);
    env->space(env, node->directory.text, &heartbeat.space);
    heartbeat.full = tfs_room_is_full(&node->server->room, heartbeat.space);
    struct tfs_beat_reply reply = {0};
    if (pulse->serial == 0)
        pulse->reports.count = 0;
    int code = tfs_reports_diff(&pulse->reports, reports, &heartbeat.changes, error);
    if (code == 0)
        code = tfs_masters_beat(node->router, &heartbeat, patience(node), &reply, error);
    if (code == 0) {
        pulse->revision = reply.revision;
        /* A server that has not been admitted must not act on the catalog. */
        if (reply.taken)
            node->heard_revision = reply.revision;
        tfs_room_hear(&node->server->room, reply.full_ids, reply.full_count);
        hand_over(node, &reply);
        code = tfs_reports_patch(&pulse->reports, &heartbeat.changes, error);
    }
    *taken = code == 0 && reply.taken;
    pulse->serial = *taken ? heartbeat.serial : 0;
    free(heartbeat.changes.items);
    return code;
}

int tfs_node_beat(struct tfs_node *node, struct tfs_error *error)
{
    tfs_reports reports = {0};
    bool taken = false;
    /* A lone node has no keeper to make the replicas that a full disk kept from being made. */
    if (node->wire == NULL)
        (void)tfs_node_reconcile(node, 0, error);
    tfs_lock(&node->pulse.lock);
    int code = report_all(node, &reports, error);
    while (code == 0 && !taken)
        code = send_changes(node, &reports, &taken, error);
    tfs_unlock(&node->pulse.lock);
    free(reports.items);
    return code;
}

/* Logs a failure once, however long it lasts. */
static void complain(struct tfs_node *node, atomic_int *last_code, int code, const char *what,
                     const struct tfs_error *error)
{
    if (code != 0 && code != *last_code && code != ESHUTDOWN)
        tfs_log(node->runtime, TFS_LOG_WARNING,
                "cannot %s, and will retry: %s; if this goes on, see tabletfs status and the "
                "masters' logs",
                what, error->message);
    *last_code = code;
}

static void beat(void *context)
{
    struct tfs_node *node = context;
    struct tfs_error error;
    /* A catalog that has gone back would give it tablets with the ids of those that it has. */
    if (node->keeper_complaint == ESTALE)
        return;
    uint64_t before = node->heard_revision;
    complain(node, &node->beater_complaint, tfs_node_beat(node, &error), "report to the masters",
             &error);
    if (node->heard_revision != before)
        tfs_chore_poke(&node->keeper);
}

static void keep(void *context)
{
    struct tfs_node *node = context;
    struct tfs_error error;
    if (atomic_exchange(&node->nudged, false) ||
        node->heard_revision != node->reconciled_revision ||
        node->server->heirs != node->reconciled_heirs)
        complain(node, &node->keeper_complaint, tfs_node_reconcile(node, patience(node), &error),
                 "follow the catalog", &error);
    /* These fail only while some group has no leader, and are tried again. */
    tfs_node_drive_moves(node, patience(node), &error);
    if (node->is_master && tfs_steward_tend(&node->steward, &error) == 0)
        tfs_steward_spread(&node->steward, &error);
}

/* Has the leaders that the master is waiting for read their replicas. */
static void prove(void *context)
{
    struct tfs_node *node = context;
    struct tfs_steward *steward = &node->steward;
    struct tfs_proof proof;
    if (!node->is_master)
        return;
    tfs_lock(&steward->lock);
    bool due = tfs_proofs_next(&steward->proofs, tfs_monotonic_us(node->runtime), &proof);
    tfs_unlock(&steward->lock);
    if (!due)
        return;
    proof.sound = tfs_ask_to_vouch(node->router, proof.leader_id, proof.tablet_id, 0, NULL);
    proof.ended_us = tfs_monotonic_us(node->runtime);
    tfs_lock(&steward->lock);
    tfs_proofs_end(&steward->proofs, &proof);
    tfs_unlock(&steward->lock);
    tfs_chore_poke(&node->prover);
}

int tfs_node_start_chores(struct tfs_node *node, struct tfs_error *error)
{
    TFS_TRY(tfs_chore_start(&node->ticker, TFS_TICK_MS * TFS_MILLISECOND_US, tick, error));
    TFS_TRY(tfs_chore_start(&node->keeper, TFS_BEAT_US, keep, error));
    TFS_TRY(tfs_chore_start(&node->prover, TFS_BEAT_US, prove, error));
    TFS_TRY(tfs_node_start_clearing(node, error));
    return tfs_chore_start(&node->beater, TFS_BEAT_US, beat, error);
}
