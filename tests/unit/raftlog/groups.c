#include "support/rig.h"

#include "base/monitor.h"

#include <sched.h>

static int sum_indexes(void *context, const struct tfs_entry *entry, struct tfs_error *error)
{
    (void)error;
    *(uint64_t *)context += entry->index;
    return 0;
}

TEST(a_restart_applies_exactly_the_entries_after_the_stamp)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally tally = {0};
    struct tally twin = {0};
    OK(tally_open(&rig, 5, &tally, &error));
    REFUSED(tally_open(&rig, 5, &twin, &error), EBUSY, "group 5");
    OK(tally_add(&tally, 1, 8, &error));
    OK(tally_save(&tally, &error));
    OK(tally_save(&tally, &error));
    OK(tally_add(&tally, 20, 100, &error));
    OK(tally_add(&tally, 300, 20 * TFS_MIB, &error));
    tally_close(&tally);
    rig_close(&rig);

    OK(rig_open(&rig, &error));
    OK(tally_open(&rig, 5, &tally, &error));
    assert_int_equal(tally.now.sum, 321);
    struct tfs_group_status status = tfs_group_status(tally.group);
    uint64_t numbers[] = {status.term, status.snapshot_index, status.applied_index,
                          status.last_index};
    assert_memory_equal(numbers, ((uint64_t[]){1, 2, 4, 4}), sizeof numbers);
    uint64_t indexes = 0;
    OK(tfs_group_read(tally.group, sum_indexes, &indexes, &error));
    assert_int_equal(indexes, 3 + 4);
    struct tfs_slice huge = {"", TFS_MAX_ENTRY_BYTES + 1};
    REFUSED(tfs_group_propose(tally.group, huge, NULL, &error), EFBIG, "limit");
    tally_close(&tally);
    rig_finish(&rig);
}

TEST(opening_costs_no_fsync_and_a_commit_costs_one)
{
    enum {
        COUNT = 10000
    };
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally *tallies = calloc(COUNT, sizeof *tallies);
    struct faulty_counts before = faulty_disk_counts(rig.disk);
    for (size_t i = 0; i < COUNT; i++)
        OK(tally_open(&rig, i + 1, &tallies[i], &error));
    OK(tfs_raftlog_trim(rig.raftlog, &error));
    assert_int_equal(faulty_disk_counts(rig.disk).syncs, before.syncs);
    OK(tally_add(&tallies[0], 1, 8, &error));
    assert_int_equal(faulty_disk_counts(rig.disk).syncs, before.syncs + 1);
    assert_int_equal(faulty_disk_counts(rig.disk).open_files, 1);
    for (size_t i = 0; i < COUNT; i++)
        tally_close(&tallies[i]);
    free(tallies);
    rig_finish(&rig);
}

TEST(a_full_disk_leaves_no_trace)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally tally = {0};
    OK(tally_open(&rig, 1, &tally, &error));
    uint64_t bytes = rig_log_bytes(&rig);
    faulty_disk_plan(rig.disk, (struct faulty_plan){FAULTY_GROW, 3, ENOSPC, true});
    REFUSED(tally_add(&tally, 1, TFS_MIB, &error), ENOSPC, "1.wal");
    assert_int_equal(tfs_group_status(tally.group).last_index, 1);
    assert_int_equal(rig_log_bytes(&rig), bytes);
    OK(tally_add(&tally, 20, 100, &error));
    faulty_disk_plan(rig.disk, (struct faulty_plan){0});
    OK(tally_add(&tally, 300, TFS_MIB, &error));
    tally_close(&tally);
    OK(tally_open(&rig, 1, &tally, &error));
    assert_int_equal(tally.now.sum, 320);
    tally_close(&tally);
    rig_finish(&rig);
}

TEST(a_failed_fsync_ends_writing_for_every_group)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally tallies[2] = {0};
    OK(tally_open(&rig, 1, &tallies[0], &error));
    OK(tally_open(&rig, 2, &tallies[1], &error));
    faulty_disk_plan(rig.disk, (struct faulty_plan){FAULTY_SYNC, 1, ENOSPC, false});
    REFUSED(tally_add(&tallies[0], 1, 8, &error), EIO, "cannot sync");
    REFUSED(tally_add(&tallies[1], 1, 8, &error), EIO, "until a restart");
    assert_int_equal(tallies[0].now.count + tallies[1].now.count, 0);
    tally_close(&tallies[0]);
    tally_close(&tallies[1]);
    rig_finish(&rig);
}

