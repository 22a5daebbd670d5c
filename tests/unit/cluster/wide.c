/* What a wide table reads, locks and gives back. wide_model.c checks what it holds. */
#include "column/wide.h"

#include "column/alter.h"
#include "column/family.h"
#include "unit/cluster/support/rig.h"

#include <stdio.h>

/* Cells of row "r", with qualifiers that count from `first`. */
struct puts {
    const char *family;
    size_t first, count;
    size_t value_bytes;
    bool zeros; /* or else noise */
};

static void set_bytes(struct tfs_batch *piece, size_t position, struct tfs_slice bytes)
{
    assert_true(tfs_arena_keep(&piece->arena, &bytes));
    tfs_vector_put(&piece->vectors[position], piece->rows,
                   (struct tfs_datum){.value.bytes = bytes});
}

static struct tfs_batch *piece_of(struct rig *rig, struct puts puts)
{
    struct tfs_batch *piece = rig_piece(rig, puts.count);
    struct tfs_buffer value = {0};
    uint64_t seed = puts.first;
    for (; piece->rows < puts.count; piece->rows++) {
        char column[64];
        snprintf(column, sizeof column, "%s:%08zu", puts.family, puts.first + piece->rows);
        for (value.size = 0; value.size < puts.value_bytes;)
            tfs_buffer_put_u64(&value, puts.zeros ? 0 : unit_random(&seed));
        set_bytes(piece, TFS_WIDE_ROW, tfs_slice_of("r"));
        set_bytes(piece, TFS_WIDE_COLUMN, tfs_slice_of(column));
        set_bytes(piece, TFS_WIDE_VALUE, tfs_buffer_slice(&value));
        piece->operations[piece->rows] = TFS_UPSERT;
    }
    tfs_buffer_destroy(&value);
    return piece;
}

static void put(struct rig *rig, struct puts puts)
{
    struct tfs_error error;
    uint64_t version = 0;
    machine_pass_time(rig->machine, TFS_SECOND_US);
    OK(rig_commit(rig, piece_of(rig, puts), (struct tfs_write_options){0}, &version, &error));
}

static void upkeep(struct rig *rig, enum tfs_upkeep kind)
{
    struct tfs_error error;
    OK(tfs_client_upkeep(rig->client, rig->table, kind, &error));
}

/* Of the cells whose column begins with `prefix`. */
static uint64_t count_cells(struct rig *rig, const char *prefix)
{
    static const uint32_t value_id = TFS_WIDE_ID(TFS_WIDE_VALUE);
    union tfs_value values[] = {{.bytes = {"r", 1}}, {.bytes = tfs_slice_of(prefix)}};
    struct tfs_predicate tests[] = {
        {TFS_WIDE_ID(TFS_WIDE_ROW), {.kind = TFS_BINARY}, TFS_EQUAL, 1, &values[0]},
        {TFS_WIDE_ID(TFS_WIDE_COLUMN), {.kind = TFS_BINARY}, TFS_PREFIX, 1, &values[1]}};
    struct tfs_scan_spec spec = {
        .version = TFS_LATEST, .column_ids = &value_id, .column_count = 1, .filter = {tests, 2}};
    struct tfs_error error;
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_source *source = NULL;
    struct tfs_arena arena = {0};
    struct tfs_segment *segments = NULL;
    size_t segment_count = 0;
    uint64_t count = 0;
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    OK(tfs_snapshot_plan(snapshot, rig->table->tablet_ids[0], &spec, &arena, &segments,
                         &segment_count, &error));
    assert_int_equal(segment_count, 1);
    OK(tfs_snapshot_scan(snapshot, rig->table->tablet_ids[0], &spec, &source, &error));
    for (const struct tfs_batch *batch;; count += batch->rows) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
    }
    tfs_source_destroy(source);
    tfs_snapshot_destroy(snapshot);
    tfs_arena_destroy(&arena);
    return count;
}

static uint64_t bytes_to_read(struct rig *rig, const char *prefix, uint64_t cells)
{
    upkeep(rig, TFS_UPKEEP_FLUSH);
    rig_restart(rig);
    uint64_t before = rig->machine->bytes_read;
    assert_int_equal(count_cells(rig, prefix), cells);
    return rig->machine->bytes_read - before;
}

static void reading_one_family_touches_no_other(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create_sql("CREATE TABLE (FAMILY a, FAMILY b, FAMILY c)", (struct rig_options){0});
    put(rig, (struct puts){"b", 0, 100, 64, false});
    uint64_t alone = bytes_to_read(rig, "b:", 100);
    assert_true(alone > 6400);
    put(rig, (struct puts){"a", 0, 100, 64, false});
    put(rig, (struct puts){"c", 0, 100, 64, false});
    upkeep(rig, TFS_UPKEEP_COMPACT);
    assert_int_equal(bytes_to_read(rig, "b:", 100), alone);
    rig_destroy(rig);
}

