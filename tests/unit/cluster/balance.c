/* Balancing, against a plain count of where everything is. */
#include "cluster/master/balance.h"
#include "support/unit.h"

enum {
    MAX_SERVERS = 12,
    MAX_TABLES = 8,
    MAX_TABLETS = 30,
    MAX_PASSES = 100
};

struct model {
    size_t server_count, table_count;
    uint64_t drained_id;
    struct {
        size_t count;
        struct tfs_placement placements[MAX_TABLETS]; /* the first member leads */
    } tables[MAX_TABLES];
    struct tfs_workload loads[MAX_SERVERS];
};

/* Everything starts on the first few servers. */
static void draw(struct model *model, uint64_t seed)
{
    *model = (struct model){.server_count = 4 + unit_below(&seed, MAX_SERVERS - 3)};
    model->table_count = 1 + unit_below(&seed, MAX_TABLES);
    model->drained_id = unit_below(&seed, 2);
    for (size_t i = 0; i < model->table_count; i++) {
        size_t replicas = unit_below(&seed, 3) == 0 ? 1 : 3;
        model->tables[i].count = 1 + unit_below(&seed, MAX_TABLETS);
        for (size_t j = 0; j < model->tables[i].count; j++) {
            struct tfs_placement *placement = &model->tables[i].placements[j];
            for (uint64_t first = unit_below(&seed, 2); placement->count < replicas;
                 placement->count++)
                placement->members[placement->count].server_id = 1 + first + placement->count;
        }
    }
}

static tfs_loads count(struct model *model, size_t table)
{
    for (uint64_t id = 1; id <= model->server_count; id++)
        model->loads[id - 1] =
            (struct tfs_workload){.server_id = id, .eligible = id != model->drained_id};
    for (size_t i = 0; i < model->table_count; i++) {
        for (size_t j = 0; j < model->tables[i].count; j++) {
            const struct tfs_placement *placement = &model->tables[i].placements[j];
            for (size_t k = 0; k < placement->count; k++) {
                struct tfs_workload *load = &model->loads[placement->members[k].server_id - 1];
                load->replicas++;
                load->leaders += k == 0;
                load->table_replicas += i == table;
                load->table_leaders += i == table && k == 0;
            }
        }
    }
    return (tfs_loads){model->loads, model->server_count, MAX_SERVERS};
}

static bool step(tfs_loads *loads, bool evenly, struct tfs_placement *placement)
{
    size_t replicas = placement->count;
    if (tfs_balance_replica(loads, evenly, placement)) {
        assert_false(tfs_balance_replica(loads, evenly, placement));
        tfs_place_settle(placement);
        assert_int_equal(placement->count, replicas);
        return true;
    }
    return false;
}

static bool hand_over(tfs_loads *loads, bool evenly, struct tfs_placement *placement)
{
    (void)evenly;
    uint64_t leader_id = placement->members[0].server_id;
    uint64_t heir_id = tfs_balance_leader(loads, placement, leader_id);
    if (heir_id == 0)
        return false;
    ((struct tfs_holder *)tfs_placement_find(placement, heir_id))->server_id = leader_id;
    placement->members[0].server_id = heir_id;
    return true;
}

/* Returns how many steps it took. */
static size_t settle(struct model *model, bool evenly,
                     bool (*take)(tfs_loads *, bool, struct tfs_placement *))
{
    size_t steps = 0;
    for (size_t pass = 0, before = 1; steps != before; pass++) {
        assert_in_range(pass, 0, MAX_PASSES);
        before = steps;
        for (size_t i = 0; i < model->table_count; i++) {
            tfs_loads loads = count(model, i);
            for (size_t j = 0; j < model->tables[i].count; j++)
                steps += take(&loads, evenly, &model->tables[i].placements[j]);
        }
    }
    return steps;
}

TEST(replicas_end_within_one_of_even_for_each_table_and_in_all)
{
    static struct model model;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        draw(&model, seed);
        settle(&model, true, step);
        for (size_t table = 0; table < model.table_count; table++) {
            tfs_loads loads = count(&model, table);
            for (struct tfs_workload *a = loads.items; a < loads.items + loads.count; a++) {
                assert_true(a->eligible || a->replicas == 0);
                for (struct tfs_workload *b = loads.items; b < loads.items + loads.count; b++)
                    assert_true(!b->eligible || (a->replicas <= b->replicas + 1 &&
                                                 a->table_replicas <= b->table_replicas + 1));
            }
        }
        settle(&model, true, hand_over);
    }
}

TEST(draining_moves_only_the_drained_servers_replicas)
{
    static struct model model;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        draw(&model, seed);
        size_t held = model.drained_id == 0 ? 0 : count(&model, 0).items[0].replicas;
        assert_int_equal(settle(&model, false, step), held);
    }
}

TEST(leaders_spread_evenly_over_three_servers_and_nothing_goes_to_one_that_is_down)
{
    static struct model model = {.server_count = 3, .table_count = 4};
    for (size_t i = 0; i < model.table_count; i++)
        for (; model.tables[i].count < 1 + 3 * i; model.tables[i].count++)
            model.tables[i].placements[model.tables[i].count] = (struct tfs_placement){
                .count = 3, .members = {{.server_id = 1}, {.server_id = 2}, {.server_id = 3}}};
    model.server_count = 4;
    tfs_loads loads = count(&model, 3);
    loads.items[1].liveness = loads.items[2].liveness = loads.items[3].liveness = TFS_SERVER_DOWN;
    assert_false(tfs_balance_replica(&loads, true, model.tables[3].placements));
    assert_int_equal(tfs_balance_leader(&loads, model.tables[3].placements, 1), 0);
    model.server_count = 3;
    settle(&model, true, hand_over);
    for (size_t i = 0; i < 3; i++)
        assert_in_range(count(&model, 0).items[i].leaders, 7, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replicas_end_within_one_of_even_for_each_table_and_in_all),
        cmocka_unit_test(draining_moves_only_the_drained_servers_replicas),
        cmocka_unit_test(
            leaders_spread_evenly_over_three_servers_and_nothing_goes_to_one_that_is_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
