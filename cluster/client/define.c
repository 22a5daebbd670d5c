/* Gives a table its schema, and drops it. A tablet is made before the catalog names it, and erased
 * after the catalog stops, so a crash between the two leaves only a stray for the next start. */
#include "cluster/client/route.h"
#include "column/partition.h"

#include <stdlib.h>

struct change {
    struct tfs_master *master;
    const struct tfs_table *table;
    const struct tfs_schema *schema;
    uint64_t *tablet_ids; /* the new ones */
    size_t tablet_count;
    bool with_rows;
};

/* Runs `decide` with no writer in the table, and erases its tablets if that succeeds. */
static int end_tablets(struct tfs_client *client, struct change *change, tfs_drop_decider *decide,
                       struct tfs_error *error)
{
    struct tfs_server *server = client->node->server;
    const struct tfs_table *table = change->table;
    int code =
        tfs_server_drop(server, table->tablet_ids, table->tablet_count, decide, change, error);
    if (code == ESTALE)
        return tfs_fail(error, ENOENT, "the table has been given a new schema meanwhile");
    TFS_TRY(code);
    struct tfs_error cause;
    if (tfs_scheduler_sweep(server->scheduler, &cause) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING, "cannot give space back: %s", cause.message);
    return 0;
}

static int decide_drop(void *context, struct tfs_holdings holdings, struct tfs_error *error)
{
    const struct change *change = context;
    if (!change->with_rows && (holdings.damaged || holdings.rows > 0))
        return tfs_fail(error, ENOTEMPTY, "the table has rows; rm -r drops it with them");
    return tfs_master_drop(change->master, change->table, error);
}

int tfs_client_drop(struct tfs_client *client, const struct tfs_table *table, bool with_rows,
                    struct tfs_error *error)
{
    struct change change = {.master = client->node->master, .table = table, .with_rows = with_rows};
    return end_tablets(client, &change, decide_drop, error);
}

static int refuse_create(struct tfs_error *error)
{
    return tfs_fail(error, EINVAL,
                    "the table has rows, so a CREATE cannot change it: that takes ALTER TABLE");
}

static int decide_define(void *context, struct tfs_holdings holdings, struct tfs_error *error)
{
    const struct change *change = context;
    if (holdings.damaged || holdings.rows > 0)
        return refuse_create(error);
    return tfs_master_define(change->master, change->table, change->schema, change->tablet_ids,
                             change->tablet_count, error);
}

/* `tablet_count` says how many were made, even on failure. */
static int make_tablets(struct tfs_server *server, struct change *change, uint64_t after_version,
                        struct tfs_error *error)
{
    size_t count = tfs_partition_count(change->schema);
    int64_t now_us = tfs_wall_us(server->home.runtime);
    uint64_t version = (uint64_t)TFS_MAX(now_us, (int64_t)after_version + 1);
    uint64_t first_id = 0;
    change->tablet_ids = calloc(count, sizeof *change->tablet_ids);
    if (change->tablet_ids == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_master_allocate_ids(change->master, count, &first_id, error));
    for (uint64_t id = first_id; id < first_id + count; id++) {
        TFS_TRY(tfs_server_add(server, id, change->table->id, change->schema, version, error));
        change->tablet_ids[change->tablet_count++] = id;
    }
    return 0;
}

int tfs_client_alter(struct tfs_client *client, const struct tfs_table *table,
                     const struct tfs_schema *schema, bool check_only, struct tfs_error *error)
{
    if (table->schema != NULL && tfs_schema_equivalent(table->schema, schema))
        return 0;
    struct tfs_table_stat stat;
    TFS_TRY(tfs_client_stat(client, table, &stat, error));
    if (stat.rows > 0)
        return refuse_create(error);
    if (check_only)
        return 0;

    struct tfs_server *server = client->node->server;
    struct change change = {.master = client->node->master, .table = table, .schema = schema};
    int code = make_tablets(server, &change, stat.version, error);
    if (code == 0)
        code = end_tablets(client, &change, decide_define, error);
    /* After EIO the catalog's log may name the new tablets. */
    struct tfs_error ignored;
    if (code != 0 && code != EIO)
        tfs_server_drop(server, change.tablet_ids, change.tablet_count, NULL, NULL, &ignored);
    free(change.tablet_ids);
    return code;
}
