/* An ALTER is whole or absent, whichever call to the disk the power fails at. */
#include "cluster/client/client_state.h"
#include "column/partition.h"
#include "format/sql/sql.h"
#include "unit/cluster/support/ledger.h"

#define RANGED                                                                          \
    "CREATE TABLE (id bigint PRIMARY KEY, n int, note binary) PARTITION BY RANGE (id) " \
    "(PARTITION 1 <= VALUES < 4, PARTITION 4 <= VALUES < 7, PARTITION 7 <= VALUES < 10)"
#define KEYLESS "CREATE TABLE (id bigint, n int, note binary)"

struct trial {
    const char *create, *alter;
    const char *rows_after;
};

static int alter(struct rig *rig, const char *statement, struct tfs_error *error)
{
    const struct tfs_schema *schema;
    bool incomplete;
    TFS_TRY(tfs_sql_parse_alter(tfs_slice_of(statement), rig->table->schema, &schema, &incomplete,
                                error));
    int code = tfs_client_change_schema(rig->client, rig->table, schema, false, error);
    tfs_schema_release(schema);
    return code;
}

static void add_row(struct rig *rig, int64_t id)
{
    struct tfs_error error;
    uint64_t version;
    struct tfs_batch *piece = rig_piece(rig, 1);
    piece->operations[piece->rows++] = TFS_INSERT;
    tfs_vector_put(&piece->vectors[LEDGER_ID], 0, (struct tfs_datum){.value.integer = id});
    tfs_vector_put(&piece->vectors[LEDGER_N], 0, (struct tfs_datum){.value.integer = 5});
    OK(rig_commit(rig, piece, (struct tfs_write_options){0}, &version, &error));
}

static void put_ids(struct tfs_snapshot *snapshot, uint64_t tablet_id, struct tfs_buffer *out)
{
    struct tfs_error error;
    struct tfs_source *source;
    struct tfs_scan_spec spec = {TFS_LATEST, .column_count = 2};
    OK(tfs_snapshot_scan(snapshot, tablet_id, &spec, &source, &error));
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        for (size_t row = 0; row < batch->rows; row++) {
            assert_int_equal(batch->vectors[LEDGER_N].integers[row], 5);
            tfs_buffer_printf(out, "%d", (int)batch->vectors[LEDGER_ID].integers[row]);
        }
    }
    tfs_source_destroy(source);
}

/* Every tablet has the catalog's schema, and nothing else is left on the server. */
static void expect_whole(struct rig *rig, const char *ids)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct tfs_buffer found = {0};
    tfs_replica_reports replicas = {0};
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    for (size_t i = 0; i < rig->table->tablet_count; i++) {
        struct tfs_replica *replica;
        OK(tfs_server_find(rig->node->server, rig->table->tablet_ids[i], &replica, &error));
        const struct tfs_schema *schema = tfs_tablet_schema(replica->tablet);
        assert_true(tfs_schema_equivalent(schema, rig->table->schema));
        assert_int_equal(tfs_tablet_stat(replica->tablet).prepared, 0);
        tfs_schema_release(schema);
        tfs_replica_release(replica);
        put_ids(snapshot, rig->table->tablet_ids[i], &found);
    }
    assert_string_equal(found.data, ids);
    OK(tfs_server_list(rig->node->server, &replicas, &error));
    assert_int_equal(replicas.count, tfs_partition_count(rig->table->schema));
    free(replicas.items);
    tfs_buffer_destroy(&found);
    tfs_snapshot_destroy(snapshot);
}

static void cut_power_everywhere(struct trial trial)
{
    struct tfs_error error;
    size_t lost = 0, unacknowledged = 0;
    bool failed = true;
    for (uint64_t nth = 1; failed; nth++) {
        struct rig *rig = rig_create_sql(trial.create, (struct rig_options){.seed = nth});
        for (int64_t id = 1; id < 10; id += 3)
            add_row(rig, id);
        faulty_disk_cut_power(rig->machine->disk, nth);
        int code = alter(rig, trial.alter, &error);
        failed = faulty_disk_counts(rig->machine->disk).faults > 0;
        assert_true(code == 0 || failed);
        rig_crash(rig);
        uint32_t version = rig->table->schema->version;
        assert_true(code != 0 || version == 2);
        expect_whole(rig, version == 2 ? trial.rows_after : "147");
        rig_crash(rig);
        assert_int_equal(rig->table->schema->version, version);
        if (version == 1)
            OK(alter(rig, trial.alter, &error));
        OK(rig_use_table(rig, "t", &error));
        expect_whole(rig, trial.rows_after);
        add_row(rig, 2);
        lost += version == 1;
        unacknowledged += version == 2 && failed;
        rig_destroy(rig);
    }
    assert_true(lost > 0 && unacknowledged > 0);
}

TEST(a_change_of_columns_is_atomic)
{
    cut_power_everywhere((struct trial){
        RANGED, "ALTER TABLE DROP note, ADD more text, ALTER n TYPE bigint, ALTER n SET NOT NULL",
        "147"});
}

TEST(a_change_of_ranges_is_atomic)
{
    cut_power_everywhere((struct trial){
        RANGED, "ALTER TABLE DROP RANGE PARTITION 4 <= VALUES < 7, ADD RANGE PARTITION VALUES < 1",
        "17"});
}

TEST(a_new_key_is_atomic)
{
    cut_power_everywhere((struct trial){KEYLESS, "ALTER TABLE ADD PRIMARY KEY (id)", "147"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_of_columns_is_atomic),
        cmocka_unit_test(a_change_of_ranges_is_atomic),
        cmocka_unit_test(a_new_key_is_atomic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
