/* The table, through the client. */
#include "cluster/client/snapshot.h"
#include "cluster/client/write.h"
#include "format/sql/sql.h"
#include "meta/spans.h"
#include "sim/cluster/wraps.h"
#include "sim/nth/nth.h"

#define NAME "t"

int table_make(struct tfs_error *error)
{
    return tfs_client_make(trial.client, NAME, (struct tfs_ownership){.mode = 0755}, NULL, error);
}

int table_define(struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    const struct tfs_schema *schema = NULL;
    struct tfs_buffer text = {0};
    bool incomplete;
    TFS_TRY(tfs_client_find(trial.client, NAME, &table, error));
    tfs_buffer_printf(&text, "CREATE TABLE %s", trial.shape->definition);
    if (trial.operation->tablets > 1)
        tfs_buffer_printf(&text, " PARTITION BY HASH (%s) PARTITIONS %zu", trial.shape->key_name,
                          trial.operation->tablets);
    int code = tfs_buffer_check(&text, error);
    if (code == 0)
        code = tfs_sql_parse(tfs_buffer_slice(&text), &schema, &incomplete, error);
    if (code == 0)
        code = tfs_client_alter(trial.client, table, schema, false, error);
    tfs_schema_release(schema);
    tfs_buffer_destroy(&text);
    tfs_table_release(table);
    return code;
}

static int add_lines(struct tfs_write *write, const struct tfs_schema *schema,
                     const struct batch *batch, bool bulk, struct tfs_error *error)
{
    struct tfs_batch *piece = NULL;
    size_t capacity = 2 * batch->count;
    TFS_TRY(tfs_batch_create(schema->columns, schema->column_count, capacity,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &piece, error));
    for (size_t i = 0; i < piece->vector_count; i++)
        tfs_vector_fill(&piece->vectors[i], 0, capacity, (struct tfs_datum){.state = TFS_ABSENT});
    trial.sheltered = true;
    for (size_t line = 0; line < batch->count; line++)
        trial.shape->put_line(piece, batch, line);
    trial.sheltered = false;
    for (size_t row = 0; row < piece->rows; row++)
        piece->lines[row] = row + 1;
    int code = tfs_write_prepare(write, piece, error);
    if (code != 0) {
        tfs_batch_destroy(piece);
        return code;
    }
    if (bulk)
        force_bulk();
    return tfs_write_add(write, piece, error);
}

int table_load(struct batch *batch, bool bulk, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    struct tfs_write *write = NULL;
    TFS_TRY(tfs_client_find(trial.client, NAME, &table, error));
    int code = tfs_client_begin(trial.client, table, (struct tfs_write_options){0}, &write, error);
    if (code == 0)
        code = add_lines(write, table->schema, batch, bulk, error);
    if (code == 0)
        code = tfs_write_commit(write, &batch->version, error);
    tfs_write_destroy(write);
    tfs_table_release(table);
    return code;
}

int table_upkeep(enum tfs_upkeep upkeep, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_find(trial.client, NAME, &table, error));
    int code = tfs_client_upkeep(trial.client, table, upkeep, error);
    tfs_table_release(table);
    return code;
}

int table_alter(struct alter alter, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    const struct tfs_schema *schema = NULL;
    struct tfs_buffer text = {0};
    bool incomplete;
    TFS_TRY(tfs_client_find(trial.client, NAME, &table, error));
    tfs_buffer_printf(&text, "ALTER TABLE ");
    trial.shape->print_alter(&text, alter);
    int code = tfs_buffer_check(&text, error);
    if (code == 0)
        code = tfs_sql_parse_alter(tfs_buffer_slice(&text), table->schema, &schema, &incomplete,
                                   error);
    if (code == 0)
        code = tfs_client_change_schema(trial.client, table, schema, false, error);
    tfs_schema_release(schema);
    tfs_buffer_destroy(&text);
    tfs_table_release(table);
    return code;
}

int table_drop(bool with_rows, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_find(trial.client, NAME, &table, error));
    int code = tfs_client_drop(trial.client, table, with_rows, error);
    tfs_table_release(table);
    return code;
}

static int scan(struct tfs_snapshot *snapshot, struct state *state, struct tfs_error *error)
{
    tfs_snapshot_tablets(snapshot, &state->tablets);
    state->extra = trial.shape->extra(tfs_snapshot_table(snapshot)->schema, 0);
    return shape_scan(trial.shape, snapshot, &state->rows, error);
}

int table_observe(uint64_t version, struct state *state, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    const struct tfs_table *then = NULL;
    struct tfs_snapshot *snapshot = NULL;
    *state = (struct state){.exists = tfs_client_find(trial.client, NAME, &table, error) == 0};
    state->defined = state->exists && table->schema != NULL;
    int code = state->defined ? tfs_table_at(table, version, &then, error) : 0;
    if (then != NULL)
        code = tfs_client_snapshot(trial.client, then, version, 0, &snapshot, error);
    if (snapshot != NULL)
        code = scan(snapshot, state, error);
    tfs_snapshot_destroy(snapshot);
    tfs_table_release(then);
    tfs_table_release(table);
    return code;
}
