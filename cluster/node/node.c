#include "cluster/node/parts.h"
#include "meta/spans.h"

#include "cluster/node/check.h"
#include "meta/archive.h"

#include <stdlib.h>

#define USUAL_TIMEOUT_US (30 * TFS_SECOND_US)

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
                        "%s is in use by another tabletfs process; unmount that first, or stop "
                        "its server",
                        directory);
    return code;
}

int tfs_node_set_identity(struct tfs_node *node, const struct tfs_identity *identity,
                          struct tfs_error *error)
{
    struct tfs_identity copy = *identity;
    copy.cluster = (struct tfs_cluster){0};
    TFS_TRY(tfs_identity_save(node->runtime->env, node->directory.text, identity, error));
    TFS_TRY(tfs_cluster_copy(&copy.cluster, &identity->cluster, error));
    tfs_lock(&node->lock);
    tfs_cluster_destroy(&node->identity.cluster);
    node->identity = copy;
    tfs_unlock(&node->lock);
    return 0;
}

int tfs_node_open_master(struct tfs_node *node, struct tfs_error *error)
{
    struct tfs_identity identity = node->identity;
    struct tfs_steward *steward = &node->steward;
    if (!identity.has_catalog && tfs_placement_find(&identity.cluster.masters, node->id) == NULL)
        return 0;
    if (!node->is_master) {
        struct tfs_path path;
        steward->runtime = node->runtime;
        steward->server_id = node->id;
        steward->cluster_id = identity.cluster_id;
        steward->alone = node->wire == NULL;
        tfs_steward_init(steward, node->dead_after_us);
        TFS_TRY(tfs_cluster_copy(&steward->founders, &identity.cluster, error));
        TFS_TRY(tfs_path_format(&path, error, "%s/catalog", node->directory.text));
        TFS_TRY(tfs_master_open(node->runtime, node->raftlog, identity.founders, path.text,
                                !identity.has_catalog, &steward->master, error));
        node->is_master = true;
    }
    if (identity.has_catalog)
        return 0;
    if (identity.founders.count > 1 && identity.founders.ids[0] == node->id)
        tfs_group_stand(tfs_master_group(steward->master));
    identity.has_catalog = true;
    return tfs_node_set_identity(node, &identity, error);
}

/* A former master that is added again may come to lead before its mirror has heard of that. */
static int learn_from_own_catalog(struct tfs_node *node, struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_master_catalog(node->steward.master);
    int code = catalog->cluster.revision == 0
                   ? 0
                   : tfs_mirror_teach(&node->mirror, &catalog->cluster, error);
    tfs_catalog_release(catalog);
    return code;
}

/* With no other server, nothing else would make a replica that a full disk kept from being made. */
static int locate(void *context, uint64_t group_id, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_node *node = context;
    if (group_id == TFS_CATALOG_GROUP_ID && node->is_master)
        TFS_TRY(learn_from_own_catalog(node, error));
    TFS_TRY(tfs_mirror_locate(&node->mirror, group_id, deadline_us, error));
    if (node->wire == NULL && node->is_open && tfs_node_reconcile(node, deadline_us, error) != 0) {
        error->code = ENOENT;
        return tfs_context(error, "the table's tablets have not been made");
    }
    return 0;
}

static int open_network(struct tfs_node *node, const struct tfs_node_options *options,
                        struct tfs_error *error)
{
    struct tfs_router_options routing = {
        .runtime = node->runtime,
        .timeout_us = options->timeout_us != 0 ? options->timeout_us : USUAL_TIMEOUT_US,
        .server_id = node->id,
        .handlers = tfs_node_services,
        .locate = locate,
        .context = node,
    };
    TFS_TRY(tfs_router_create(&routing, &node->router, error));
    node->mirror.runtime = node->runtime;
    node->mirror.router = node->router;
    TFS_TRY(tfs_mirror_init(&node->mirror, error));
    if (options->listen != NULL)
        TFS_TRY(tfs_node_listen(node, options, error));
    TFS_TRY(tfs_node_form(node, options, error));
    node->mirror.cluster_id = node->identity.cluster_id;
    if (node->wire != NULL)
        tfs_wire_set_cluster(node->wire, node->identity.cluster_id);
    return tfs_mirror_teach(&node->mirror, &node->identity.cluster, error);
}

