#include "cluster/client/catalog.h"
#include "cluster/client/connect.h"
#include "cluster/client/doubts.h"
#include "cluster/client/keeper.h"

#include <stdlib.h>

static struct tfs_client *allocate(struct tfs_runtime *runtime)
{
    struct tfs_client *client = calloc(1, sizeof *client);
    if (client == NULL)
        return NULL;
    client->runtime = runtime;
    client->nonce = runtime->env->random(runtime->env);
    tfs_chore_init(&client->poller, runtime->env, "poller", client);
    tfs_leases_init(&client->leases, client);
    return client;
}

/* Gives the client, unless `code` is a failure. */
static int finish(struct tfs_client *client, int code, struct tfs_client **out,
                  struct tfs_error *error)
{
    if (code == 0)
        code = tfs_keeper_create(client, &client->keeper, error);
    if (code == 0)
        code = tfs_doubts_create(client, &client->doubts, error);
    if (code == 0)
        *out = client;
    else
        tfs_client_destroy(client);
    return code;
}

int tfs_client_create(struct tfs_node *node, struct tfs_client **out, struct tfs_error *error)
{
    struct tfs_client *client = allocate(node->runtime);
    if (client == NULL)
        return tfs_no_memory(error);
    client->node = node;
    client->router = node->router;
    client->mirror = &node->mirror;
    TFS_TRY(finish(client, 0, out, error));
    tfs_client_drop_successors(client);
    return 0;
}

int tfs_client_connect(struct tfs_runtime *runtime, const struct tfs_client_options *options,
                       struct tfs_client **out, struct tfs_error *error)
{
    struct tfs_client *client = allocate(runtime);
    if (client == NULL)
        return tfs_no_memory(error);
    client->follower_reads = options->follower_reads;
    client->mirror = calloc(1, sizeof *client->mirror);
    int code =
        client->mirror != NULL ? tfs_client_reach(client, options, error) : tfs_no_memory(error);
    return finish(client, code, out, error);
}

void tfs_client_destroy(struct tfs_client *client)
{
    if (client == NULL)
        return;
    tfs_leases_destroy(&client->leases);
    if (client->node == NULL && client->router != NULL)
        tfs_router_stop(client->router);
    tfs_doubts_destroy(client->doubts);
    tfs_keeper_destroy(client->keeper);
    if (client->node == NULL && client->mirror != NULL) {
        tfs_client_leave(client);
        free(client->mirror);
    }
    free(client);
}

struct tfs_runtime *tfs_client_runtime(struct tfs_client *client)
{
    return client->runtime;
}

int tfs_client_space(struct tfs_client *client, struct tfs_space *space, struct tfs_error *error)
{
    if (tfs_client_is_remote(client)) {
        *space = tfs_mirror_space(client->mirror);
        return 0;
    }
    struct tfs_env *env = client->node->runtime->env;
    const char *directory = client->node->directory.text;
    int code = env->space(env, directory, space);
    if (code != 0)
        return tfs_fail(error, code, "cannot measure %s: %s", directory, strerrordesc_np(code));
    return 0;
}
