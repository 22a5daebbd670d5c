#include "cluster/master/placement.h"

enum {
    USUAL_REPLICAS = 3
};

struct tfs_workload *tfs_loads_find(const tfs_loads *loads, uint64_t server_id)
{
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i].server_id == server_id)
            return &loads->items[i];
    return NULL;
}

void tfs_loads_focus(tfs_loads *loads, const struct tfs_table *table)
{
    for (size_t i = 0; i < loads->count; i++)
        loads->items[i].table_replicas = loads->items[i].table_leaders = 0;
    for (size_t i = 0; table != NULL && i < table->tablet_count; i++) {
        const struct tfs_placement *placement = &table->placements[i];
        for (size_t j = 0; j < placement->count; j++) {
            struct tfs_workload *load = tfs_loads_find(loads, placement->members[j].server_id);
            if (load != NULL) {
                load->table_replicas++;
                load->table_leaders += j == 0;
            }
        }
    }
}

int tfs_loads_count(const struct tfs_catalog *catalog, tfs_loads *loads, struct tfs_error *error)
{
    for (size_t i = 0; i < catalog->cluster.servers.count; i++) {
        const struct tfs_server_record *server = &catalog->cluster.servers.items[i];
        struct tfs_holding holding = tfs_table_index_holding(&catalog->tables, server->id);
        struct tfs_workload load = {.server_id = server->id,
                                    .liveness = server->replaced ? TFS_SERVER_DEAD : TFS_SERVER_UP,
                                    .eligible = !server->replaced && !server->drained,
                                    .replicas = holding.replicas,
                                    .leaders = holding.firsts};
        TFS_TRY(TFS_PUSH(loads, load, error));
    }
    return 0;
}

static size_t count_eligible(const tfs_loads *loads)
{
    size_t count = 0;
    for (size_t i = 0; i < loads->count; i++)
        count += loads->items[i].eligible;
    return count;
}

size_t tfs_replicas_wanted(const tfs_loads *loads, size_t setting)
{
    if (setting != 0)
        return setting;
    return count_eligible(loads) >= USUAL_REPLICAS ? USUAL_REPLICAS : 1;
}

static bool precedes(const size_t *a, const size_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] < b[i];
    return false;
}

static bool holds_less(const struct tfs_workload *a, const struct tfs_workload *b)
{
    size_t first[] = {a->liveness, a->table_replicas, a->replicas};
    size_t second[] = {b->liveness, b->table_replicas, b->replicas};
    return precedes(first, second, TFS_COUNT(first));
}

static bool leads_less(const struct tfs_workload *a, const struct tfs_workload *b)
{
    size_t first[] = {a->liveness, a->table_leaders, a->leaders};
    size_t second[] = {b->liveness, b->table_leaders, b->leaders};
    return precedes(first, second, TFS_COUNT(first));
}

static bool can_join(const struct tfs_workload *load, const struct tfs_placement *placement)
{
    return load->eligible && !load->unfit && tfs_placement_find(placement, load->server_id) == NULL;
}

/* Some server must be able to join. */
static void add_member(tfs_loads *loads, struct tfs_placement *placement)
{
    struct tfs_workload *best = NULL;
    for (size_t i = 0; i < loads->count; i++) {
        struct tfs_workload *load = &loads->items[i];
        /* Among equals, one that has yet to lead its share gets the chance. */
        if (can_join(load, placement) &&
            (best == NULL || holds_less(load, best) ||
             (!holds_less(best, load) && placement->count == 0 && leads_less(load, best))))
            best = load;
    }
    if (best == NULL)
        return;
    best->replicas++;
    best->table_replicas++;
    placement->members[placement->count++] = (struct tfs_holder){.server_id = best->server_id};
}

static void choose_leader(tfs_loads *loads, struct tfs_placement *placement)
{
    struct tfs_holder *members = placement->members;
    struct tfs_workload *best = tfs_loads_find(loads, members[0].server_id);
    for (size_t i = 1; i < placement->count; i++) {
        struct tfs_workload *load = tfs_loads_find(loads, members[i].server_id);
        if (leads_less(load, best)) {
            members[i].server_id = best->server_id;
            members[0].server_id = load->server_id;
            best = load;
        }
    }
    best->leaders++;
    best->table_leaders++;
}

int tfs_place_new(tfs_loads *loads, size_t replicas, struct tfs_placement *placements, size_t count,
                  struct tfs_error *error)
{
    size_t servers = count_eligible(loads);
    if (replicas == 0 || replicas > TFS_MIN(servers, TFS_MAX_PLACED))
        return tfs_fail(error, EINVAL,
                        "replicas = %zu needs as many servers, and this cluster has %zu; start "
                        "more with tabletfs serve, or leave replicas unset",
                        replicas, servers);
    for (size_t i = 0; i < count; i++) {
        placements[i] = (struct tfs_placement){0};
        for (size_t j = 0; j < replicas; j++)
            add_member(loads, &placements[i]);
        choose_leader(loads, &placements[i]);
    }
    return 0;
}

