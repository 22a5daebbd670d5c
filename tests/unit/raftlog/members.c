/* Changing a group's voters and its leader. */
#include "support/fleet.h"

#define VOTERS(...)                                                            \
    ((struct tfs_voters){sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), \
                         .ids = {__VA_ARGS__}})

static struct chain *chain_at(struct fleet *fleet, uint64_t server_id)
{
    return fleet->servers[server_id].chains;
}

/* Server 1 leads, and the servers past the founders are newcomers. */
static struct fleet *start(uint64_t seed, size_t server_count, size_t founder_count)
{
    struct fleet *fleet = fleet_create(seed, server_count, 1);
    fleet->founders.count = founder_count;
    fleet->retained_bytes = 256 * TFS_MIB;
    fleet_start(fleet);
    tfs_group_stand(chain_at(fleet, 1)->group);
    AWAIT_AT_ONCE(fleet, chain_at(fleet, 1)->leading_term != 0);
    return fleet;
}

/* A digit for each voter of a replica's configuration, and a letter from a for each learner. */
static bool has_members(struct fleet *fleet, uint64_t server_id, const char *expected)
{
    struct tfs_membership members = tfs_group_members(chain_at(fleet, server_id)->group);
    for (size_t i = 0; i < members.count; i++)
        if (strchr(expected, (members.items[i].votes ? '1' : 'a') + (int)members.items[i].id - 1) ==
            NULL)
            return false;
    return members.count == strlen(expected);
}

static void restart_all(struct fleet *fleet)
{
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        server_crash(&fleet->servers[id]);
    fleet_start(fleet);
}

TEST(a_sole_voter_grows_to_three_and_shrinks_to_another)
{
    struct tfs_error error;
    struct fleet *fleet = start(1, 3, 1);
    assert_true(has_members(fleet, 2, ""));
    for (size_t i = 0; i < 5; i++)
        fleet_add(fleet, 0, 100, 0);
    assert_true(tfs_group_is_alone(chain_at(fleet, 1)->group));
    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(3, 1, 2)));
    REFUSED(
        tfs_group_propose_alone(chain_at(fleet, 1)->group, tfs_slice_of("8 bytes."), NULL, &error),
        EXDEV, "have changed");
    for (int saved = 0; saved <= 1; saved++) {
        fleet_add(fleet, 0, 8, 0);
        AWAIT(fleet, fleet_agrees(fleet));
        for (uint64_t id = 1; id <= 3 && saved; id++)
            chain_save(chain_at(fleet, id));
        restart_all(fleet);
        for (uint64_t id = 1; id <= 3; id++)
            assert_true(has_members(fleet, id, "123"));
    }
    /* What was applied alone reached the others only as a snapshot. */
    assert_int_equal(chain_at(fleet, 2)->installs, 1);
    assert_int_equal(chain_at(fleet, 3)->installs, 1);

    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(3)));
    AWAIT(fleet, tfs_group_is_alone(chain_at(fleet, 3)->group));
    fleet_isolate(fleet, 3);
    OK(chain_add(chain_at(fleet, 3), 1, 8, 0, &error));
    restart_all(fleet);
    OK(chain_add(chain_at(fleet, 3), 2, 8, 0, &error));
    assert_int_equal(chain_count(chain_at(fleet, 3)), 9);
    fleet_destroy(fleet);
}

TEST(a_dead_voter_stays_until_its_replacement_has_caught_up)
{
    struct fleet *fleet = start(2, 4, 3);
    server_crash(&fleet->servers[3]);
    server_crash(&fleet->servers[4]);
    AWAIT(fleet, !fleet_try_voters(fleet, 0, VOTERS(1, 2, 4)) && has_members(fleet, 1, "123d"));
    uint64_t leader = fleet_add(fleet, 0, 8, 0);
    fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
    struct tfs_membership members = tfs_group_members(chain_at(fleet, leader)->group);
    assert_true(members.committed);
    for (size_t i = 0; i < members.count; i++) {
        uint64_t id = members.items[i].id;
        assert_int_equal(members.items[i].reachable, id < 3);
        if (id != 3)
            assert_int_equal(members.items[i].lag,
                             id == 4 ? tfs_group_status(chain_at(fleet, leader)->group).last_index
                                     : 0);
    }
    server_start(&fleet->servers[4]);
    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(1, 2, 4)));
    server_crash(&fleet->servers[1]);
    fleet_add(fleet, 0, 8, 0);
    fleet_destroy(fleet);
}

