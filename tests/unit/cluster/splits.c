/* Splits on one node: the disk fails at each step, and batches and readers are caught half way. */
#include "cluster/replica/writes_state.h"
#include "unit/cluster/support/ledger.h"

enum {
    IDS = 12
};

static int split(struct rig *rig, struct tfs_error *error)
{
    return tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_SPLIT, error);
}

/* Of n, which also checks that every id is there once. */
static int64_t sum_at(struct rig *rig, uint64_t version)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    OK(tfs_client_snapshot(rig->client, rig->table, version, 0, &snapshot, &error));
    int64_t n[IDS], sum = 0;
    ledger_read_all(snapshot, n, IDS);
    for (size_t id = 0; id < IDS; id++)
        sum += n[id];
    uint64_t rows;
    OK(tfs_snapshot_count(snapshot, &rows, &error));
    assert_int_equal(rows, IDS);
    tfs_snapshot_destroy(snapshot);
    return sum;
}

static struct rig *create(uint64_t seed, uint64_t *first_version)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){.seed = seed});
    *first_version = ledger_write(rig, INSERT(0, IDS, 1));
    ledger_flush(rig);
    ledger_write(rig, INCREMENT(0, IDS, 1));
    return rig;
}

static void fail_at_every_call(struct faulty_plan plan)
{
    struct tfs_error error;
    size_t outcomes[3] = {0};
    for (uint64_t faults = 1; faults > 0; plan.nth++) {
        uint64_t first_version;
        struct rig *rig = create(plan.nth, &first_version);
        faulty_disk_plan(rig->machine->disk, plan);
        int code = split(rig, &error);
        faults = faulty_disk_counts(rig->machine->disk).faults;
        assert_int_equal(sum_at(rig, TFS_LATEST), 2 * IDS);
        rig_crash(rig);
        assert_in_range(rig->table->tablet_count, code == 0 ? 2 : 1, 2);
        outcomes[rig->table->tablet_count] += faults > 0;
        ledger_write(rig, INCREMENT(0, IDS, 1));
        OK(split(rig, &error));
        rig_crash(rig);
        assert_int_equal(sum_at(rig, TFS_LATEST), 3 * IDS);
        assert_int_equal(sum_at(rig, first_version), IDS);
        rig_destroy(rig);
    }
    assert_true(outcomes[1] > 0 && outcomes[2] > 0);
}

TEST(disk_that_fills_at_any_call_of_a_split_loses_nothing)
{
    fail_at_every_call((struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
}

TEST(split_copies_no_row_and_compaction_separates_the_halves)
{
    struct tfs_error error;
    uint64_t first_version;
    struct rig *rig = create(1, &first_version);
    ledger_flush(rig);
    uint64_t bytes = rig_block_bytes(rig);
    OK(split(rig, &error));
    assert_int_equal(rig_tablet_count(rig), 2);
    assert_int_equal(rig_block_bytes(rig), bytes);
    ledger_compact(rig);
    uint64_t own_bytes = 0;
    for (size_t i = 0; i < 2; i++) {
        rig_use_tablet(rig, i);
        assert_int_equal(rig_stat(rig).rows, IDS / 2);
        own_bytes += rig_stat(rig).stored_bytes;
    }
    assert_int_equal(rig_block_bytes(rig), own_bytes);
    assert_int_equal(sum_at(rig, first_version), IDS);
    rig_destroy(rig);
}

TEST(small_batch_that_began_before_a_split_is_applied_once)
{
    struct tfs_error error;
    uint64_t version;
    struct rig *rig = create(1, &version);
    struct tfs_write *write;
    struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, IDS, 5));
    OK(tfs_client_begin(rig->client, rig->table, (struct tfs_write_options){0}, &write, &error));
    OK(tfs_write_prepare(write, piece, &error));
    OK(tfs_write_add(write, piece, &error));
    OK(tfs_write_check(write, &error));
    machine_pass_time(rig->machine, 2 * TFS_RESERVATION_US);
    OK(split(rig, &error));
    OK(split(rig, &error));
    OK(tfs_write_commit(write, &version, &error));
    tfs_write_destroy(write);
    assert_int_equal(rig_tablet_count(rig), 4);
    assert_int_equal(sum_at(rig, TFS_LATEST), 7 * IDS);
    rig_destroy(rig);
}

TEST(staged_batch_goes_to_the_heirs_of_its_tablet)
{
    struct tfs_error error;
    for (size_t trial = 0; trial < 4; trial++) {
        uint64_t version;
        struct rig *rig = create(trial, &version);
        struct tfs_shares shares;
        bool replace = trial >= 2;
        struct tfs_batch *piece =
            ledger_piece(rig, replace ? INSERT(0, IDS, 7) : INCREMENT(0, IDS, 5));
        OK(rig_stage(rig, piece, (struct tfs_write_options){.replace = replace},
                     (struct rig_cut){trial % 2 == 0 ? 2 : 5, true}, &shares, &error));
        OK(split(rig, &error));
        OK(split(rig, &error));
        assert_int_equal(rig_tablet_count(rig), 4);
        assert_int_equal(sum_at(rig, TFS_LATEST), 2 * IDS);
        OK(tfs_shares_commit(&shares, piece->operations[0], IDS, &version, &error));
        tfs_shares_destroy(&shares);
        tfs_batch_destroy(piece);
        assert_int_equal(sum_at(rig, TFS_LATEST), 7 * IDS);
        rig_crash(rig);
        assert_int_equal(sum_at(rig, TFS_LATEST), 7 * IDS);
        rig_destroy(rig);
    }
}

/* Does to the first tablet's keys what an election would, and splits it. */
static void take_keys_and_split(void *context)
{
    struct tfs_error error;
    struct rig *rig = context;
    struct tfs_buffer request = {0};
    tfs_sessions_evict(&rig->node->writes->sessions, rig->replica->id);
    tfs_buffer_put_varint(&request, rig->replica->id);
    tfs_buffer_put_varint(&request, rig_stat(rig).epoch);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&request));
    OK(tfs_node_serve_split(rig->node, &cursor, &error));
    tfs_buffer_destroy(&request);
}

/* The first trial counts the commit's writes. The last of those readies the decider. */
TEST(bulk_batch_that_is_prepared_in_part_outlives_a_split)
{
    struct tfs_error error;
    int64_t writes = INT32_MAX;
    for (size_t trial = 0; trial < 2; trial++) {
        uint64_t version;
        struct rig *rig = create(1, &version);
        struct tfs_shares shares;
        OK(split(rig, &error));
        OK(split(rig, &error));
        struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, IDS, 5));
        OK(rig_stage(rig, piece, (struct tfs_write_options){0}, (struct rig_cut){4, true}, &shares,
                     &error));
        machine_interrupt(rig->machine, (uint64_t)writes, take_keys_and_split, rig);
        OK(tfs_shares_commit(&shares, TFS_INCREMENT, IDS, &version, &error));
        writes -= rig->machine->writes_to_go;
        tfs_shares_destroy(&shares);
        tfs_batch_destroy(piece);
        assert_int_equal(rig_tablet_count(rig), 4 + trial);
        rig_crash(rig);
        assert_int_equal(sum_at(rig, TFS_LATEST), 7 * IDS);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(disk_that_fills_at_any_call_of_a_split_loses_nothing),
        cmocka_unit_test(split_copies_no_row_and_compaction_separates_the_halves),
        cmocka_unit_test(small_batch_that_began_before_a_split_is_applied_once),
        cmocka_unit_test(staged_batch_goes_to_the_heirs_of_its_tablet),
        cmocka_unit_test(bulk_batch_that_is_prepared_in_part_outlives_a_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
