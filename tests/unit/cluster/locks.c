/* Who waits for whose keys, and for how long. */
#include "cluster/replica/sessions.h"
#include "unit/cluster/support/ledger.h"

#include <sched.h>

struct rival {
    struct rig *rig;
    struct ledger_lines lines;
    pthread_t thread;
    uint64_t version;
    int code;
    atomic_bool done;
};

static void *run_rival(void *context)
{
    struct rival *rival = context;
    struct tfs_error error;
    rival->code = rig_commit(rival->rig, ledger_piece(rival->rig, rival->lines),
                             (struct tfs_write_options){0}, &rival->version, &error);
    rival->done = true;
    return NULL;
}

static size_t count_waiting(struct tfs_locks *locks)
{
    size_t count = 0;
    tfs_lock(&locks->monitor);
    for (const struct tfs_hold *hold = locks->queue; hold != NULL; hold = hold->next)
        count += hold->until_us == 0;
    tfs_unlock(&locks->monitor);
    return count;
}

/* Returns once it waits for a key. */
static void start_rival(struct rival *rival, struct rig *rig, struct ledger_lines lines)
{
    size_t before = count_waiting(&rig->replica->locks);
    *rival = (struct rival){.rig = rig, .lines = lines};
    assert_int_equal(pthread_create(&rival->thread, NULL, run_rival, rival), 0);
    for (; count_waiting(&rig->replica->locks) == before; sched_yield())
        assert_false(rival->done);
}

/* A batch that has been checked and not closed. */
static struct tfs_write *reserve(struct rig *rig, struct ledger_lines lines)
{
    struct tfs_error error;
    struct tfs_write *write;
    struct tfs_batch *piece = ledger_piece(rig, lines);
    OK(tfs_client_begin(rig->client, rig->table, (struct tfs_write_options){0}, &write, &error));
    OK(tfs_write_prepare(write, piece, &error));
    OK(tfs_write_add(write, piece, &error));
    OK(tfs_write_check(write, &error));
    return write;
}

TEST(rivals_are_served_in_the_order_that_they_came)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct tfs_write *holder = reserve(rig, UPSERT(1, 1, 0));
    /* The last wants only a key that is free, but that one ahead of it also wants. */
    const struct ledger_lines wishes[] = {UPSERT(1, 1, 1), UPSERT(1, 1, 2), UPSERT(1, 1, 3),
                                          UPSERT(1, 2, 4), UPSERT(2, 1, 5)};
    struct rival rivals[TFS_COUNT(wishes)];
    for (size_t i = 0; i < TFS_COUNT(rivals); i++)
        start_rival(&rivals[i], rig, wishes[i]);
    ledger_write(rig, INSERT(9, 1, 9));

    uint64_t version;
    OK(tfs_write_commit(holder, &version, &error));
    for (size_t i = 0; i < TFS_COUNT(rivals); i++) {
        pthread_join(rivals[i].thread, NULL);
        assert_int_equal(rivals[i].code, 0);
        assert_true(rivals[i].version > version);
        version = rivals[i].version;
    }
    ledger_expect(rig, TFS_LATEST, "1=4 2=5 9=9");
    tfs_write_destroy(holder);
    rig_destroy(rig);
}

struct timekeeper {
    struct machine *machine;
    atomic_bool rival_done;
    bool held_to_the_end;
};

static void *let_two_seconds_pass(void *context)
{
    struct timekeeper *keeper = context;
    keeper->machine->wall_us += 3600 * TFS_SECOND_US;
    machine_pass_time(keeper->machine, 2 * TFS_SECOND_US - 1);
    keeper->held_to_the_end = machine_sees_main_wait(keeper->machine, &keeper->rival_done);
    machine_pass_time(keeper->machine, 1);
    return NULL;
}

TEST(reservation_lapses_after_two_seconds_and_its_batch_is_checked_again)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct tfs_write *idler = reserve(rig, INSERT(1, 2, 1));
    struct timekeeper keeper = {.machine = rig->machine};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, let_two_seconds_pass, &keeper), 0);
    ledger_write(rig, INSERT(2, 1, 2));
    keeper.rival_done = true;
    pthread_join(thread, NULL);
    assert_true(keeper.held_to_the_end);

    uint64_t version;
    REFUSED(tfs_write_commit(idler, &version, &error), EEXIST, "line 2: duplicate key 2");
    tfs_write_destroy(idler);
    rig_crash(rig);
    ledger_expect(rig, TFS_LATEST, "2=2");
    rig_destroy(rig);
}

static void write_beside_bulk(void *context)
{
    struct rival *rival = context;
    struct rig *rig = rival->rig;
    /* Its blocks are synced before it takes its keys. */
    if (rig->replica->locks.queue == NULL) {
        machine_interrupt(rig->machine, 1, write_beside_bulk, rival);
        return;
    }
    ledger_write(rig, INSERT(5, 1, 2));
    start_rival(rival, rig, INSERT(4, 1, 3));
}

