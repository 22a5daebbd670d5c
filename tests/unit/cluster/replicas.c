/* The replicas of one tablet, through elections, power cuts and full disks. */
#include "cluster/client/ask.h"
#include "cluster/read/service.h"
#include "engine/tablet/state.h"
#include "unit/cluster/support/troop.h"

#include <inttypes.h>

static void restart_all(struct troop *troop)
{
    for (size_t i = 0; i < troop->count; i++)
        troop_crash(&troop->members[i]);
    for (size_t i = 0; i < troop->count; i++)
        troop_start(troop, &troop->members[i]);
}

TEST(a_repeat_gets_the_first_verdict_from_any_later_leader)
{
    struct troop *troop = troop_create(3, 3, 1);
    troop_write(troop, LINES(TFS_INSERT, 0, 10, 1));
    struct troop_batch small = troop_batch(troop, LINES(TFS_INCREMENT, 0, 5, 10));
    struct troop_batch bulk = troop_batch(troop, LINES(TFS_INCREMENT, 3, 6, 100, .bulk = true));
    struct troop_batch refused = troop_batch(troop, LINES(TFS_UPDATE, 20, 1, 7));
    troop_stage_each(troop, &bulk, 0, 1);
    uint64_t small_version = troop_send(troop, &small).version;
    uint64_t bulk_version = troop_send(troop, &bulk).version;
    troop_record(troop, small.lines, small_version);
    troop_record(troop, bulk.lines, bulk_version);
    assert_int_equal(troop_send(troop, &refused).refusal.code, ENOKEY);
    troop_write(troop, LINES(TFS_INSERT, 20, 1, 1));

    troop_expect(troop);
    troop_trim(troop);
    restart_all(troop);
    troop_stage_each(troop, &bulk, 0, 1);
    assert_int_equal(troop_send(troop, &small).version, small_version);
    assert_int_equal(troop_send(troop, &bulk).version, bulk_version);
    assert_non_null(strstr(troop_send(troop, &refused).refusal.message, "line 1: key 20 does not"));
    assert_int_equal(troop_stat(troop_leader(troop)).staged, 0);

    /* It is the versions in the log that make a result old. */
    struct troop_batch later = troop_batch(troop, LINES(TFS_INCREMENT, 0, 1, 1000));
    later.command.version = troop->version + 3600 * TFS_SECOND_US;
    troop_record(troop, later.lines, troop_send(troop, &later).version);
    assert_int_equal(troop_send(troop, &small).refusal.code, TFS_FORGOTTEN);
    assert_int_equal(troop_send(troop, &later).version, troop->version);
    troop_expect(troop);
    troop_batch_destroy(&small);
    troop_batch_destroy(&bulk);
    troop_batch_destroy(&refused);
    troop_batch_destroy(&later);
    troop_destroy(troop);
}

TEST(a_decision_outlasts_results_and_an_abort_bars_its_batch)
{
    struct troop *troop = troop_create(3, 3, 2);
    struct troop_batch decided = troop_batch(troop, LINES(TFS_INSERT, 0, 1, 1));
    struct troop_batch barred = troop_batch(troop, LINES(TFS_INSERT, 1, 1, 1));
    struct troop_batch later = troop_batch(troop, LINES(TFS_INSERT, 2, 1, 1));
    decided.command.decider = barred.command.decider = TROOP_TABLET;
    uint64_t version = troop_send(troop, &decided).version;
    troop_record(troop, decided.lines, version);
    assert_int_equal(troop_tell(troop, TFS_COMMAND_ABORT, &barred, 0).version, 0);
    troop_elect(troop, troop_follower(troop));
    assert_int_equal(troop_send(troop, &barred).refusal.code, ECANCELED);

    later.command.version = version + 3600 * TFS_SECOND_US;
    troop_record(troop, later.lines, troop_send(troop, &later).version);
    assert_int_equal(troop_send(troop, &barred).refusal.code, TFS_FORGOTTEN);
    assert_int_equal(troop_tell(troop, TFS_COMMAND_ABORT, &decided, 0).version, version);
    struct tfs_buffer ids = {0};
    tfs_batch_id_put(&ids, decided.command.batch_id);
    troop_propose(
        troop, (struct tfs_command){TFS_COMMAND_ADVANCE, .forget = tfs_buffer_slice(&ids)}, NULL);
    for (size_t i = 0; i < troop->count; i++)
        AWAIT(troop, troop_stat(&troop->members[i]).decisions == 0);
    troop_expect(troop);
    tfs_buffer_destroy(&ids);
    troop_batch_destroy(&decided);
    troop_batch_destroy(&barred);
    troop_batch_destroy(&later);
    troop_destroy(troop);
}

