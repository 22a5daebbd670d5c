/* ADD PRIMARY KEY. The rows are copied to a successor, which catches up with the writers in rounds.
 * The table is held for the last round only, and one change of the catalog then gives it the
 * successor's tablets. */
#include "cluster/client/catalog.h"
#include "cluster/client/hold.h"
#include "cluster/client/rekey.h"
#include "column/alter.h"

enum {
    MAX_ROUNDS = 16,
    FEW_LINES = 1000 /* so the next round should be about as quick as a commit */
};

static int make_successor(struct tfs_rekey *rekey, const struct tfs_schema *schema,
                          struct tfs_error *error)
{
    struct tfs_table table = {.id = rekey->table->id, .name = ""};
    struct tfs_master_command command = {TFS_MASTER_PREPARE_SUCCESSOR, .table = &table};
    TFS_TRY(tfs_client_change(rekey->client, command, &rekey->successor.id, error));
    return tfs_successor_define(&rekey->successor, schema, error);
}

static int copy(struct tfs_rekey *rekey, const struct tfs_schema *schema, struct tfs_error *error)
{
    /* A table that cannot be read gets no successor. */
    struct tfs_snapshot *snapshot = NULL;
    TFS_TRY(tfs_client_snapshot_held(rekey->client, rekey->table, TFS_LATEST, 0, &snapshot, error));
    int code = make_successor(rekey, schema, error);
    if (code == 0)
        code = tfs_rekey_advance(rekey, tfs_snapshot_version(snapshot), error);
    tfs_snapshot_destroy(snapshot);
    return code;
}

/* Rounds that do not get shorter mean that the writers are as fast as the copy. */
static int catch_up(struct tfs_rekey *rekey, struct tfs_error *error)
{
    uint64_t before = UINT64_MAX;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        TFS_TRY(tfs_rekey_advance(rekey, TFS_LATEST, error));
        if (rekey->lines <= FEW_LINES || rekey->lines >= before)
            break;
        before = rekey->lines;
    }
    return 0;
}

static int last_round(void *context, uint64_t version, struct tfs_error *error)
{
    return tfs_rekey_advance(context, version, error);
}

static int succeed(struct tfs_rekey *rekey, const struct tfs_schema *schema,
                   struct tfs_error *error)
{
    const struct tfs_table *table = rekey->table;
    struct tfs_table wanted = {.id = table->id, .name = "", .bar_count = table->bar_count};
    struct tfs_schema draft = tfs_schema_draft(schema);
    draft.past.oldest = rekey->version;
    draft.past.made_by = table->first_version;
    TFS_TRY(tfs_schema_assemble(&draft, &wanted.schema, error));
    int code = tfs_successor_succeed(&rekey->successor, &wanted, error);
    tfs_schema_release(wanted.schema);
    return code;
}

static int replace_tablets(struct tfs_rekey *rekey, const struct tfs_schema *schema,
                           struct tfs_error *error)
{
    struct tfs_table_hold *hold = NULL;
    struct tfs_table_stat stat;
    struct tfs_hold_terms terms = {.inspect = last_round, .context = rekey};
    TFS_TRY(copy(rekey, schema, error));
    TFS_TRY(catch_up(rekey, error));
    TFS_TRY(tfs_table_hold_on(rekey->client, rekey->table, terms, &hold, &stat, error));
    int code = succeed(rekey, schema, error);
    tfs_table_hold_end(hold,
                       code == ESTALE || (code == ENOSPC && !tfs_client_is_remote(rekey->client)));
    TFS_TRY(code);
    tfs_snapshot_destroy(rekey->copied);
    rekey->copied = NULL;
    struct tfs_error unheard;
    tfs_client_await_servers(rekey->client, rekey->table, &unheard);
    return 0;
}

/* Copies the key's columns alone, once. */
static int try_key(struct tfs_rekey *rekey, const struct tfs_schema *schema,
                   struct tfs_error *error)
{
    uint32_t key[TFS_MAX_COLUMNS];
    for (size_t i = 0; i < schema->key_count; i++)
        key[i] = schema->columns[schema->key[i]].id;
    const struct tfs_schema *narrow = tfs_schema_retain(rekey->table->schema);
    int code = tfs_alter_add_key(&narrow, key, schema->key_count, true, error);
    if (code == 0)
        code = copy(rekey, narrow, error);
    tfs_schema_release(narrow);
    return code;
}

/* Two that each tried again would take the successor's place from one another for ever. */
static bool was_displaced(const struct tfs_rekey *rekey)
{
    tfs_client_refresh(rekey->client);
    uint64_t rival_id = tfs_successor_of(rekey->client, rekey->table->id);
    return rival_id != 0 && rekey->successor.id != 0 && rival_id != rekey->successor.id;
}

int tfs_client_add_key(struct tfs_client *client, const struct tfs_table *table,
                       const struct tfs_schema *schema, bool check_only, struct tfs_error *error)
{
    struct tfs_rekey rekey = {.client = client, .table = table, .successor.client = client};
    int code = check_only ? try_key(&rekey, schema, error) : replace_tablets(&rekey, schema, error);
    if ((code == ENOENT || code == ESTALE) && was_displaced(&rekey))
        code = tfs_fail(error, EBUSY,
                        "a later ADD PRIMARY KEY on the table has taken this one's place");
    tfs_snapshot_destroy(rekey.copied);
    tfs_successor_end(&rekey.successor, true);
    return code;
}