TEST(bulk_batch_holds_up_only_small_ones_that_share_a_key)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct tfs_batch *even = ledger_piece(rig, INSERT(0, 5, 1));
    for (size_t row = 0; row < even->rows; row++)
        even->vectors[LEDGER_ID].integers[row] *= 2;
    struct rival rival = {.rig = rig};
    struct tfs_shares shares;
    uint64_t version;
    OK(rig_stage(rig, even, (struct tfs_write_options){0}, (struct rig_cut){.group_rows = 5},
                 &shares, &error));
    machine_interrupt(rig->machine, 1, write_beside_bulk, &rival);
    OK(tfs_shares_commit(&shares, TFS_INSERT, even->rows, &version, &error));
    assert_int_equal(rival.lines.count, 1);
    pthread_join(rival.thread, NULL);
    assert_int_equal(rival.code, EEXIST);
    tfs_shares_destroy(&shares);
    tfs_batch_destroy(even);
    rig_crash(rig);
    ledger_expect(rig, TFS_LATEST, "0=1 2=1 4=1 5=2 6=1 8=1");
    rig_destroy(rig);
}

TEST(a_hold_far_back_in_the_queue_keeps_its_place_and_no_thread)
{
    struct rig *rig =
        rig_create_sql("CREATE TABLE (id bigint PRIMARY KEY)", (struct rig_options){0});
    struct tfs_locks *locks = &rig->replica->locks;
    struct tfs_hold holds[TFS_NEAR_WAITERS + 2] = {0};
    for (size_t i = 0; i < TFS_COUNT(holds); i++)
        tfs_locks_request(locks, &holds[i], (struct tfs_key_set){.whole_tablet = true});
    struct tfs_hold *last = &holds[TFS_NEAR_WAITERS + 1];
    for (size_t i = 0; i <= TFS_NEAR_WAITERS; i++) {
        assert_int_equal(tfs_locks_await(locks, &holds[i], true, 0), TFS_GRANTED);
        assert_int_equal(tfs_locks_await(locks, last, true, i == 0 ? TFS_NO_DEADLINE : 0),
                         TFS_GRANT_QUEUED);
        tfs_locks_release(locks, &holds[i]);
    }
    assert_int_equal(tfs_locks_await(locks, last, true, 0), TFS_GRANTED);
    tfs_locks_release(locks, last);
    rig_destroy(rig);
}

static size_t orphans_after(struct rig *rig, struct tfs_sessions *sessions, int64_t duration_us)
{
    struct tfs_error error;
    tfs_orphans orphans = {0};
    machine_pass_time(rig->machine, duration_us);
    OK(tfs_sessions_orphans(sessions, tfs_monotonic_us(rig->runtime), &orphans, &error));
    free(orphans.items);
    return orphans.count;
}

TEST(a_server_does_not_take_its_own_pause_for_a_writers_silence)
{
    struct tfs_error error;
    struct rig *rig = ledger_create("7d", (struct rig_options){0});
    struct tfs_sessions sessions;
    struct tfs_session *session;
    struct tfs_session_key key = {{1, 1}, rig->replica->id, 1};
    enum tfs_progress progress;
    tfs_sessions_init(&sessions, rig->runtime);
    OK(tfs_sessions_enter(&sessions, rig->replica, key, &session, &progress, &error));
    session->proposal.wants_keys = session->proposal.prepared = true;
    tfs_sessions_leave(&sessions, session, 0);
    assert_int_equal(orphans_after(rig, &sessions, 10 * TFS_BATCH_LEASE_US), 1);

    for (int pauses = 0; pauses < 2; pauses++) {
        tfs_sessions_renew(&sessions, key);
        assert_int_equal(orphans_after(rig, &sessions, 10 * TFS_BATCH_LEASE_US), 0);
    }
    assert_int_equal(orphans_after(rig, &sessions, 10 * TFS_BATCH_LEASE_US), 1);

    tfs_sessions_renew(&sessions, key);
    for (size_t quarter = 1; quarter <= 4; quarter++)
        assert_int_equal(orphans_after(rig, &sessions, TFS_BATCH_LEASE_US / 4), quarter == 4);
    tfs_sessions_destroy(&sessions);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rivals_are_served_in_the_order_that_they_came),
        cmocka_unit_test(reservation_lapses_after_two_seconds_and_its_batch_is_checked_again),
        cmocka_unit_test(bulk_batch_holds_up_only_small_ones_that_share_a_key),
        cmocka_unit_test(a_hold_far_back_in_the_queue_keeps_its_place_and_no_thread),
        cmocka_unit_test(a_server_does_not_take_its_own_pause_for_a_writers_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
