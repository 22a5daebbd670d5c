/* The traps that flushes and compactions are known for. */
#include "engine/compact/policy.h"
#include "unit/cluster/support/ledger.h"

#include <malloc.h>

#define ALL_ROWSETS UINT64_MAX

struct intrusion {
    struct rig *rig;
    uint64_t version; /* after it; 0 if it never came */
};

/* Every kind of change, to rows 1 to 10. */
static void change_rows(void *context)
{
    struct intrusion *intrusion = context;
    struct rig *rig = intrusion->rig;
    ledger_write(rig, UPDATE(2, 1, 20));
    ledger_write(rig, INCREMENT(2, 2, 100));
    ledger_write(rig, DELETE(5, 2));
    ledger_write(rig, INSERT(6, 1, 60));
    intrusion->version = ledger_write(rig, UPSERT(10, 2, 7));
}

static void expect_changes_kept(struct rig *rig, uint64_t before, const struct intrusion *intrusion)
{
    void (*const steps[])(struct rig *) = {rig_crash, ledger_flush, ledger_compact, rig_crash};
    assert_int_not_equal(intrusion->version, 0);
    for (size_t i = 0; i <= TFS_COUNT(steps); i++) {
        ledger_expect(rig, before, "1-10=1");
        ledger_expect(rig, TFS_LATEST, "1=1 2=120 3=101 4=1 6=60 7-9=1 10-11=7");
        if (i < TFS_COUNT(steps))
            steps[i](rig);
    }
}

TEST(updates_that_arrive_during_a_flush_are_kept)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct intrusion intrusion = {.rig = rig};
    ledger_write(rig, INSERT(1, 2, 0));
    ledger_flush(rig);
    /* Rows 1 and 2 are in the frozen DeltaMem, and the rest in the frozen MemRowSet. */
    uint64_t before = ledger_write(rig, UPSERT(1, 10, 1));
    machine_interrupt(rig->machine, 1, change_rows, &intrusion);
    ledger_flush(rig);
    expect_changes_kept(rig, before, &intrusion);
    rig_destroy(rig);
}

TEST(updates_that_arrive_during_a_merge_follow_their_rows)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct intrusion intrusion = {.rig = rig};
    ledger_write(rig, INSERT(4, 3, 1));
    ledger_flush(rig);
    ledger_write(rig, INSERT(1, 3, 1));
    uint64_t before = ledger_write(rig, INSERT(7, 4, 1));
    ledger_flush(rig);
    machine_interrupt(rig->machine, 1, change_rows, &intrusion);
    ledger_merge(rig, ALL_ROWSETS);
    assert_int_equal(ledger_rowsets(rig), 1);
    expect_changes_kept(rig, before, &intrusion);
    rig_destroy(rig);
}

enum {
    LIVES = 4,
    REBORN_ID = 9
};

/* Life i of the key is in the rowset whose lowest id is i. */
static void live_many_lives(struct rig *rig, uint64_t born[LIVES], uint64_t died[LIVES])
{
    for (int64_t life = 0; life < LIVES; life++) {
        ledger_write(rig, INSERT(life, 1, 0));
        ledger_write(rig, INSERT(REBORN_ID, 1, -1));
        born[life] = ledger_write(rig, UPDATE(REBORN_ID, 1, life + 1));
        ledger_flush(rig);
        died[life] = ledger_write(rig, DELETE(REBORN_ID, 1));
    }
    ledger_flush(rig);
}

static void expect_lives(struct rig *rig, const uint64_t born[LIVES], const uint64_t died[LIVES])
{
    static const char *const alive[LIVES] = {"0=0 9=1", "0-1=0 9=2", "0-2=0 9=3", "0-3=0 9=4"};
    static const char *const dead[LIVES] = {"0=0", "0-1=0", "0-2=0", "0-3=0"};
    for (size_t life = 0; life < LIVES; life++) {
        ledger_expect(rig, born[life], alive[life]);
        ledger_expect(rig, died[life], dead[life]);
    }
}

