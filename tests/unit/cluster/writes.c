/* Requests that come twice, writers that vanish, holds, and the options of a batch. */
#include "cluster/client/hold.h"
#include "cluster/client/prepare.h"
#include "unit/cluster/support/ledger.h"

enum {
    IDS = 12,
    BULK_NOTE_BYTES = 600000
};

/* Each row's n is its id / 3, so a run of equal n crosses from one tablet to the next. */
static struct rig *create(void)
{
    struct rig *rig = rig_create_sql("CREATE TABLE (id bigint PRIMARY KEY, n bigint, note text) "
                                     "PARTITION BY RANGE (id) (PARTITION VALUES < 4, "
                                     "PARTITION 4 <= VALUES < 8, PARTITION 8 <= VALUES)",
                                     (struct rig_options){0});
    for (int64_t id = 0; id < IDS; id += 3)
        ledger_write(rig, INSERT(id, 3, id / 3));
    return rig;
}

/* The n of each id from 0 on as a digit, or "." for no row. */
static void expect(struct rig *rig, const char *wanted)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    char found[] = "....................";
    OK(tfs_client_snapshot(rig->client, rig->table, TFS_LATEST, 0, &snapshot, &error));
    const struct tfs_column *columns = rig->table->schema->columns;
    uint32_t ids[] = {columns[LEDGER_ID].id, columns[LEDGER_N].id};
    struct tfs_scan_spec spec = {.version = TFS_LATEST, .column_ids = ids, .column_count = 2};
    for (size_t i = 0; i < rig->table->tablet_count; i++) {
        struct tfs_source *source;
        const struct tfs_batch *batch;
        OK(tfs_snapshot_scan(snapshot, rig->table->tablet_ids[i], &spec, &source, &error));
        do {
            OK(source->next(source, &batch, &error));
            for (size_t row = 0; batch != NULL && row < batch->rows; row++)
                found[batch->vectors[0].integers[row]] =
                    (char)('0' + batch->vectors[1].integers[row]);
        } while (batch != NULL);
        tfs_source_destroy(source);
    }
    tfs_snapshot_destroy(snapshot);
    for (size_t end = strlen(found); end > 0 && found[end - 1] == '.';)
        found[--end] = '\0';
    assert_string_equal(found, wanted);
}

static void check(struct rig *rig, struct ledger_lines lines, struct tfs_shares *shares)
{
    struct tfs_error error;
    struct tfs_batch *rows = ledger_piece(rig, lines);
    struct tfs_write_request request = {.command = {.batch_id = tfs_client_next_batch(rig->client),
                                                    .schema_version = 1,
                                                    .operation = lines.operation}};
    OK(tfs_piece_prepare(rig->table->schema, request.command.batch_id, rows, &error));
    OK(tfs_shares_init(shares, rig->client, rig->table, &request, &error));
    OK(tfs_shares_check(shares, rows, &error));
    tfs_batch_destroy(rows);
}

static void step(struct tfs_shares *shares, struct tfs_commit *commit)
{
    struct tfs_error error;
    struct tfs_commit_news news = tfs_party_step(&shares->party, commit, &error);
    OK(news.code);
    tfs_commit_hear(commit, news);
}

TEST(every_step_may_come_again_at_any_later_time)
{
    struct tfs_error error;
    struct rig *rig = create();
    struct tfs_shares shares;
    struct tfs_commit sent[16];
    size_t count = 0;
    check(rig, INCREMENT(0, IDS, 1), &shares);
    for (struct tfs_commit commit = tfs_commit_begin(3, false, true);
         commit.result == TFS_COMMIT_PENDING;) {
        sent[count++] = commit;
        step(&shares, &commit);
        for (size_t i = 0; i < count; i++)
            OK(tfs_party_step(&shares.party, &sent[i], &error).code);
    }
    assert_int_equal(count, 4);
    expect(rig, "111222333444");
    ledger_write(rig, INCREMENT(0, IDS, 1));
    for (size_t i = 0; i < count; i++)
        OK(tfs_party_step(&shares.party, &sent[i], &error).code);
    tfs_shares_destroy(&shares);
    expect(rig, "222333444555");
    rig_destroy(rig);
}

