/* The table (id, n, note, cN…), through a client. */
#include "cluster/client/write.h"
#include "column/key.h"
#include "format/sql/sql.h"
#include "meta/spans.h"
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ID,
    N,
    NOTE,
    MAX_NOTE_BYTES = 256
};

int table_create(struct tfs_client *client, struct tfs_error *error)
{
    static const char *const partitions[] = {
        "",
        "PARTITION BY HASH (id) PARTITIONS 2",
        "PARTITION BY HASH (id) PARTITIONS 3",
        "PARTITION BY RANGE (id) (PARTITION VALUES < 64, PARTITION 64 <= VALUES < 128, "
        "PARTITION 128 <= VALUES < 192)",
    };
    char text[512];
    snprintf(text, sizeof text,
             "CREATE TABLE (id bigint PRIMARY KEY, n bigint, note text) %s WITH (replicas = %zu)",
             partitions[sim_below(TFS_COUNT(partitions))], run.replicas);
    sim_log("%s", text);
    const struct tfs_schema *schema = NULL;
    const struct tfs_table *table = NULL;
    bool incomplete;
    TFS_TRY(tfs_sql_parse(tfs_slice_of(text), &schema, &incomplete, error));
    int code =
        tfs_client_make(client, TABLE_NAME, (struct tfs_ownership){.mode = 0755}, &table, error);
    if (code == 0) {
        run.table_id = table->id;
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

/* The serial, then letters that follow from it and the key. */
static size_t make_note(uint32_t serial, size_t key, char *note)
{
    size_t size = (size_t)sprintf(note, "%u:", serial);
    size_t end = size + (serial % 8 == 0 ? 200 : serial % 13);
    for (uint32_t bits = serial * KEY_COUNT + (uint32_t)key; size < end; size++)
        note[size] = (char)('a' + ((bits = bits * 1664525 + 1013904223) >> 28));
    return size;
}

static int make_piece(const struct tfs_schema *schema, const struct batch *batch, size_t first,
                      size_t end, struct tfs_batch **out, struct tfs_error *error)
{
    TFS_TRY(tfs_batch_create(schema->columns, schema->column_count, end - first,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, out, error));
    struct tfs_batch *piece = *out;
    piece->rows = end - first;
    for (size_t i = N; i < piece->vector_count; i++)
        tfs_vector_fill(&piece->vectors[i], 0, piece->rows,
                        (struct tfs_datum){.state = TFS_ABSENT});
    for (size_t row = 0; row < piece->rows; row++) {
        struct line line = batch->lines[first + row];
        piece->operations[row] = line.operation;
        piece->lines[row] = first + row + 1;
        piece->vectors[ID].integers[row] = line.key;
        if (line.operation != TFS_DELETE)
            tfs_vector_put(&piece->vectors[N], row,
                           (struct tfs_datum){.value.integer = batch_n(batch, first + row)});
        if (!line.has_note)
            continue;
        char text[MAX_NOTE_BYTES];
        struct tfs_slice note = {text, make_note(batch->serial, line.key, text)};
        if (!tfs_arena_keep(&piece->arena, &note))
            return tfs_no_memory(error);
        tfs_vector_put(&piece->vectors[NOTE], row, (struct tfs_datum){.value.bytes = note});
    }
    return 0;
}

/* In pieces, with the checks and the pauses of a writer at a mount. */
static int add_lines(struct tfs_write *write, const struct tfs_schema *schema,
                     const struct batch *batch, bool bulk, struct tfs_error *error)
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

static void encode_key(const struct tfs_schema *schema, size_t id, struct tfs_buffer *key)
{
    key->size = 0;
    tfs_key_encode(schema, &(union tfs_value){.integer = (int64_t)id}, key);
}

size_t table_tablet_of(const struct tfs_table *table, size_t id)
{
    struct tfs_buffer key = {0};
    encode_key(table->schema, id, &key);
    size_t index = tfs_table_tablet_of(table, tfs_buffer_slice(&key));
    tfs_buffer_destroy(&key);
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
    return code == EIO || code == ETIME ? IN_DOUBT : REFUSED;
}

void table_write(struct life *life, struct batch *batch, bool bulk, struct tfs_error *error)
{
    struct tfs_write_options options = {batch->replace, batch->expected_version, .ignore = false};
    const struct tfs_table *table = NULL;
    struct tfs_write *write = NULL;
    uint64_t version = 0;
    int code = look_up(life->client, &table, error);
    if (code == 0)
        code = tfs_client_begin(life->client, table, options, &write, error);
    if (code == 0)
        code = add_lines(write, table->schema, batch, bulk, error);
    batch->outcome = code == 0 && !life->process->dead ? IN_DOUBT : REFUSED;
    if (batch->outcome == IN_DOUBT)
        code = tfs_write_commit(write, &version, error);
    batch->end_us = ++sim.now_us;
    if (!life->process->dead) {
        batch->code = code;
        batch->version = version;
        batch->acknowledged = code == 0;
        if (batch->outcome == IN_DOUBT)
            batch->outcome = outcome_of(code, error);
    }
    if (batch->acknowledged && spans_tablets(table, batch))
        sim_count(SIM_SPANNING_BATCH);
    tfs_write_destroy(write);
    tfs_table_release(table);
}

static void take_row(const struct tfs_batch *batch, size_t at, const struct tfs_schema *schema,
                     struct rows *rows)
{
    const struct tfs_vector *vectors = batch->vectors;
    size_t key = (size_t)vectors[ID].integers[at];
    if (key >= KEY_COUNT || rows->of[key].exists)
        sim_fail("a read gives the key %zu, which is strange or a repeat", key);
    struct row *row = &rows->of[key];
    *row = (struct row){vectors[N].integers[at], 0, true};
    if (vectors[NOTE].states[at] == TFS_SET) {
        char text[MAX_NOTE_BYTES];
        struct tfs_slice note = vectors[NOTE].bytes[at];
        for (size_t i = 0; i < note.size && note.data[i] != ':'; i++)
            row->note = row->note * 10 + (uint32_t)(note.data[i] - '0');
        if (!tfs_slice_equal(note, (struct tfs_slice){text, make_note(row->note, key, text)}))
            sim_fail("key %zu has a note that was never written", key);
    }
    for (size_t i = NOTE + 1; i < schema->column_count; i++) {
        if (vectors[i].integers[at] != schema->columns[i].default_value.value.integer)
            sim_fail("key %zu lacks the default of column %s", key, schema->columns[i].name);
    }
}

int table_collect(struct tfs_source *source, const struct tfs_schema *schema, struct rows *rows,
                  struct tfs_error *error)
{
    for (const struct tfs_batch *batch;;) {
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL)
            return 0;
        for (size_t at = 0; at < batch->rows; at++)
            take_row(batch, at, schema, rows);
    }
}

void table_spec(const struct tfs_schema *schema, uint64_t version, struct whole_spec *whole)
{
    for (size_t i = 0; i < schema->column_count; i++)
        whole->ids[i] = schema->columns[i].id;
    whole->spec = (struct tfs_scan_spec){version, .column_ids = whole->ids,
                                         .column_count = schema->column_count,
                                         .schema_version = schema->version};
}

static int scan(struct tfs_snapshot *snapshot, struct rows *rows, struct tfs_error *error)
{
    const struct tfs_schema *schema = tfs_snapshot_table(snapshot)->schema;
    struct whole_spec whole;
    size_t count;
    const uint64_t *ids = tfs_snapshot_tablets(snapshot, &count);
    table_spec(schema, tfs_snapshot_version(snapshot), &whole);
    for (size_t i = 0; i < count; i++) {
        struct tfs_source *source = NULL;
        TFS_TRY(tfs_snapshot_scan(snapshot, ids[i], &whole.spec, &source, error));
        int code = table_collect(source, schema, rows, error);
        tfs_source_destroy(source);
        TFS_TRY(code);
    }
    uint64_t counted;
    uint64_t scanned = 0;
    if (!sim_one_in(4))
        return 0;
    TFS_TRY(tfs_snapshot_count(snapshot, &counted, error));
    for (size_t key = 0; key < KEY_COUNT; key++)
        scanned += rows->of[key].exists;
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
    struct tfs_buffer bytes = {0};
    struct whole_spec whole;
    *rows = (struct rows){0};
    TFS_TRY(look_up(client, &table, error));
    table_spec(table->schema, TFS_LATEST, &whole);
    encode_key(table->schema, key, &bytes);
    tfs_buffer_put_u8(&bytes, 0);
    whole.spec.range =
        (struct tfs_key_range){{bytes.data, bytes.size - 1}, {bytes.data, bytes.size}};
    int code = tfs_client_read_row(client, table, &whole.spec, &batch, version, error);
    if (code == 0 && batch != NULL)
        take_row(batch, 0, table->schema, rows);
    tfs_batch_destroy(batch);
    tfs_buffer_destroy(&bytes);
    tfs_table_release(table);
    return code;
}