TEST(key_deleted_in_one_rowset_and_inserted_in_another_survives_merges_in_any_order)
{
    for (uint64_t first = 1; first < 1 << LIVES; first++) {
        struct rig *rig = ledger_create("7d", (struct rig_options){0});
        uint64_t born[LIVES], died[LIVES];
        live_many_lives(rig, born, died);
        ledger_merge(rig, first);
        expect_lives(rig, born, died);
        ledger_merge(rig, ALL_ROWSETS);
        assert_int_equal(ledger_rowsets(rig), 1);
        expect_lives(rig, born, died);
        rig_destroy(rig);
    }
}

/* The best merge once each rowset has that much undo, which is one real block named many times. */
static size_t rowsets_merged_with_undo(struct rig *rig, size_t undo_mib)
{
    struct tfs_error error;
    struct tfs_layout *real = tfs_tablet_layout(rig->replica->tablet);
    struct tfs_layout *layout;
    struct tfs_slice bytes = {calloc(1, TFS_MIB), TFS_MIB};
    struct tfs_part part = {.deltas = {TFS_LATEST - 1, TFS_LATEST - 1, .cell_bytes = 8 * TFS_MIB}};
    OK(tfs_blocks_create(rig->node->server->home.blocks, bytes, &(struct tfs_block_label){0},
                         &part.block, &error));
    OK(tfs_layout_create(rig->runtime, real->schema, &layout, &error));
    for (size_t i = 0; i < real->rowsets.count; i++) {
        struct tfs_rowset *rowset;
        OK(tfs_rowset_copy(real->rowsets.items[i], &rowset, &error));
        for (size_t file = 0; file < undo_mib; file++)
            OK(tfs_parts_copy(&rowset->parts[TFS_PART_UNDO], &(tfs_parts){&part, 1, 1}, 0, 1,
                              &error));
        OK(tfs_rowsets_take(&layout->rowsets, rowset, &error));
    }
    OK(tfs_layout_seal(layout, &error));
    struct tfs_compaction step = {0};
    OK(tfs_compaction_choose(layout, &(struct tfs_horizon){0}, TFS_ON_REQUEST, &step, &error));
    assert_int_equal(step.kind, TFS_COMPACT_MERGE);
    size_t count = step.inputs.count;
    tfs_compaction_destroy(&step);
    tfs_layout_release(layout);
    tfs_layout_release(real);
    tfs_block_release(part.block);
    free((char *)bytes.data);
    return count;
}

TEST(undo_bytes_count_in_the_budget_of_a_step)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    for (int64_t layer = 0; layer < 8; layer++) {
        ledger_write(rig, INSERT(layer, 1, 0));
        ledger_write(rig, INSERT(100 + layer, 1, 0));
        ledger_flush(rig);
    }
    assert_int_equal(rowsets_merged_with_undo(rig, 0), 8);
    /* A step has 128 MiB. */
    assert_int_equal(rowsets_merged_with_undo(rig, 40), 3);
    rig_destroy(rig);
}

static uint64_t bytes_to_read_afresh(struct rig *rig, const char *rows)
{
    rig_restart(rig);
    uint64_t before = rig->machine->bytes_read;
    ledger_expect(rig, TFS_LATEST, rows);
    return rig->machine->bytes_read - before;
}

