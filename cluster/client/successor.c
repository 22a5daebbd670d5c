#include "cluster/client/successor.h"

#include "cluster/client/catalog.h"
#include "meta/spans.h"

int tfs_successor_define(struct tfs_successor *successor, const struct tfs_schema *schema,
                         struct tfs_error *error)
{
    struct tfs_client *client = successor->client;
    const struct tfs_table *bare = NULL;
    TFS_TRY(tfs_client_get(client, successor->id, &bare, error));
    int code = tfs_client_alter(client, bare, schema, false, error);
    tfs_table_release(bare);
    TFS_TRY(code);
    TFS_TRY(tfs_client_get(client, successor->id, &successor->table, error));
    struct tfs_write_request request = {.command.batch_id = tfs_client_next_batch(client)};
    TFS_TRY(tfs_shares_init(&successor->lease, client, successor->table, &request, error));
    tfs_shares_choose(&successor->lease, true);
    return tfs_shares_keep(&successor->lease, error);
}

/* The masters refuse a repeat once they have lost the first try's receipt. But tablets keep their
 * ids, so the table itself shows whose place it has taken. */
int tfs_successor_succeed(struct tfs_successor *successor, const struct tfs_table *wanted,
                          struct tfs_error *error)
{
    struct tfs_client *client = successor->client;
    if (successor->token == 0)
        successor->token = client->runtime->env->random(client->runtime->env) | 1;
    struct tfs_master_command command = {TFS_MASTER_SUCCEED, .token = successor->token,
                                         .expected = successor->id, .table = wanted};
    int code = tfs_client_change(client, command, NULL, error);
    if (code != ESTALE)
        return code;
    struct tfs_error later;
    if (tfs_mirror_fetch(client->mirror, 0, &later) != 0) {
        *error = later;
        return tfs_not_refused("the change may or may not be made", error);
    }
    const struct tfs_table *table = NULL;
    bool made = tfs_client_get(client, wanted->id, &table, &later) == 0 &&
                tfs_table_has_tablet(table, successor->table->tablet_ids[0]);
    tfs_table_release(table);
    return made ? 0 : code;
}

void tfs_successor_end(struct tfs_successor *successor, bool drop)
{
    struct tfs_client *client = successor->client;
    const struct tfs_table *left = NULL;
    struct tfs_error ignored;
    if (successor->lease.table != NULL)
        tfs_shares_destroy(&successor->lease);
    /* With no master there is no point in waiting: the servers drop what is abandoned. */
    if (drop && !client->mirror->cut_off &&
        tfs_client_get(client, successor->id, &left, &ignored) == 0)
        tfs_client_drop(client, left, true, &ignored);
    tfs_table_release(left);
    tfs_table_release(successor->table);
    *successor = (struct tfs_successor){.client = client};
}

uint64_t tfs_successor_of(struct tfs_client *client, uint64_t table_id)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    const struct tfs_table *successor =
        tfs_table_index_find(&catalog->tables, tfs_successor_name(table_id).text);
    uint64_t id = successor != NULL ? successor->id : 0;
    tfs_catalog_release(catalog);
    return id;
}

void tfs_client_drop_successors(struct tfs_client *client)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    struct tfs_error ignored;
    for (size_t i = 0; i < catalog->tables.by_id.count; i++) {
        if (tfs_table_is_successor(catalog->tables.by_id.items[i]))
            tfs_client_drop(client, catalog->tables.by_id.items[i], true, &ignored);
    }
    tfs_catalog_release(catalog);
}
