/* Idle groups, and how they get and replace their leaders. Times are on the fleet's clock. */
#include "support/fleet.h"

/* True if every replica follows one leader, which has applied its barrier. */
static bool is_calm(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->group_count; i++) {
        uint64_t leader = fleet_leader(fleet, i, 0);
        for (uint64_t id = 1; id <= fleet->server_count; id++) {
            struct tfs_group *group = fleet->servers[id].chains[i].group;
            if (leader == 0 || tfs_group_leader(group) != leader ||
                tfs_group_status(group).applied_index !=
                    tfs_group_status(fleet->servers[leader].chains[i].group).last_index)
                return false;
        }
    }
    return true;
}

static uint64_t sum_of_terms(struct fleet *fleet)
{
    uint64_t sum = 0;
    for (uint64_t id = 1; id <= fleet->server_count; id++)
        for (size_t i = 0; i < fleet->group_count; i++)
            sum += tfs_group_status(fleet->servers[id].chains[i].group).term;
    return sum;
}

/* True if a second passes with no more traffic than the servers' beats. */
static bool stays_quiet(struct fleet *fleet)
{
    uint64_t bytes =
        fleet_sent_bytes(fleet, TFS_LANE_CONTROL) + fleet_sent_bytes(fleet, TFS_LANE_BULK);
    fleet_run(fleet, 1000);
    uint64_t beats = 6 * fleet->server_count * (fleet->server_count - 1);
    return fleet_sent_bytes(fleet, TFS_LANE_CONTROL) + fleet_sent_bytes(fleet, TFS_LANE_BULK) -
               bytes <=
           20 * beats;
}

static struct fleet *start_quiet(uint64_t seed, size_t group_count)
{
    struct fleet *fleet = fleet_start(fleet_create(seed, 3, group_count));
    for (size_t i = 0; i < group_count; i++)
        tfs_group_stand(fleet->servers[1].chains[i].group);
    AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet));
    return fleet;
}

static size_t count_led(struct fleet *fleet, uint64_t server_id)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet->group_count; i++)
        count += fleet->servers[server_id].chains[i].leading_term != 0;
    return count;
}

TEST(a_thousand_idle_groups_send_nothing_and_replace_a_stopped_leader_within_a_second)
{
    enum {
        GROUPS = 1000
    };
    struct fleet *fleet = fleet_start(fleet_create(1, 3, GROUPS));
    for (size_t i = 0; i < GROUPS; i++)
        tfs_group_stand(fleet->servers[1].chains[i].group);
    AWAIT_AT_ONCE(fleet, count_led(fleet, 1) == GROUPS);
    AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet));
    uint64_t syncs = faulty_disk_counts(fleet->servers[2].disk).syncs;
    fleet->servers[1].frozen = true;
    /* Its last beat may still be on the way. */
    fleet_run(fleet, TFS_ELECTION_MS + 3 * TFS_TICK_MS);
    AWAIT_AT_ONCE(fleet, count_led(fleet, 2) + count_led(fleet, 3) == GROUPS);
    assert_in_range(count_led(fleet, 2), 400, 600);
    assert_in_range(faulty_disk_counts(fleet->servers[2].disk).syncs - syncs, 1, GROUPS / 2);
    AWAIT(fleet, stays_quiet(fleet));
    fleet->servers[1].frozen = false;
    AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet));
    assert_int_equal(count_led(fleet, 1), 0);
    fleet_destroy(fleet);
}

TEST(a_paused_server_deposes_nobody_when_it_wakes)
{
    struct fleet *fleet = start_quiet(2, 20);
    uint64_t terms = sum_of_terms(fleet);
    fleet->servers[3].frozen = true;
    fleet_add(fleet, 0, 8, 3);
    fleet_run(fleet, 5000);
    fleet->servers[3].frozen = false;
    AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet));
    /* Nor does a pause of them all, as when one machine runs them. */
    for (int frozen = 1; frozen >= 0; frozen--) {
        for (uint64_t id = 1; id <= 3; id++)
            fleet->servers[id].frozen = frozen;
        fleet_run(fleet, 2000);
    }
    assert_int_equal(sum_of_terms(fleet), terms);
    fleet_destroy(fleet);
}

TEST(a_handover_deposes_no_other_leader_of_that_server)
{
    struct tfs_error error;
    struct fleet *fleet = start_quiet(5, 20);
    for (size_t i = 0; i < 3; i++) {
        uint64_t terms = sum_of_terms(fleet);
        AWAIT(fleet,
              tfs_group_transfer(fleet->servers[1].chains[i].group, 2, 0, &error) == EREMOTE);
        AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet) && stays_quiet(fleet));
        assert_int_equal(count_led(fleet, 1), 20 - (i + 1));
        assert_int_equal(sum_of_terms(fleet), terms + 3);
    }
    fleet_destroy(fleet);
}

TEST(a_resting_leader_is_replaced_however_it_is_lost)
{
    struct fleet *fleet = start_quiet(3, 2);
    for (int way = 0; way < 3; way++) {
        uint64_t old = fleet_leader(fleet, 0, 0);
        struct server *server = &fleet->servers[old];
        if (way == 0) {
            fleet_isolate(fleet, old);
            AWAIT(fleet, server->chains->leading_term == 0 && fleet_leader(fleet, 0, old) != 0);
            fleet_set_weather(fleet, (struct weather){0});
        } else if (way == 1) {
            /* It is back before its silence is noticed, and does not stand itself. */
            server_crash(server);
            server_start(server);
            tfs_group_interrupt(server->chains->group);
            AWAIT(fleet, fleet_leader(fleet, 0, old) != 0);
            server_crash(server);
            server_start(server);
        } else {
            tfs_group_interrupt(server->chains->group);
            AWAIT(fleet, fleet_leader(fleet, 0, old) != 0);
            break;
        }
        AWAIT(fleet, is_calm(fleet) && stays_quiet(fleet));
    }
    fleet_destroy(fleet);
}

TEST(a_chosen_founder_leads_and_followers_apply_with_no_tick)
{
    struct tfs_error error;
    struct fleet *fleet = fleet_create(4, 3, 1);
    server_start(&fleet->servers[2]);
    tfs_group_stand(fleet->servers[2].chains->group);
    fleet_deliver(fleet);
    server_start(&fleet->servers[3]);
    AWAIT_AT_ONCE(fleet, count_led(fleet, 2) == 1);
    struct call call = {fleet->servers[2].chains, 8, .timeout_ms = LONG_MS};
    call_begin(&call);
    AWAIT_AT_ONCE(fleet, chain_count(fleet->servers[3].chains) == 1);
    OK(call_end(&call, &error));
    fleet_destroy(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_thousand_idle_groups_send_nothing_and_replace_a_stopped_leader_within_a_second),
        cmocka_unit_test(a_handover_deposes_no_other_leader_of_that_server),
        cmocka_unit_test(a_paused_server_deposes_nobody_when_it_wakes),
        cmocka_unit_test(a_resting_leader_is_replaced_however_it_is_lost),
        cmocka_unit_test(a_chosen_founder_leads_and_followers_apply_with_no_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
