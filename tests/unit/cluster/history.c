/* When the past may go, and when it may not. */
#include "unit/cluster/support/ledger.h"

#define YEAR_US (TFS_SECOND_US * 3600 * 24 * 365)

static void expect_too_old(struct rig *rig, uint64_t version)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    REFUSED(tfs_client_snapshot(rig->client, rig->table, version, 0, &snapshot, &error), ESTALE,
            "outside the table's history");
}

TEST(history_is_not_dropped_under_an_open_reader)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("0s", (struct rig_options){0});
    ledger_bulk(rig, INSERT(1, 100, 1));
    uint64_t version = ledger_write(rig, UPSERT(91, 20, 2));
    struct tfs_snapshot *snapshot;
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    struct tfs_source *early = ledger_scan(snapshot);

    ledger_write(rig, DELETE(1, 50));
    ledger_bulk(rig, UPDATE(51, 60, 3));
    ledger_compact(rig);
    uint64_t replaced;
    OK(rig_commit(rig, ledger_piece(rig, INSERT(1, 3, 4)),
                  (struct tfs_write_options){.replace = true}, &replaced, &error));
    ledger_compact(rig);
    expect_too_old(rig, version);
    ledger_expect_scan(early, "1-90=1 91-110=2");
    ledger_compact(rig);
    ledger_expect_scan(ledger_scan(snapshot), "1-90=1 91-110=2");
    assert_true(ledger_changes(rig, TFS_PART_UNDO) > 0);

    tfs_snapshot_destroy(snapshot);
    ledger_compact(rig);
    assert_int_equal(ledger_changes(rig, TFS_PART_UNDO), 0);
    assert_int_equal(ledger_rowsets(rig), 1);
    assert_int_equal(rig_block_bytes(rig), rig_stat(rig).stored_bytes);
    ledger_expect(rig, TFS_LATEST, "1-3=4");
    rig_destroy(rig);
}

TEST(floor_never_rises_faster_than_monotonic_time)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("60s", (struct rig_options){0});
    uint64_t first = ledger_write(rig, INSERT(1, 1, 1));
    machine_pass_time(rig->machine, TFS_SECOND_US);
    rig->machine->wall_us += YEAR_US;
    ledger_write(rig, UPDATE(1, 1, 2));
    rig->machine->wall_us += YEAR_US;
    machine_pass_time(rig->machine, 30 * TFS_SECOND_US);
    ledger_write(rig, UPDATE(1, 1, 3));
    ledger_compact(rig);
    ledger_expect(rig, first, "1=1");

    /* Nor does time count while the node is down, when no clock can be trusted. */
    rig_stop(rig);
    machine_pass_time(rig->machine, YEAR_US);
    OK(rig_start(rig, &error));
    machine_pass_time(rig->machine, 30 * TFS_SECOND_US - 1);
    ledger_compact(rig);
    ledger_expect(rig, first, "1=1");

    rig->machine->wall_us -= 5 * YEAR_US;
    machine_pass_time(rig->machine, 1);
    expect_too_old(rig, first);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(history_is_not_dropped_under_an_open_reader),
        cmocka_unit_test(floor_never_rises_faster_than_monotonic_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