TEST(abandoned_batch_ends_as_its_decider_says_and_cannot_be_decided_later)
{
    struct tfs_error error;
    for (int decided = 0; decided <= 1; decided++) {
        struct rig *rig = create();
        struct tfs_shares shares;
        check(rig, INCREMENT(0, IDS, 1), &shares);
        struct tfs_commit commit = tfs_commit_begin(3, false, true);
        step(&shares, &commit);
        struct tfs_commit decision = commit;
        if (decided)
            step(&shares, &commit);
        OK(tfs_party_tell(&shares.party, TFS_STEP_ABANDON, &error));
        /* This waits for the keys. */
        ledger_write(rig, INCREMENT(0, 8, 1));
        assert_int_equal(tfs_party_step(&shares.party, &decision, &error).code,
                         decided ? 0 : ECANCELED);
        tfs_shares_destroy(&shares);
        expect(rig, decided ? "222333443444" : "111222332333");
        rig_destroy(rig);
    }
}

TEST(small_batch_that_was_aborted_while_its_writer_was_silent_starts_over)
{
    struct tfs_error error;
    struct rig *rig = create();
    struct tfs_shares shares;
    check(rig, INCREMENT(0, IDS, 1), &shares);
    struct tfs_commit commit = tfs_commit_begin(3, false, true);
    step(&shares, &commit);
    OK(tfs_party_tell(&shares.party, TFS_STEP_ABANDON, &error));
    ledger_write(rig, INCREMENT(0, 8, 1));
    uint64_t version;
    OK(tfs_shares_commit(&shares, TFS_INCREMENT, IDS, &version, &error));
    tfs_shares_destroy(&shares);
    expect(rig, "222333443444");
    rig_destroy(rig);
}

struct rival {
    struct rig *rig;
    struct tfs_shares *shares;
    int code;
};

static void *commit_rival(void *context)
{
    struct rival *rival = context;
    struct tfs_error error;
    uint64_t version;
    rival->code = tfs_shares_commit(rival->shares, TFS_INCREMENT, 1, &version, &error);
    return NULL;
}

TEST(batches_that_each_lost_keys_to_the_other_both_commit_once)
{
    struct tfs_error error;
    struct rig *rig = create();
    struct tfs_shares shares[2];
    check(rig, INCREMENT(0, IDS, 1), &shares[0]);
    OK(tfs_party_tell(&shares[0].party, TFS_STEP_RELEASE, &error));
    check(rig, INCREMENT(0, IDS, 2), &shares[1]);
    struct tfs_commit release = {.step = TFS_STEP_RELEASE, .first = 1, .end = 2};
    struct tfs_commit lock = {.step = TFS_STEP_LOCK, .first = 1, .end = 2};
    OK(tfs_party_step(&shares[1].party, &release, &error).code);
    OK(tfs_party_step(&shares[0].party, &lock, &error).code);

    struct rival rivals[] = {{rig, &shares[0], 0}, {rig, &shares[1], 0}};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, commit_rival, &rivals[0]), 0);
    commit_rival(&rivals[1]);
    pthread_join(thread, NULL);
    for (size_t i = 0; i < TFS_COUNT(rivals); i++) {
        assert_int_equal(rivals[i].code, 0);
        tfs_shares_destroy(&shares[i]);
    }
    expect(rig, "333444555666");
    rig_destroy(rig);
}

