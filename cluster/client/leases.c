#include "cluster/client/leases.h"

#include "cluster/client/ask.h"

#include <utlist.h>

/* Several renewals in a row may be lost. */
#define RENEW_EVERY_US (TFS_HOLD_LIFE_US / 5)

void tfs_leases_init(struct tfs_leases *leases, struct tfs_client *client)
{
    struct tfs_env *env = client->runtime->env;
    *leases = (struct tfs_leases){.client = client, .last_id = env->random(env)};
    tfs_monitor_init(&leases->monitor, env);
}

void tfs_leases_destroy(struct tfs_leases *leases)
{
    struct tfs_env *env = leases->monitor.env;
    tfs_lock(&leases->monitor);
    leases->stopping = true;
    tfs_wake_all(&leases->monitor);
    tfs_unlock(&leases->monitor);
    if (leases->renewer != NULL)
        env->join(env, leases->renewer);
}

uint64_t tfs_leases_new_id(struct tfs_leases *leases)
{
    return ++leases->last_id;
}

static int by_server(const struct tfs_lease *first, const struct tfs_lease *second)
{
    return TFS_ORDER(first->server_id, second->server_id);
}

/* Sends one message for the leases that have the server of `first`, and gives the one after. */
static struct tfs_lease *tell_server(struct tfs_client *client, enum tfs_read_operation operation,
                                     struct tfs_lease *first)
{
    struct tfs_lease *end = first;
    size_t count = 0;
    for (; end != NULL && end->server_id == first->server_id; end = end->next)
        count++;
    struct tfs_buffer body = {0};
    tfs_question_encode(&body, &(struct tfs_question){.operation = operation});
    tfs_buffer_put_varint(&body, count);
    for (const struct tfs_lease *lease = first; lease != end; lease = lease->next)
        tfs_subject_encode(&body, 0, 0, lease->hold_id);
    if (!body.failed)
        tfs_router_send(client->router, first->server_id, TFS_SERVICE_READ, TFS_LANE_CONTROL,
                        tfs_buffer_slice(&body));
    tfs_buffer_destroy(&body);
    return end;
}

static void tell_servers(struct tfs_client *client, enum tfs_read_operation operation,
                         struct tfs_lease **list)
{
    DL_SORT(*list, by_server);
    for (struct tfs_lease *next = *list; next != NULL;)
        next = tell_server(client, operation, next);
}

static void renew(void *context)
{
    struct tfs_leases *leases = context;
    tfs_lock(&leases->monitor);
    while (!leases->stopping) {
        tell_servers(leases->client, TFS_READ_RENEW, &leases->remote);
        tfs_wait_until(&leases->monitor,
                       tfs_monotonic_us(leases->client->runtime) + RENEW_EVERY_US);
    }
    tfs_unlock(&leases->monitor);
}

/* Takes the lease off the list of those that are renewed. False if it was not there. */
static bool withdraw(struct tfs_leases *leases, struct tfs_lease *lease)
{
    struct tfs_reads *own = tfs_client_own_reads(leases->client, lease->server_id);
    if (own != NULL)
        tfs_reads_release(own, lease->hold_id);
    if (own != NULL || lease->server_id == 0)
        return false;
    tfs_lock(&leases->monitor);
    DL_DELETE(leases->remote, lease);
    tfs_unlock(&leases->monitor);
    return true;
}

void tfs_leases_end(struct tfs_leases *leases, struct tfs_lease *ending, size_t count)
{
    struct tfs_lease *remote = NULL;
    for (struct tfs_lease *lease = ending; lease < ending + count; lease++) {
        if (withdraw(leases, lease))
            DL_APPEND(remote, lease);
    }
    tell_servers(leases->client, TFS_READ_RELEASE, &remote);
}

int tfs_lease_place(struct tfs_leases *leases, struct tfs_lease *lease, uint64_t server_id,
                    struct tfs_error *error)
{
    struct tfs_env *env = leases->monitor.env;
    if (lease->server_id == server_id)
        return 0;
    tfs_leases_end(leases, lease, 1);
    int code = 0;
    tfs_lock(&leases->monitor);
    lease->server_id = server_id;
    if (tfs_client_own_reads(leases->client, server_id) == NULL) {
        DL_APPEND(leases->remote, lease);
        if (leases->renewer == NULL)
            code = env->spawn(env, "leases", renew, leases, &leases->renewer);
    }
    tfs_unlock(&leases->monitor);
    return code == 0 ? 0 : tfs_fail(error, code, "cannot start a thread");
}

uint64_t tfs_lease_server(struct tfs_leases *leases, const struct tfs_lease *lease)
{
    tfs_lock(&leases->monitor);
    uint64_t server_id = lease->server_id;
    tfs_unlock(&leases->monitor);
    return server_id;
}