TEST(a_new_leader_keeps_the_promises_of_the_old_and_none_of_its_locks)
{
    struct tfs_error error;
    struct troop *troop = troop_create(3, 3, 3);
    struct member *old = troop_leader(troop);
    struct troop_batch batch = troop_batch(troop, LINES(TFS_INSERT, 0, 1, 1));
    uint64_t promised = (uint64_t)tfs_wall_us(old->world->runtime) + 3600 * TFS_SECOND_US;
    OK(tfs_replica_leads(old->replica, &batch.command.term, &error));
    OK(tfs_replica_fence(old->replica, promised, TFS_NO_DEADLINE, &error));
    troop_elect(troop, troop_follower(troop));
    struct tfs_replica *leader = troop_leader(troop)->replica;
    REFUSED(tfs_replica_fence(old->replica, promised, TFS_NO_DEADLINE, &error), TFS_ELSEWHERE,
            "not lead");

    struct tfs_passage passage;
    tfs_fence_enter(&leader->fence, &passage, 1);
    tfs_fence_leave(&leader->fence, &passage);
    assert_true(passage.version > promised);
    struct tfs_verdict verdict;
    REFUSED(
        tfs_replica_propose(leader, &batch.command, batch.rows, TFS_NO_DEADLINE, &verdict, &error),
        TFS_ELSEWHERE, "election");

    assert_true(tfs_tablet_settled_version(old->replica->tablet) < promised);
    OK(tfs_replica_advance(leader, promised, TFS_NO_DEADLINE, &error));
    AWAIT(troop, tfs_tablet_settled_version(old->replica->tablet) == promised);
    troop_expect(troop);
    troop_batch_destroy(&batch);
    troop_destroy(troop);
}

static int read_as_leader(struct troop *troop, struct member *member,
                          enum tfs_read_operation operation, int64_t patience_us)
{
    struct tfs_error error;
    struct tfs_reads *reads;
    struct tfs_buffer body = {0};
    struct tfs_buffer reply = {0};
    struct tfs_scan_spec spec = {.version = TFS_LATEST, .schema_version = troop->schema->version};
    tfs_question_encode(&body, &(struct tfs_question){operation, TFS_READ_LEADER, .spec = &spec});
    tfs_buffer_put_varint(&body, 1);
    tfs_subject_encode(&body, TROOP_TABLET, 0, 1);
    struct tfs_wire_request request = {.deadline_us = troop_now_us(troop) + patience_us,
                                       .body = tfs_buffer_slice(&body)};
    OK(tfs_reads_create(member->server, &reads, &error));
    int code = tfs_reads_serve(reads, &request, &reply, &error);
    tfs_reads_destroy(reads);
    tfs_buffer_destroy(&body);
    tfs_buffer_destroy(&reply);
    return code;
}

TEST(a_leader_that_has_not_heard_of_its_successor_serves_no_read)
{
    struct troop *troop = troop_create(3, 3, 3);
    struct member *old = troop_leader(troop);
    /* With no clock and no packets, it believes that it leads for as long as the test likes. */
    tfs_chore_stop(&old->ticker);
    old->open = false;
    troop_write(troop, LINES(TFS_INSERT, 0, 1, 1));
    assert_int_not_equal(tfs_replica_term(old->replica), 0);
    static const enum tfs_read_operation operations[] = {TFS_READ_PIN, TFS_READ_ROW};
    for (size_t i = 0; i < TFS_COUNT(operations); i++) {
        assert_int_equal(read_as_leader(troop, old, operations[i], 50 * TFS_MILLISECOND_US),
                         ETIMEDOUT);
        AWAIT(troop, read_as_leader(troop, troop_leader(troop), operations[i], TFS_SECOND_US) == 0);
    }
    old->open = true;
    troop_destroy(troop);
}

