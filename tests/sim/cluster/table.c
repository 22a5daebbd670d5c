/* The table, through a client. */
#include "cluster/client/write.h"
#include "format/sql/sql.h"
#include "meta/spans.h"
#include "sim/cluster/run.h"

#include <inttypes.h>

static int draw_schema(bool keyless, const struct tfs_schema **schema, struct tfs_error *error)
{
    const struct shape *shape = run.shape;
    struct tfs_buffer text = {0};
    uint64_t partitions = keyless ? 1 : sim_below(4);
    bool incomplete;
    tfs_buffer_printf(&text, "CREATE TABLE %s",
                      keyless ? "(id bigint, n bigint, note text)" : shape->definition);
    if (partitions == 0)
        tfs_buffer_printf(&text, " PARTITION BY RANGE (%s) (%s)", shape->key_name, shape->ranges);
    else if (partitions > 1)
        tfs_buffer_printf(&text, " PARTITION BY HASH (%s) PARTITIONS %" PRIu64, shape->key_name,
                          partitions);
    tfs_buffer_printf(&text, " WITH (replicas = %zu)", run.replicas);
    sim_log("%s", text.data);
    int code = tfs_sql_parse(tfs_buffer_slice(&text), schema, &incomplete, error);
    tfs_buffer_destroy(&text);
    return code;
}

int table_create(struct tfs_client *client, const char *name, bool keyless, struct tfs_error *error)
{
    const struct tfs_schema *schema = NULL;
    const struct tfs_table *table = NULL;
    TFS_TRY(draw_schema(keyless, &schema, error));
    int code = tfs_client_make(client, name, (struct tfs_ownership){.mode = 0755}, &table, error);
    if (code == 0) {
        run.table_id = run.working ? run.table_id : table->id;
        code = tfs_client_alter(client, table, schema, false, error);
    }
    tfs_table_release(table);
    tfs_schema_release(schema);
    return code;
}

/* Mostly as last heard of, like the table of a file that has been open for a while. */
static int look_up(struct tfs_client *client, const struct tfs_table **table,
                   struct tfs_error *error)
{
    if (!run.calm && !sim_one_in(8) && tfs_client_get(client, run.table_id, table, error) == 0) {
        if ((*table)->schema != NULL)
            return 0;
        tfs_table_release(*table);
    }
    return tfs_client_find(client, TABLE_NAME, table, error);
}

static const struct shape *shape_of(const struct tfs_schema *schema)
{
    return tfs_schema_is_wide(schema) ? &wide_shape : &typed_shape;
}

static int make_piece(const struct tfs_schema *schema, struct batch *batch, size_t first,
                      size_t end, struct tfs_batch **out, struct tfs_error *error)
{
    size_t capacity = 2 * (end - first);
    TFS_TRY(tfs_batch_create(schema->columns, schema->column_count, capacity,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, out, error));
    struct tfs_batch *piece = *out;
    for (size_t i = 0; i < piece->vector_count; i++)
        tfs_vector_fill(&piece->vectors[i], 0, capacity, (struct tfs_datum){.state = TFS_ABSENT});
    for (size_t line = first; line < end; line++)
        shape_of(schema)->put_line(piece, batch, line);
    for (size_t row = 0; row < piece->rows; row++)
        piece->lines[row] = ++batch->sent_lines;
    return 0;
}

/* In pieces, with the checks and the pauses of a writer at a mount. */
static int add_lines(struct tfs_write *write, const struct tfs_schema *schema, struct batch *batch,
                     bool bulk, struct tfs_error *error)
{
    bool checks = sim_one_in(3);
    for (size_t first = 0, end; first < batch->count; first = end) {
        struct tfs_batch *piece = NULL;
        end = sim_one_in(4) ? first + 1 + sim_below(batch->count - first) : batch->count;
        int code = make_piece(schema, batch, first, end, &piece, error);
        if (code == 0)
            code = tfs_write_prepare(write, piece, error);
        if (code != 0) {
            tfs_batch_destroy(piece);
            return code;
        }
        if (bulk && end == batch->count)
            force_bulk();
        TFS_TRY(tfs_write_add(write, piece, error));
        if (checks)
            TFS_TRY(tfs_write_check(write, error));
        if (sim_one_in(64))
            sim_sleep(sim_spread(TFS_MILLISECOND_US, 3 * TFS_SECOND_US));
    }
    return 0;
}

size_t table_tablet_of(const struct tfs_table *table, size_t key)
{
    struct tfs_buffer bounds[2] = {0};
    run.shape->bound_row(table->schema, key, bounds);
    size_t index = tfs_table_tablet_of(table, tfs_buffer_slice(&bounds[0]));
    tfs_buffer_destroy(&bounds[0]);
    tfs_buffer_destroy(&bounds[1]);
    return index;
}

static bool spans_tablets(const struct tfs_table *table, const struct batch *batch)
{
    return table_tablet_of(table, batch->lines[0].key) !=
           table_tablet_of(table, batch->lines[batch->count - 1].key);
}

static enum outcome outcome_of(int code, const struct tfs_error *error)
{
    if (code == 0)
        return COMMITTED;
    if (code == ETIMEDOUT)
        return strstr(error->message, "nothing was written") != NULL ? REFUSED : IN_DOUBT;
    return REFUSED;
}

