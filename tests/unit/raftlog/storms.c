/* Clients, changes of voters and faults, all at once. TABLETFS_SEEDS sets how many storms are run.
 */
#include "support/fleet.h"

#include <unistd.h>

enum {
    STORM_GROUPS = 2,
    STORM_PHASES = 30,
    CLIENTS = 4,
};

struct client {
    struct fleet *fleet;
    uint64_t seed;
    atomic_bool idle, stop, stopped;
    size_t writes, reads;
    pthread_t thread;
};

static void *run_client(void *context)
{
    struct tfs_error error;
    struct client *client = context;
    struct fleet *fleet = client->fleet;
    while (!client->stop) {
        struct server *server = &fleet->servers[1 + unit_below(&client->seed, fleet->server_count)];
        struct chain *chain = &server->chains[unit_below(&client->seed, STORM_GROUPS)];
        uint64_t value = unit_random(&client->seed);
        int64_t timeout_ms = (int64_t)unit_below(&client->seed, 500);
        if (client->idle)
            usleep(1000);
        else if (value % 3 == 0)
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
    size_t writes, reads, installs, changes;
};

static struct tfs_voters draw_voters(uint64_t *seed, size_t servers)
{
    struct tfs_voters voters = {0};
    uint64_t mask = 1 + unit_below(seed, (1U << servers) - 1);
    for (uint64_t id = 1; id <= servers; id++)
        if (mask >> (id - 1) & 1)
            voters.ids[voters.count++] = id;
    return voters;
}

/* Only a leader that passes a fence knows that nobody has taken them back. */
static void wipe_the_removed(struct fleet *fleet, struct tfs_voters voters, struct totals *totals)
{
    struct tfs_error error;
    uint64_t leader_id = fleet_leader(fleet, 0, 0);
    struct chain *leader = fleet->servers[leader_id].chains;
    if (leader_id == 0 || call_make(leader, 0, 200, &error) != 0 ||
        tfs_group_set_voters(leader->group, voters, 0, &error) != 0)
        return;
    totals->changes++;
    for (uint64_t id = 1, next = 0; id <= fleet->server_count; id++) {
        if (next < voters.count && voters.ids[next] == id)
            next++;
        else if (fleet->servers[id].raftlog != NULL)
            chain_wipe(fleet->servers[id].chains);
    }
}

/* The first group's voters change, and the second's leader. */
static void run_with_changes(struct fleet *fleet, uint64_t *seed, struct totals *totals)
{
    struct tfs_error error;
    struct tfs_voters voters = draw_voters(seed, fleet->server_count);
    uint64_t leader_id = fleet_leader(fleet, 1, 0);
    uint64_t heir_id = 1 + unit_below(seed, fleet->server_count);
    if (leader_id != 0)
        (void)tfs_group_transfer(fleet->servers[leader_id].chains[1].group, heir_id, 0, &error);
    bool done = false;
    for (uint64_t rounds = unit_below(seed, 25); rounds > 0; rounds--) {
        done = fleet_try_voters(fleet, 0, voters);
        fleet_run(fleet, 100);
    }
    if (done)
        wipe_the_removed(fleet, voters, totals);
}

static void storm(uint64_t seed, size_t servers, size_t founders, struct totals *totals)
{
    struct tfs_error error;
    struct fleet *fleet = fleet_create(seed, servers, STORM_GROUPS);
    struct tfs_voters all = fleet->founders;
    fleet->founders.count = founders;
    fleet->retained_bytes = unit_below(&seed, 2) * 256 * TFS_MIB;
    fleet_start(fleet);
    AWAIT(fleet, fleet_try_voters(fleet, 1, all));
    struct client clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = (struct client){.fleet = fleet, .seed = unit_random(&seed)};
        MUST(pthread_create(&clients[i].thread, NULL, run_client, &clients[i]) == 0);
    }
    for (size_t phase = 0; phase < STORM_PHASES; phase++) {
        fleet_set_weather(fleet, draw_weather(&seed, servers));
        if (unit_below(&seed, 5) == 0)
            fleet_isolate(fleet, fleet_leader(fleet, 0, 0));
        /* Without clients, groups come to rest. */
        for (size_t i = 0; i < CLIENTS; i++)
            clients[i].idle = phase % 4 == 3;
        run_with_changes(fleet, &seed, totals);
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
    fleet_start(fleet);
    for (size_t i = 0; i < STORM_GROUPS; i++) {
        AWAIT(fleet, fleet_try_voters(fleet, i, all));
        AWAIT(fleet, call_make(&fleet->servers[fleet_add(fleet, i, 8, 0)].chains[i], 0, LONG_MS,
                               &error) == 0);
        for (uint64_t id = 1; id <= servers; id++)
            totals->installs += fleet->servers[id].chains[i].installs;
    }
    AWAIT(fleet, fleet_agrees(fleet));
    fleet_destroy(fleet);
}

TEST(acknowledged_entries_survive_storms_and_machines_agree)
{
    uint64_t seeds = unit_setting("TABLETFS_SEEDS", 2);
    struct totals totals = {0};
    for (uint64_t seed = 1; seed <= seeds; seed++)
        storm(seed * 1000, seed % 2 == 1 ? 3 : 5, seed % 4 < 2 ? 1 : 3, &totals);
    print_message("%zu writes, %zu fences, %zu installs, %zu changes\n", totals.writes,
                  totals.reads, totals.installs, totals.changes);
    assert_true(totals.writes > 0 && totals.reads > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(acknowledged_entries_survive_storms_and_machines_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