TEST(staged_pieces_outlive_their_leader_and_a_power_cut)
{
    struct troop *troop = troop_create(3, 3, 4);
    struct troop_batch first = troop_batch(troop, LARGE(TFS_INSERT, 0, 1));
    struct troop_batch second = troop_batch(troop, LARGE(TFS_UPSERT, 300, 2));
    assert_int_equal(first.pieces.count, 4);
    troop_stage_each(troop, &first, 1, 2);
    troop_stage_each(troop, &second, 0, 2);
    assert_int_equal(troop_send(troop, &first).refusal.code, ECANCELED);
    troop_trim(troop);
    troop_stage_each(troop, &second, 1, 2);
    troop->manual_upkeep = true; /* or a merge might change the count of rowsets below */
    restart_all(troop);
    troop_stage_each(troop, &first, 0, 1);
    troop_elect(troop, troop_follower(troop));
    troop_record(troop, first.lines, troop_send(troop, &first).version);
    troop_expect(troop);

    /* Groups whose keys were all new have become rowsets as they were, on every replica. */
    for (size_t i = 0; i < troop->count; i++) {
        struct tfs_layout *layout = tfs_tablet_layout(troop->members[i].replica->tablet);
        assert_int_equal(layout->rowsets.count, 2);
        tfs_layout_release(layout);
    }
    troop_record(troop, second.lines, troop_send(troop, &second).version);
    troop_expect(troop);
    troop_batch_destroy(&first);
    troop_batch_destroy(&second);
    troop_destroy(troop);
}

TEST(a_prepared_bulk_batch_commits_after_its_rows_have_moved)
{
    struct tfs_error error;
    struct troop *troop = troop_create(3, 3, 5);
    troop_write(troop, LINES(TFS_INSERT, 50, 100, 1, .bulk = true));
    struct troop_batch batch =
        troop_batch(troop, LINES(TFS_INCREMENT, 100, 80, 10, .bulk = true, .prepares = true));
    troop_stage_each(troop, &batch, 0, 1);
    struct tfs_verdict verdict = troop_send(troop, &batch);
    assert_true(verdict.prepared);
    assert_true(troop_tell(troop, TFS_COMMAND_ABORT, &batch, 0).prepared);

    troop_write(troop, LINES(TFS_UPSERT, 0, 60, 2));
    troop_write(troop, LINES(TFS_DELETE, 60, 20, 0, .bulk = true));
    struct member *leader = troop_leader(troop);
    assert_int_equal(tfs_tablet_settled_version(leader->replica->tablet), verdict.version - 1);
    OK(tfs_scheduler_run(leader->server->scheduler, leader->replica, true, &error));
    troop_elect(troop, troop_follower(troop));
    troop_restart(troop, leader);
    assert_int_equal(troop_send(troop, &batch).version, verdict.version);
    uint64_t version = troop->version + 5;
    for (int twice = 0; twice < 2; twice++)
        assert_int_equal(troop_tell(troop, TFS_COMMAND_OUTCOME, &batch, version).version, version);
    troop_record(troop, batch.lines, version);
    troop_expect(troop);
    troop_batch_destroy(&batch);
    troop_destroy(troop);
}

TEST(an_abandoned_batch_is_aborted_everywhere_and_frees_its_space)
{
    struct troop *troop = troop_create(3, 3, 6);
    struct troop_batch batch = troop_batch(troop, LINES(TFS_INSERT, 0, 10, 1, .bulk = true));
    troop_stage_each(troop, &batch, 0, 2);
    for (size_t i = 0; i < troop->count; i++)
        AWAIT(troop, troop_stat(&troop->members[i]).staged == 1);
    troop_trim(troop);

    struct tfs_replica *leader = troop_leader(troop)->replica;
    tfs_lock(&leader->tablet->lock);
    leader->tablet->stagings.items[0]->renewed_us -= TFS_STAGING_LEASE_US;
    tfs_unlock(&leader->tablet->lock);
    leader->led_us -= TFS_STAGING_LEASE_US;
    for (size_t i = 0; i < troop->count; i++)
        AWAIT(troop, troop_live_bytes(&troop->members[i]) == 0);
    assert_int_equal(troop_stage(troop, &batch, 1), ECANCELED);
    assert_int_equal(troop_send(troop, &batch).refusal.code, ECANCELED);
    troop_batch_destroy(&batch);
    troop_destroy(troop);
}