static void one_cell_is_read_without_its_row(void **state)
{
    (void)state;
    struct rig *rig = rig_create_sql("CREATE TABLE (FAMILY a)", (struct rig_options){0});
    put(rig, (struct puts){"a", 0, 100000, 32, false});
    assert_true(bytes_to_read(rig, "a:00054321", 1) < rig_block_bytes(rig) / 10);
    struct tfs_error error;
    tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_SPLIT, &error);
    assert_int_equal(rig_tablet_count(rig), 1);
    rig_destroy(rig);
}

static void each_family_has_its_own_compression(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create_sql("CREATE TABLE (FAMILY a COMPRESSION none, FAMILY b COMPRESSION zstd)",
                       (struct rig_options){0});
    /* One by a flush and one in bulk, and then merged. */
    for (size_t bytes = TFS_MIB; bytes <= 3 * TFS_MIB; bytes += 2 * TFS_MIB) {
        put(rig, (struct puts){"a", bytes, 1, bytes, true});
        put(rig, (struct puts){"b", bytes, 1, bytes, true});
        upkeep(rig, TFS_UPKEEP_FLUSH);
    }
    assert_in_range(rig_block_bytes(rig), 4 * TFS_MIB, 4 * TFS_MIB + 32 * TFS_KIB);
    upkeep(rig, TFS_UPKEEP_COMPACT);
    assert_in_range(rig_block_bytes(rig), 4 * TFS_MIB, 4 * TFS_MIB + 32 * TFS_KIB);
    rig_destroy(rig);
}

static void expect_megabytes(struct rig *rig, uint64_t megabytes)
{
    for (int pass = 0; pass < 2; pass++) {
        machine_pass_time(rig->machine, 2 * TFS_SECOND_US);
        upkeep(rig, TFS_UPKEEP_COMPACT);
    }
    assert_in_range(rig_block_bytes(rig), megabytes * 1000000, megabytes * 1000000 + 100000);
}

static void compaction_reclaims_what_is_dead(void **state)
{
    (void)state;
    struct tfs_error error;
    struct rig *rig = rig_create_sql(
        "CREATE TABLE (FAMILY a VERSIONS 2, FAMILY b TTL '1h', FAMILY c) WITH (history = '1s')",
        (struct rig_options){0});
    for (int version = 0; version < 4; version++)
        put(rig, (struct puts){"a", 0, 250, 4000, false});
    put(rig, (struct puts){"b", 0, 250, 4000, false});
    put(rig, (struct puts){"c", 0, 250, 4000, false});
    assert_int_equal(count_cells(rig, "a:"), 500);
    upkeep(rig, TFS_UPKEEP_COMPACT);
    assert_int_equal(rig_stat(rig).rows, 1000);

    const struct tfs_schema *schema = tfs_schema_retain(rig->table->schema);
    OK(tfs_alter_begin(&schema, &error));
    OK(tfs_alter_family(&schema, (struct tfs_family){.name = "a", .keep.versions = 1}, &error));
    OK(tfs_client_change_schema(rig->client, rig->table, schema, false, &error));
    OK(rig_use_table(rig, "t", &error));
    tfs_schema_release(schema);
    expect_megabytes(rig, 3);

    machine_pass_time(rig->machine, 3600 * TFS_SECOND_US);
    expect_megabytes(rig, 2);

    schema = tfs_schema_retain(rig->table->schema);
    OK(tfs_alter_begin(&schema, &error));
    OK(tfs_alter_drop_family(&schema, "c", &error));
    OK(tfs_client_change_schema(rig->client, rig->table, schema, false, &error));
    OK(rig_use_table(rig, "t", &error));
    tfs_schema_release(schema);
    expect_megabytes(rig, 1);
    assert_int_equal(rig_stat(rig).rows, 250);
    rig_destroy(rig);
}

static void background_steps_reclaim_a_few_large_versions(void **state)
{
    (void)state;
    struct tfs_error error;
    struct rig *rig =
        rig_create_sql("CREATE TABLE (FAMILY a) WITH (history = '0s')", (struct rig_options){0});
    for (int version = 0; version < 5; version++) {
        put(rig, (struct puts){"a", 0, 1, 1000000, false});
        upkeep(rig, TFS_UPKEEP_FLUSH);
    }
    for (enum tfs_compaction_kind kind = TFS_COMPACT_MERGE; kind != TFS_COMPACT_NOTHING;)
        OK(tfs_tablet_compact(rig->replica->tablet, TFS_WHILE_IDLE, true, &kind, &error));
    assert_int_equal(rig_stat(rig).rows, 1);
    assert_in_range(rig_stat(rig).row_bytes, 1000000, 1100000);
    rig_destroy(rig);
}

