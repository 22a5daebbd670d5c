/* Gives a table its schema, and drops it. A tablet is made before the catalog names it, and erased
 * after the catalog stops, so a crash between the two leaves only a stray for the next start. */
#include "cluster/client/route.h"

struct change {
    struct tfs_master *master;
    const struct tfs_table *table;
    const struct tfs_schema *schema;
    uint64_t tablet_id; /* the new one */
    bool with_rows;
};

/* Runs `decide` with no writer in the table, and erases its tablet if that succeeds. */
static int end_tablet(struct tfs_client *client, struct change *change,
                      int (*decide)(void *, const struct tfs_tablet_stat *, struct tfs_error *),
                      struct tfs_error *error)
{
    struct tfs_server *server = client->node->server;
    const struct tfs_table *table = change->table;
    int code = table->schema == NULL
                   ? decide(change, &(struct tfs_tablet_stat){0}, error)
                   : tfs_server_drop(server, table->tablet_ids[0], decide, change, error);
    if (code == ESTALE)
        return tfs_fail(error, ENOENT, "the table has been given a new schema meanwhile");
    TFS_TRY(code);
    struct tfs_error cause;
    if (tfs_scheduler_sweep(server->scheduler, &cause) != 0)
        tfs_log(server->home.runtime, TFS_LOG_WARNING, "cannot give space back: %s", cause.message);
    return 0;
}

static int decide_drop(void *context, const struct tfs_tablet_stat *stat, struct tfs_error *error)
{
    const struct change *change = context;
    if (!change->with_rows && (stat == NULL || stat->rows > 0))
        return tfs_fail(error, ENOTEMPTY, "the table has rows; rm -r drops it with them");
    return tfs_master_drop(change->master, change->table, error);
}

int tfs_client_drop(struct tfs_client *client, const struct tfs_table *table, bool with_rows,
                    struct tfs_error *error)
{
    struct change change = {.master = client->node->master, .table = table, .with_rows = with_rows};
    return end_tablet(client, &change, decide_drop, error);
}

static int refuse_create(struct tfs_error *error)
{
    return tfs_fail(error, EINVAL,
                    "the table has rows, so a CREATE cannot change it: that takes ALTER TABLE");
}

static int decide_define(void *context, const struct tfs_tablet_stat *stat, struct tfs_error *error)
{
    const struct change *change = context;
    if (stat == NULL || stat->rows > 0)
        return refuse_create(error);
    return tfs_master_define(change->master, change->table, change->schema, &change->tablet_id, 1,
                             error);
}

static int agree(void *context, const struct tfs_tablet_stat *stat, struct tfs_error *error)
{
    (void)context, (void)stat, (void)error;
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
    TFS_TRY(tfs_master_allocate_ids(change.master, 1, &change.tablet_id, error));
    TFS_TRY(tfs_server_add(server, change.tablet_id, table->id, schema, stat.version, error));
    int code = end_tablet(client, &change, decide_define, error);
    /* After EIO the catalog's log may name the new tablet. */
    struct tfs_error ignored;
    if (code != 0 && code != EIO)
        tfs_server_drop(server, change.tablet_id, agree, NULL, &ignored);
    return code;
}
