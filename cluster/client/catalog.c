/* Tables as the catalog knows them. Look-ups read the mirror. A mount of a cluster brings that up
 * to date when it looks for a name and when it opens a file, unless it has found the masters
 * silent. */
#include "cluster/client/catalog.h"

#include "cluster/read/protocol.h"

/* Enough to notice a silent leader, and for the others to elect one. */
#define MASTER_PATIENCE_US (2500 * TFS_MILLISECOND_US)

static int64_t patience(struct tfs_client *client)
{
    return TFS_MIN(tfs_monotonic_us(client->runtime) + MASTER_PATIENCE_US,
                   tfs_router_deadline(client->router));
}

void tfs_client_poll(void *context)
{
    struct tfs_client *client = context;
    struct tfs_error cause;
    if (tfs_mirror_fetch(client->mirror, patience(client), &cause) == 0 || cause.code == ESHUTDOWN)
        return;
    if (!atomic_exchange(&client->mirror->cut_off, true))
        tfs_log(client->runtime, TFS_LOG_WARNING,
                "going on with the tables last seen: %s; no table can be made or changed until "
                "most of the masters run",
                cause.message);
    if (cause.code == ETIMEDOUT)
        tfs_chore_poke(&client->poller);
}

bool tfs_client_is_remote(const struct tfs_client *client)
{
    return client->mirror->wire != NULL;
}

void tfs_client_refresh(struct tfs_client *client)
{
    struct tfs_error ignored;
    if (tfs_client_is_remote(client) && !client->mirror->cut_off)
        tfs_client_poll(client);
    else if (!tfs_client_is_remote(client) && client->mirror->behind)
        tfs_mirror_fetch(client->mirror, 0, &ignored);
}

int tfs_client_list(struct tfs_client *client, struct tfs_tables *out, struct tfs_error *error)
{
    tfs_client_refresh(client);
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    int code = tfs_catalog_list(catalog, out, error);
    tfs_catalog_release(catalog);
    TFS_TRY(code);
    size_t count = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (tfs_table_is_successor(out->items[i]))
            tfs_table_release(out->items[i]);
        else
            out->items[count++] = out->items[i];
    }
    out->count = count;
    return 0;
}

/* By name, or with NULL by id. */
static const struct tfs_table *look_up(struct tfs_client *client, const char *name, uint64_t id)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    const struct tfs_table *table = name != NULL ? tfs_table_index_find(&catalog->tables, name)
                                                 : tfs_table_index_get(&catalog->tables, id);
    if (table != NULL)
        tfs_table_retain(table);
    tfs_catalog_release(catalog);
    return table;
}

int tfs_client_find(struct tfs_client *client, const char *name, const struct tfs_table **out,
                    struct tfs_error *error)
{
    tfs_client_refresh(client);
    *out = name[0] != '.' ? look_up(client, name, 0) : NULL;
    return *out != NULL ? 0 : tfs_fail(error, ENOENT, "there is no table %s", name);
}

int tfs_client_get(struct tfs_client *client, uint64_t table_id, const struct tfs_table **out,
                   struct tfs_error *error)
{
    *out = look_up(client, NULL, table_id);
    return *out != NULL ? 0 : tfs_fail(error, ENOENT, "the table has been dropped");
}

int tfs_client_confirm_blank(struct tfs_client *client, uint64_t table_id, struct tfs_error *error)
{
    if (!tfs_client_is_remote(client) || client->follower_reads)
        return 0;
    if (tfs_mirror_fetch(client->mirror, 0, error) != 0)
        return tfs_context(error, "only the masters know whether the table is still empty");
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(client, table_id, &table, error));
    bool blank = table->schema == NULL;
    tfs_table_release(table);
    return blank ? 0 : tfs_refuse_as_altered(error);
}

int tfs_not_refused(const char *outcome, struct tfs_error *error)
{
    tfs_error_prefix(error, "%s", outcome);
    return error->code = ETIMEDOUT;
}

int tfs_nothing_written(int code, struct tfs_error *error)
{
    if (code != ETIMEDOUT)
        return code;
    struct tfs_error cause = *error;
    return tfs_fail(error, code, "%s; nothing was written", cause.message);
}

/* Nobody sees what becomes of a successor until it takes its table's place. */
static bool is_hidden(struct tfs_client *client, const struct tfs_master_command *command)
{
    const struct tfs_table *table = look_up(client, NULL, command->table->id);
    bool hidden = command->kind == TFS_MASTER_PREPARE_SUCCESSOR ||
                  command->kind == TFS_MASTER_CLAIM ||
                  (table != NULL && tfs_table_is_successor(table));
    tfs_table_release(table);
    return hidden;
}