TEST(hot_row_does_not_make_reads_of_the_present_dearer)
{
    enum {
        CHANGES = 3000
    };
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    uint64_t cold = ledger_write(rig, INSERT(1, 100, 0));
    ledger_flush(rig);
    uint64_t cold_bytes = bytes_to_read_afresh(rig, "1-100=0");
    for (size_t i = 0; i < CHANGES; i++)
        ledger_write(rig, INCREMENT(1, 1, 1));

    /* In memory, the newest revision alone answers, and it has one cell. */
    struct tfs_layout *layout = tfs_tablet_layout(rig->replica->tablet);
    struct tfs_memcursor cursor = {.store = layout->deltas[TFS_ACTIVE]};
    struct tfs_slice cells = tfs_memcursor_next(&cursor)->newest->cells;
    assert_int_equal(tfs_cells_find(cells, &(struct tfs_column){.id = LEDGER_N + 1}).value.integer,
                     CHANGES);
    assert_in_range(cells.size, 1, 4);
    tfs_layout_release(layout);

    /* On disk, even a busy tablet folds the changes into undo, which the present never reads. */
    ledger_flush(rig);
    assert_true(bytes_to_read_afresh(rig, "1=3000 2-100=0") > 4 * cold_bytes);
    for (enum tfs_compaction_kind kind = TFS_COMPACT_FOLD; kind != TFS_COMPACT_NOTHING;)
        OK(tfs_tablet_compact(rig->replica->tablet, TFS_WHILE_BUSY, true, &kind, &error));
    assert_int_equal(ledger_changes(rig, TFS_PART_REDO), 0);
    assert_true(bytes_to_read_afresh(rig, "1=3000 2-100=0") < 2 * cold_bytes);
    ledger_expect(rig, cold, "1-100=0");
    rig_destroy(rig);
}

static bool would_fold_while_busy(struct rig *rig)
{
    struct tfs_error error;
    struct tfs_layout *layout = tfs_tablet_layout(rig->replica->tablet);
    struct tfs_compaction step = {0};
    OK(tfs_compaction_choose(layout, &(struct tfs_horizon){0}, TFS_WHILE_BUSY, &step, &error));
    bool folds = step.kind == TFS_COMPACT_FOLD;
    tfs_compaction_destroy(&step);
    tfs_layout_release(layout);
    return folds;
}

TEST(scans_of_changed_rows_bring_their_fold_forward)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    ledger_write(rig, INSERT(1, 5000, 0));
    ledger_flush(rig);
    uint64_t before = ledger_write(rig, UPDATE(1, 400, 1));
    /* What they paid for the DeltaMem counts once that is a redo file. */
    for (size_t scans = 0; scans < 3; scans++)
        ledger_expect(rig, TFS_LATEST, "1-400=1 401-5000=0");
    ledger_flush(rig);
    assert_true(would_fold_while_busy(rig));

    ledger_compact(rig);
    ledger_write(rig, UPDATE(1, 400, 2));
    ledger_compact(rig);
    ledger_write(rig, UPDATE(1, 400, 3));
    ledger_flush(rig);
    /* Neither scans before the last fold count, nor those of the past. */
    for (size_t scans = 0; scans < 3; scans++)
        ledger_expect(rig, before, "1-400=1 401-5000=0");
    assert_false(would_fold_while_busy(rig));
    rig_destroy(rig);
}

/* Of eight rowsets that do not overlap. */
static bool neighbours_would_merge(uint32_t rows, enum tfs_urgency urgency)
{
    static const char keys[] = "abcdefghijklmnop";
    struct tfs_error error;
    struct tfs_layout layout = {.schema = &(struct tfs_schema){0}};
    for (size_t i = 0; i < strlen(keys); i += 2) {
        struct tfs_rowset *rowset = NULL;
        OK(tfs_rowset_create(i + 1, rows, (struct tfs_slice){keys + i, 1},
                             (struct tfs_slice){keys + i + 1, 1}, &rowset, &error));
        OK(tfs_rowsets_take(&layout.rowsets, rowset, &error));
    }
    struct tfs_compaction step = {0};
    OK(tfs_choose_merge(&layout, urgency, &step, &error));
    bool merges = step.kind == TFS_COMPACT_MERGE;
    tfs_compaction_destroy(&step);
    tfs_rowsets_destroy(&layout.rowsets);
    return merges;
}

TEST(half_full_rowsets_of_a_load_are_not_rewritten_unasked)
{
    assert_false(neighbours_would_merge(TFS_ROWSET_ROWS / 2, TFS_WHILE_IDLE));
    assert_true(neighbours_would_merge(TFS_ROWSET_ROWS / 2, TFS_ON_REQUEST));
    assert_true(neighbours_would_merge(TFS_ROWSET_ROWS / 2 - 1, TFS_WHILE_IDLE));
}