TEST(a_voter_that_was_being_replaced_can_return_and_outlast_another)
{
    struct fleet *fleet = start(2, 4, 3);
    server_crash(&fleet->servers[3]);
    server_crash(&fleet->servers[4]);
    AWAIT(fleet, !fleet_try_voters(fleet, 0, VOTERS(1, 2, 4)) && has_members(fleet, 1, "123d"));
    fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
    server_crash(&fleet->servers[2]);
    server_start(&fleet->servers[3]);
    fleet_add(fleet, 0, 8, 0);
    fleet_destroy(fleet);
}

/* Server 4 is to replace server 3, which is down. It catches up just after server 2 has gone down
 * too, so the leader takes a step that relies on server 2, and cannot commit it. */
static struct fleet *step_on_stale_news(struct tfs_voters target)
{
    struct fleet *fleet = start(2, 4, 3);
    server_crash(&fleet->servers[3]);
    server_crash(&fleet->servers[4]);
    AWAIT(fleet, !fleet_try_voters(fleet, 0, target) && has_members(fleet, 1, "123d"));
    fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
    server_crash(&fleet->servers[2]);
    server_start(&fleet->servers[4]);
    AWAIT(fleet, !has_members(fleet, 1, "123d") || chain_at(fleet, 1)->leading_term == 0);
    return fleet;
}

TEST(a_silent_voter_can_return_and_outlast_another_after_its_replacement_has_caught_up)
{
    struct fleet *fleet = step_on_stale_news(VOTERS(1, 2, 4));
    server_start(&fleet->servers[3]);
    fleet_add(fleet, 0, 8, 0);
    fleet_destroy(fleet);
}

TEST(a_lost_voter_goes_first_so_that_its_replacement_can_be_lost_too)
{
    struct tfs_voters target = VOTERS(1, 2, 4);
    target.lost_ids[target.lost_count++] = 3;
    struct fleet *fleet = step_on_stale_news(target);
    server_crash(&fleet->servers[4]);
    server_start(&fleet->servers[2]);
    fleet_add(fleet, 0, 8, 0);
    fleet_destroy(fleet);
}

TEST(two_dead_voters_of_five_can_go_under_a_new_leader)
{
    struct fleet *fleet = start(3, 5, 5);
    server_crash(&fleet->servers[1]);
    server_crash(&fleet->servers[2]);
    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(3, 4, 5)));
    fleet_destroy(fleet);
}

TEST(a_live_voter_stays_while_the_rest_would_have_no_majority)
{
    struct fleet *fleet = start(4, 3, 3);
    server_crash(&fleet->servers[3]);
    fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
    assert_false(fleet_try_voters(fleet, 0, VOTERS(1, 3)));
    fleet_add(fleet, 0, 8, 0);
    assert_true(has_members(fleet, 1, "123"));
    fleet_destroy(fleet);
}

TEST(a_removed_server_disturbs_nobody_and_can_return_empty)
{
    struct fleet *fleet = start(5, 4, 3);
    fleet_add(fleet, 0, 8, 0);
    chain_save(chain_at(fleet, 1));
    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(2, 3, 4)));
    uint64_t leader = fleet_add(fleet, 0, 8, 1);
    uint64_t term = chain_at(fleet, leader)->leading_term;
    fleet_run(fleet, 4000);
    assert_int_equal(chain_at(fleet, leader)->leading_term, term);
    chain_wipe(chain_at(fleet, 1));
    for (int round = 0; round < 2; round++) {
        restart_all(fleet);
        AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(1, 2, 3, 4)) && fleet_agrees(fleet));
    }
    fleet_destroy(fleet);
}