TEST(a_follower_with_a_full_disk_catches_up_when_it_has_room)
{
    struct troop *troop = troop_create(3, 3, 7);
    struct member *follower = troop_follower(troop);
    troop_write(troop, LINES(TFS_INSERT, 0, 100, 1));
    troop_expect(troop);
    for (uint64_t nth = 1; nth <= 7; nth += 3) {
        struct faulty_disk *disk = follower->machine->disk;
        faulty_disk_plan(disk, (struct faulty_plan){FAULTY_GROW, nth, ENOSPC, true});
        troop_write(troop, LINES(TFS_INCREMENT, 0, 120, 1));
        troop_write(troop, LINES(TFS_INCREMENT, 50, 200, 1, .bulk = true));
        AWAIT(troop, faulty_disk_counts(disk).faults > 0);
        faulty_disk_plan(disk, (struct faulty_plan){0});
        troop_expect(troop);
    }
    troop_destroy(troop);
}

TEST(a_leader_whose_followers_disks_have_failed_gives_up_its_writes)
{
    struct tfs_error error;
    struct troop *troop = troop_create(3, 3, 12);
    troop_write(troop, LINES(TFS_INSERT, 0, 1, 1));
    troop_expect(troop);
    struct member *leader = troop_leader(troop);
    for (size_t i = 1; i < troop->count; i++) {
        struct member *follower = &troop->members[(leader->id - 1 + i) % troop->count];
        follower->failing_power = true;
        faulty_disk_cut_power(follower->machine->disk, 1);
    }
    struct troop_batch batch = troop_batch(troop, LINES(TFS_INCREMENT, 0, 1, 1));
    struct tfs_verdict verdict;
    REFUSED(tfs_replica_propose(leader->replica, &batch.command, batch.rows, TFS_NO_DEADLINE,
                                &verdict, &error),
            TFS_ELSEWHERE, "lead");
    troop_record(troop, batch.lines, troop_send(troop, &batch).version);
    troop_expect(troop);
    troop_batch_destroy(&batch);
    troop_destroy(troop);
}

static int return_as_newcomer(struct troop *troop, struct faulty_plan plan)
{
    struct tfs_error error;
    struct member *member = &troop->members[0];
    uint64_t id = TROOP_TABLET;
    troop_write(troop, LINES(TFS_INSERT, 0, 10, 1));
    OK(tfs_server_remove(member->server, &id, 1, &error));
    faulty_disk_plan(member->machine->disk, plan);
    return tfs_server_add(member->server, &id,
                          &(struct tfs_tablet_origin){1, troop->schema, 1000, .voter_count = 0}, 1,
                          &error);
}

/* Replayed onto nothing, the log of a split's heir would give a replica that lacks rows. */
TEST(a_replica_that_returns_never_finds_the_log_of_its_earlier_life)
{
    for (uint64_t nth = 1, faults = 1; faults > 0; nth++) {
        struct troop *troop = troop_create(1, 1, nth);
        struct member *member = &troop->members[0];
        return_as_newcomer(troop, (struct faulty_plan){FAULTY_SYNC, nth, EIO, true});
        faults = faulty_disk_counts(member->machine->disk).faults;
        troop_restart(troop, member);
        assert_true(member->replica != NULL || faults > 0);
        if (member->replica != NULL)
            assert_int_equal(tfs_replica_log_status(member->replica).last_index, 0);
        troop_destroy(troop);
    }
}

TEST(a_newcomer_whose_log_has_failed_is_reported_as_damaged)
{
    struct tfs_error error;
    struct troop *troop = troop_create(1, 1, 1);
    tfs_replica_reports reports = {0};
    assert_int_equal(return_as_newcomer(troop, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false}),
                     0);
    OK(tfs_server_list(troop->members[0].server, &reports, &error));
    assert_true(reports.count == 1 && reports.items[0].damaged);
    free(reports.items);
    troop_destroy(troop);
}