/* The identity may be a moment behind the catalog, so the catalog has the last word. */
static int read_own_catalog(struct tfs_node *node, struct tfs_error *error)
{
    TFS_TRY(tfs_mirror_fetch(&node->mirror, 0, error));
    const struct tfs_catalog *catalog = tfs_mirror_catalog(&node->mirror);
    int code = catalog->cluster.servers.count == 1
                   ? tfs_node_load_known(node, error)
                   : tfs_node_refuse_alone(node, &catalog->cluster, error);
    tfs_catalog_release(catalog);
    return code;
}

static int recover_alone(struct tfs_node *node, struct tfs_error *error)
{
    struct tfs_error cause;
    if (tfs_node_reconcile(node, 0, &cause) != 0 && cause.code != ENOSPC) {
        *error = cause;
        return tfs_error_code(error);
    }
    return 0;
}

/* The version of the table's last ALTER if that had this hold and kept the tablet, or else 0. No
 * later ALTER can come while a tablet is held. */
static uint64_t altered_at(struct tfs_node *node, uint64_t table_id, uint64_t tablet_id,
                           struct tfs_batch_id hold)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(&node->mirror);
    const struct tfs_table *table = tfs_table_index_get(&catalog->tables, table_id);
    bool made = table != NULL && tfs_table_has_tablet(table, tablet_id) &&
                table->schema->past.made_by == tfs_batch_token(hold);
    uint64_t version = made ? table->schema->past.since : 0;
    tfs_catalog_release(catalog);
    return version;
}

static int bar(void *context, uint64_t table_id, uint64_t tablet_id, struct tfs_batch_id hold,
               uint64_t *version, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_node *node = context;
    if ((*version = altered_at(node, table_id, tablet_id, hold)) != 0)
        return 0;
    TFS_TRY(tfs_masters_bar(node->router, table_id, tablet_id, deadline_us, error));
    TFS_TRY(tfs_mirror_fetch(&node->mirror, deadline_us, error));
    *version = altered_at(node, table_id, tablet_id, hold);
    return 0;
}

/* Before any thread of its own runs, since a child process takes their locks as they are. */
static int probe_catalog(struct tfs_node *node, struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/catalog", node->directory.text));
    return tfs_archive_probe(node->runtime->env, path.text, error);
}

/* What all the replicas share. */
static int open_shared(struct tfs_node *node, const struct tfs_node_options *options,
                       struct tfs_error *error)
{
    struct tfs_path path;
    if (node->wire != NULL)
        TFS_TRY(tfs_node_check_has_log(node->runtime->env, options->directory,
                                       node->identity.has_catalog, error));
    TFS_TRY(tfs_path_format(&path, error, "%s/wal", options->directory));
    TFS_TRY(tfs_raftlog_open(node->runtime, path.text, node->id, &node->raftlog, error));
    if (node->wire != NULL)
        TFS_TRY(tfs_raftlog_connect(node->raftlog, &node->transport, error));
    TFS_TRY(tfs_node_open_master(node, error));
    return tfs_server_open(node->runtime, node->raftlog, node->router, node->id, options->directory,
                           options->flush_bytes, &node->server, error);
}

static int open_storage(struct tfs_node *node, const struct tfs_node_options *options,
                        struct tfs_error *error)
{
    node->server->warden.mend_node = tfs_node_mend;
    node->server->warden.node = node;
    TFS_TRY(tfs_reads_create(node->server, &node->reads, error));
    if (node->wire == NULL)
        TFS_TRY(read_own_catalog(node, error));
    TFS_TRY(tfs_server_replay(node->server, error));
    struct tfs_writes_options writing = {node->server, bar, node, TFS_CATALOG_GROUP_ID,
                                         options->manual_upkeep};
    TFS_TRY(tfs_writes_create(&writing, &node->writes, error));
    if (node->wire == NULL)
        TFS_TRY(recover_alone(node, error));
    return tfs_writes_start(node->writes, node->wire == NULL, error);
}

