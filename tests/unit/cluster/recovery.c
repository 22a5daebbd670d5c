/* What a node holds after a crash, a full disk or damage. */
#include "unit/cluster/support/ledger.h"

static size_t log_files(const struct rig *rig)
{
    struct tfs_error error;
    struct tfs_path path;
    uint64_t *numbers;
    size_t count;
    OK(tfs_path_format(&path, &error, "%s/wal", rig->world->directory));
    OK(tfs_directory_numbers(rig->runtime->env, path.text, ".wal", &numbers, &count, &error));
    free(numbers);
    return count;
}

/* Fills more than a file of the log with another table's entries, all of which are flushed. */
static void fill_log(struct rig *rig)
{
    struct tfs_error error;
    OK(rig_use_table(rig, "other", &error));
    for (size_t i = 0; i < 10; i++)
        ledger_write(rig, (struct ledger_lines){TFS_DELETE, 1, 1, 0, TFS_MIB});
    ledger_compact(rig);
    OK(rig_use_table(rig, "t", &error));
}

static void add_late_row(void *rig)
{
    ledger_write(rig, INSERT(2, 1, 2));
}

TEST(log_is_not_trimmed_while_a_memory_store_needs_it)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    rig_add_table(rig, "other", rig->table->schema);
    ledger_write(rig, INSERT(1, 1, 1));
    machine_interrupt(rig->machine, 1, add_late_row, rig);
    ledger_flush(rig);
    fill_log(rig);
    assert_true(log_files(rig) > 1);
    rig_crash(rig);
    ledger_expect(rig, TFS_LATEST, "1=1 2=2");

    ledger_flush(rig);
    assert_int_equal(log_files(rig), 1);
    rig_crash(rig);
    ledger_expect(rig, TFS_LATEST, "1=1 2=2");
    rig_destroy(rig);
}

static bool disk_failed(const struct rig *rig)
{
    return faulty_disk_counts(rig->machine->disk).faults > 0;
}

static void increment_both(void *rig)
{
    ledger_write(rig, INCREMENT(1, 2, 1));
}

static void increment_and_cut_power(void *context)
{
    struct rig *rig = context;
    increment_both(rig);
    faulty_disk_cut_power(rig->machine->disk, rig->options.seed);
}

TEST(increments_are_not_replayed_twice)
{
    struct tfs_error error;
    bool failed = true;
    for (uint64_t nth = 1; failed; nth++) {
        struct rig *rig = ledger_create("7d", (struct rig_options){.seed = nth});
        ledger_write(rig, INSERT(1, 1, 0));
        ledger_flush(rig);
        increment_both(rig);
        machine_interrupt(rig->machine, 1, increment_and_cut_power, rig);
        int code = tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_COMPACT, &error);
        failed = disk_failed(rig);
        assert_true(code == 0 || failed);
        rig_crash(rig);
        ledger_expect(rig, TFS_LATEST, "1-2=2");
        rig_crash(rig);
        ledger_expect(rig, TFS_LATEST, "1-2=2");
        rig_destroy(rig);
    }
}

TEST(bulk_commit_is_replayed_after_a_crash_before_its_flush)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    uint64_t before = ledger_write(rig, INSERT(1, 10, 1));
    uint64_t bulk = ledger_bulk(rig, INCREMENT(6, 10, 5));
    ledger_write(rig, INCREMENT(10, 2, 100));
    for (size_t crashes = 0; crashes < 3; crashes++) {
        assert_true(rig_stat(rig).applied_index - rig_stat(rig).saved_index >= 2);
        rig_crash(rig);
        ledger_expect(rig, before, "1-10=1");
        ledger_expect(rig, bulk, "1-5=1 6-10=6 11-15=5");
        ledger_expect(rig, TFS_LATEST, "1-5=1 6-9=6 10=106 11=105 12-15=5");
    }
    rig_destroy(rig);
}

