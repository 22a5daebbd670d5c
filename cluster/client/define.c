/* Gives a table its schema, and drops it. The catalog changes first. The servers follow it, and
 * those that are up have done so when a call returns. */
#include "cluster/client/catalog.h"
#include "cluster/client/hold.h"

#include <stdlib.h>

typedef TFS_LIST(uint64_t) server_ids;

static int add_holders(const struct tfs_table *table, server_ids *servers, struct tfs_error *error)
{
    for (size_t i = 0; table != NULL && i < table->tablet_count; i++) {
        for (size_t j = 0; j < table->placements[i].count; j++) {
            uint64_t id = table->placements[i].members[j].server_id;
            size_t at = 0;
            while (at < servers->count && servers->items[at] != id)
                at++;
            if (at == servers->count)
                TFS_TRY(TFS_PUSH(servers, id, error));
        }
    }
    return 0;
}

/* It fails only if every server answers with a failure: the others catch up by themselves. */
static int reconcile(struct tfs_client *client, const server_ids *servers, struct tfs_error *error)
{
    static const char nudge = TFS_NODE_NUDGE;
    for (size_t i = 0; i < servers->count; i++)
        tfs_router_send(client->router, servers->items[i], TFS_SERVICE_NODE, TFS_LANE_CONTROL,
                        (struct tfs_slice){&nudge, 1});
    struct tfs_buffer body = {0};
    size_t refusals = 0;
    tfs_buffer_put_u8(&body, TFS_NODE_RECONCILE);
    for (size_t i = 0; i < servers->count; i++) {
        struct tfs_request request = {TFS_SERVICE_NODE, TFS_LANE_BULK, .body = &body};
        int code = tfs_router_ask_server(client->router, servers->items[i], &request, error);
        refusals += request.answered && code != 0 && code != TFS_ELSEWHERE && code != ETIMEDOUT;
        tfs_buffer_destroy(&request.reply);
    }
    tfs_buffer_destroy(&body);
    return refusals > 0 && refusals == servers->count ? tfs_error_code(error) : 0;
}

int tfs_client_await_servers(struct tfs_client *client, const struct tfs_table *before,
                             struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    server_ids servers = {0};
    int code = add_holders(before, &servers, error);
    if (code == 0)
        code = add_holders(tfs_table_index_get(&catalog->tables, before->id), &servers, error);
    tfs_catalog_release(catalog);
    if (code == 0)
        code = reconcile(client, &servers, error);
    free(servers.items);
    return code;
}

struct change {
    struct tfs_client *client;
    const struct tfs_table *table;
    enum tfs_master_command_kind kind;
    struct tfs_table wanted;
    bool with_rows;
};

static int refuse_rows(const struct change *change, struct tfs_error *error)
{
    if (change->kind == TFS_MASTER_DROP)
        return tfs_fail(error, ENOTEMPTY, "the table has rows; rm -r drops it with them");
    return tfs_fail(error, EINVAL,
                    "the table has rows, so a CREATE cannot change it: that takes ALTER TABLE");
}

/* Changes the catalog with no writer in the table, unless its rows are to go anyway. */
static int decide(struct change *change, struct tfs_error *error)
{
    struct tfs_client *client = change->client;
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(client, change->table->id, &table, error));
    change->wanted.id = table->id;
    change->wanted.name = "";
    change->wanted.bar_count = change->with_rows ? TFS_ANY_BAR_COUNT : table->bar_count;
    bool same = table->first_version == change->table->first_version;
    tfs_table_release(table);
    if (!same)
        return tfs_fail(error, ENOENT, "the table has been given a new schema meanwhile");

    struct tfs_table_hold *hold = NULL;
    struct tfs_table_stat stat = {0};
    int code = change->with_rows ? 0 : tfs_table_hold(client, change->table, &hold, &stat, error);
    if (code == EIO) {
        error->code = change->kind == TFS_MASTER_DROP ? ENOTEMPTY : EINVAL;
        return tfs_context(error, "the table may have rows, so only rm -r drops it");
    }
    if (stat.rows > 0) {
        tfs_table_hold_end(hold, true);
        return refuse_rows(change, error);
    }
    TFS_TRY(code);
    if (change->kind == TFS_MASTER_DEFINE)
        change->wanted.first_version = TFS_MAX(change->wanted.first_version, stat.version);
    struct tfs_master_command command = {change->kind, .expected = change->table->first_version,
                                         .table = &change->wanted};
    code = tfs_client_change(client, command, NULL, error);
    tfs_table_hold_end(hold, code == ESTALE || (code == ENOSPC && !tfs_client_is_remote(client)));
    return code;
}

