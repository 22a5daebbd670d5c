/* ALTER TABLE: a batch that holds every tablet and carries the schema. The catalog decides it, so
 * the catalog and the tablets change together or not at all. */
#include "cluster/client/catalog.h"
#include "cluster/client/hold.h"
#include "cluster/client/snapshot.h"
#include "column/past.h"

#include <inttypes.h>

/* With its past. It travels in one request, and is part of every manifest. */
#define MAX_SCHEMA_BYTES (3 * TFS_MIB)

struct alter {
    struct tfs_client *client;
    const struct tfs_table *table;
    const struct tfs_schema *schema;
    uint64_t checked_version; /* at which the rows allowed it */
};

/* True if rows that exist may be NULL there, and no longer may be. */
static bool needs_values(const struct alter *alter, const struct tfs_column *column)
{
    const struct tfs_column *old = tfs_schema_column(alter->table->schema, column->id);
    return column->not_null && (old != NULL ? !old->not_null : column->backfill.state != TFS_SET);
}

static int check_column(const struct alter *alter, struct tfs_snapshot *snapshot,
                        const struct tfs_column *column, struct tfs_error *error)
{
    const struct tfs_column *old = tfs_schema_column(alter->table->schema, column->id);
    uint64_t rows = 0;
    if (old == NULL) {
        TFS_TRY(tfs_snapshot_count(snapshot, &rows, error));
        return rows == 0
                   ? 0
                   : tfs_fail(
                         error, EINVAL,
                         "column %s is NOT NULL, so it needs a DEFAULT for the rows that exist",
                         column->name);
    }
    struct tfs_predicate is_null = {old->id, old->type, .comparison = TFS_IS_NULL};
    struct tfs_scan_spec spec = {.version = TFS_LATEST, .filter = {&is_null, 1}};
    TFS_TRY(tfs_snapshot_count_matching(snapshot, &spec, &rows, error));
    if (rows == 0)
        return 0;
    return tfs_fail(error, EINVAL,
                    "column %s cannot be NOT NULL: it is empty in %" PRIu64
                    " row%s, which where/%s.is.null/ shows",
                    old->name, rows, rows == 1 ? "" : "s", old->name);
}

/* `oldest` is set to where the table's history begins. */
static int check_rows(struct alter *alter, uint64_t version, uint64_t *oldest,
                      struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = NULL;
    TFS_TRY(tfs_client_snapshot(alter->client, alter->table, version, 0, &snapshot, error));
    int code = 0;
    for (size_t i = 0; code == 0 && i < alter->schema->column_count; i++) {
        if (needs_values(alter, &alter->schema->columns[i]))
            code = check_column(alter, snapshot, &alter->schema->columns[i], error);
    }
    alter->checked_version = tfs_snapshot_version(snapshot);
    *oldest = tfs_snapshot_oldest(snapshot);
    tfs_snapshot_destroy(snapshot);
    return code;
}

static int check_again(void *context, uint64_t version, struct tfs_error *error)
{
    struct alter *alter = context;
    uint64_t oldest;
    return version == alter->checked_version ? 0 : check_rows(alter, version, &oldest, error);
}

static int decide(const struct alter *alter, struct tfs_table_hold *hold, uint64_t version,
                  struct tfs_error *error)
{
    const struct tfs_table *table = alter->table;
    struct tfs_table wanted = {.id = table->id, .name = "", .bar_count = table->bar_count};
    struct tfs_schema draft = tfs_schema_draft(alter->schema);
    draft.past.since = version;
    draft.past.made_by = tfs_table_hold_token(hold);
    TFS_TRY(tfs_schema_assemble(&draft, &wanted.schema, error));
    struct tfs_master_command command = {TFS_MASTER_ALTER, .expected = table->first_version,
                                         .table = &wanted};
    int code = tfs_client_change(alter->client, command, NULL, error);
    tfs_schema_release(wanted.schema);
    return code;
}

/* Once the catalog has it, the tablets and servers would follow without our help. */
static void announce(const struct alter *alter, struct tfs_table_hold *hold, uint64_t version)
{
    const struct tfs_schema *schema = alter->schema;
    const struct tfs_table *after = NULL;
    struct tfs_error unheard;
    if (tfs_client_get(alter->client, alter->table->id, &after, &unheard) == 0)
        tfs_table_hold_commit(hold, after, version);
    tfs_table_release(after);
    if (TFS_MAX(schema->past.range_added_in, schema->past.range_dropped_in) == schema->version)
        tfs_client_await_servers(alter->client, alter->table, &unheard);
}

static int commit(struct alter *alter, struct tfs_slice encoded, struct tfs_error *error)
{
    struct tfs_table_hold *hold = NULL;
    struct tfs_table_stat stat;
    struct tfs_hold_terms terms = {encoded, check_again, alter};
    TFS_TRY(tfs_table_hold_on(alter->client, alter->table, terms, &hold, &stat, error));
    int code = decide(alter, hold, stat.version, error);
    if (code == 0)
        announce(alter, hold, stat.version);
    tfs_table_hold_end(hold,
                       code == ESTALE || (code == ENOSPC && !tfs_client_is_remote(alter->client)));
    return code;
}

int tfs_client_change_schema(struct tfs_client *client, const struct tfs_table *table,
                             const struct tfs_schema *schema, bool check_only,
                             struct tfs_error *error)
{
    if (tfs_schema_has_row_key(table->schema) && !tfs_schema_has_row_key(schema))
        return tfs_client_add_key(client, table, schema, check_only, error);
    if (schema->settings.replicas > TFS_MAX(table->schema->settings.replicas, 1))
        TFS_TRY(tfs_client_check_replicas(client, schema->settings.replicas, error));
    struct alter alter = {client, table, schema, 0};
    uint64_t oldest = 0;
    TFS_TRY(check_rows(&alter, TFS_LATEST, &oldest, error));
    struct tfs_schema draft = tfs_schema_draft(schema);
    const struct tfs_schema *past = NULL;
    TFS_TRY(tfs_schema_forget(table->schema, oldest, &past, error));
    draft.past.earlier = past;
    draft.past.oldest = past->past.oldest;
    int code = tfs_schema_assemble(&draft, &alter.schema, error);
    tfs_schema_release(past);
    TFS_TRY(code);

    struct tfs_buffer encoded = {0};
    tfs_schema_encode(&encoded, alter.schema);
    code = tfs_buffer_check(&encoded, error);
    if (code == 0 && encoded.size > MAX_SCHEMA_BYTES)
        code = tfs_fail(error, EFBIG,
                        "the schemas in the table's history would pass the limit of %zu MiB",
                        MAX_SCHEMA_BYTES / TFS_MIB);
    if (code == 0 && !check_only)
        code = commit(&alter, tfs_buffer_slice(&encoded), error);
    tfs_buffer_destroy(&encoded);
    tfs_schema_release(alter.schema);
    return code;
}
