/* A replica that is new, or that the log no longer reaches, copies another's blocks. */
#include "engine/tablet/state.h"
#include "unit/cluster/support/troop.h"

static uint64_t copy_requests(const struct troop *troop)
{
    uint64_t requests = 0;
    for (size_t i = 0; i < troop->count; i++)
        requests += troop->members[i].copy_requests;
    return requests;
}

/* Leaves a follower down, and the others with rows, history and no log for it. */
static struct member *leave_behind(struct troop *troop)
{
    struct member *follower = troop_follower(troop);
    troop_crash(follower);
    troop_write(troop, LARGE(TFS_UPSERT, 0, 2));
    troop_write(troop, LINES(TFS_INCREMENT, 5, 700, 10));
    troop_expect(troop);
    return follower;
}

TEST(a_replica_left_behind_copies_rows_history_and_unfinished_batches)
{
    struct troop *troop = troop_create(3, 3, 8);
    troop_write(troop, LINES(TFS_INSERT, 0, 10, 1));
    struct troop_rows past = troop->rows;
    uint64_t past_version = troop->version;
    struct member *follower = leave_behind(troop);
    struct troop_batch done = troop_batch(troop, LINES(TFS_INCREMENT, 0, 3, 100));
    struct troop_batch staged = troop_batch(troop, LARGE(TFS_INSERT, 1000, 3));
    struct troop_batch prepared =
        troop_batch(troop, LINES(TFS_UPSERT, 690, 20, 4, .bulk = true, .prepares = true));
    uint64_t done_version = troop_send(troop, &done).version;
    troop_record(troop, done.lines, done_version);
    troop_stage_each(troop, &staged, 1, 2);
    troop_stage_each(troop, &prepared, 0, 1);
    uint64_t version = troop_send(troop, &prepared).version;
    troop_trim(troop);

    /* The first copy fails part of the way. */
    troop_leader(troop)->failing_copy = 12;
    troop_start(troop, follower);
    troop_expect(troop);
    assert_true(copy_requests(troop) > 12);
    troop_expect_at(troop, follower, past_version, &past);
    troop_restart(troop, follower);
    troop_elect(troop, follower);
    assert_int_equal(troop_send(troop, &done).version, done_version);
    troop_record(troop, prepared.lines,
                 troop_tell(troop, TFS_COMMAND_OUTCOME, &prepared, version).version);
    troop_stage_each(troop, &staged, 0, 2);
    troop_record(troop, staged.lines, troop_send(troop, &staged).version);
    troop_expect(troop);
    troop_batch_destroy(&done);
    troop_batch_destroy(&staged);
    troop_batch_destroy(&prepared);
    troop_destroy(troop);
}

/* Copies one server's tablet to another's by hand, with `between` run once it has been given. */
static int copy(struct troop *troop, struct member *from, struct member *to,
                void (*between)(struct troop *), struct tfs_error *error)
{
    struct tfs_buffer stamp = {0};
    struct tfs_buffer manifest = {0};
    atomic_bool cancelled = false;
    int code =
        tfs_copier_give(&from->replica->copier, from->replica->tablet, &stamp, &manifest, error);
    if (between != NULL)
        between(troop);
    struct tfs_copy_source source = {to->router, from->id, &cancelled};
    if (code == 0)
        code = tfs_copier_install(&to->replica->copier, to->replica->tablet, source,
                                  tfs_buffer_slice(&manifest), error);
    tfs_buffer_destroy(&stamp);
    tfs_buffer_destroy(&manifest);
    return code;
}

static void rewrite_everything(struct troop *troop)
{
    struct tfs_error error;
    struct member *giver = &troop->members[0];
    troop_write(troop, LINES(TFS_UPSERT, 0, 100, 9, .bulk = true));
    OK(tfs_scheduler_run(giver->server->scheduler, giver->replica, true, &error));
    OK(tfs_scheduler_sweep(giver->server->scheduler, &error));
}

TEST(a_copy_outlasts_compaction_and_spares_or_fails_open_readers)
{
    struct tfs_error error;
    struct troop *troop = troop_create(2, 1, 9);
    struct member *giver = &troop->members[0];
    struct member *taker = &troop->members[1];
    struct tfs_tablet *tablet = taker->replica->tablet;
    troop_write(troop, LINES(TFS_INSERT, 0, 100, 1));
    troop_trim(troop);
    struct troop_rows past = troop->rows;
    uint64_t past_version = troop->version;
    assert_int_equal(tfs_tablet_settled_version(tablet), 0);
    OK(copy(troop, giver, taker, rewrite_everything, &error));
    troop_expect_at(troop, taker, past_version, &past);

    struct tfs_moment moment;
    tfs_moment_open(tablet, false, &moment);
    OK(copy(troop, giver, taker, NULL, &error));
    OK(tfs_moment_check(tablet, &moment, &error));
    troop_expect_at(troop, taker, past_version, &past);

    /* Nothing is fetched twice, and a history that has moved on loses the reader. */
    uint64_t requests = giver->copy_requests;
    tfs_lock(&giver->replica->tablet->lock);
    giver->replica->tablet->history.oldest = troop->version;
    giver->replica->tablet->history.mark_count = 0;
    giver->replica->tablet->manifest_stale = true;
    tfs_unlock(&giver->replica->tablet->lock);
    OK(tfs_tablet_flush(giver->replica->tablet, true, &error));
    OK(copy(troop, giver, taker, NULL, &error));
    assert_in_range(giver->copy_requests, requests, requests + 1);
    REFUSED(tfs_moment_check(tablet, &moment, &error), TFS_ELSEWHERE, "lacks the version");
    tfs_moment_close(tablet, &moment);
    troop_expect(troop);
    troop_destroy(troop);
}