TEST(staged_batch_that_is_abandoned_or_refused_leaves_no_blocks)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    ledger_write(rig, INSERT(100, 1, 1));
    ledger_flush(rig);
    uint64_t bytes = rig_block_bytes(rig);

    struct tfs_shares shares;
    struct tfs_batch *piece = ledger_piece(rig, INSERT(1, 50, 2));
    OK(rig_stage(rig, piece, (struct tfs_write_options){0}, (struct rig_cut){.group_rows = 10},
                 &shares, &error));
    assert_true(rig_block_bytes(rig) > bytes);
    tfs_shares_destroy(&shares);
    tfs_batch_destroy(piece);
    REFUSED(ledger_try_bulk(rig, INSERT(1, 100, 2), &error), EEXIST, "duplicate key 100");
    OK(rig_sweep(rig, &error));
    assert_int_equal(rig_block_bytes(rig), bytes);
    ledger_expect(rig, TFS_LATEST, "100=1");
    rig_destroy(rig);
}

TEST(staged_batch_that_a_crash_cut_short_leaves_no_blocks)
{
    struct tfs_error error;
    size_t lost = 0;
    int code = EIO;
    for (uint64_t nth = 1; code != 0; nth++) {
        struct rig *rig = ledger_create("7d", (struct rig_options){.seed = nth});
        uint64_t version = ledger_write(rig, INSERT(1, 1, 1));
        ledger_flush(rig);
        uint64_t bytes = rig_block_bytes(rig);
        faulty_disk_cut_power(rig->machine->disk, nth);
        code = ledger_try_bulk(rig, UPSERT(1, 50, 2), &error);
        assert_true(code == 0 || disk_failed(rig));
        rig_crash(rig);
        ledger_flush(rig);
        bool committed = code == 0 || rig_stat(rig).version != version;
        ledger_expect(rig, TFS_LATEST, committed ? "1-50=2" : "1=1");
        assert_int_equal(rig_block_bytes(rig), committed ? rig_stat(rig).stored_bytes : bytes);
        lost += !committed;
        rig_destroy(rig);
    }
    assert_true(lost > 10);
}

TEST(flush_that_fails_for_want_of_space_loses_nothing)
{
    struct tfs_error error;
    for (uint64_t nth = 1;; nth++) {
        struct rig *rig = ledger_create("7d", (struct rig_options){.seed = nth});
        ledger_write(rig, INSERT(1, 2, 1));
        ledger_flush(rig);
        uint64_t before = ledger_write(rig, INCREMENT(2, 3, 1));
        faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_GROW, nth, ENOSPC, true});
        int code = tfs_tablet_flush(rig->replica->tablet, true, &error);
        faulty_disk_plan(rig->machine->disk, (struct faulty_plan){0});
        assert_true(code == ENOSPC || (code == 0 && nth > 10));
        ledger_write(rig, INCREMENT(1, 3, 10));
        ledger_flush(rig);
        assert_int_equal(rig_stat(rig).saved_index, rig_stat(rig).applied_index);
        assert_int_equal(rig_block_bytes(rig), rig_stat(rig).stored_bytes);
        rig_crash(rig);
        ledger_expect(rig, before, "1=1 2=2 3-4=1");
        ledger_expect(rig, TFS_LATEST, "1=11 2=12 3=11 4=1");
        rig_destroy(rig);
        if (code == 0)
            return;
    }
}

TEST(bulk_batch_refused_for_want_of_space_holds_none)
{
    struct tfs_error error;
    for (uint64_t nth = 1;; nth++) {
        struct rig *rig = ledger_create("7d", (struct rig_options){.seed = nth});
        ledger_write(rig, INSERT(1, 2, 1));
        ledger_flush(rig);
        uint64_t bytes = rig_block_bytes(rig);
        faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_GROW, nth, ENOSPC, true});
        int code = ledger_try_bulk(rig, UPSERT(1, 50, 2), &error);
        faulty_disk_plan(rig->machine->disk, (struct faulty_plan){0});
        OK(rig_sweep(rig, &error));
        if (code != 0) {
            assert_int_equal(code, ENOSPC);
            assert_int_equal(rig_block_bytes(rig), bytes);
        }
        rig_destroy(rig);
        if (code == 0)
            return;
    }
}

