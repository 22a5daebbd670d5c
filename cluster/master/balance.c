#include "cluster/master/balance.h"

/* Replicas or leaders. */
struct share {
    size_t of_table, of_all;
};

static struct share replicas_of(const struct tfs_workload *load)
{
    return (struct share){load->table_replicas, load->replicas};
}

static struct share leaders_of(const struct tfs_workload *load)
{
    return (struct share){load->table_leaders, load->leaders};
}

static bool is_less(struct share a, struct share b)
{
    return a.of_table != b.of_table ? a.of_table < b.of_table : a.of_all < b.of_all;
}

static bool is_worth_a_step(struct share from, struct share to)
{
    return from.of_table > to.of_table + 1 ||
           (from.of_table > to.of_table && from.of_all > to.of_all + 1);
}

static bool can_take(const struct tfs_workload *load)
{
    return load != NULL && load->eligible && load->liveness == TFS_SERVER_UP;
}

static struct tfs_workload *choose_taker(tfs_loads *loads, const struct tfs_placement *placement)
{
    struct tfs_workload *best = NULL;
    for (struct tfs_workload *load = loads->items; load < loads->items + loads->count; load++)
        if (can_take(load) && !load->unfit &&
            tfs_placement_find(placement, load->server_id) == NULL &&
            (best == NULL || is_less(replicas_of(load), replicas_of(best))))
            best = load;
    return best;
}

static struct tfs_workload *choose_giver(tfs_loads *loads, const struct tfs_placement *placement)
{
    struct tfs_workload *best = NULL;
    for (size_t i = 0; i < placement->count; i++) {
        struct tfs_workload *load = tfs_loads_find(loads, placement->members[i].server_id);
        if (load != NULL && !load->eligible)
            return load;
        if (load != NULL && (best == NULL || is_less(replicas_of(best), replicas_of(load))))
            best = load;
    }
    return best;
}

bool tfs_balance_replica(tfs_loads *loads, bool evenly, struct tfs_placement *placement)
{
    struct tfs_workload *giver = choose_giver(loads, placement);
    struct tfs_workload *taker = choose_taker(loads, placement);
    if (giver == NULL || taker == NULL || placement->moving || placement->count == TFS_MAX_PLACED)
        return false;
    if (giver->eligible && !(evenly && is_worth_a_step(replicas_of(giver), replicas_of(taker))))
        return false;
    for (size_t i = 0; i < placement->count; i++)
        placement->members[i].leaving = placement->members[i].server_id == giver->server_id;
    placement->members[placement->count++] = (struct tfs_holder){.server_id = taker->server_id};
    placement->generation++;
    placement->moving = true;
    giver->replicas--;
    giver->table_replicas--;
    taker->replicas++;
    taker->table_replicas++;
    return true;
}

uint64_t tfs_balance_leader(tfs_loads *loads, const struct tfs_placement *placement,
                            uint64_t leader_id)
{
    struct tfs_workload *leader = tfs_loads_find(loads, leader_id);
    struct tfs_workload *heir = NULL;
    for (size_t i = 0; i < placement->count; i++) {
        struct tfs_workload *load = tfs_loads_find(loads, placement->members[i].server_id);
        if (can_take(load) && (heir == NULL || is_less(leaders_of(load), leaders_of(heir))))
            heir = load;
    }
    if (leader == NULL || heir == NULL || !is_worth_a_step(leaders_of(leader), leaders_of(heir)))
        return 0;
    leader->leaders--;
    leader->table_leaders--;
    heir->leaders++;
    heir->table_leaders++;
    return heir->server_id;
}