static void disturb(struct troop *troop)
{
    struct tfs_error ignored;
    struct member *leader = troop_leader(troop);
    struct member *member = &troop->members[unit_below(&troop->seed, troop->count)];
    switch (unit_below(&troop->seed, 24)) {
    case 0:
        tfs_replica_transfer(leader->replica, member->id, 0, &ignored);
        break;
    case 1:
    case 2:
        /* A leader's failure costs a second, so followers fail more often. */
        if (!member->failing_power && (member != leader || unit_below(&troop->seed, 4) == 0)) {
            member->failing_power = true;
            faulty_disk_cut_power(member->machine->disk, 1 + unit_below(&troop->seed, 40));
        }
        break;
    case 3:
    case 4:
    case 5:
        tfs_scheduler_run(member->server->scheduler, member->replica, unit_below(&troop->seed, 2),
                          &ignored);
        break;
    default:
        break;
    }
}

static void write_at_random(struct troop *troop)
{
    uint64_t *seed = &troop->seed;
    struct troop_lines lines = {.operation =
                                    (enum tfs_operation)(TFS_INSERT + unit_below(seed, 5))};
    lines.first = (int64_t)unit_below(seed, 300);
    lines.count = 2 + unit_below(seed, 40);
    lines.n = 1 + (int64_t)unit_below(seed, 1000);
    lines.bulk = unit_below(seed, 3) == 0;
    lines.prepares = unit_below(seed, 3) == 0;
    lines.replace = lines.operation == TFS_INSERT && unit_below(seed, 4) == 0;
    struct troop_batch batch = troop_batch(troop, lines);
    for (size_t i = 0; i < batch.pieces.count; i++) {
        assert_int_equal(troop_stage(troop, &batch, i), 0);
        disturb(troop);
    }
    struct tfs_verdict verdict = troop_send(troop, &batch);
    assert_int_equal(verdict.refusal.code, troop_predict(troop, lines));
    disturb(troop);
    assert_int_equal(troop_send(troop, &batch).version, verdict.version);
    if (verdict.prepared)
        verdict = troop_tell(troop, TFS_COMMAND_OUTCOME, &batch,
                             unit_below(seed, 4) == 0 ? 0 : verdict.version + 3);
    if (verdict.version != 0)
        troop_record(troop, lines, verdict.version);
    else
        troop_tell(troop, TFS_COMMAND_ABORT, &batch, 0);
    troop_batch_destroy(&batch);
}

/* TABLETFS_SEEDS=N runs more. The threads are real, so a seed fixes the plan and not the
 * interleaving.
 */
TEST(replicas_agree_row_for_row_through_storms)
{
    uint64_t seeds = unit_setting("TABLETFS_SEEDS", 2);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        size_t count = seed % 2 == 0 ? 5 : 3;
        print_message("seed %" PRIu64 "\n", seed);
        struct troop *troop = troop_create(count, count, seed);
        for (int step = 0; step < 60; step++)
            write_at_random(troop);
        restart_all(troop);
        troop_expect(troop);
        for (size_t i = 0; i < count; i++)
            AWAIT(troop,
                  troop_stat(&troop->members[i]).staged + troop_stat(&troop->members[i]).prepared ==
                      0);
        troop_destroy(troop);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeat_gets_the_first_verdict_from_any_later_leader),
        cmocka_unit_test(a_decision_outlasts_results_and_an_abort_bars_its_batch),
        cmocka_unit_test(a_new_leader_keeps_the_promises_of_the_old_and_none_of_its_locks),
        cmocka_unit_test(a_leader_that_has_not_heard_of_its_successor_serves_no_read),
        cmocka_unit_test(staged_pieces_outlive_their_leader_and_a_power_cut),
        cmocka_unit_test(a_prepared_bulk_batch_commits_after_its_rows_have_moved),
        cmocka_unit_test(an_abandoned_batch_is_aborted_everywhere_and_frees_its_space),
        cmocka_unit_test(a_follower_with_a_full_disk_catches_up_when_it_has_room),
        cmocka_unit_test(a_leader_whose_followers_disks_have_failed_gives_up_its_writes),
        cmocka_unit_test(a_replica_that_returns_never_finds_the_log_of_its_earlier_life),
        cmocka_unit_test(a_newcomer_whose_log_has_failed_is_reported_as_damaged),
        cmocka_unit_test(replicas_agree_row_for_row_through_storms),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
