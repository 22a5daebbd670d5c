/* Groups of several voters, each a real raftlog. */
#include "support/fleet.h"

#include "base/file.h"
#include "sim/env/wrap.h"

#include <inttypes.h>
#include <raft.h>
#include <unistd.h>

SIM_WRAP(raft_step);

/* The library's own assertion, which Debian builds it without. */
int wrap_raft_step(struct raft *raft, struct raft_event *event, struct raft_update *update)
{
    MUST(event->type != RAFT_SNAPSHOT ||
         event->snapshot.metadata.index != raft->trail.snapshot.index);
    return real_raft_step(raft, event, update);
}

static struct chain *chain_at(struct fleet *fleet, uint64_t server_id)
{
    return &fleet->servers[server_id].chains[0];
}

static struct fleet *start(uint64_t seed, size_t server_count, size_t group_count)
{
    return fleet_start(fleet_create(seed, server_count, group_count));
}

TEST(a_follower_refuses_at_once_and_names_the_leader)
{
    struct tfs_error error;
    struct fleet *fleet = start(1, 3, 1);
    REFUSED(chain_add(chain_at(fleet, 1), 1, 8, LONG_MS, &error), EREMOTE, "no known leader");
    uint64_t leader = fleet_add(fleet, 0, 8, 0);
    AWAIT(fleet, fleet_agrees(fleet));
    struct chain *follower = chain_at(fleet, leader % 3 + 1);
    char words[32];
    snprintf(words, sizeof words, "led by server %" PRIu64, leader);
    assert_int_equal(tfs_group_leader(follower->group), leader);
    REFUSED(chain_add(follower, 1, 8, LONG_MS, &error), EREMOTE, words);
    REFUSED(chain_fence(follower, LONG_MS, &error), EREMOTE, words);
    OK(call_make(chain_at(fleet, leader), 0, LONG_MS, &error));
    fleet_destroy(fleet);
}

TEST(a_cut_off_leader_acknowledges_no_write_and_passes_no_fence)
{
    for (size_t servers = 3; servers <= 5; servers += 2) {
        struct tfs_error error;
        struct fleet *fleet = start(2, servers, 1);
        uint64_t old = fleet_add(fleet, 0, 8, 0);
        struct chain *chain = chain_at(fleet, old);
        OK(call_make(chain, 0, LONG_MS, &error));
        fleet_isolate(fleet, old);
        REFUSED(chain_add(chain, 1, 8, 0, &error), ETIMEDOUT, "in time");
        REFUSED(chain_fence(chain, 0, &error), ETIMEDOUT, "in time");
        struct call calls[] = {{chain, 8, .timeout_ms = LONG_MS},
                               {chain, 0, .timeout_ms = LONG_MS}};
        for (size_t i = 0; i < 2; i++)
            call_begin(&calls[i]);
        for (size_t i = 0; i < 2; i++) {
            int code = call_end(&calls[i], &error);
            assert_true(code == ENOLINK || code == EREMOTE);
        }
        AWAIT(fleet, chain->leading_term == 0);
        fleet_add(fleet, 0, 8, old);
        fleet_set_weather(fleet, (struct weather){0});
        AWAIT(fleet, fleet_agrees(fleet));
        fleet_destroy(fleet);
    }
}

TEST(a_cut_off_follower_does_not_raise_its_term)
{
    struct fleet *fleet = start(3, 3, 1);
    uint64_t follower = fleet_add(fleet, 0, 8, 0) % 3 + 1;
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_isolate(fleet, follower);
    uint64_t term = tfs_group_status(chain_at(fleet, follower)->group).term;
    fleet_run(fleet, 5000);
    assert_int_equal(tfs_group_status(chain_at(fleet, follower)->group).term, term);
    fleet_destroy(fleet);
}

