/* Batches and snapshots that span tablets. */
#include "cluster/client/prepare.h"
#include "unit/cluster/support/ledger.h"

enum {
    IDS = 12,
    BULK_NOTE_BYTES = 200000
};

static struct rig *create(uint64_t seed)
{
    struct rig *rig = rig_create_sql("CREATE TABLE (id bigint PRIMARY KEY, n bigint, note text) "
                                     "PARTITION BY RANGE (id) (PARTITION VALUES < 4, "
                                     "PARTITION 4 <= VALUES < 8, PARTITION 8 <= VALUES)",
                                     (struct rig_options){.seed = seed});
    ledger_write(rig, INSERT(0, IDS, 1));
    return rig;
}

static int64_t sum_of(struct tfs_snapshot *snapshot)
{
    struct tfs_error error;
    const struct tfs_table *table = tfs_snapshot_table(snapshot);
    struct tfs_scan_spec spec = {.version = TFS_LATEST,
                                 .column_ids = &table->schema->columns[LEDGER_N].id,
                                 .column_count = 1};
    int64_t sum = 0;
    for (size_t i = 0; i < table->tablet_count; i++) {
        struct tfs_source *source;
        const struct tfs_batch *batch;
        OK(tfs_snapshot_scan(snapshot, table->tablet_ids[i], &spec, &source, &error));
        do {
            OK(source->next(source, &batch, &error));
            for (size_t row = 0; batch != NULL && row < batch->rows; row++)
                sum += batch->vectors[0].integers[row];
        } while (batch != NULL);
        tfs_source_destroy(source);
    }
    return sum;
}

static int64_t sum_at(struct rig *rig, uint64_t version)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    OK(tfs_client_snapshot(rig->client, rig->table, version, 0, &snapshot, &error));
    int64_t sum = sum_of(snapshot);
    tfs_snapshot_destroy(snapshot);
    return sum;
}

/* Every kind of batch leaves each n at 2. */
enum shape {
    SMALL,
    BULK,
    SMALL_REPLACE,
    BULK_REPLACE,
    SHAPES
};

static int try_batch(struct rig *rig, enum shape shape, struct tfs_error *error)
{
    struct tfs_write_options options = {.replace = shape >= SMALL_REPLACE};
    struct ledger_lines lines = options.replace ? INSERT(0, IDS, 2) : UPSERT(0, IDS, 2);
    lines.note_bytes = shape == BULK || shape == BULK_REPLACE ? BULK_NOTE_BYTES : 0;
    uint64_t version;
    return rig_commit(rig, ledger_piece(rig, lines), options, &version, error);
}

TEST(batch_is_whole_or_absent_after_a_power_cut_at_any_call)
{
    struct tfs_error error;
    for (enum shape shape = SMALL; shape < SHAPES; shape++) {
        size_t kept = 0;
        size_t lost = 0;
        for (uint64_t nth = 1, faults = 1; faults > 0; nth++) {
            struct rig *rig = create(nth);
            faulty_disk_plan(
                rig->machine->disk,
                (struct faulty_plan){FAULTY_GROW | FAULTY_CHANGE | FAULTY_SYNC, nth, EIO, true});
            int code = try_batch(rig, shape, &error);
            faults = faulty_disk_counts(rig->machine->disk).faults;
            rig_crash(rig);
            int64_t sum = sum_at(rig, TFS_LATEST);
            assert_true(sum == 2 * (int64_t)IDS || (sum == IDS && code != 0));
            assert_true(sum == IDS || code == 0 || code == ETIMEDOUT);
            kept += faults > 0 && sum != IDS;
            lost += sum == IDS;

            /* What recovery decided is final, and the keys are free. */
            ledger_write(rig, INCREMENT(0, IDS, 1));
            rig_crash(rig);
            assert_int_equal(sum_at(rig, TFS_LATEST), sum + IDS);
            rig_destroy(rig);
        }
        assert_true(kept > 0 && lost > 0);
    }
}