TEST(a_damaged_block_is_not_copied)
{
    struct tfs_error error;
    struct troop *troop = troop_create(2, 1, 10);
    struct member *taker = &troop->members[1];
    troop_write(troop, LINES(TFS_INSERT, 0, 100, 1, .note_bytes = 100, .bulk = true));
    troop_trim(troop);
    struct tfs_layout *layout = tfs_tablet_layout(troop->members[0].replica->tablet);
    struct tfs_block *notes = layout->rowsets.items[0]->parts[TFS_PART_BASE].items[2].block;
    OK(tfs_block_write(notes, 1000, tfs_slice_of("\xff"), &error));
    tfs_layout_release(layout);
    REFUSED(copy(troop, &troop->members[0], taker, NULL, &error), EBADMSG, "fails its checksum");
    assert_int_equal(troop_stat(taker).rows, 0);
    assert_int_equal(troop_live_bytes(taker), 0);
    troop_destroy(troop);
}

static void fail_givers_reads(struct troop *troop)
{
    faulty_disk_plan(troop->members[0].machine->disk,
                     (struct faulty_plan){FAULTY_READ, 1, EIO, true});
}

/* A replica that went on answering would keep its leader waiting for it. */
TEST(a_copy_ends_the_replica_only_if_its_own_disk_fails)
{
    struct tfs_error error;
    struct troop *troop = troop_create(2, 1, 13);
    struct member *giver = &troop->members[0];
    struct member *taker = &troop->members[1];
    troop_write(troop, LINES(TFS_INSERT, 0, 100, 1, .bulk = true));
    troop_trim(troop);
    REFUSED(copy(troop, giver, taker, fail_givers_reads, &error), EREMOTEIO, "block");
    faulty_disk_plan(giver->machine->disk, (struct faulty_plan){0});
    faulty_disk_plan(taker->machine->disk, (struct faulty_plan){FAULTY_GROW, 5, ENOSPC, true});
    REFUSED(copy(troop, giver, taker, NULL, &error), ENOSPC, "block");
    faulty_disk_plan(taker->machine->disk, (struct faulty_plan){FAULTY_GROW, 1, EIO, true});
    REFUSED(copy(troop, giver, taker, NULL, &error), EIO, "block");
    troop_destroy(troop);
}

TEST(a_power_cut_during_a_copy_leaves_the_old_state_or_the_new)
{
    struct tfs_error error;
    struct troop *troop = troop_create(2, 1, 14);
    struct member *taker = &troop->members[1];
    troop_write(troop, LINES(TFS_INSERT, 0, 100, 1));
    troop_trim(troop);
    troop->behind_rafts_back = true;
    for (uint64_t nth = 1, rows = 0; rows == 0; nth++) {
        faulty_disk_cut_power(taker->machine->disk, nth);
        int code = copy(troop, &troop->members[0], taker, NULL, &error);
        troop_crash(taker);
        troop_start(troop, taker);
        rows = troop_stat(taker).rows;
        assert_true(code != 0 || rows > 0);
        assert_int_equal(troop_live_bytes(taker), troop_stat(taker).stored_bytes);
    }
    troop_expect_at(troop, taker, troop->version, &troop->rows);
    troop_destroy(troop);
}

TEST(empty_replicas_join_a_sole_voter_whose_rows_were_never_logged)
{
    struct tfs_error error;
    struct troop *troop = troop_create(3, 1, 11);
    struct member *founder = &troop->members[0];
    troop_write(troop, LARGE(TFS_INSERT, 0, 1));
    troop_write(troop, LINES(TFS_INCREMENT, 5, 10, 10));
    assert_in_range(tfs_replica_log_status(founder->replica).last_index, 3, 4);
    struct troop_batch straddling = troop_batch(troop, LINES(TFS_INSERT, 700, 10, 1, .bulk = true));
    troop_stage_each(troop, &straddling, 0, 2);
    struct tfs_voters all = {3, .ids = {1, 2, 3}};
    AWAIT(troop, tfs_replica_set_voters(founder->replica, all, &error) == 0);
    troop_stage_each(troop, &straddling, 1, 2);
    assert_int_equal(troop_send(troop, &straddling).refusal.code, ECANCELED);
    troop_expect(troop);

    troop_crash(founder);
    troop_restart(troop, &troop->members[1]);
    troop_write(troop, LINES(TFS_INCREMENT, 590, 20, 5, .bulk = true));
    troop_start(troop, founder);
    troop_expect(troop);
    troop_batch_destroy(&straddling);
    troop_destroy(troop);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replica_left_behind_copies_rows_history_and_unfinished_batches),
        cmocka_unit_test(a_copy_outlasts_compaction_and_spares_or_fails_open_readers),
        cmocka_unit_test(a_damaged_block_is_not_copied),
        cmocka_unit_test(a_copy_ends_the_replica_only_if_its_own_disk_fails),
        cmocka_unit_test(a_power_cut_during_a_copy_leaves_the_old_state_or_the_new),
        cmocka_unit_test(empty_replicas_join_a_sole_voter_whose_rows_were_never_logged),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