static void a_merge_holds_few_huge_values_at_once(void **state)
{
    enum {
        ROWSETS = 10
    };
    (void)state;
    struct tfs_error error;
    struct rig *rig = rig_create_sql("CREATE TABLE (FAMILY a)", (struct rig_options){0});
    for (size_t i = 0; i < ROWSETS; i++)
        put(rig, (struct puts){"a", i, 1, TFS_MAX_VALUE_BYTES, true});
    size_t rowsets = ROWSETS;
    for (enum tfs_compaction_kind kind = TFS_COMPACT_MERGE; kind != TFS_COMPACT_NOTHING;) {
        OK(tfs_tablet_compact(rig->replica->tablet, TFS_ON_REQUEST, true, &kind, &error));
        struct tfs_layout *layout = tfs_tablet_layout(rig->replica->tablet);
        assert_in_range(rowsets - layout->rowsets.count, 0, 6);
        rowsets = layout->rowsets.count;
        tfs_layout_release(layout);
    }
    assert_int_equal(rowsets, 1);
    assert_int_equal(count_cells(rig, "a:"), ROWSETS);
    rig_destroy(rig);
}

static void the_delete_of_a_huge_row_stays_out_of_memory(void **state)
{
    (void)state;
    struct tfs_error error;
    for (int checked = 0; checked < 2; checked++) {
        struct rig *rig =
            rig_create_sql("CREATE TABLE (FAMILY a) PARTITION BY HASH (row) PARTITIONS 2",
                           (struct rig_options){0});
        put(rig, (struct puts){"a", 0, 120000, 8, true});
        struct tfs_batch *piece = rig_piece(rig, 8);
        for (const char *row = "klmnopqr"; *row != 0; row++) {
            set_bytes(piece, TFS_WIDE_ROW, (struct tfs_slice){row, 1});
            piece->operations[piece->rows++] = TFS_DELETE;
        }
        struct tfs_write *write = NULL;
        struct tfs_table_stat stat;
        uint64_t version = 0;
        OK(tfs_client_begin(rig->client, rig->table, (struct tfs_write_options){0}, &write,
                            &error));
        OK(tfs_write_take(write, piece, &error));
        if (checked)
            OK(tfs_write_check(write, &error));
        OK(tfs_write_commit(write, &version, &error));
        tfs_write_destroy(write);
        OK(tfs_client_stat(rig->client, rig->table, &stat, &error));
        assert_int_equal(stat.rows, 0);
        for (size_t i = 0; i < 2; i++) {
            rig_use_tablet(rig, i);
            assert_in_range(rig_stat(rig).active_bytes, 0, TFS_MIB);
        }
        rig_destroy(rig);
    }
}

struct rival {
    struct rig *rig;
    struct tfs_write *write;
    atomic_bool done;
    bool saw_wait;
    int code;
};

static void *commit_once_main_waits(void *context)
{
    struct rival *rival = context;
    struct tfs_error error;
    uint64_t version = 0;
    rival->saw_wait = machine_sees_main_wait(rival->rig->machine, &rival->done);
    rival->code = tfs_write_commit(rival->write, &version, &error);
    return NULL;
}

static void a_put_waits_for_the_delete_of_its_row(void **state)
{
    (void)state;
    struct tfs_error error;
    struct rig *rig = rig_create_sql("CREATE TABLE (FAMILY a)", (struct rig_options){0});
    put(rig, (struct puts){"a", 0, 5, 8, false});
    struct rival rival = {.rig = rig};
    struct tfs_batch *piece = rig_piece(rig, 1);
    set_bytes(piece, TFS_WIDE_ROW, tfs_slice_of("r"));
    piece->operations[piece->rows++] = TFS_DELETE;
    OK(tfs_client_begin(rig->client, rig->table, (struct tfs_write_options){0}, &rival.write,
                        &error));
    OK(tfs_write_take(rival.write, piece, &error));
    OK(tfs_write_check(rival.write, &error));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, commit_once_main_waits, &rival), 0);
    put(rig, (struct puts){"a", 9, 1, 8, false});
    rival.done = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(rival.saw_wait);
    assert_int_equal(rival.code, 0);
    assert_int_equal(count_cells(rig, "a:"), 1);
    tfs_write_destroy(rival.write);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_one_family_touches_no_other),
        cmocka_unit_test(one_cell_is_read_without_its_row),
        cmocka_unit_test(each_family_has_its_own_compression),
        cmocka_unit_test(compaction_reclaims_what_is_dead),
        cmocka_unit_test(background_steps_reclaim_a_few_large_versions),
        cmocka_unit_test(a_merge_holds_few_huge_values_at_once),
        cmocka_unit_test(the_delete_of_a_huge_row_stays_out_of_memory),
        cmocka_unit_test(a_put_waits_for_the_delete_of_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
