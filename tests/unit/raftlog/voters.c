/* Groups of several voters, each a real raftlog. TFS_SEEDS sets how many storms are run. */
#include "support/fleet.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    LONG_MS = 600 * 1000
};

static struct chain *chain_at(struct fleet *fleet, uint64_t server_id)
{
    return &fleet->servers[server_id].chains[0];
}

/* Leaders may change at any time on a busy machine, so it tries until one succeeds. */
static uint64_t add(struct fleet *fleet, size_t group, size_t size, uint64_t but_id)
{
    struct tfs_error error;
    uint64_t id = 0;
    AWAIT(fleet, (id = fleet_leader(fleet, group, but_id)) != 0 &&
                     call_make(&fleet->servers[id].chains[group], size, LONG_MS, &error) == 0);
    return id;
}

static struct fleet *start(uint64_t seed, size_t server_count, size_t group_count)
{
    struct fleet *fleet = fleet_create(seed, server_count, group_count);
    for (uint64_t id = 1; id <= server_count; id++)
        server_start(&fleet->servers[id]);
    return fleet;
}

TEST(a_follower_refuses_at_once_and_names_the_leader)
{
    struct tfs_error error;
    struct fleet *fleet = start(1, 3, 1);
    REFUSED(chain_add(chain_at(fleet, 1), 1, 8, LONG_MS, &error), EREMOTE, "no known leader");
    uint64_t leader = add(fleet, 0, 8, 0);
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
        uint64_t old = add(fleet, 0, 8, 0);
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
        add(fleet, 0, 8, old);
        fleet_set_weather(fleet, (struct weather){0});
        AWAIT(fleet, fleet_agrees(fleet));
        fleet_destroy(fleet);
    }
}

TEST(a_cut_off_follower_does_not_raise_its_term)
{
    struct fleet *fleet = start(3, 3, 1);
    uint64_t follower = add(fleet, 0, 8, 0) % 3 + 1;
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
    uint64_t lagging = add(fleet, 0, 8, 0) % 3 + 1;
    for (size_t trimmed = 0; trimmed <= 1; trimmed++) {
        server_crash(&fleet->servers[lagging]);
        fleet_run(fleet, (int64_t)2 * TFS_ELECTION_MS);
        for (size_t i = 0; i < 100; i++)
            add(fleet, 0, i % 25 == 0 ? TFS_MIB : 100, 0);
        AWAIT(fleet, fleet_agrees(fleet));
        for (uint64_t id = 1; id <= 3 && trimmed; id++)
            if (id != lagging)
                chain_save(chain_at(fleet, id));
        add(fleet, 0, 8, 0);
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
    struct chain *leader = chain_at(fleet, add(fleet, 0, 8, 0));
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
    struct server *full = &fleet->servers[add(fleet, 0, 8, 0)];
    faulty_disk_plan(full->disk, (struct faulty_plan){FAULTY_GROW, 1, ENOSPC, true});
    REFUSED(call_make(full->chains, TFS_MIB, LONG_MS, &error), ENOLINK, "ceased to lead");
    REFUSED(chain_add(full->chains, 1, 8, LONG_MS, &error), ENOSPC, "paused");
    add(fleet, 0, 8, full->id);
    faulty_disk_plan(full->disk, (struct faulty_plan){0});
    AWAIT(fleet, fleet_agrees(fleet));

    struct server *broken = &fleet->servers[add(fleet, 0, 8, 0)];
    faulty_disk_plan(broken->disk, (struct faulty_plan){FAULTY_SYNC, 1, EIO, false});
    REFUSED(call_make(broken->chains, 8, LONG_MS, &error), EIO, "cannot sync");
    AWAIT(fleet, broken->chains->leading_term == 0);
    add(fleet, 0, 8, broken->id);
    fleet_destroy(fleet);
}

/* True if every replica follows one leader, which has applied its barrier. */
static bool is_calm(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->group_count; i++) {
        uint64_t leader = fleet_leader(fleet, i, 0);
        for (uint64_t id = 1; id <= fleet->voters.count; id++) {
            struct tfs_group *group = fleet->servers[id].chains[i].group;
            if (leader == 0 || tfs_group_leader(group) != leader ||
                tfs_group_status(group).applied_index !=
                    tfs_group_status(fleet->servers[leader].chains[i].group).last_index)
                return false;
        }
    }
    return true;
}

TEST(a_thousand_idle_groups_share_their_heartbeats)
{
    enum {
        IDLE_MS = 2000,
        PAIRS = 6
    };
    struct fleet *fleet = start(7, 3, 1000);
    AWAIT(fleet, is_calm(fleet));
    uint64_t urgent = fleet_sent(fleet, TFS_LANE_CONTROL);
    uint64_t bulk = fleet_sent(fleet, TFS_LANE_BULK);
    uint64_t syncs = faulty_disk_counts(fleet->servers[1].disk).syncs;
    fleet_run(fleet, IDLE_MS);
    /* Each tick sends a packet to each peer, and gets one back. */
    assert_in_range(fleet_sent(fleet, TFS_LANE_CONTROL) - urgent, 1,
                    (IDLE_MS / TFS_TICK_MS + 2) * PAIRS * 2);
    assert_int_equal(fleet_sent(fleet, TFS_LANE_BULK), bulk);
    assert_int_equal(faulty_disk_counts(fleet->servers[1].disk).syncs, syncs);
    assert_true(is_calm(fleet));
    fleet_destroy(fleet);
}