TEST(batch_refused_by_the_last_tablet_leaves_nothing_in_the_others)
{
    struct tfs_error error;
    struct rig *rig = create(1);
    for (size_t note_bytes = 0; note_bytes <= BULK_NOTE_BYTES; note_bytes += BULK_NOTE_BYTES) {
        struct ledger_lines lines = UPDATE(0, IDS + 1, 5);
        lines.note_bytes = note_bytes;
        REFUSED(ledger_try(rig, lines, &error), ENOKEY, "key 12");
        assert_int_equal(sum_at(rig, TFS_LATEST), IDS);
        rig_crash(rig);
        assert_int_equal(sum_at(rig, TFS_LATEST), IDS);
    }
    rig_destroy(rig);
}

/* A batch that adds 100 to the first tablet and 1000 to the last, and has its keys. */
static void check_transfer(struct rig *rig, struct tfs_shares *shares)
{
    struct tfs_error error;
    struct tfs_batch *rows = ledger_piece(rig, INCREMENT(0, 2, 100));
    rows->vectors[LEDGER_ID].integers[1] = 8;
    rows->vectors[LEDGER_N].integers[1] = 1000;
    struct tfs_write_request request = {.command = {.batch_id = tfs_client_next_batch(rig->client),
                                                    .schema_version = 1,
                                                    .operation = TFS_INCREMENT}};
    OK(tfs_piece_prepare(rig->table->schema, request.command.batch_id, rows, &error));
    OK(tfs_shares_init(shares, rig->client, rig->table, &request, &error));
    OK(tfs_shares_check(shares, rows, &error));
    tfs_batch_destroy(rows);
}

static void take_step(struct tfs_shares *shares, struct tfs_commit *commit)
{
    struct tfs_error error;
    struct tfs_commit_news news = tfs_party_step(&shares->party, commit, &error);
    OK(news.code);
    assert_false(news.lost);
    tfs_commit_hear(commit, news);
}

/* As if its process had died. */
static void vanish(struct tfs_shares *shares)
{
    shares->ended = true;
    tfs_shares_destroy(shares);
}

TEST(prepared_batch_and_its_decision_outlive_a_flush_and_the_trimming_of_the_log)
{
    struct tfs_error error;
    for (int decided = 0; decided <= 1; decided++) {
        struct rig *rig = create(1);
        struct tfs_shares shares;
        check_transfer(rig, &shares);
        struct tfs_commit commit = tfs_commit_begin(2, false, true);
        take_step(&shares, &commit);
        /* These take versions above the prepared batch's. */
        ledger_write(rig, INCREMENT(1, 1, 10));
        ledger_write(rig, INCREMENT(2, 1, 10));
        if (decided)
            take_step(&shares, &commit);
        OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_COMPACT, &error));
        vanish(&shares);
        for (int restart = 0; restart < 2; restart++) {
            rig_crash(rig);
            assert_int_equal(sum_at(rig, TFS_LATEST), IDS + 20 + (decided ? 1100 : 0));
        }
        rig_destroy(rig);
    }
}

TEST(version_that_was_read_never_changes_though_the_clock_goes_back)
{
    for (int restart = 0; restart <= 1; restart++) {
        struct rig *rig = create(1);
        machine_pass_time(rig->machine, 3600 * TFS_SECOND_US);
        uint64_t version = ledger_write(rig, INCREMENT(0, 1, 10));
        assert_int_equal(sum_at(rig, version), IDS + 10);
        rig->machine->wall_us -= 1800 * TFS_SECOND_US;
        if (restart)
            rig_crash(rig);

        /* A writer that has seen no version, so that only the tablet's promise is left. */
        rig->client->seen_version = 0;
        rig->client->met_tables[rig->table->id % TFS_COUNT(rig->client->met_tables)] =
            rig->table->id;
        struct tfs_error error;
        uint64_t late_version;
        OK(rig_commit(rig, ledger_piece(rig, INCREMENT(8, 1, 100)), (struct tfs_write_options){0},
                      &late_version, &error));
        assert_true(late_version > version);
        assert_int_equal(sum_at(rig, version), IDS + 10);
        assert_int_equal(sum_at(rig, TFS_LATEST), IDS + 110);
        rig_destroy(rig);
    }
}

enum {
    WRITERS = 3,
    TRANSFERS = 150
};

struct teller {
    struct rig *rig;
    uint64_t seed;
    atomic_int *running;
    int code;
};