int tfs_client_change(struct tfs_client *client, struct tfs_master_command command,
                      uint64_t *table_id, struct tfs_error *error)
{
    bool hidden = is_hidden(client, &command);
    bool in_doubt = false;
    if (command.token == 0)
        command.token = client->runtime->env->random(client->runtime->env) | 1;
    int code = tfs_masters_offer(client->router, &command, 0, table_id, &in_doubt, error);
    /* A refusal may come of a change that the mirror has yet to show. */
    if (code == ESTALE || code == ENOENT || code == EEXIST) {
        struct tfs_error ignored;
        tfs_mirror_fetch(client->mirror, patience(client), &ignored);
    }
    /* The change may be in the catalog, though its answer was lost. */
    if (code == ENOMEM)
        client->mirror->behind = true;
    if (in_doubt && !hidden)
        return tfs_not_refused("the change may or may not be made", error);
    TFS_TRY(code);
    code = tfs_mirror_fetch(client->mirror, 0, error);
    return code == 0 || hidden
               ? code
               : tfs_not_refused("the change was made, but cannot be shown yet", error);
}

int tfs_client_make(struct tfs_client *client, const char *name, struct tfs_ownership ownership,
                    const struct tfs_table **out, struct tfs_error *error)
{
    TFS_TRY(tfs_table_name_check(tfs_slice_of(name), error));
    struct tfs_table table = {
        .name = name, .ownership = ownership, .created_us = tfs_wall_us(client->runtime)};
    uint64_t table_id = 0;
    TFS_TRY(tfs_client_change(
        client, (struct tfs_master_command){TFS_MASTER_CREATE, .table = &table}, &table_id, error));
    return out != NULL ? tfs_client_get(client, table_id, out, error) : 0;
}

int tfs_client_rename(struct tfs_client *client, const struct tfs_table *table, const char *name,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_table_name_check(tfs_slice_of(name), error));
    struct tfs_table renamed = {.id = table->id, .name = name};
    return tfs_client_change(
        client, (struct tfs_master_command){TFS_MASTER_RENAME, .table = &renamed}, NULL, error);
}

int tfs_client_own(struct tfs_client *client, const struct tfs_table *table,
                   struct tfs_ownership change, struct tfs_error *error)
{
    struct tfs_table wanted = {.id = table->id, .name = "", .ownership = change};
    struct tfs_master_command command = {TFS_MASTER_OWN, .expected = table->ownership.user,
                                         .table = &wanted};
    return tfs_client_change(client, command, NULL, error);
}

int tfs_client_own_family(struct tfs_client *client, const struct tfs_table *table,
                          struct tfs_family_owner change, struct tfs_error *error)
{
    struct tfs_table wanted = {.id = table->id,
                               .name = "",
                               .first_version = table->first_version,
                               .family_owner_count = 1,
                               .family_owners = &change};
    struct tfs_master_command command = {
        TFS_MASTER_OWN, .expected = tfs_family_ownership(table, change.family_id).user,
        .table = &wanted};
    return tfs_client_change(client, command, NULL, error);
}

int tfs_client_order(struct tfs_client *client, enum tfs_order order, struct tfs_slice address,
                     struct tfs_error *error)
{
    return tfs_masters_order(client->router, order, address, 0, error);
}

int tfs_client_census(struct tfs_client *client, struct tfs_arena *arena, struct tfs_census *census,
                      struct tfs_error *error)
{
    if (client->mirror->cut_off)
        return tfs_fail(error, ETIMEDOUT, "no majority of the masters answers");
    if (!tfs_client_is_remote(client))
        TFS_TRY(tfs_node_beat(client->node, error));
    /* A master that has just begun to lead first waits to hear from the servers. */
    return tfs_masters_census(client->router, patience(client) + TFS_DOWN_US, arena, census, error);
}

int tfs_client_last_census(struct tfs_client *client, struct tfs_arena *arena,
                           struct tfs_census *census, struct tfs_error *error)
{
    const struct tfs_catalog *catalog = tfs_mirror_catalog(client->mirror);
    struct tfs_watch deaf = {.now_us = TFS_DOWN_US};
    int code = tfs_watch_census(&deaf, catalog, arena, census, error);
    tfs_catalog_release(catalog);
    return code;
}
