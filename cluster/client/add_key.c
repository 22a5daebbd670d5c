/* ADD PRIMARY KEY. The rows are copied to a successor while the table is held, and one change of
 * the catalog then gives the table the successor's tablets. */
#include "cluster/client/catalog.h"
#include "cluster/client/hold.h"
#include "cluster/client/party.h"
#include "cluster/client/snapshot.h"
#include "cluster/client/write.h"
#include "column/alter.h"
#include "column/gather.h"

struct rewrite {
    struct tfs_client *client;
    const struct tfs_table *table;
    const struct tfs_schema *schema;
    const struct tfs_table *successor; /* or NULL */
    uint64_t line;                     /* of rows.csv, for messages */
    uint64_t copied_version;           /* of the table */
    uint64_t version;                  /* of the successor's one commit, or 0 */
};

static void drop_successor(struct rewrite *rewrite)
{
    struct tfs_error ignored;
    if (rewrite->successor != NULL)
        tfs_client_drop(rewrite->client, rewrite->successor, true, &ignored);
    tfs_table_release(rewrite->successor);
    rewrite->successor = NULL;
}

static int make_successor(struct rewrite *rewrite, struct tfs_error *error)
{
    struct tfs_client *client = rewrite->client;
    struct tfs_table table = {.id = rewrite->table->id, .name = ""};
    const struct tfs_table *bare = NULL;
    uint64_t id = 0;
    drop_successor(rewrite);
    TFS_TRY(tfs_client_change(
        client, (struct tfs_master_command){TFS_MASTER_PREPARE_SUCCESSOR, .table = &table}, &id,
        error));
    TFS_TRY(tfs_client_get(client, id, &bare, error));
    int code = tfs_client_alter(client, bare, rewrite->schema, false, error);
    tfs_table_release(bare);
    struct tfs_error gone;
    int found = tfs_client_get(client, id, &rewrite->successor, code == 0 ? error : &gone);
    return code != 0 ? code : found;
}

static int add_rows(struct rewrite *rewrite, struct tfs_write *write, const struct tfs_batch *rows,
                    struct tfs_error *error)
{
    struct tfs_batch *piece = NULL;
    TFS_TRY(tfs_batch_create_like(
        rows, rows->rows, TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &piece, error));
    struct tfs_batch values = {
        .capacity = rows->rows, .vector_count = piece->vector_count, .vectors = piece->vectors};
    tfs_batch_append(&values, rows, 0, rows->rows);
    for (; piece->rows < rows->rows; piece->rows++) {
        piece->operations[piece->rows] = TFS_INSERT;
        piece->lines[piece->rows] = ++rewrite->line;
        piece->keys[piece->rows] = (struct tfs_slice){0};
    }
    int code = tfs_batch_own_bytes(piece, 0, error);
    if (code == 0)
        code = tfs_write_prepare(write, piece, error);
    if (code == 0)
        return tfs_write_add(write, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

static int add_tablets(struct rewrite *rewrite, struct tfs_snapshot *snapshot,
                       struct tfs_write *write, struct tfs_error *error)
{
    const struct tfs_table *table = tfs_snapshot_table(snapshot);
    uint32_t ids[TFS_MAX_COLUMNS];
    struct tfs_scan_spec spec = {.version = TFS_LATEST, .column_ids = ids};
    for (; spec.column_count < rewrite->schema->column_count; spec.column_count++)
        ids[spec.column_count] = rewrite->schema->columns[spec.column_count].id;
    int code = 0;
    rewrite->line = 1;
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        struct tfs_source *source = NULL;
        const struct tfs_batch *rows = NULL;
        code = tfs_snapshot_scan(snapshot, table->tablet_ids[i], &spec, &source, error);
        while (code == 0 && (code = source->next(source, &rows, error)) == 0 && rows != NULL)
            code = add_rows(rewrite, write, rows, error);
        tfs_source_destroy(source);
    }
    return code;
}

static int copy_rows(void *context, uint64_t version, struct tfs_error *error)
{
    struct rewrite *rewrite = context;
    if (version == rewrite->copied_version)
        return 0;
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_write *write = NULL;
    TFS_TRY(tfs_client_snapshot(rewrite->client, rewrite->table, version, 0, &snapshot, error));
    tfs_client_saw(rewrite->client, tfs_snapshot_version(snapshot));
    int code = make_successor(rewrite, error);
    if (code == 0)
        code = tfs_client_begin(rewrite->client, rewrite->successor,
                                (struct tfs_write_options){.replace = true}, &write, error);
    if (code == 0)
        code = add_tablets(rewrite, snapshot, write, error);
    if (code == 0)
        code = tfs_write_commit(write, &rewrite->version, error);
    tfs_write_destroy(write);
    tfs_snapshot_destroy(snapshot);
    rewrite->copied_version = version;
    return code == EEXIST || code == EINVAL ? tfs_context(error, "rows.csv does not fit that key")
                                            : code;
}

static int succeed(const struct rewrite *rewrite, struct tfs_error *error)
{
    const struct tfs_table *table = rewrite->table;
    struct tfs_table wanted = {.id = table->id, .name = "", .bar_count = table->bar_count};
    struct tfs_schema draft = tfs_schema_draft(rewrite->schema);
    draft.past.oldest = rewrite->version;
    TFS_TRY(tfs_schema_assemble(&draft, &wanted.schema, error));
    struct tfs_master_command command = {TFS_MASTER_SUCCEED, .expected = rewrite->successor->id,
                                         .table = &wanted};
    int code = tfs_client_change(rewrite->client, command, NULL, error);
    tfs_schema_release(wanted.schema);
    return code;
}

static int replace_tablets(struct rewrite *rewrite, struct tfs_error *error)
{
    struct tfs_table_hold *hold = NULL;
    struct tfs_table_stat stat;
    struct tfs_hold_terms terms = {.inspect = copy_rows, .context = rewrite};
    TFS_TRY(tfs_table_hold_on(rewrite->client, rewrite->table, terms, &hold, &stat, error));
    int code = succeed(rewrite, error);
    tfs_table_hold_end(hold, code == ESTALE ||
                                 (code == ENOSPC && !tfs_client_is_remote(rewrite->client)));
    TFS_TRY(code);
    tfs_table_release(rewrite->successor);
    rewrite->successor = NULL;
    struct tfs_error unheard;
    tfs_client_await_servers(rewrite->client, rewrite->table, &unheard);
    return 0;
}

/* Copies the key's columns alone, with no hold. */
static int try_key(struct rewrite *rewrite, struct tfs_error *error)
{
    const struct tfs_schema *schema = rewrite->schema;
    uint32_t key[TFS_MAX_COLUMNS];
    for (size_t i = 0; i < schema->key_count; i++)
        key[i] = schema->columns[schema->key[i]].id;
    rewrite->schema = tfs_schema_retain(rewrite->table->schema);
    int code = tfs_alter_add_key(&rewrite->schema, key, schema->key_count, true, error);
    if (code == 0)
        code = copy_rows(rewrite, TFS_LATEST, error);
    tfs_schema_release(rewrite->schema);
    return code;
}

int tfs_client_add_key(struct tfs_client *client, const struct tfs_table *table,
                       const struct tfs_schema *schema, bool check_only, struct tfs_error *error)
{
    struct rewrite rewrite = {.client = client, .table = table, .schema = schema};
    int code = check_only ? try_key(&rewrite, error) : replace_tablets(&rewrite, error);
    drop_successor(&rewrite);
    return code;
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
