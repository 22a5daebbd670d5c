#include "cluster/client/connect.h"

#include <stdlib.h>

static struct tfs_client *allocate(struct tfs_runtime *runtime)
{
    struct tfs_client *client = calloc(1, sizeof *client);
    if (client == NULL)
        return NULL;
    client->runtime = runtime;
    client->nonce = runtime->env->random(runtime->env);
    tfs_chore_init(&client->poller, runtime->env, "poller", client);
    return client;
}

/* Gives the client, unless `code` is a failure. */
static int finish(struct tfs_client *client, int code, struct tfs_client **out)
{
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
    return finish(client, 0, out);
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
    return finish(client, code, out);
}

void tfs_client_destroy(struct tfs_client *client)
{
    if (client == NULL)
        return;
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

int tfs_client_route(struct tfs_client *client, const struct tfs_table *table, size_t partition,
                     struct tfs_replica **out, struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL, "the table has no schema yet: write one to schema.sql");
    return tfs_server_find(client->node->server, table->tablet_ids[partition], out, error);
}

int tfs_client_stat(struct tfs_client *client, const struct tfs_table *table,
                    struct tfs_table_stat *stat, struct tfs_error *error)
{
    *stat = (struct tfs_table_stat){0};
    for (size_t i = 0; i < table->tablet_count; i++) {
        struct tfs_replica *replica = NULL;
        TFS_TRY(tfs_client_route(client, table, i, &replica, error));
        struct tfs_tablet_stat tablet = tfs_tablet_stat(replica->tablet);
        tfs_replica_release(replica);
        stat->version = TFS_MAX(stat->version, tablet.version);
        stat->rows += tablet.rows;
        stat->stored_bytes += tablet.stored_bytes + tablet.active_bytes + tablet.frozen_bytes;
    }
    return 0;
}

int tfs_client_upkeep(struct tfs_client *client, const struct tfs_table *table,
                      enum tfs_upkeep upkeep, struct tfs_error *error)
{
    struct tfs_scheduler *scheduler = client->node->server->scheduler;
    for (size_t i = 0; i < table->tablet_count; i++) {
        struct tfs_replica *replica = NULL;
        TFS_TRY(tfs_client_route(client, table, i, &replica, error));
        int code = tfs_scheduler_run(scheduler, replica, upkeep == TFS_UPKEEP_COMPACT, error);
        tfs_replica_release(replica);
        TFS_TRY(code);
    }
    return tfs_scheduler_sweep(scheduler, error);
}