TEST(a_follower_catches_up_from_the_log_or_else_from_a_snapshot)
{
    struct fleet *fleet = start(4, 3, 1);
    uint64_t lagging = fleet_add(fleet, 0, 8, 0) % 3 + 1;
    for (size_t trimmed = 0; trimmed <= 1; trimmed++) {
        server_crash(&fleet->servers[lagging]);
        fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
        for (size_t i = 0; i < 100; i++)
            fleet_add(fleet, 0, i % 25 == 0 ? TFS_MIB : 100, 0);
        AWAIT(fleet, fleet_agrees(fleet));
        for (uint64_t id = 1; id <= 3 && trimmed; id++)
            if (id != lagging)
                chain_save(chain_at(fleet, id));
        fleet_add(fleet, 0, 8, 0);
        server_start(&fleet->servers[lagging]);
        AWAIT(fleet, fleet_agrees(fleet));
        assert_int_equal(chain_at(fleet, lagging)->installs, trimmed);
    }
    for (uint64_t id = 1; id <= 3; id++)
        server_crash(&fleet->servers[id]);
    for (uint64_t id = 1; id <= 3; id++)
        server_start(&fleet->servers[id]);
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(a_stuck_bulk_lane_and_stuck_machines_cause_no_election)
{
    struct tfs_error error;
    struct fleet *fleet = start(5, 3, 1);
    struct chain *leader = chain_at(fleet, fleet_add(fleet, 0, 8, 0));
    AWAIT(fleet, fleet_agrees(fleet));
    uint64_t term = leader->leading_term;
    for (uint64_t id = 1; id <= 3; id++)
        chain_at(fleet, id)->stalled = true;
    REFUSED(chain_add(leader, 1, 8, 0, &error), ETIMEDOUT, "in time");
    AWAIT(fleet, leader->stalls > 0);
    fleet_set_weather(fleet, (struct weather){.bulk_cut = true});
    REFUSED(chain_add(leader, 2, 8, 0, &error), ETIMEDOUT, "in time");
    fleet_run(fleet, 5000);
    fleet_set_weather(fleet, (struct weather){0});
    for (uint64_t id = 1; id <= 3; id++)
        chain_at(fleet, id)->stalled = false;
    uint64_t count = fleet_applied(fleet, 0);
    AWAIT(fleet, fleet_applied(fleet, 0) >= TFS_MAX(count, 3) && fleet_agrees(fleet));
    assert_int_equal(leader->leading_term, term);
    fleet_destroy(fleet);
}

TEST(a_full_disk_pauses_a_replica_and_a_failed_fsync_ends_it)
{
    struct tfs_error error;
    struct fleet *fleet = start(6, 3, 1);
    struct server *full = &fleet->servers[fleet_add(fleet, 0, 8, 0)];
    faulty_disk_plan(full->disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
    REFUSED(call_make(full->chains, TFS_MIB, LONG_MS, &error), ENOLINK, "ceased to lead");
    REFUSED(chain_add(full->chains, 1, 8, LONG_MS, &error), EREMOTE, "paused");
    fleet_add(fleet, 0, 8, full->id);
    faulty_disk_plan(full->disk, (struct faulty_plan){0});
    AWAIT(fleet, fleet_agrees(fleet));

    struct server *broken = &fleet->servers[fleet_add(fleet, 0, 8, 0)];
    faulty_disk_plan(broken->disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
    REFUSED(call_make(broken->chains, 8, LONG_MS, &error), EIO, "cannot sync");
    AWAIT(fleet, broken->chains->leading_term == 0);
    fleet_add(fleet, 0, 8, broken->id);
    fleet_destroy(fleet);
}

TEST(a_machine_that_lacks_room_gives_up_the_lead_and_catches_up_later)
{
    struct tfs_error error;
    struct fleet *fleet = start(7, 3, 1);
    struct chain *full = chain_at(fleet, fleet_add(fleet, 0, 8, 0));
    full->is_full = true;
    assert_int_not_equal(call_make(full, 8, LONG_MS, &error), 0);
    fleet_add(fleet, 0, 8, full->server->id);
    full->is_full = false;
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(an_interrupt_ends_a_wait_that_has_no_deadline)
{
    struct tfs_error error;
    struct fleet *fleet = start(8, 3, 1);
    struct chain *leader = chain_at(fleet, fleet_add(fleet, 0, 8, 0));
    uint64_t last = tfs_group_status(leader->group).last_index;
    fleet->scripted = true;
    struct call call = {leader, 8, .timeout_ms = LONG_MS};
    call_begin(&call);
    AWAIT(fleet, tfs_group_status(leader->group).last_index > last);
    tfs_group_interrupt(leader->group);
    REFUSED(call_end(&call, &error), ENOLINK, "ceased to lead");
    REFUSED(chain_fence(leader, LONG_MS, &error), EREMOTE, "no known leader");
    fleet->scripted = false;
    fleet_add(fleet, 0, 8, leader->server->id);
    fleet_destroy(fleet);
}

static size_t segments_of(struct server *server)
{
    struct tfs_error error;
    uint64_t *numbers = NULL;
    size_t count = 0;
    OK(tfs_directory_numbers(&server->world->env, server->world->directory, ".wal", &numbers,
                             &count, &error));
    free(numbers);
    return count;
}

static void save_all(struct fleet *fleet, size_t group)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        if (fleet->servers[id].raftlog != NULL)
            chain_save(&fleet->servers[id].chains[group]);
}

TEST(entries_behind_a_snapshot_are_kept_for_an_absent_follower_within_a_bound)
{
    struct fleet *fleet = fleet_create(9, 3, 1);
    fleet->retained_bytes = 12 * TFS_MIB;
    fleet_start(fleet);
    uint64_t absent = fleet_add(fleet, 0, 8, 0) % 3 + 1;
    struct server *witness = &fleet->servers[absent % 3 + 1];
    for (size_t installs = 0; installs <= 1; installs++) {
        AWAIT(fleet, fleet_agrees(fleet));
        server_crash(&fleet->servers[absent]);
        for (size_t i = 0; i < (installs == 0 ? 6 : 20); i++) {
            fleet_add(fleet, 0, TFS_MIB, 0);
            save_all(fleet, 0);
            assert_in_range(segments_of(witness), 1, 3);
        }
        server_start(&fleet->servers[absent]);
        AWAIT(fleet, fleet_agrees(fleet));
        assert_int_equal(chain_at(fleet, absent)->installs, installs);
    }
    /* Once all have everything, even a follower keeps nothing. */
    fleet_add(fleet, 0, 8, 0);
    AWAIT(fleet, (save_all(fleet, 0), segments_of(witness) == 1));
    fleet_destroy(fleet);
}

TEST(a_slow_machine_holds_back_its_own_log_and_is_sent_each_entry_once)
{
    enum {
        ENTRIES = 72
    };
    struct fleet *fleet = fleet_create(10, 3, 2);
    fleet->retained_bytes = 256 * TFS_MIB;
    fleet_start(fleet);
    uint64_t idle_leader = fleet_add(fleet, 1, 8, 0);
    struct chain *slow = chain_at(fleet, fleet_add(fleet, 0, 8, 0) % 3 + 1);
    AWAIT(fleet, fleet_agrees(fleet));
    /* A barrier follows the idle group's last command, and no snapshot can cover it. */
    struct tfs_error error;
    AWAIT(fleet, tfs_group_transfer(fleet->servers[idle_leader].chains[1].group,
                                    idle_leader % 3 + 1, 0, &error) == EREMOTE);
    slow->stalled = true;
    for (size_t i = 0; i < ENTRIES; i++)
        fleet_add(fleet, 0, TFS_MIB, 0);
    assert_in_range(tfs_group_status(slow->group).last_index, 32, 32 + 8 + 8);
    slow->stalled = false;
    AWAIT(fleet, fleet_agrees(fleet));
    assert_in_range(fleet_sent_bytes(fleet, TFS_LANE_BULK) / TFS_MIB, 2 * ENTRIES,
                    2 * ENTRIES + 16);

    /* The segment that holds that barrier goes too, and the log can be read without it. */
    struct tfs_path first;
    OK(tfs_path_format(&first, &error, "%s/1.wal", slow->server->world->directory));
    AWAIT(fleet, (chain_save(slow), access(first.text, F_OK) != 0));
    uint64_t last = tfs_group_status(slow->server->chains[1].group).last_index;
    server_crash(slow->server);
    server_start(slow->server);
    assert_int_equal(tfs_group_status(slow->server->chains[1].group).last_index, last);
    fleet_destroy(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_refuses_at_once_and_names_the_leader),
        cmocka_unit_test(a_cut_off_leader_acknowledges_no_write_and_passes_no_fence),
        cmocka_unit_test(a_cut_off_follower_does_not_raise_its_term),
        cmocka_unit_test(a_follower_catches_up_from_the_log_or_else_from_a_snapshot),
        cmocka_unit_test(a_stuck_bulk_lane_and_stuck_machines_cause_no_election),
        cmocka_unit_test(a_full_disk_pauses_a_replica_and_a_failed_fsync_ends_it),
        cmocka_unit_test(a_machine_that_lacks_room_gives_up_the_lead_and_catches_up_later),
        cmocka_unit_test(an_interrupt_ends_a_wait_that_has_no_deadline),
        cmocka_unit_test(entries_behind_a_snapshot_are_kept_for_an_absent_follower_within_a_bound),
        cmocka_unit_test(a_slow_machine_holds_back_its_own_log_and_is_sent_each_entry_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
