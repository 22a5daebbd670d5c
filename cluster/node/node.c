#include "cluster/commit/commit.h"
#include "cluster/node/identity.h"
#include "cluster/node/parts.h"

#include <stdlib.h>

static int claim_directory(struct tfs_node *node, struct tfs_error *error)
{
    struct tfs_env *env = node->runtime->env;
    const char *directory = node->directory.text;
    int code = tfs_file_open(env, directory, TFS_OPEN_READ, &node->claim, error);
    if (code == ENOENT) {
        TFS_TRY(tfs_directory_make(env, directory, error));
        code = tfs_file_open(env, directory, TFS_OPEN_READ, &node->claim, error);
    }
    if (code == 0)
        code = tfs_file_claim(node->claim, error);
    if (code == EWOULDBLOCK)
        return tfs_fail(error, EBUSY,
                        "%s is in use by another tabletfs process; unmount that first", directory);
    return code;
}

static bool was_dropped(void *master, uint64_t tablet_id)
{
    return tfs_master_allocated(master, tablet_id);
}

static int recover_tablets(struct tfs_node *node, struct tfs_error *error)
{
    struct tfs_tables tables = {0};
    int code = tfs_master_list(node->master, &tables, error);
    for (size_t i = 0; code == 0 && i < tables.count; i++) {
        for (size_t j = 0; code == 0 && j < tables.items[i]->tablet_count; j++)
            code = tfs_server_load(node->server, tables.items[i]->tablet_ids[j], error);
    }
    if (code == 0)
        code = tfs_server_replay(node->server, was_dropped, node->master, error);
    for (size_t i = 0; code == 0 && i < tables.count; i++)
        tfs_commit_recover(node->server, tables.items[i]->tablet_ids,
                           tables.items[i]->tablet_count);
    tfs_tables_destroy(&tables);
    return code;
}

static int locate(void *context, uint64_t group_id, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_node *node = context;
    struct tfs_replica *replica = NULL;
    (void)deadline_us;
    if (group_id != TFS_CATALOG_GROUP_ID &&
        tfs_server_find(node->server, group_id, &replica, error) == ENOENT)
        return ENOENT;
    tfs_replica_release(replica);
    return tfs_router_learn_group(node->router, group_id,
                                  &(struct tfs_members){1, {node->server->id}}, error);
}

static int start(struct tfs_node *node, const struct tfs_node_options *options,
                 struct tfs_error *error)
{
    struct tfs_runtime *runtime = node->runtime;
    const char *directory = options->directory;
    struct tfs_identity identity = {0};
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&node->directory, error, "%s", directory));
    TFS_TRY(claim_directory(node, error));
    TFS_TRY(tfs_identity_load(runtime->env, directory, &identity, error));
    struct tfs_router_options routing = {
        .runtime = runtime,
        .timeout_us = options->timeout_us != 0 ? options->timeout_us : 30 * TFS_SECOND_US,
        .server_id = identity.server_id,
        .handlers = tfs_node_services,
        .locate = locate,
        .context = node,
    };
    TFS_TRY(tfs_router_create(&routing, &node->router, error));
    TFS_TRY(tfs_path_format(&path, error, "%s/wal", directory));
    TFS_TRY(tfs_raftlog_open(runtime, path.text, identity.server_id, &node->raftlog, error));
    TFS_TRY(tfs_path_format(&path, error, "%s/catalog", directory));
    TFS_TRY(
        tfs_master_open(runtime, node->raftlog, path.text, !identity.ready, &node->master, error));
    TFS_TRY(tfs_server_open(runtime, node->raftlog, node->router, identity.server_id, directory,
                            options->flush_bytes, &node->server, error));
    if (!identity.ready) {
        identity.ready = true;
        TFS_TRY(tfs_identity_save(runtime->env, directory, &identity, error));
    }
    TFS_TRY(recover_tablets(node, error));
    return options->manual_upkeep ? 0 : tfs_scheduler_start(node->server->scheduler, error);
}

int tfs_node_open(struct tfs_runtime *runtime, const struct tfs_node_options *options,
                  struct tfs_node **out, struct tfs_error *error)
{
    struct tfs_node *node = calloc(1, sizeof *node);
    if (node == NULL)
        return tfs_no_memory(error);
    node->runtime = runtime;
    int code = start(node, options, error);
    if (code == 0)
        *out = node;
    else
        tfs_node_destroy(node);
    return code;
}

void tfs_node_destroy(struct tfs_node *node)
{
    if (node == NULL)
        return;
    if (node->router != NULL)
        tfs_router_stop(node->router);
    tfs_server_destroy(node->server);
    tfs_master_destroy(node->master);
    tfs_raftlog_destroy(node->raftlog);
    tfs_router_destroy(node->router);
    tfs_file_close(node->claim);
    free(node);
}