TEST(a_learner_that_loses_its_state_starts_again)
{
    struct fleet *fleet = start(6, 3, 1);
    /* While server 3 installs, server 2 is not promoted. */
    fleet_add(fleet, 0, 8, 0);
    chain_at(fleet, 3)->stalled = true;
    AWAIT(fleet, !fleet_try_voters(fleet, 0, VOTERS(1, 2, 3)) && chain_at(fleet, 3)->stalls > 0 &&
                     has_members(fleet, 2, "1bc"));
    fleet_run(fleet, 500);
    assert_true(has_members(fleet, 1, "1bc"));
    uint64_t index = tfs_group_members(chain_at(fleet, 1)->group).index;
    chain_wipe(chain_at(fleet, 2));
    AWAIT(fleet, !fleet_try_voters(fleet, 0, VOTERS(1, 2, 3)) &&
                     tfs_group_members(chain_at(fleet, 2)->group).index > index);
    chain_at(fleet, 3)->stalled = false;
    AWAIT(fleet, fleet_try_voters(fleet, 0, VOTERS(1, 2, 3)) && fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(many_snapshots_wait_their_turn_and_are_sent_once)
{
    enum {
        GROUPS = 20
    };
    struct fleet *fleet = fleet_create(8, 2, GROUPS);
    fleet->founders.count = 1;
    fleet_start(fleet);
    struct chain *newcomers = fleet->servers[2].chains;
    for (size_t i = 0; i < GROUPS; i++) {
        fleet_add(fleet, i, 8, 0);
        chain_save(&fleet->servers[1].chains[i]);
        newcomers[i].stalled = true;
        assert_false(fleet_try_voters(fleet, i, VOTERS(1, 2)));
    }
    AWAIT_AT_ONCE(fleet, fleet_sent(fleet, TFS_LANE_BULK) >= GROUPS);
    fleet_deliver(fleet);
    fleet_set_weather(fleet, (struct weather){.bulk_cut = true});
    size_t running = 0;
    for (size_t i = 0; i < GROUPS; i++)
        running += newcomers[i].stalls;
    assert_in_range(running, 0, 2);
    for (size_t i = 0; i < GROUPS; i++)
        newcomers[i].stalled = false;
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(a_transfer_needs_no_timer_and_fails_no_proposal)
{
    struct tfs_error error;
    struct fleet *fleet = start(7, 4, 3);
    struct tfs_group *group = chain_at(fleet, 1)->group;
    REFUSED(tfs_group_transfer(group, 4, 0, &error), EINVAL, "no voter");
    REFUSED(tfs_group_transfer(chain_at(fleet, 2)->group, 3, 0, &error), EREMOTE, "group 1");
    OK(tfs_group_transfer(group, 1, 0, &error));
    struct call call = {chain_at(fleet, 1), 8, .timeout_ms = LONG_MS};
    uint64_t last = tfs_group_status(group).last_index;
    call_begin(&call);
    AWAIT_AT_ONCE(fleet, tfs_group_status(group).last_index > last);
    AWAIT_AT_ONCE(fleet, tfs_group_transfer(group, 3, 0, &error) == EINPROGRESS);
    AWAIT_AT_ONCE(fleet, chain_at(fleet, 3)->leading_term != 0);
    OK(call_end(&call, &error));

    server_crash(&fleet->servers[2]);
    fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
    REFUSED(tfs_group_transfer(chain_at(fleet, 3)->group, 2, 0, &error), EAGAIN,
            "cannot take over");
    fleet_destroy(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sole_voter_grows_to_three_and_shrinks_to_another),
        cmocka_unit_test(a_dead_voter_stays_until_its_replacement_has_caught_up),
        cmocka_unit_test(a_voter_that_was_being_replaced_can_return_and_outlast_another),
        cmocka_unit_test(
            a_silent_voter_can_return_and_outlast_another_after_its_replacement_has_caught_up),
        cmocka_unit_test(a_lost_voter_goes_first_so_that_its_replacement_can_be_lost_too),
        cmocka_unit_test(two_dead_voters_of_five_can_go_under_a_new_leader),
        cmocka_unit_test(a_live_voter_stays_while_the_rest_would_have_no_majority),
        cmocka_unit_test(a_removed_server_disturbs_nobody_and_can_return_empty),
        cmocka_unit_test(a_learner_that_loses_its_state_starts_again),
        cmocka_unit_test(many_snapshots_wait_their_turn_and_are_sent_once),
        cmocka_unit_test(a_transfer_needs_no_timer_and_fails_no_proposal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
