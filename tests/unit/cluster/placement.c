#include "cluster/master/placement.h"
#include "cluster/master/orders.h"
#include "cluster/master/watch.h"
#include "support/unit.h"

#include <stdlib.h>

enum {
    MOST_SERVERS = 12,
    MOST_TABLETS = 60
};

/* Servers have ids from 1. Each letter is one: up, down, gone for good (x), or up and unfit (!). */
static tfs_loads loads_of(const char *states)
{
    struct tfs_error error;
    tfs_loads loads = {0};
    for (size_t i = 0; states[i] != '\0'; i++) {
        struct tfs_workload load = {
            .server_id = i + 1, .eligible = true, .unfit = states[i] == '!'};
        load.liveness = strchr("u!", states[i]) ? TFS_SERVER_UP
                        : states[i] == 'd'      ? TFS_SERVER_DOWN
                                                : TFS_SERVER_DEAD;
        OK(TFS_PUSH(&loads, load, &error));
    }
    return loads;
}

static size_t spread(const size_t *counts, size_t count)
{
    size_t least = SIZE_MAX;
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        least = TFS_MIN(least, counts[i]);
        most = TFS_MAX(most, counts[i]);
    }
    return most - least;
}

static void check_evenness(size_t servers, size_t replicas, unsigned *seed)
{
    struct tfs_error error;
    tfs_loads loads = loads_of(&"uuuuuuuuuuuu"[MOST_SERVERS - servers]);
    size_t held[MOST_SERVERS] = {0};
    size_t led[MOST_SERVERS] = {0};
    for (size_t table = 0; table < 30; table++) {
        struct tfs_placement placements[MOST_TABLETS];
        size_t count = table < 15 ? 1 : 1 + (size_t)rand_r(seed) % MOST_TABLETS;
        tfs_loads_focus(&loads, NULL);
        OK(tfs_place_new(&loads, replicas, placements, count, &error));
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(placements[i].count, replicas);
            led[placements[i].members[0].server_id - 1]++;
            for (size_t j = 0; j < replicas; j++) {
                const struct tfs_holder *member = &placements[i].members[j];
                assert_ptr_equal(tfs_placement_find(&placements[i], member->server_id), member);
                held[member->server_id - 1]++;
            }
        }
        assert_in_range(spread(held, servers), 0, 1);
        assert_in_range(spread(led, servers), 0, 2);
    }
    free(loads.items);
}

TEST(replicas_and_first_leaders_stay_even)
{
    unsigned seed = 1;
    for (size_t replicas = 1; replicas <= 5; replicas += 2)
        for (size_t servers = replicas; servers <= MOST_SERVERS; servers++)
            check_evenness(servers, replicas, &seed);
}

/* Each member is a digit, which is followed by "-" if it is leaving. */
static void expect_members(const struct tfs_placement *placement, const char *wanted)
{
    struct tfs_buffer text = {0};
    for (size_t i = 0; i < placement->count; i++)
        tfs_buffer_printf(&text, "%d%s", (int)placement->members[i].server_id,
                          placement->members[i].leaving ? "-" : "");
    assert_string_equal(text.data, wanted);
    tfs_buffer_destroy(&text);
}

TEST(a_server_that_is_down_is_used_last_and_never_leads)
{
    struct tfs_error error;
    struct tfs_placement placements[3];
    tfs_loads loads = loads_of("duu");
    OK(tfs_place_new(&loads, 1, placements, 3, &error));
    expect_members(&placements[2], "2");
    OK(tfs_place_new(&loads, 3, placements, 3, &error));
    for (size_t i = 0; i < 3; i++)
        assert_int_not_equal(placements[i].members[0].server_id, 1);
    REFUSED(tfs_place_new(&loads, 5, placements, 3, &error), EINVAL, "this cluster has 3");
    assert_int_equal(tfs_replicas_wanted(&loads, 0), 3);
    loads.items[0].eligible = false;
    assert_int_equal(tfs_replicas_wanted(&loads, 0), 1);
    free(loads.items);
}