enum {
    WIDE_LAYERS = 4,
    WIDE_LAYER_ROWS = 140 /* more than a page */
};

struct usage {
    struct rig *rig;
    uint64_t open_files;
    size_t heap_bytes;
};

/* A sanitizer has a heap of its own, which this does not see. */
static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void measure(void *context)
{
    struct usage *usage = context;
    usage->open_files = faulty_disk_counts(usage->rig->machine->disk).open_files;
    usage->heap_bytes = heap_bytes();
}

static struct rig *make_wide_table(void)
{
    struct tfs_error error;
    struct tfs_buffer sql = {0};
    tfs_buffer_printf(&sql, "CREATE TABLE (id bigint PRIMARY KEY");
    for (size_t i = 1; i < TFS_MAX_COLUMNS; i++)
        tfs_buffer_printf(&sql, ", c%zu bigint DEFAULT %zu", i, i);
    tfs_buffer_printf(&sql, ")");
    struct rig *rig = rig_create_sql(sql.data, (struct rig_options){0});
    tfs_buffer_destroy(&sql);
    for (size_t layer = 0; layer < WIDE_LAYERS; layer++) {
        struct tfs_batch *piece = rig_piece(rig, WIDE_LAYER_ROWS);
        for (; piece->rows < WIDE_LAYER_ROWS; piece->rows++) {
            struct tfs_datum id = {.value.integer = (int64_t)(piece->rows * WIDE_LAYERS + layer)};
            piece->operations[piece->rows] = TFS_INSERT;
            tfs_vector_put(&piece->vectors[0], piece->rows, id);
        }
        uint64_t version;
        OK(rig_commit(rig, piece, (struct tfs_write_options){0}, &version, &error));
        ledger_flush(rig);
    }
    return rig;
}

static void scan_wide_table(struct rig *rig, struct usage *usage)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct tfs_source *source;
    struct tfs_scan_spec spec = {TFS_LATEST, .column_count = TFS_MAX_COLUMNS};
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    OK(tfs_snapshot_scan(snapshot, rig->replica->id, &spec, &source, &error));
    int64_t rows = 0;
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        if (rows == 0)
            measure(usage);
        for (size_t row = 0; row < batch->rows; row++) {
            assert_int_equal(batch->vectors[0].integers[row], rows++);
            assert_int_equal(batch->vectors[1999].integers[row], 1999);
        }
    }
    assert_int_equal(rows, WIDE_LAYERS * WIDE_LAYER_ROWS);
    tfs_source_destroy(source);
    tfs_snapshot_destroy(snapshot);
}

TEST(two_thousand_columns_take_few_files_and_bounded_memory)
{
    struct rig *rig = make_wide_table();
    size_t idle_bytes = heap_bytes();
    struct usage usages[] = {{.rig = rig}, {.rig = rig}, {.rig = rig}};
    assert_int_equal(rig_stat(rig).overlap, WIDE_LAYERS);
    scan_wide_table(rig, &usages[0]);
    machine_interrupt(rig->machine, 1, measure, &usages[1]);
    ledger_merge(rig, ALL_ROWSETS);
    scan_wide_table(rig, &usages[2]);
    for (size_t i = 0; i < TFS_COUNT(usages); i++) {
        assert_in_range(usages[i].open_files, 1, 8);
        assert_true(usages[i].heap_bytes <= idle_bytes + 64 * TFS_MIB);
    }
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_that_arrive_during_a_flush_are_kept),
        cmocka_unit_test(updates_that_arrive_during_a_merge_follow_their_rows),
        cmocka_unit_test(
            key_deleted_in_one_rowset_and_inserted_in_another_survives_merges_in_any_order),
        cmocka_unit_test(undo_bytes_count_in_the_budget_of_a_step),
        cmocka_unit_test(hot_row_does_not_make_reads_of_the_present_dearer),
        cmocka_unit_test(scans_of_changed_rows_bring_their_fold_forward),
        cmocka_unit_test(half_full_rowsets_of_a_load_are_not_rewritten_unasked),
        cmocka_unit_test(two_thousand_columns_take_few_files_and_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