static int begin(struct tfs_client *client, const struct tfs_table *table,
                 const struct batch *batch, struct tfs_write **write, struct tfs_error *error)
{
    struct tfs_write_options options = {batch->replace, batch->expected_version, .ignore = false};
    struct tfs_predicate predicates[MAX_PREDICATES];
    struct tfs_arena arena = {0};
    if (batch->where.end != 0)
        options.filter = (struct tfs_filter){
            predicates, run.shape->put_where(table->schema, batch->where, &arena, predicates)};
    int code = tfs_client_begin(client, table, options, write, error);
    tfs_arena_destroy(&arena);
    return code;
}

void table_send(struct life *life, const struct tfs_table *table, struct batch *batch, bool bulk,
                struct tfs_error *error)
{
    struct tfs_write *write = NULL;
    uint64_t version = 0;
    int code = begin(life->client, table, batch, &write, error);
    if (code == 0)
        code = add_lines(write, table->schema, batch, bulk, error);
    batch->outcome = code == 0 && !life->process->dead ? IN_DOUBT : REFUSED;
    if (batch->outcome == IN_DOUBT)
        code = tfs_write_commit(write, &version, error);
    batch->end_us = ++sim.now_us;
    if (!life->process->dead) {
        batch->code = code;
        batch->version = version;
        batch->acknowledged = code == 0 && version != 0;
        if (batch->outcome == IN_DOUBT)
            batch->outcome = code == 0 && version == 0 ? NO_MATCH : outcome_of(code, error);
    }
    tfs_write_destroy(write);
}

void table_write(struct life *life, struct batch *batch, bool bulk, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    if ((batch->code = look_up(life->client, &table, error)) != 0) {
        batch->outcome = REFUSED;
        return;
    }
    table_send(life, table, batch, bulk, error);
    if (batch->acknowledged && batch->count > 0 && spans_tablets(table, batch))
        sim_count(SIM_SPANNING_BATCH);
    tfs_table_release(table);
}

/* A read by rowset is EIO if its server is lost. The same snapshot must then still give its rows.
 */
static int scan_either_way(struct tfs_snapshot *snapshot, struct rows *rows,
                           struct tfs_error *error)
{
    if (run.shape == &typed_shape && sim_one_in(4)) {
        int code = shape_scan_rowsets(snapshot, rows, error);
        if (code == 0)
            sim_count(SIM_ROWSET_READ);
        if (code != EIO || run.local)
            return code;
        *rows = (struct rows){0};
    }
    return shape_scan(run.shape, snapshot, rows, error);
}

static int scan(struct tfs_snapshot *snapshot, struct rows *rows, struct tfs_error *error)
{
    TFS_TRY(scan_either_way(snapshot, rows, error));
    uint64_t counted;
    uint64_t scanned = 0;
    if (!sim_one_in(4))
        return 0;
    TFS_TRY(tfs_snapshot_count(snapshot, &counted, error));
    for (size_t key = 0; key < KEY_COUNT; key++)
        scanned += rows->of[key].exists + (run.shape == &wide_shape && rows->of[key].note != 0);
    if (counted != scanned)
        sim_fail("a snapshot counts %" PRIu64 " rows, and has %" PRIu64, counted, scanned);
    return 0;
}

int table_read(struct tfs_client *client, uint64_t *version, int64_t idle_us, struct rows *rows,
               struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    const struct tfs_table *then = NULL;
    struct tfs_snapshot *snapshot = NULL;
    *rows = (struct rows){0};
    TFS_TRY(look_up(client, &table, error));
    int code = tfs_table_at(table, *version, &then, error);
    if (code == 0)
        code = tfs_client_snapshot(client, then, *version, 0, &snapshot, error);
    if (code == 0) {
        *version = tfs_snapshot_version(snapshot);
        sim_sleep(idle_us);
        code = scan(snapshot, rows, error);
    }
    tfs_snapshot_destroy(snapshot);
    tfs_table_release(then);
    tfs_table_release(table);
    return code;
}

int table_read_row(struct tfs_client *client, size_t key, uint64_t *version, struct rows *rows,
                   struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    struct tfs_batch *batch = NULL;
    struct tfs_buffer bounds[2] = {0};
    struct whole_spec whole;
    *rows = (struct rows){0};
    TFS_TRY(look_up(client, &table, error));
    shape_spec(table->schema, TFS_LATEST, &whole);
    run.shape->bound_row(table->schema, key, bounds);
    whole.spec.range =
        (struct tfs_key_range){tfs_buffer_slice(&bounds[0]), tfs_buffer_slice(&bounds[1])};
    int code = tfs_client_read_row(client, table, &whole.spec, &batch, version, error);
    for (size_t at = 0; code == 0 && batch != NULL && at < batch->rows; at++)
        run.shape->take_row(batch, at, table->schema, rows);
    tfs_batch_destroy(batch);
    tfs_buffer_destroy(&bounds[0]);
    tfs_buffer_destroy(&bounds[1]);
    tfs_table_release(table);
    return code;
}
