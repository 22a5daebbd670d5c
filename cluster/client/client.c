/* Tables as the catalog knows them. */
#include "cluster/client/route.h"

#include <stdlib.h>

int tfs_client_create(struct tfs_node *node, struct tfs_client **out, struct tfs_error *error)
{
    struct tfs_client *client = calloc(1, sizeof *client);
    if (client == NULL)
        return tfs_no_memory(error);
    client->runtime = node->runtime;
    client->router = node->router;
    client->node = node;
    client->nonce = node->runtime->env->random(node->runtime->env);
    *out = client;
    return 0;
}

void tfs_client_destroy(struct tfs_client *client)
{
    free(client);
}

struct tfs_runtime *tfs_client_runtime(struct tfs_client *client)
{
    return client->runtime;
}

int tfs_client_space(struct tfs_client *client, struct tfs_space *space, struct tfs_error *error)
{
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

int tfs_client_list(struct tfs_client *client, struct tfs_tables *out, struct tfs_error *error)
{
    return tfs_master_list(client->node->master, out, error);
}

int tfs_client_find(struct tfs_client *client, const char *name, const struct tfs_table **out,
                    struct tfs_error *error)
{
    *out = tfs_master_find(client->node->master, name);
    return *out != NULL ? 0 : tfs_fail(error, ENOENT, "there is no table %s", name);
}

int tfs_client_get(struct tfs_client *client, uint64_t table_id, const struct tfs_table **out,
                   struct tfs_error *error)
{
    *out = tfs_master_get(client->node->master, table_id);
    return *out != NULL ? 0 : tfs_fail(error, ENOENT, "the table has been dropped");
}

int tfs_client_make(struct tfs_client *client, const char *name, struct tfs_ownership ownership,
                    const struct tfs_table **out, struct tfs_error *error)
{
    return tfs_master_create(client->node->master, name, ownership, out, error);
}

int tfs_client_rename(struct tfs_client *client, const struct tfs_table *table, const char *name,
                      struct tfs_error *error)
{
    return tfs_master_rename(client->node->master, table->id, name, error);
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