enum {
    STORM_GROUPS = 2,
    STORM_PHASES = 30,
    CLIENTS = 4,
};

struct client {
    struct fleet *fleet;
    uint64_t seed;
    atomic_bool stop, stopped;
    size_t writes, reads;
    pthread_t thread;
};

static void *run_client(void *context)
{
    struct tfs_error error;
    struct client *client = context;
    struct fleet *fleet = client->fleet;
    while (!client->stop) {
        struct server *server = &fleet->servers[1 + unit_below(&client->seed, fleet->voters.count)];
        struct chain *chain = &server->chains[unit_below(&client->seed, STORM_GROUPS)];
        uint64_t value = unit_random(&client->seed);
        int64_t timeout_ms = (int64_t)unit_below(&client->seed, 500);
        if (value % 3 == 0)
            client->reads += chain_fence(chain, timeout_ms, &error) == 0;
        else
            client->writes +=
                chain_add(chain, value, value % 20 == 1 ? 100000 : 8, timeout_ms, &error) == 0;
        usleep(50);
    }
    client->stopped = true;
    return NULL;
}

static struct weather draw_weather(uint64_t *seed, size_t servers)
{
    struct weather weather = {0};
    weather.drop_percent = unit_below(seed, 20);
    weather.repeat_percent = unit_below(seed, 15);
    weather.max_delay_ms = unit_below(seed, 4) == 0 ? 300 : 20;
    for (uint64_t cuts = unit_below(seed, 2 * servers); cuts > 0; cuts--) {
        uint64_t from = 1 + unit_below(seed, servers);
        weather.cut[from][1 + unit_below(seed, servers)] = true;
    }
    return weather;
}

static void disturb(struct server *server, uint64_t *seed)
{
    uint64_t choice = unit_below(seed, 16);
    if (server->raftlog == NULL) {
        if (choice < 12)
            server_start(server);
    } else if (choice == 0 || (choice < 12 && faulty_disk_counts(server->disk).faults > 0)) {
        server_crash(server);
    } else if (choice == 1) {
        faulty_disk_cut_power(server->disk, 1 + unit_below(seed, 10));
    } else if (choice < 8) {
        for (size_t i = 0; i < STORM_GROUPS; i++)
            chain_save(&server->chains[i]);
    }
}

struct totals {
    size_t writes, reads, installs;
};

static void storm(uint64_t seed, size_t servers, struct totals *totals)
{
    struct tfs_error error;
    struct fleet *fleet = start(seed, servers, STORM_GROUPS);
    struct client clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){.fleet = fleet, .seed = unit_random(&seed)};
        MUST(pthread_create(&clients[i].thread, NULL, run_client, &clients[i]) == 0);
    }
    for (size_t phase = 0; phase < STORM_PHASES; phase++) {
        fleet_set_weather(fleet, draw_weather(&seed, servers));
        if (unit_below(&seed, 5) == 0)
            fleet_isolate(fleet, fleet_leader(fleet, 0, 0));
        fleet_run(fleet, (int64_t)unit_below(&seed, 2500));
        for (uint64_t id = 1; id <= servers; id++)
            disturb(&fleet->servers[id], &seed);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i].stop = true;
        AWAIT(fleet, clients[i].stopped);
        pthread_join(clients[i].thread, NULL);
        totals->writes += clients[i].writes;
        totals->reads += clients[i].reads;
    }
    /* All lose power at once. What any had applied must come back on each, and service too. */
    for (uint64_t id = 1; id <= servers; id++)
        if (fleet->servers[id].raftlog != NULL)
            server_crash(&fleet->servers[id]);
    fleet_set_weather(fleet, (struct weather){0});
    for (uint64_t id = 1; id <= servers; id++)
        server_start(&fleet->servers[id]);
    for (size_t i = 0; i < STORM_GROUPS; i++) {
        AWAIT(fleet,
              call_make(&fleet->servers[add(fleet, i, 8, 0)].chains[i], 0, LONG_MS, &error) == 0);
        for (uint64_t id = 1; id <= servers; id++)
            totals->installs += fleet->servers[id].chains[i].installs;
    }
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(acknowledged_entries_survive_storms_and_machines_agree)
{
    const char *wanted = getenv("TFS_SEEDS");
    uint64_t seeds = wanted != NULL ? strtoull(wanted, NULL, 10) : 2;
    struct totals totals = {0};
    for (uint64_t seed = 1; seed <= seeds; seed++)
        storm(seed * 1000, seed % 2 == 1 ? 3 : 5, &totals);
    print_message("%zu writes, %zu fences, %zu installs\n", totals.writes, totals.reads,
                  totals.installs);
    assert_true(totals.writes > 0 && totals.reads > 0);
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
        cmocka_unit_test(a_thousand_idle_groups_share_their_heartbeats),
        cmocka_unit_test(acknowledged_entries_survive_storms_and_machines_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