static void *transfer(void *context)
{
    struct teller *teller = context;
    struct tfs_error error;
    for (size_t i = 0; teller->code == 0 && i < TRANSFERS; i++) {
        struct tfs_batch *rows = ledger_piece(teller->rig, INCREMENT(0, 2, 5));
        rows->vectors[LEDGER_N].integers[1] = -5;
        for (size_t row = 0; row < rows->rows; row++)
            rows->vectors[LEDGER_ID].integers[row] = (int64_t)unit_below(&teller->seed, IDS);
        uint64_t version;
        teller->code =
            rig_commit(teller->rig, rows, (struct tfs_write_options){0}, &version, &error);
    }
    --*teller->running;
    return NULL;
}

TEST(transfers_sum_to_the_same_total_in_every_snapshot)
{
    struct tfs_error error;
    struct rig *rig = create(1);
    atomic_int running = WRITERS;
    struct teller tellers[WRITERS];
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        tellers[i] = (struct teller){rig, i, &running, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, transfer, &tellers[i]), 0);
    }
    size_t wrong = 0;
    for (size_t round = 0; atomic_load(&running) > 0; round++) {
        wrong += sum_at(rig, TFS_LATEST) != IDS;
        if (round % 16 == 0)
            OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_COMPACT, &error));
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(tellers[i].code, 0);
    }
    assert_int_equal(wrong, 0);

    rig_crash(rig);
    struct tfs_table_stat stat;
    OK(tfs_client_stat(rig->client, rig->table, &stat, &error));
    for (uint64_t back = 0; back < TRANSFERS; back++)
        assert_int_equal(sum_at(rig, stat.version - back), IDS);
    rig_destroy(rig);
}

TEST(no_version_is_read_that_a_batch_in_doubt_could_change)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct rig *rig = create(1);
    machine_pass_time(rig->machine, 3600 * TFS_SECOND_US);
    ledger_write(rig, INCREMENT(0, 1, 10));
    /* So the batch in doubt has a version below the table's, as one that was overtaken would. */
    rig->machine->wall_us -= 60 * TFS_SECOND_US;
    rig->client->seen_version = 0;
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
    assert_int_equal(ledger_try(rig, INCREMENT(8, 1, 100), &error), ETIMEDOUT);
    REFUSED(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error), EIO,
            "cannot tell whether");
    rig_restart(rig);
    assert_int_equal(sum_at(rig, TFS_LATEST), IDS + 110);
    rig_destroy(rig);
}

TEST(outcome_that_meets_a_full_disk_is_logged_once_there_is_room)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    struct tfs_shares shares;
    struct rig *rig = create(1);
    check_transfer(rig, &shares);
    struct tfs_commit commit = tfs_commit_begin(2, false, true);
    take_step(&shares, &commit);
    take_step(&shares, &commit);
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
    for (uint64_t version = commit.version + 1;
         tfs_replica_advance(rig->replica, version, TFS_NO_DEADLINE, &error) == 0;)
        version++;
    assert_int_equal(tfs_party_step(&shares.party, &commit, &error).code, ENOSPC);
    REFUSED(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error), ENOSPC,
            "no room to log");
    faulty_disk_plan(rig->machine->disk, (struct faulty_plan){0});
    take_step(&shares, &commit);
    vanish(&shares);
    ledger_write(rig, INCREMENT(0, 1, 10));
    assert_int_equal(sum_at(rig, TFS_LATEST), IDS + 1110);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outcome_that_meets_a_full_disk_is_logged_once_there_is_room),
        cmocka_unit_test(no_version_is_read_that_a_batch_in_doubt_could_change),
        cmocka_unit_test(batch_is_whole_or_absent_after_a_power_cut_at_any_call),
        cmocka_unit_test(batch_refused_by_the_last_tablet_leaves_nothing_in_the_others),
        cmocka_unit_test(
            prepared_batch_and_its_decision_outlive_a_flush_and_the_trimming_of_the_log),
        cmocka_unit_test(version_that_was_read_never_changes_though_the_clock_goes_back),
        cmocka_unit_test(transfers_sum_to_the_same_total_in_every_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
