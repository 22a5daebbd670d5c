/* A node whose scheduler runs. */
#include "unit/cluster/support/ledger.h"

#include <sched.h>

#define FLUSH_BYTES (64 * TFS_KIB)

struct stall {
    struct rig *rig;
    atomic_bool writer_done;
    atomic_uint_least64_t held_at_bytes; /* 0 if the writer was never held */
};

static void stall_until_writer_waits(void *context)
{
    struct stall *stall = context;
    if (machine_sees_main_wait(stall->rig->machine, &stall->writer_done))
        stall->held_at_bytes = rig_stat(stall->rig).active_bytes;
}

TEST(back_pressure_holds_a_writer_and_does_not_fail_it)
{
    struct rig *rig = ledger_create("7d", (struct rig_options){.flush_bytes = FLUSH_BYTES});
    struct stall stall = {.rig = rig};
    machine_interrupt(rig->machine, 1, stall_until_writer_waits, &stall);
    for (int64_t id = 0; id < 200; id++)
        ledger_write(rig, (struct ledger_lines){TFS_INSERT, id, 1, 1, 4 * TFS_KIB});
    stall.writer_done = true;
    ledger_expect(rig, TFS_LATEST, "0-199=1");
    rig_destroy(rig);
    /* An arena grows by doubling. */
    assert_in_range(stall.held_at_bytes, 2 * FLUSH_BYTES, 4 * FLUSH_BYTES + 8 * TFS_KIB);
}

static void write_past_twice_the_flush_size(void *rig)
{
    for (int64_t id = 100; id < 200; id++)
        ledger_write(rig, (struct ledger_lines){TFS_INSERT, id, 1, 1, 4 * TFS_KIB});
    assert_true(rig_stat(rig).active_bytes > 4 * FLUSH_BYTES);
}

/* The writes come from inside the step, so one that waited for a flush would never return. */
TEST(writers_do_not_wait_for_a_compaction_while_the_budget_has_room)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){.flush_bytes = FLUSH_BYTES});
    ledger_write(rig, INSERT(1, 2, 1));
    ledger_flush(rig);
    ledger_write(rig, UPDATE(1, 1, 2));
    ledger_flush(rig);
    machine_interrupt(rig->machine, 1, write_past_twice_the_flush_size, rig);
    OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_COMPACT, &error));
    ledger_expect(rig, TFS_LATEST, "1=2 2=1 100-199=1");
    rig_destroy(rig);
}

static void fill_disk(void *disk)
{
    faulty_disk_plan(disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
}

TEST(flush_that_failed_for_want_of_space_is_retried)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){.flush_bytes = FLUSH_BYTES});
    machine_interrupt(rig->machine, 1, fill_disk, rig->machine->disk);
    ledger_write(rig, (struct ledger_lines){TFS_INSERT, 1, 3, 1, FLUSH_BYTES});
    while (rig->replica->retry_us == 0)
        sched_yield();
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){0});
    ledger_write(rig, (struct ledger_lines){TFS_UPSERT, 3, 4, 2, FLUSH_BYTES});
    REFUSED(ledger_try(rig, INSERT(9, 1, 9), &error), ENOSPC, "cannot be flushed");

    machine_pass_time(rig->machine, 5 * TFS_SECOND_US);
    while (rig->replica->flush_code != 0)
        sched_yield();
    assert_int_equal(rig_stat(rig).saved_index, rig_stat(rig).applied_index);
    ledger_write(rig, INSERT(8, 1, 8));
    rig_crash(rig);
    ledger_expect(rig, TFS_LATEST, "1-2=1 3-6=2 8=8");
    rig_destroy(rig);
}

enum {
    ACCOUNTS = 50,
    WRITERS = 3,
    READERS = 2,
    TRANSFERS = 300
};

/* Writers move amounts between accounts, so every snapshot sums to zero. */
struct clerk {
    struct rig *rig;
    uint64_t seed;
    const atomic_bool *closing;
    pthread_t thread;
    int64_t moved[ACCOUNTS];
    struct tfs_error error;
};