TEST(table_defined_on_a_full_disk_is_healthy_once_there_is_room)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_census census;
    const struct tfs_table *table = NULL;
    struct rig *rig =
        rig_create_sql("CREATE TABLE (id bigint PRIMARY KEY)", (struct rig_options){0});
    OK(tfs_client_make(rig->client, "u", (struct tfs_ownership){.mode = 0755}, &table, &error));
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
    REFUSED(tfs_client_alter(rig->client, table, rig->table->schema, false, &error), ETIMEDOUT,
            "the tablets have yet to follow");
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){0});
    OK(tfs_client_census(rig->client, &arena, &census, &error));
    assert_int_equal(census.tablet_count, 2);
    for (size_t i = 0; i < census.tablet_count; i++)
        assert_int_equal(census.tablets[i].health, TFS_TABLET_OK);
    tfs_arena_destroy(&arena);
    tfs_table_release(table);
    rig_destroy(rig);
}

TEST(write_after_a_drop_that_is_in_doubt_is_refused)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
    assert_int_equal(tfs_client_drop(rig->client, rig->table, true, &error), ETIMEDOUT);
    REFUSED(ledger_try(rig, INSERT(1, 1, 1), &error), EIO, "no more writes");
    rig_destroy(rig);
}

static void flip_byte(struct rig *rig, const struct tfs_path *path)
{
    struct tfs_error error;
    struct tfs_buffer file = {0};
    OK(tfs_file_load(&rig->machine->env, path->text, &file, &error));
    file.data[file.size / 2] ^= 1;
    OK(tfs_file_replace(&rig->machine->env, path->text, tfs_buffer_slice(&file), &error));
    tfs_buffer_destroy(&file);
}

TEST(damaged_manifest_fails_only_its_table_and_frees_nothing)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    rig_add_table(rig, "other", rig->table->schema);
    ledger_bulk(rig, INSERT(1, 5000, 1));
    ledger_flush(rig);
    ledger_write(rig, UPDATE(1, 1, 2));
    struct tfs_path path;
    OK(tfs_path_format(&path, &error, "%s/tablets/%llu" TFS_MANIFEST_SUFFIX, rig->world->directory,
                       (unsigned long long)rig->replica->id));
    rig_stop(rig);
    flip_byte(rig, &path);

    REFUSED(rig_start(rig, &error), EIO, "the manifest fails its checksum");
    OK(rig_use_table(rig, "other", &error));
    for (size_t i = 0; i < 10; i++)
        ledger_write(rig, (struct ledger_lines){TFS_UPSERT, 7, 1, 7, TFS_MIB});
    ledger_compact(rig);
    ledger_expect(rig, TFS_LATEST, "7=7");

    rig_stop(rig);
    flip_byte(rig, &path);
    OK(rig_start(rig, &error));
    ledger_expect(rig, TFS_LATEST, "1=2 2-5000=1");
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_is_not_trimmed_while_a_memory_store_needs_it),
        cmocka_unit_test(increments_are_not_replayed_twice),
        cmocka_unit_test(bulk_commit_is_replayed_after_a_crash_before_its_flush),
        cmocka_unit_test(staged_batch_that_is_abandoned_or_refused_leaves_no_blocks),
        cmocka_unit_test(staged_batch_that_a_crash_cut_short_leaves_no_blocks),
        cmocka_unit_test(flush_that_fails_for_want_of_space_loses_nothing),
        cmocka_unit_test(bulk_batch_refused_for_want_of_space_holds_none),
        cmocka_unit_test(table_defined_on_a_full_disk_is_healthy_once_there_is_room),
        cmocka_unit_test(write_after_a_drop_that_is_in_doubt_is_refused),
        cmocka_unit_test(damaged_manifest_fails_only_its_table_and_frees_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