static int end_tablets(struct change *change, struct tfs_error *error)
{
    enum {
        MAX_TRIES = 8
    };
    int code = ESTALE;
    for (int tries = 0; code == ESTALE && tries < MAX_TRIES; tries++)
        code = decide(change, error);
    TFS_TRY(code);
    code = tfs_client_await_servers(change->client, change->table, error);
    if (code == 0 || tfs_table_is_successor(change->table))
        return code;
    return tfs_not_refused("the change was made, but the tablets have yet to follow", error);
}

int tfs_client_drop(struct tfs_client *client, const struct tfs_table *table, bool with_rows,
                    struct tfs_error *error)
{
    struct change change = {client, table, TFS_MASTER_DROP, .with_rows = with_rows};
    return end_tablets(&change, error);
}

static int count_servers(struct tfs_client *client, size_t replicas, struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    tfs_loads loads = {0};
    int code = tfs_loads_count(catalog, &loads, error);
    if (code == 0)
        code = tfs_place_new(&loads, replicas, NULL, 0, error);
    free(loads.items);
    tfs_catalog_release(catalog);
    return code;
}

/* `echo` ignores an error from close, so this is known before. Servers may be just joining. */
int tfs_client_check_replicas(struct tfs_client *client, size_t replicas, struct tfs_error *error)
{
    int code = count_servers(client, replicas, error);
    if (code != EINVAL || !tfs_client_is_remote(client))
        return code;
    int64_t until_us = tfs_monotonic_us(client->runtime) + TFS_GATHERING_US;
    tfs_lock(&client->mirror->lock);
    while (tfs_monotonic_us(client->runtime) < until_us)
        tfs_wait_until(&client->mirror->lock, until_us);
    tfs_unlock(&client->mirror->lock);
    tfs_client_refresh(client);
    return count_servers(client, replicas, error);
}

static int define(struct change *change, bool check_only, struct tfs_error *error)
{
    struct tfs_client *client = change->client;
    const struct tfs_schema *schema = change->wanted.schema;
    struct tfs_table_stat stat;
    TFS_TRY(tfs_client_stat(client, change->table, &stat, error));
    if (stat.rows > 0)
        return refuse_rows(change, error);
    if (check_only && schema != NULL && schema->settings.replicas > 1)
        return tfs_client_check_replicas(client, schema->settings.replicas, error);
    if (check_only)
        return 0;
    int64_t now_us = tfs_wall_us(client->runtime);
    change->wanted.first_version = (uint64_t)TFS_MAX(now_us, (int64_t)stat.version + 1);
    return end_tablets(change, error);
}

int tfs_client_alter(struct tfs_client *client, const struct tfs_table *table,
                     const struct tfs_schema *schema, bool check_only, struct tfs_error *error)
{
    if (table->schema != NULL && tfs_schema_equivalent(table->schema, schema))
        return 0;
    struct change change = {client, table, TFS_MASTER_DEFINE, .wanted.schema = schema};
    return define(&change, check_only, error);
}

int tfs_client_undefine(struct tfs_client *client, const struct tfs_table *table,
                        const char *key_clause, bool check_only, struct tfs_error *error)
{
    struct change change = {client, table, TFS_MASTER_DEFINE, .wanted.key_clause = key_clause};
    return define(&change, check_only, error);
}
