#include "cluster/client/keeper.h"

#include "base/chore.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    CALLERS = 16
};

struct tfs_keeper {
    struct tfs_client *client;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_tasks *callers;
    struct tfs_chore renewer;
    struct tfs_batch_lease *leases;
};

int tfs_keeper_create(struct tfs_client *client, struct tfs_keeper **out, struct tfs_error *error)
{
    struct tfs_keeper *keeper = calloc(1, sizeof *keeper);
    if (keeper == NULL)
        return tfs_no_memory(error);
    keeper->client = client;
    tfs_monitor_init(&keeper->monitor, client->runtime->env);
    tfs_chore_init(&keeper->renewer, client->runtime->env, "leases", keeper);
    *out = keeper;
    return 0;
}

void tfs_keeper_destroy(struct tfs_keeper *keeper)
{
    if (keeper == NULL)
        return;
    tfs_chore_stop(&keeper->renewer);
    tfs_tasks_destroy(keeper->callers);
    free(keeper);
}

struct tfs_tasks *tfs_keeper_callers(struct tfs_keeper *keeper)
{
    struct tfs_runtime *runtime = keeper->client->runtime;
    struct tfs_error no_threads;
    tfs_lock(&keeper->monitor);
    if (keeper->callers == NULL)
        tfs_tasks_create(runtime->env, CALLERS, &keeper->callers, &no_threads);
    struct tfs_tasks *callers = keeper->callers;
    tfs_unlock(&keeper->monitor);
    return callers != NULL ? callers : runtime->tasks;
}

struct copy {
    uint64_t server_id, tablet_id;
};

static int compare_servers(const void *a, const void *b)
{
    uint64_t left = ((const struct copy *)a)->server_id;
    uint64_t right = ((const struct copy *)b)->server_id;
    return (left > right) - (left < right);
}

/* A message, not a call, so that a silent server delays no other's lease. */
static void send_renewal(struct tfs_client *client, const struct tfs_batch_lease *lease,
                         uint64_t server_id, const struct tfs_buffer *tablets)
{
    struct tfs_write_request request = {
        .step = TFS_STEP_RENEW,
        .claim = lease->passed ? TFS_CLAIM_INSIST : TFS_CLAIM_WAIT,
        .command = {.kind = lease->bulk ? TFS_COMMAND_COMMIT : TFS_COMMAND_WRITE,
                    .batch_id = lease->batch_id,
                    .participants = tfs_buffer_slice(tablets)}};
    struct tfs_buffer body = {0};
    tfs_write_request_encode(&body, &request);
    struct tfs_request call = {.service = TFS_SERVICE_WRITE, .body = &body};
    struct tfs_error lost;
    if (client->node != NULL && server_id == client->node->server->id)
        tfs_router_ask_server(client->router, server_id, &call, &lost);
    else if (!body.failed)
        tfs_router_send(client->router, server_id, TFS_SERVICE_WRITE, TFS_LANE_CONTROL,
                        tfs_buffer_slice(&body));
    tfs_buffer_destroy(&call.reply);
    tfs_buffer_destroy(&body);
}

/* Every replica is told, since any may lead by now. */
static void renew(struct tfs_client *client, const struct tfs_batch_lease *lease)
{
    struct copy *copies = calloc(lease->tablet_ids.count * TFS_MAX_MEMBERS + 1, sizeof *copies);
    if (copies == NULL)
        return;
    size_t count = 0;
    for (size_t i = 0; i < lease->tablet_ids.count; i++) {
        struct tfs_members servers = tfs_router_members(client->router, lease->tablet_ids.items[i]);
        for (size_t j = 0; j < servers.count; j++)
            copies[count++] = (struct copy){servers.ids[j], lease->tablet_ids.items[i]};
    }
    qsort(copies, count, sizeof *copies, compare_servers);
    struct tfs_buffer tablets = {0};
    for (size_t i = 0; i < count; i++) {
        tfs_buffer_put_varint(&tablets, copies[i].tablet_id);
        if (i + 1 == count || copies[i + 1].server_id != copies[i].server_id) {
            send_renewal(client, lease, copies[i].server_id, &tablets);
            tablets.size = 0;
        }
    }
    tfs_buffer_destroy(&tablets);
    free(copies);
}

static void renew_all(void *context)
{
    struct tfs_keeper *keeper = context;
    tfs_lock(&keeper->monitor);
    for (const struct tfs_batch_lease *lease = keeper->leases; lease != NULL; lease = lease->next)
        renew(keeper->client, lease);
    tfs_unlock(&keeper->monitor);
}

static int keep(struct tfs_keeper *keeper, struct tfs_batch_lease *lease,
                const struct tfs_party *party, struct tfs_error *error)
{
    if (keeper->renewer.thread == NULL)
        TFS_TRY(tfs_chore_start(&keeper->renewer, TFS_RENEW_EVERY_US, renew_all, error));
    if (!lease->kept)
        DL_APPEND(keeper->leases, lease);
    lease->kept = true;
    lease->batch_id = party->request.command.batch_id;
    lease->tablet_ids.count = 0;
    for (size_t i = 0; i < party->shares.count; i++)
        TFS_TRY(TFS_PUSH(&lease->tablet_ids, party->shares.items[i]->tablet_id, error));
    return 0;
}

int tfs_keeper_keep(struct tfs_keeper *keeper, struct tfs_batch_lease *lease,
                    const struct tfs_party *party, bool bulk, struct tfs_error *error)
{
    /* A node sets no limit on the sessions of its own process, but what is staged has one. */
    if (keeper->client->node != NULL && !bulk)
        return 0;
    tfs_lock(&keeper->monitor);
    lease->bulk = bulk;
    int code = keep(keeper, lease, party, error);
    tfs_unlock(&keeper->monitor);
    return code;
}

void tfs_keeper_drop(struct tfs_keeper *keeper, struct tfs_batch_lease *lease)
{
    if (!lease->kept)
        return;
    tfs_lock(&keeper->monitor);
    DL_DELETE(keeper->leases, lease);
    tfs_unlock(&keeper->monitor);
    free(lease->tablet_ids.items);
    *lease = (struct tfs_batch_lease){0};
}