TEST(bulk_batch_that_is_prepared_takes_its_lost_keys_back)
{
    struct tfs_error error;
    struct rig *rig = create();
    struct tfs_shares bulk;
    struct tfs_shares small;
    struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, IDS, 1));
    OK(rig_stage(rig, piece, (struct tfs_write_options){0}, (struct rig_cut){.group_rows = IDS},
                 &bulk, &error));
    tfs_batch_destroy(piece);
    struct tfs_commit commit = tfs_commit_begin(3, true, false);
    while (commit.step != TFS_STEP_LOG || commit.first == 0)
        step(&bulk, &commit);
    OK(tfs_party_tell(&bulk.party, TFS_STEP_RELEASE, &error));
    check(rig, INCREMENT(8, 1, 2), &small);
    OK(tfs_party_claim(&small.party, TFS_STEP_LOCK, &error));

    tfs_party_run(&bulk.party, &commit, &error);
    assert_int_equal(commit.result, TFS_COMMIT_DONE);
    uint64_t version;
    OK(tfs_shares_commit(&small, TFS_INCREMENT, 1, &version, &error));
    tfs_shares_destroy(&small);
    tfs_shares_destroy(&bulk);
    expect(rig, "111222335444");
    rig_destroy(rig);
}

TEST(bulk_batch_that_is_aborted_while_it_is_readied_is_refused_and_harms_nothing)
{
    struct tfs_error error;
    struct rig *rig = create();
    struct tfs_shares bulk;
    struct tfs_batch *piece = ledger_piece(rig, INCREMENT(0, 3, 1));
    OK(rig_stage(rig, piece, (struct tfs_write_options){0}, (struct rig_cut){.group_rows = IDS},
                 &bulk, &error));
    tfs_batch_destroy(piece);
    struct tfs_commit commit = tfs_commit_begin(1, true, false);
    step(&bulk, &commit);
    assert_int_equal(commit.step, TFS_STEP_READY);
    OK(tfs_party_step(&bulk.party, &commit, &error).code);

    /* The leader had just found it abandoned, and answers only afterwards. */
    struct tfs_command entry = {TFS_COMMAND_ABORT, .batch_id = bulk.party.request.command.batch_id};
    struct tfs_verdict verdict;
    OK(tfs_replica_propose(rig->replica, &entry, NULL, TFS_NO_DEADLINE, &verdict, &error));
    tfs_party_run(&bulk.party, &commit, &error);
    assert_int_equal(commit.result, TFS_COMMIT_REFUSED);
    assert_int_equal(error.code, ECANCELED);
    tfs_shares_destroy(&bulk);
    ledger_write(rig, INCREMENT(0, 1, 2));
    expect(rig, "200111222333");
    rig_destroy(rig);
}

TEST(hold_whose_holder_has_gone_is_barred_before_writers_are_let_in)
{
    struct tfs_error error;
    for (int crash = 0; crash <= 1; crash++) {
        struct rig *rig = create();
        struct tfs_table_hold *hold;
        struct tfs_table_stat stat;
        uint64_t bars = rig->table->bar_count;
        OK(tfs_table_hold(rig->client, rig->table, &hold, &stat, &error));
        assert_int_equal(stat.rows, IDS);
        if (crash)
            faulty_disk_plan(rig->machine->disk,
                             (struct faulty_plan){FAULTY_GROW | FAULTY_CHANGE, 1, EIO, true});
        tfs_table_hold_end(hold, false);
        if (crash)
            rig_crash(rig);
        ledger_write(rig, INCREMENT(0, IDS, 1));
        rig_restart(rig);
        assert_true(rig->table->bar_count > bars);
        expect(rig, "111222333444");
        rig_destroy(rig);
    }
}

static int write_with(struct rig *rig, struct tfs_write_options options, struct ledger_lines lines,
                      size_t copies, uint64_t *skipped, struct tfs_error *error)
{
    struct tfs_write *write = NULL;
    int code = tfs_client_begin(rig->client, rig->table, options, &write, error);
    for (size_t copy = 0; code == 0 && copy < copies; copy++) {
        struct tfs_batch *piece = ledger_piece(rig, lines);
        for (size_t row = 0; row < piece->rows; row++)
            piece->lines[row] += copy * piece->rows;
        code = tfs_write_prepare(write, piece, error);
        if (code == 0)
            code = tfs_write_add(write, piece, error);
        else
            tfs_batch_destroy(piece);
    }
    uint64_t version;
    if (code == 0)
        code = tfs_write_check(write, error);
    bool passed = code == 0;
    if (code == 0)
        code = tfs_write_commit(write, &version, error);
    /* `echo` would not see the refusal. */
    assert_false(passed && code != 0 && lines.note_bytes == 0);
    if (code == 0 && skipped != NULL)
        *skipped = tfs_write_skipped(write);
    tfs_write_destroy(write);
    return code;
}