static int start(struct tfs_node *node, const struct tfs_node_options *options,
                 struct tfs_error *error)
{
    TFS_TRY(tfs_path_format(&node->directory, error, "%s", options->directory));
    TFS_TRY(claim_directory(node, error));
    TFS_TRY(tfs_identity_load(node->runtime->env, options->directory, &node->identity, error));
    node->id = node->identity.server_id;
    struct tfs_error cause;
    if (tfs_identity_mend(node->runtime, options->directory, &node->identity, &cause) != 0)
        tfs_log(node->runtime, TFS_LOG_WARNING,
                "cannot mend the server's identity, and a scrub will retry: %s; check the disk and "
                "its free space",
                cause.message);
    bool probes = options->probe_catalog && node->identity.has_catalog;
    int code = probes ? probe_catalog(node, &cause) : 0;
    TFS_TRY(open_network(node, options, error));
    if (code == 0)
        code = open_shared(node, options, &cause);
    if (code != 0)
        *error = cause;
    if (code == EIO && node->wire != NULL && node->identity.cluster.servers.count > 1)
        return tfs_node_disown(node, options, error);
    TFS_TRY(code);
    TFS_TRY(open_storage(node, options, error));
    if (!options->manual_upkeep)
        TFS_TRY(tfs_scheduler_start(node->server->scheduler, error));
    if (options->scrub_every_us != 0)
        TFS_TRY(tfs_warden_start(node->server, options->scrub_every_us, error));
    node->is_open = true;
    if (node->wire == NULL && options->manual_upkeep)
        tfs_node_tend_splits(node);
    else
        TFS_TRY(tfs_chore_start(&node->splitter, TFS_BEAT_US, tfs_node_tend_splits, error));
    return node->wire != NULL ? tfs_node_start_chores(node, error) : 0;
}

static int try_open(struct tfs_runtime *runtime, const struct tfs_node_options *options,
                    struct tfs_node **out, bool *disowned, struct tfs_error *error)
{
    struct tfs_node *node = calloc(1, sizeof *node);
    if (node == NULL)
        return tfs_no_memory(error);
    node->runtime = runtime;
    node->dead_after_us = options->dead_after_us;
    node->split_bytes = options->split_bytes;
    tfs_monitor_init(&node->pulse.lock, runtime->env);
    tfs_monitor_init(&node->reconciling, runtime->env);
    tfs_monitor_init(&node->lock, runtime->env);
    tfs_chore_init(&node->ticker, runtime->env, "ticker", node);
    tfs_chore_init(&node->beater, runtime->env, "beater", node);
    tfs_chore_init(&node->keeper, runtime->env, "keeper", node);
    tfs_chore_init(&node->splitter, runtime->env, "splitter", node);
    tfs_chore_init(&node->prover, runtime->env, "prover", node);
    tfs_chore_init(&node->clearer, runtime->env, "clearer", node);
    int code = start(node, options, error);
    *disowned = node->disowned;
    if (code == 0)
        *out = node;
    else
        tfs_node_destroy(node);
    return code;
}

int tfs_node_open(struct tfs_runtime *runtime, const struct tfs_node_options *options,
                  struct tfs_node **out, struct tfs_error *error)
{
    bool disowned = false;
    int code = try_open(runtime, options, out, &disowned, error);
    return disowned ? try_open(runtime, options, out, &disowned, error) : code;
}

void tfs_node_destroy(struct tfs_node *node)
{
    if (node == NULL)
        return;
    if (node->router != NULL)
        tfs_router_stop(node->router);
    if (node->wire != NULL)
        tfs_wire_stop(node->wire);
    tfs_chore_stop(&node->beater);
    tfs_chore_stop(&node->keeper);
    tfs_chore_stop(&node->splitter);
    tfs_chore_stop(&node->prover);
    tfs_chore_stop(&node->clearer);
    tfs_reads_destroy(node->reads);
    tfs_writes_destroy(node->writes);
    tfs_server_destroy(node->server);
    tfs_steward_destroy(&node->steward);
    /* Until now a proposer may have waited for a tick to end its term. */
    tfs_chore_stop(&node->ticker);
    tfs_raftlog_destroy(node->raftlog);
    tfs_catalog_release(node->matched);
    tfs_mirror_destroy(&node->mirror);
    tfs_router_destroy(node->router);
    tfs_wire_destroy(node->wire);
    tfs_file_close(node->claim);
    tfs_cluster_destroy(&node->identity.cluster);
    free(node->pulse.reports.items);
    free(node->moved.items);
    free(node);
}