static bool is_lost(const struct tfs_workload *load)
{
    return load == NULL || load->unfit || load->liveness == TFS_SERVER_DEAD;
}

static struct tfs_holder *find_stand_in(const tfs_loads *loads, struct tfs_placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        const struct tfs_workload *load = tfs_loads_find(loads, placement->members[i].server_id);
        if (placement->members[i].leaving && !is_lost(load) && load->eligible &&
            load->liveness == TFS_SERVER_UP)
            return &placement->members[i];
    }
    return NULL;
}

/* A move whose newcomer is lost would never end, if the only servers left are on their way out. */
static bool recall_leavers(const tfs_loads *loads, size_t spare, struct tfs_placement *placement)
{
    size_t lost = 0;
    bool changed = false;
    for (size_t i = 0; i < placement->count; i++) {
        struct tfs_holder *member = &placement->members[i];
        if (member->leaving || !is_lost(tfs_loads_find(loads, member->server_id)) ||
            ++lost <= spare)
            continue;
        struct tfs_holder *stand_in = find_stand_in(loads, placement);
        if (stand_in != NULL) {
            stand_in->leaving = false;
            member->leaving = changed = true;
        }
    }
    return changed;
}

/* Newcomers that are lost one after another would leave no room for the next. So the latest leaver
 * that has been replaced, or drained and is dead, goes before the group has let it go. A senior
 * one stays, or a newcomer could pass for a founder. */
static void make_room(const tfs_loads *loads, struct tfs_placement *placement)
{
    struct tfs_holder *members = placement->members;
    bool needed = false;
    for (size_t i = 0; i < placement->count; i++)
        needed |= !members[i].leaving && is_lost(tfs_loads_find(loads, members[i].server_id));
    for (size_t i = placement->count; needed && placement->count == TFS_MAX_PLACED && i-- > 0;) {
        const struct tfs_workload *load = tfs_loads_find(loads, members[i].server_id);
        bool gone = load == NULL || (load->liveness == TFS_SERVER_DEAD && !load->eligible);
        if (members[i].leaving && gone && !tfs_placement_is_senior(placement, &members[i]))
            memmove(&members[i], &members[i + 1], (--placement->count - i) * sizeof *members);
    }
}

bool tfs_place_repair(tfs_loads *loads, size_t wanted, struct tfs_placement *placement)
{
    size_t spare = 0;
    for (size_t i = 0; i < loads->count; i++)
        spare += loads->items[i].liveness == TFS_SERVER_UP && can_join(&loads->items[i], placement);
    if (spare > 0)
        make_room(loads, placement);
    spare = TFS_MIN(spare, TFS_MAX_PLACED - placement->count);

    size_t staying = 0;
    size_t joining = 0;
    bool changed = recall_leavers(loads, spare, placement);
    for (size_t i = 0; i < placement->count; i++) {
        struct tfs_holder *member = &placement->members[i];
        const struct tfs_workload *load = tfs_loads_find(loads, member->server_id);
        if (member->leaving)
            continue;
        bool unfit = load != NULL && load->unfit;
        bool replaced = joining < spare && is_lost(load);
        member->leaving = replaced || unfit;
        changed |= member->leaving;
        joining += replaced;
        staying += replaced || !unfit;
    }
    /* An even number of voters survives no more than one fewer does. */
    for (size_t step = 1 + staying % 2; staying < wanted && joining + step <= spare; step = 2) {
        staying += step;
        joining += step;
        changed = true;
    }
    for (size_t i = 0; i < joining; i++)
        add_member(loads, placement);
    placement->generation += changed;
    placement->moving |= changed;
    return changed;
}

bool tfs_place_trim(size_t wanted, uint64_t leader_id, struct tfs_placement *placement)
{
    size_t staying = placement->count;
    if (placement->moving || staying <= wanted)
        return false;
    for (size_t i = placement->count; i-- > 0 && staying > wanted;) {
        placement->members[i].leaving = placement->members[i].server_id != leader_id;
        staying -= placement->members[i].leaving;
    }
    placement->generation++;
    placement->moving = true;
    return true;
}

void tfs_place_settle(struct tfs_placement *placement)
{
    size_t kept = 0;
    for (size_t i = 0; i < placement->count; i++)
        if (!placement->members[i].leaving)
            placement->members[kept++] = placement->members[i];
    placement->count = kept;
    placement->moving = false;
}
