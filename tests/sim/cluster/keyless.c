/* Tables with no key, which ADD PRIMARY KEY rewrites while rows are being inserted. */
#include "format/sql/sql.h"
#include "sim/cluster/run.h"

#include <stdio.h>

enum {
    BATCH_ROWS = KEY_COUNT / KEYLESS_BATCHES
};

struct keying {
    struct life *life;
    struct keyless *record;
    char name[24];
};

static int send_alter(struct tfs_client *client, const char *name, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    const struct tfs_schema *schema = NULL;
    bool incomplete;
    TFS_TRY(tfs_client_find(client, name, &table, error));
    int code = tfs_sql_parse_alter(tfs_slice_of("ALTER TABLE ADD PRIMARY KEY (id)"), table->schema,
                                   &schema, &incomplete, error);
    if (code == 0)
        code = tfs_client_change_schema(client, table, schema, false, error);
    tfs_schema_release(schema);
    tfs_table_release(table);
    return code;
}

static void add_key(void *context)
{
    const struct keying *keying = context;
    struct tfs_error error;
    sim_sleep(sim_spread(100, 100 * TFS_MILLISECOND_US));
    sim_log("%s is to get a key", keying->name);
    int code = send_alter(keying->life->client, keying->name, &error);
    sim_log("the key of %s ends with %d", keying->name, code);
    keying->record->keyed = code == 0 && !keying->life->process->dead;
    sim.counts[SIM_ADD_KEY] += keying->record->keyed;
    if (code != ESTALE)
        work_judge(keying->life, "ADD PRIMARY KEY", code, &error);
}

static void insert(const struct keying *keying, size_t index)
{
    struct tfs_error error;
    const struct tfs_table *table = NULL;
    struct batch *batch = &keying->record->batches[index];
    *batch = (struct batch){(uint32_t)index + 1, .outcome = REFUSED};
    for (size_t count = (size_t)sim_spread(1, BATCH_ROWS); batch->count < count; batch->count++)
        batch->lines[batch->count] =
            (struct line){(uint8_t)(index * BATCH_ROWS + batch->count), TFS_INSERT, true};
    batch->code = tfs_client_find(keying->life->client, keying->name, &table, &error);
    if (batch->code == 0)
        table_send(keying->life, table, batch, sim_one_in(8), &error);
    tfs_table_release(table);
    sim_log("batch %u of %s ends with outcome %d", batch->serial, keying->name, batch->outcome);
    work_judge(keying->life, "an insert", batch->code, &error);
}

void key_side_table(struct life *life)
{
    struct tfs_error error;
    struct keying keying = {life, sim_allocate(sizeof *keying.record), ""};
    snprintf(keying.name, sizeof keying.name, "k%zu", run.history.keyless.count);
    SIM_PUSH(&run.history.keyless, keying.record);
    int code = table_create(life->client, keying.name, true, &error);
    work_judge(life, "a table with no key", code, &error);
    if (code != 0 || life->process->dead)
        return;
    keying.record->defined = true;
    insert(&keying, 0);
    struct tfs_thread *thread = sim_spawn(life->process, "keyer", add_key, &keying);
    for (size_t i = 1; i < KEYLESS_BATCHES; i++) {
        sim_sleep(sim_spread(TFS_MILLISECOND_US, 200 * TFS_MILLISECOND_US));
        insert(&keying, i);
    }
    sim_join(thread);
}

/* A batch that is in doubt must be there whole or not at all. */
static void compare(const char *name, const struct keyless *record, uint64_t version,
                    const struct rows *found)
{
    struct rows wanted = {0};
    for (const struct batch *batch = record->batches; batch < record->batches + KEYLESS_BATCHES;
         batch++) {
        if (batch->outcome == IN_DOUBT ? found->of[batch->lines[0].key].exists
                                       : batch->outcome != REFUSED)
            batch_apply(batch, &wanted);
    }
    history_compare(name, version, &wanted, found->of, 0, KEY_COUNT);
}

static int check_table(struct tfs_client *client, size_t index, struct tfs_error *error)
{
    const struct keyless *record = run.history.keyless.items[index];
    const struct tfs_table *table = NULL;
    struct tfs_snapshot *snapshot = NULL;
    struct rows rows = {0};
    char name[24];
    snprintf(name, sizeof name, "k%zu", index);
    TFS_TRY(tfs_client_find(client, name, &table, error));
    if (table->schema == NULL || (record->keyed && tfs_schema_has_row_key(table->schema)))
        sim_fail("%s has lost its schema or its key", name);
    int code = tfs_client_snapshot(client, table, TFS_LATEST, 0, &snapshot, error);
    if (code == 0)
        code = shape_scan(&typed_shape, snapshot, &rows, error);
    if (code == 0)
        compare(name, record, tfs_snapshot_version(snapshot), &rows);
    tfs_snapshot_destroy(snapshot);
    tfs_table_release(table);
    return code;
}

int check_keyless_tables(struct tfs_client *client, struct tfs_error *error)
{
    for (size_t i = 0; i < run.history.keyless.count; i++) {
        if (run.history.keyless.items[i]->defined)
            TFS_TRY(check_table(client, i, error));
    }
    return 0;
}