static int transfer(struct clerk *clerk, struct tfs_error *error)
{
    struct rig *rig = clerk->rig;
    struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, 2, 0));
    int64_t amount = (int64_t)unit_below(&clerk->seed, 1000);
    for (size_t row = 0; row < 2; row++, amount = -amount) {
        uint64_t account = unit_below(&clerk->seed, ACCOUNTS);
        piece->vectors[LEDGER_ID].integers[row] = (int64_t)account;
        piece->vectors[LEDGER_N].integers[row] = amount;
        clerk->moved[account] += amount;
    }
    uint64_t version;
    TFS_TRY(rig_commit(rig, piece, (struct tfs_write_options){0}, &version, error));

    /* Rows that hold nothing come and go, and bulk batches reach into the accounts too. */
    int64_t spare = ACCOUNTS + (int64_t)unit_below(&clerk->seed, 200);
    uint64_t way = unit_below(&clerk->seed, 30);
    if (way == 0)
        return ledger_try_bulk(rig, INCREMENT(ACCOUNTS / 2, ACCOUNTS, 0), error);
    return ledger_try(rig, way % 2 == 0 ? UPSERT(spare, 8, 0) : DELETE(spare, 8), error);
}

static void *write_transfers(void *context)
{
    struct clerk *clerk = context;
    for (size_t i = 0; i < TRANSFERS && transfer(clerk, &clerk->error) == 0; i++)
        continue;
    return NULL;
}

static int read_balances(struct tfs_snapshot *snapshot, int64_t balances[ACCOUNTS],
                         struct tfs_error *error)
{
    struct tfs_source *source = ledger_scan(snapshot);
    const struct tfs_batch *batch;
    uint64_t rows = 0, counted = 0;
    int64_t sum = 0;
    int code;
    while ((code = source->next(source, &batch, error)) == 0 && batch != NULL) {
        for (size_t row = 0; row < batch->rows; row++, rows++) {
            int64_t id = batch->vectors[LEDGER_ID].integers[row];
            sum += batch->vectors[LEDGER_N].integers[row];
            if (id < ACCOUNTS)
                balances[id] = batch->vectors[LEDGER_N].integers[row];
        }
    }
    tfs_source_destroy(source);
    TFS_TRY(code);
    TFS_TRY(tfs_snapshot_count(snapshot, &counted, error));
    return sum == 0 && rows == counted ? 0 : tfs_fail(error, EIO, "a snapshot is torn");
}

static int audit(struct rig *rig, int64_t balances[ACCOUNTS], struct tfs_error *error)
{
    struct tfs_snapshot *snapshot;
    int64_t again[ACCOUNTS] = {0};
    memset(balances, 0, sizeof again);
    TFS_TRY(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, error));
    int code = read_balances(snapshot, balances, error);
    sched_yield();
    if (code == 0)
        code = read_balances(snapshot, again, error);
    if (code == 0 && memcmp(balances, again, sizeof again) != 0)
        code = tfs_fail(error, EIO, "a snapshot has changed");
    tfs_snapshot_destroy(snapshot);
    return code;
}

static void *keep_auditing(void *context)
{
    struct clerk *clerk = context;
    int64_t balances[ACCOUNTS];
    while (audit(clerk->rig, balances, &clerk->error) == 0 && !*clerk->closing)
        continue;
    return NULL;
}

TEST(writers_and_readers_agree_while_the_scheduler_works)
{
    struct tfs_error error;
    struct rig *rig = ledger_create(
        "0s", (struct rig_options){.flush_bytes = 16 * TFS_KIB, .threads = 2, .real_clocks = true});
    atomic_bool closing = false;
    struct clerk clerks[WRITERS + READERS];
    for (size_t i = 0; i < TFS_COUNT(clerks); i++) {
        clerks[i] = (struct clerk){.rig = rig, .seed = i, .closing = &closing};
        assert_int_equal(pthread_create(&clerks[i].thread, NULL,
                                        i < WRITERS ? write_transfers : keep_auditing, &clerks[i]),
                         0);
    }
    int64_t expected[ACCOUNTS] = {0};
    for (size_t i = 0; i < TFS_COUNT(clerks); i++) {
        closing = i >= WRITERS;
        pthread_join(clerks[i].thread, NULL);
        for (size_t account = 0; account < ACCOUNTS; account++)
            expected[account] += clerks[i].moved[account];
    }
    for (size_t i = 0; i < TFS_COUNT(clerks); i++)
        assert_string_equal(clerks[i].error.message, "");
    /* Nobody asked for a compaction, and there were dozens of flushes. */
    while (ledger_rowsets(rig) > 4)
        sched_yield();
    rig_crash(rig);
    int64_t balances[ACCOUNTS];
    OK(audit(rig, balances, &error));
    assert_memory_equal(balances, expected, sizeof expected);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(back_pressure_holds_a_writer_and_does_not_fail_it),
        cmocka_unit_test(writers_do_not_wait_for_a_compaction_while_the_budget_has_room),
        cmocka_unit_test(flush_that_failed_for_want_of_space_is_retried),
        cmocka_unit_test(writers_and_readers_agree_while_the_scheduler_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