static int break_down(struct tally *tally, struct tfs_error *error)
{
    (void)tally;
    return tfs_fail(error, ENOSPC, "broken machine");
}

TEST(a_failed_apply_ends_only_its_own_group)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    struct tally broken = {.hook = break_down};
    struct tally sound = {0};
    OK(tally_open(&rig, 1, &broken, &error));
    OK(tally_open(&rig, 2, &sound, &error));
    REFUSED(tally_add(&broken, 1, 8, &error), EIO, "broken machine");
    REFUSED(tally_add(&broken, 2, 8, &error), EIO, "broken machine");
    OK(tally_add(&sound, 1, 8, &error));
    tally_close(&broken);
    broken.hook = NULL;
    OK(tally_open(&rig, 1, &broken, &error));
    assert_int_equal(broken.now.sum, 1);
    tally_close(&broken);
    tally_close(&sound);
    rig_finish(&rig);
}

TEST(a_long_log_asks_its_oldest_holders_for_snapshots_and_then_shrinks)
{
    struct tfs_error error;
    struct rig rig = rig_start(1);
    faulty_disk_skip_syncs(&rig.world->env);
    rig_close(&rig);
    rig.world->runtime->env = &rig.world->env;
    OK(rig_open(&rig, &error));
    struct tally old = {0};
    struct tally busy = {.hook = tally_save};
    struct tally recent = {0};
    struct tally dropped = {0};
    OK(tally_open(&rig, 1, &old, &error));
    OK(tally_open(&rig, 2, &busy, &error));
    OK(tally_open(&rig, 3, &recent, &error));
    OK(tally_open(&rig, 4, &dropped, &error));
    OK(tally_add(&old, 1, 8, &error));
    OK(tally_add(&dropped, 1, 8, &error));
    tally_close(&dropped);
    while (old.snapshots_asked == 0) {
        OK(tally_add(&busy, 1, 2 * TFS_MIB, &error));
        OK(busy.now.count == 20 ? tally_add(&recent, 1, 8, &error) : 0);
        OK(tfs_raftlog_trim(rig.raftlog, &error));
        assert_in_range(busy.now.count, 0, 32);
    }
    assert_int_equal(busy.now.count, 32);
    assert_int_equal(busy.snapshots_asked + recent.snapshots_asked, 0);
    OK(tally_save(&old, &error));
    OK(tally_save(&recent, &error));
    OK(tfs_raftlog_trim(rig.raftlog, &error));
    assert_true(rig_log_bytes(&rig) > 64 * TFS_MIB);
    tfs_raftlog_forget_closed(rig.raftlog);
    OK(tfs_raftlog_trim(rig.raftlog, &error));
    assert_in_range(rig_log_bytes(&rig), 1, 256 * TFS_KIB);
    tally_close(&old);
    tally_close(&busy);
    tally_close(&recent);
    rig_close(&rig);

    OK(rig_open(&rig, &error));
    OK(tally_open(&rig, 1, &old, &error));
    OK(tally_add(&old, 1, 8, &error));
    tally_close(&old);
    recent = (struct tally){0};
    REFUSED(tally_open(&rig, 3, &recent, &error), EIO, "entries 1 to 2 are missing");
    REFUSED(tally_open(&rig, 9, &busy, &error), EIO, "33 has been applied");
    rig_finish(&rig);
}

enum {
    THREADS = 16,
    PROPOSALS = 4000
};

struct crowd {
    struct rig rig;
    struct tally tallies[3];
    struct tfs_monitor gate; /* guards the next two */
    bool blocked, opened;
    atomic_size_t done;
};

static int block_until_opened(struct tally *tally, struct tfs_error *error)
{
    (void)error;
    struct crowd *crowd = TFS_CONTAINER(tally, struct crowd, tallies[0]);
    tfs_lock(&crowd->gate);
    crowd->blocked = true;
    tfs_wake_all(&crowd->gate);
    while (!crowd->opened)
        tfs_wait(&crowd->gate);
    tfs_unlock(&crowd->gate);
    return 0;
}