TEST(a_move_is_undone_if_its_newcomer_is_lost_and_no_server_is_spare)
{
    static const struct {
        const char *servers;
        bool drained;
        const char *settled;
    } cases[] = {
        {"uuux", false, "123"}, {"uuu!", false, "123"},  {"uuuxu", false, "235"},
        {"uuud", false, "234"}, {"duux", false, "234"},  {"!uux", false, "234"},
        {"uuux", true, "234"},  {"uuxxu", false, "125"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        tfs_loads loads = loads_of(cases[i].servers);
        struct tfs_placement placement = {.moving = true};
        for (; placement.count < 4; placement.count++)
            placement.members[placement.count].server_id = placement.count + 1;
        placement.members[0].leaving = true;
        loads.items[0].eligible = !cases[i].drained;
        bool changed = tfs_place_repair(&loads, 3, &placement);
        assert_int_equal(changed, strcmp(cases[i].settled, "234") != 0);
        assert_int_equal(placement.generation, changed);
        assert_false(tfs_place_repair(&loads, 3, &placement));
        tfs_place_settle(&placement);
        expect_members(&placement, cases[i].settled);
        free(loads.items);
    }
}

TEST(a_move_outlasts_any_number_of_lost_newcomers)
{
    struct tfs_placement placement = {
        .count = 3, .members = {{1, .since = 1}, {2, .since = 1}, {3, .since = 1}}};
    for (size_t lost = 1; lost <= 6; lost++) {
        char servers[] = "uuxxxxxxx";
        servers[2 + lost] = 'u';
        tfs_loads loads = loads_of(servers);
        for (size_t i = 2; i < 2 + lost; i++)
            loads.items[i].eligible = false;
        assert_true(tfs_place_repair(&loads, 3, &placement));
        struct tfs_holder *newcomer = &placement.members[placement.count - 1];
        assert_int_equal(newcomer->server_id, 3 + lost);
        assert_non_null(tfs_placement_find(&placement, 3));
        newcomer->since = 1 + lost;
        free(loads.items);
    }
    tfs_place_settle(&placement);
    expect_members(&placement, "129");
}

TEST(repair_replaces_the_dead_and_grows_by_pairs)
{
    static const struct {
        const char *servers;
        size_t members, wanted;
        const char *moving, *settled;
    } cases[] = {
        {"uuu", 1, 3, "123", "123"},  {"uud", 1, 3, "1", "1"},
        {"uuuu", 1, 5, "123", "123"}, {"uuuuu", 3, 1, "123", "123"},
        {"uduu", 3, 3, "123", "123"}, {"uxuu", 3, 3, "12-34", "134"},
        {"u!u", 3, 3, "12-3", "13"},  {"u!uu", 3, 3, "12-34", "134"},
        {"uu!", 2, 3, "12", "12"},    {"uuuu", 2, 3, "123", "123"},
        {"uxud", 3, 3, "123", "123"}, {"xxuuuu", 5, 5, "1-23456", "23456"},
    };
    for (size_t i = 0; i < TFS_COUNT(cases); i++) {
        tfs_loads loads = loads_of(cases[i].servers);
        struct tfs_placement placement = {0};
        for (; placement.count < cases[i].members; placement.count++)
            placement.members[placement.count].server_id = placement.count + 1;
        bool changed = tfs_place_repair(&loads, cases[i].wanted, &placement);
        assert_int_equal(changed, strlen(cases[i].moving) > cases[i].members);
        assert_int_equal(placement.generation, changed);
        expect_members(&placement, cases[i].moving);
        assert_false(tfs_place_repair(&loads, cases[i].wanted, &placement));
        tfs_place_settle(&placement);
        expect_members(&placement, cases[i].settled);
        free(loads.items);
    }
}

/* A senior member that has no replica yet may vote, which only a founder can do safely. */
TEST(founders_stay_senior_through_moves_and_no_newcomer_is_before_its_move_ends)
{
    unsigned seed = 1;
    struct tfs_placement placement = {0};
    for (uint64_t revision = 1, born = 0, settled = 0; revision < 3000; revision++) {
        char servers[] = "uuuuuu";
        servers[rand_r(&seed) % 6] = "ux!"[rand_r(&seed) % 3];
        tfs_loads loads = loads_of(servers);
        if (revision % 10 == 1) {
            placement = (struct tfs_placement){
                .count = 3, .members = {{.server_id = 1}, {.server_id = 2}, {.server_id = 3}}};
            born = settled = revision;
        } else if (rand_r(&seed) % 3 == 0) {
            tfs_place_settle(&placement);
            settled = revision;
        } else {
            tfs_place_repair(&loads, 3, &placement);
        }
        for (size_t i = 0; i < placement.count; i++)
            if (placement.members[i].since == 0)
                placement.members[i].since = revision;
        for (size_t i = 0; i < placement.count; i++) {
            const struct tfs_holder *member = &placement.members[i];
            if (member->since == born || member->since > settled)
                assert_int_equal(tfs_placement_is_senior(&placement, member),
                                 member->since == born);
        }
        free(loads.items);
    }
}

TEST(heartbeats_of_changes_add_up_and_a_gap_is_noticed)
{
    struct tfs_error error;
    struct tfs_watch watch = {.own_id = 1};
    tfs_reports told = {0};
    unsigned seed = 1;
    for (uint64_t serial = 1; serial < 300; serial++) {
        tfs_reports now = {0};
        for (uint64_t id = 2; id < 12; id++) {
            struct tfs_report report = {id, TFS_REPLICA_WORKING, .rows = rand_r(&seed) % 5 == 0};
            if (rand_r(&seed) % 4 != 0)
                OK(TFS_PUSH(&now, report, &error));
        }
        struct tfs_heartbeat heartbeat = {.server.id = 2, .serial = serial, .base = serial + 7};
        bool taken = false;
        OK(tfs_reports_diff(&now, &now, &heartbeat.changes, &error));
        assert_int_equal(heartbeat.changes.count, 0);
        OK(tfs_watch_hear(&watch, &heartbeat, &taken, &error));
        assert_false(taken);
        heartbeat.base = serial - 1;
        OK(tfs_reports_diff(&told, &now, &heartbeat.changes, &error));
        OK(tfs_watch_hear(&watch, &heartbeat, &taken, &error));
        const tfs_reports *heard = &watch.heard.items[0].reports;
        assert_int_equal(heard->count, now.count);
        for (size_t i = 0; i < now.count; i++)
            assert_int_equal(tfs_reports_find(heard, now.items[i].group_id)->rows,
                             now.items[i].rows);
        free(heartbeat.changes.items);
        free(told.items);
        told = now;
    }
    free(told.items);
    tfs_watch_destroy(&watch);
}

TEST(silence_counts_only_while_this_master_listens)
{
    struct tfs_watch watch = {.own_id = 1, .dead_after_us = 5 * TFS_SECOND_US};
    struct tfs_server_record server = {.id = 2};
    static const struct {
        uint64_t term;
        int64_t second;
        enum tfs_liveness liveness;
    } steps[] = {
        {1, 0, TFS_SERVER_UP},   {1, 1, TFS_SERVER_UP}, {1, 3, TFS_SERVER_DOWN},
        {1, 5, TFS_SERVER_DEAD}, {2, 6, TFS_SERVER_UP}, {2, 8, TFS_SERVER_DOWN},
        {2, 60, TFS_SERVER_UP},
    };
    for (size_t i = 0; i < TFS_COUNT(steps); i++) {
        tfs_watch_advance(&watch, steps[i].term, steps[i].second * TFS_SECOND_US);
        assert_int_equal(tfs_watch_liveness(&watch, &server), steps[i].liveness);
    }
    tfs_watch_destroy(&watch);
}

TEST(a_new_master_does_not_wait_for_the_one_that_fell_silent)
{
    struct tfs_error error;
    struct tfs_watch watch = {.own_id = 1, .dead_after_us = 5 * TFS_SECOND_US, .fallen_id = 2};
    struct tfs_server_record servers[] = {{.id = 1}, {.id = 2}, {.id = 3}};
    struct tfs_cluster cluster = {.servers = {.items = servers, .count = TFS_COUNT(servers)}};
    bool taken = false;
    tfs_watch_advance(&watch, 1, 0);
    assert_false(tfs_watch_is_complete(&watch, &cluster));
    OK(tfs_watch_hear(&watch, &(struct tfs_heartbeat){.server.id = 3}, &taken, &error));
    assert_true(tfs_watch_is_complete(&watch, &cluster));
    assert_int_equal(tfs_watch_liveness(&watch, &servers[1]), TFS_SERVER_DOWN);
    OK(tfs_watch_hear(&watch, &(struct tfs_heartbeat){.server.id = 2}, &taken, &error));
    assert_int_equal(tfs_watch_liveness(&watch, &servers[1]), TFS_SERVER_UP);
    tfs_watch_destroy(&watch);
}

TEST(added_master_takes_the_place_of_one_whose_disk_was_replaced)
{
    struct tfs_error error;
    struct tfs_server_record servers[] = {{.id = 1, .address = "a:1", .replaced = true},
                                          {.id = 2, .address = "b:1"},
                                          {.id = 3, .address = "c:1"},
                                          {.id = 4, .address = "a:1"}};
    struct tfs_workload load = {.server_id = 4, .liveness = TFS_SERVER_UP};
    struct tfs_cluster cluster = {.servers = {servers, 4, 4}, .masters.count = 3};
    for (size_t i = 0; i < 3; i++)
        cluster.masters.members[i].server_id = servers[i].id;
    OK(tfs_order_apply(TFS_ORDER_ADD_MASTER, "a:1", NULL, &(tfs_loads){&load, 1, 1}, &cluster,
                       &error));
    assert_int_equal(cluster.masters.count, 4);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(cluster.masters.members[i].leaving, i == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(added_master_takes_the_place_of_one_whose_disk_was_replaced),
        cmocka_unit_test(replicas_and_first_leaders_stay_even),
        cmocka_unit_test(a_server_that_is_down_is_used_last_and_never_leads),
        cmocka_unit_test(a_move_is_undone_if_its_newcomer_is_lost_and_no_server_is_spare),
        cmocka_unit_test(a_move_outlasts_any_number_of_lost_newcomers),
        cmocka_unit_test(repair_replaces_the_dead_and_grows_by_pairs),
        cmocka_unit_test(
            founders_stay_senior_through_moves_and_no_newcomer_is_before_its_move_ends),
        cmocka_unit_test(heartbeats_of_changes_add_up_and_a_gap_is_noticed),
        cmocka_unit_test(silence_counts_only_while_this_master_listens),
        cmocka_unit_test(a_new_master_does_not_wait_for_the_one_that_fell_silent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