static struct ledger_lines sized(struct ledger_lines lines, bool bulk)
{
    lines.note_bytes = bulk ? (size_t)BULK_NOTE_BYTES * 4 / lines.count : 0;
    return lines;
}

TEST(ignore_skips_and_counts_duplicate_and_missing_keys)
{
    struct tfs_error error;
    struct tfs_write_options ignore = {.ignore = true};
    for (int bulk = 0; bulk <= 1; bulk++) {
        struct rig *rig = create();
        uint64_t skipped = 0;
        OK(write_with(rig, ignore, sized(INSERT(2, 12, 7), bulk), 2, &skipped, &error));
        assert_int_equal(skipped, 10 + 12);
        OK(write_with(rig, ignore, sized(UPDATE(13, 4, 8), bulk), 1, &skipped, &error));
        assert_int_equal(skipped, 3);
        rig_crash(rig);
        expect(rig, "00011122233378");
        rig_destroy(rig);
    }
}

TEST(filter_limits_a_replace_and_is_the_condition_of_an_update)
{
    struct tfs_error error;
    for (int bulk = 0; bulk <= 1; bulk++) {
        struct rig *rig = create();
        const struct tfs_column *n = &rig->table->schema->columns[LEDGER_N];
        union tfs_value value = {.integer = 1};
        struct tfs_predicate predicate = {n->id, n->type, TFS_EQUAL, 1, &value};
        struct tfs_write_options update = {.filter = {&predicate, 1}};
        struct tfs_write_options replace = {.replace = true, .filter = {&predicate, 1}};
        REFUSED(write_with(rig, update, sized(UPDATE(3, 4, 9), bulk), 1, NULL, &error), ECANCELED,
                "key 6 has a row that does not match");
        REFUSED(write_with(rig, update, sized(UPDATE(12, 2, 9), bulk), 1, NULL, &error), ECANCELED,
                "key 12 does not exist");
        REFUSED(write_with(rig, replace, sized(INSERT(3, 2, 2), bulk), 1, NULL, &error), EINVAL,
                "line 1 does not match");
        REFUSED(write_with(rig, replace, sized(INSERT(4, 3, 1), bulk), 1, NULL, &error), EEXIST,
                "duplicate key 6");
        expect(rig, "000111222333");

        OK(write_with(rig, replace, sized(INSERT(3, 2, 1), bulk), 1, NULL, &error));
        expect(rig, "00011.222333");
        OK(write_with(rig, update, sized(UPDATE(3, 2, 2), bulk), 1, NULL, &error));
        expect(rig, "00022.222333");
        value.integer = 2;
        for (int again = 0; again <= 1; again++)
            OK(write_with(rig, replace, INSERT(0, 1, 0), 0, NULL, &error));
        rig_crash(rig);
        expect(rig, "000......333");
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_step_may_come_again_at_any_later_time),
        cmocka_unit_test(abandoned_batch_ends_as_its_decider_says_and_cannot_be_decided_later),
        cmocka_unit_test(small_batch_that_was_aborted_while_its_writer_was_silent_starts_over),
        cmocka_unit_test(batches_that_each_lost_keys_to_the_other_both_commit_once),
        cmocka_unit_test(bulk_batch_that_is_prepared_takes_its_lost_keys_back),
        cmocka_unit_test(
            bulk_batch_that_is_aborted_while_it_is_readied_is_refused_and_harms_nothing),
        cmocka_unit_test(hold_whose_holder_has_gone_is_barred_before_writers_are_let_in),
        cmocka_unit_test(ignore_skips_and_counts_duplicate_and_missing_keys),
        cmocka_unit_test(filter_limits_a_replace_and_is_the_condition_of_an_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