/* The first few go to the group that blocks until all the others are done. */
static int propose_in_crowd(void *context, size_t index, struct tfs_error *error)
{
    enum {
        BLOCKED = 3
    };
    struct crowd *crowd = context;
    if (index < BLOCKED)
        return tally_add(&crowd->tallies[0], index, 8, error);
    tfs_lock(&crowd->gate);
    while (!crowd->blocked)
        tfs_wait(&crowd->gate);
    tfs_unlock(&crowd->gate);
    uint64_t indexes = 0;
    int code = tally_add(&crowd->tallies[1 + index % 2], index, 8 + index % 100 * 50, error);
    if (code == 0 && index % 500 == 0)
        code = tfs_raftlog_trim(crowd->rig.raftlog, error);
    if (code == 0 && index % 500 == 1)
        code = tfs_group_read(crowd->tallies[1].group, sum_indexes, &indexes, error);
    tfs_lock(&crowd->gate);
    crowd->opened |= code != 0 || ++crowd->done == PROPOSALS - BLOCKED;
    tfs_wake_all(&crowd->gate);
    tfs_unlock(&crowd->gate);
    return code;
}

TEST(a_blocked_apply_holds_up_no_other_group)
{
    struct tfs_error error;
    struct tfs_tasks *tasks = NULL;
    struct crowd crowd = {.rig = rig_start(1)};
    tfs_monitor_init(&crowd.gate, &crowd.rig.world->env);
    crowd.tallies[0].hook = block_until_opened;
    crowd.tallies[1].hook = tally_save;
    for (size_t i = 0; i < 3; i++)
        OK(tally_open(&crowd.rig, i + 1, &crowd.tallies[i], &error));
    OK(tfs_tasks_create(&crowd.rig.world->env, THREADS, &tasks, &error));
    OK(tfs_tasks_for_each(tasks, PROPOSALS, THREADS, propose_in_crowd, &crowd, &error));
    tfs_tasks_destroy(tasks);
    for (size_t i = 0; i < 3; i++)
        tally_close(&crowd.tallies[i]);
    faulty_disk_cut_power(crowd.rig.disk, 1);
    rig_close(&crowd.rig);
    faulty_disk_crash(crowd.rig.disk);

    uint64_t sum = 0;
    OK(rig_open(&crowd.rig, &error));
    for (size_t i = 0; i < 3; i++) {
        OK(tally_open(&crowd.rig, i + 1, &crowd.tallies[i], &error));
        sum += crowd.tallies[i].now.sum;
        tally_close(&crowd.tallies[i]);
    }
    assert_int_equal(sum, PROPOSALS * (PROPOSALS - 1) / 2);
    rig_finish(&crowd.rig);
}

/* Its syncs wait until every thread has submitted. */
struct slow_disk {
    struct tfs_env env;
    struct tally tally;
    size_t syncs;
};

static int sync_when_all_wait(struct tfs_env *env, int handle)
{
    (void)handle;
    struct slow_disk *disk = TFS_CONTAINER(env, struct slow_disk, env);
    while (tfs_group_status(disk->tally.group).last_index < 1 + THREADS)
        sched_yield();
    disk->syncs++;
    return 0;
}

static int propose_one(void *context, size_t index, struct tfs_error *error)
{
    return tally_add(context, index, 8, error);
}

TEST(waiting_proposals_share_one_fsync)
{
    struct tfs_error error;
    struct tfs_tasks *tasks = NULL;
    struct slow_disk disk = {.env = tfs_env_system()};
    struct rig rig = rig_start(1);
    rig_close(&rig);
    faulty_disk_skip_syncs(&disk.env);
    rig.world->runtime->env = &disk.env;
    OK(rig_open(&rig, &error));
    OK(tally_open(&rig, 1, &disk.tally, &error));
    disk.env.sync = sync_when_all_wait;
    OK(tfs_tasks_create(&rig.world->env, THREADS, &tasks, &error));
    OK(tfs_tasks_for_each(tasks, THREADS, THREADS, propose_one, &disk.tally, &error));
    tfs_tasks_destroy(tasks);
    assert_in_range(disk.syncs, 1, 2);
    faulty_disk_skip_syncs(&disk.env);
    tally_close(&disk.tally);
    rig_finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restart_applies_exactly_the_entries_after_the_stamp),
        cmocka_unit_test(opening_costs_no_fsync_and_a_commit_costs_one),
        cmocka_unit_test(a_full_disk_leaves_no_trace),
        cmocka_unit_test(a_failed_fsync_ends_writing_for_every_group),
        cmocka_unit_test(a_failed_apply_ends_only_its_own_group),
        cmocka_unit_test(a_long_log_asks_its_oldest_holders_for_snapshots_and_then_shrinks),
        cmocka_unit_test(a_blocked_apply_holds_up_no_other_group),
        cmocka_unit_test(waiting_proposals_share_one_fsync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
