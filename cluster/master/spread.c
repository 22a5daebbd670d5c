/* Empties drained servers, and balances the rest once the same servers have been up for a while. It
 * starts moves, which tend.c ends, and plans handovers, which go out with replies to heartbeats. */
#include "cluster/master/balance.h"
#include "cluster/master/steward.h"

#include <stdlib.h>

/* A server that is only restarting is back within this, or within `dead_after` if that is less. */
#define CALM_US (30 * TFS_SECOND_US)
/* Long enough for the last plan's handovers to have been made and reported. */
#define PLAN_US (3 * TFS_BEAT_US)

enum {
    MAX_MOVES = 16, /* fewer than repairs may have, so that those find room */
    MAX_HANDOVERS = 256
};

/* One pass over the catalog. */
struct plan {
    struct tfs_steward *steward;
    const struct tfs_catalog *catalog;
    tfs_loads loads; /* without leaving members, and with the leaders that were reported */
    size_t moves;
    bool evenly;
};

static int64_t calm_us(const struct tfs_watch *watch)
{
    return TFS_MIN(CALM_US, watch->dead_after_us);
}

void tfs_steward_hurry(struct tfs_steward *steward)
{
    const struct tfs_watch *watch = tfs_steward_lock(steward);
    steward->spread.hurried_until_us = watch->now_us + calm_us(watch);
    tfs_unlock(&steward->lock);
}

static bool is_calm(struct plan *plan)
{
    struct tfs_spread *spread = &plan->steward->spread;
    const struct tfs_watch *watch = &plan->steward->watch;
    uint64_t fingerprint = watch->term;
    for (size_t i = 0; i < plan->loads.count; i++)
        if (plan->loads.items[i].liveness == TFS_SERVER_UP)
            fingerprint += plan->loads.items[i].server_id;
    if (fingerprint != spread->fingerprint)
        spread->changed_us = watch->now_us;
    spread->fingerprint = fingerprint;
    return watch->now_us < spread->hurried_until_us ||
           watch->now_us - spread->changed_us >= calm_us(watch);
}

static void focus(struct plan *plan, const struct tfs_table *table)
{
    tfs_loads_focus(&plan->loads, NULL);
    for (size_t i = 0; i < table->tablet_count; i++) {
        const struct tfs_placement *placement = &table->placements[i];
        uint64_t leader_id =
            tfs_watch_group(&plan->steward->watch, table->tablet_ids[i], placement).leader_id;
        for (size_t j = 0; j < placement->count; j++) {
            struct tfs_workload *load =
                tfs_loads_find(&plan->loads, placement->members[j].server_id);
            if (load != NULL && !placement->members[j].leaving) {
                load->table_replicas++;
                load->table_leaders += load->server_id == leader_id;
            }
        }
    }
}

static void recount(struct plan *plan)
{
    const tfs_table_list *tables = &plan->catalog->tables.by_id;
    struct tfs_workload *end = plan->loads.items + plan->loads.count;
    for (struct tfs_workload *load = plan->loads.items; load < end; load++)
        load->replicas = load->leaders = 0;
    for (size_t i = 0; i < tables->count; i++) {
        focus(plan, tables->items[i]);
        for (struct tfs_workload *load = plan->loads.items; load < end; load++) {
            load->replicas += load->table_replicas;
            load->leaders += load->table_leaders;
        }
        for (size_t j = 0; j < tables->items[i]->tablet_count; j++)
            plan->moves += tables->items[i]->placements[j].moving;
    }
}

/* A drained server that is down is not waited for. */
static bool is_sound(const struct plan *plan, const struct tfs_placement *placement,
                     const struct tfs_group_view *view)
{
    size_t excused = 0;
    for (size_t i = 0; i < placement->count; i++) {
        const struct tfs_workload *load =
            tfs_loads_find(&plan->loads, placement->members[i].server_id);
        excused += load != NULL && !load->eligible && load->liveness != TFS_SERVER_UP;
    }
    return !placement->moving && view->leader_id != 0 &&
           view->working + excused == placement->count;
}

/* True if it changed the placement. Leaders are left alone while replicas move. */
static bool plan_tablet(struct plan *plan, uint64_t tablet_id, struct tfs_placement *placement)
{
    struct tfs_error ignored;
    const struct tfs_watch *watch = &plan->steward->watch;
    struct tfs_spread *spread = &plan->steward->spread;
    struct tfs_group_view view = tfs_watch_group(watch, tablet_id, placement);
    if (plan->moves >= MAX_MOVES || !is_sound(plan, placement, &view))
        return false;
    tfs_watch_mark_unfit(watch, &plan->loads, tablet_id, placement);
    if (tfs_balance_replica(&plan->loads, plan->evenly, placement)) {
        plan->moves++;
        return true;
    }
    if (!plan->evenly || plan->moves > 0 || spread->handovers.count == MAX_HANDOVERS)
        return false;
    struct tfs_handover handover = {tablet_id, view.leader_id,
                                    tfs_balance_leader(&plan->loads, placement, view.leader_id)};
    if (handover.heir_id != 0)
        (void)TFS_PUSH(&spread->handovers, handover, &ignored); /* or in the next plan */
    return false;
}

static int plan_table(struct plan *plan, const struct tfs_table *table, struct tfs_error *error)
{
    struct tfs_placement *placements = calloc(table->tablet_count, sizeof *placements);
    if (placements == NULL)
        return tfs_no_memory(error);
    bool changed = false;
    tfs_steward_lock(plan->steward);
    focus(plan, table);
    for (size_t i = 0; i < table->tablet_count; i++) {
        placements[i] = table->placements[i];
        changed |= plan_tablet(plan, table->tablet_ids[i], &placements[i]);
    }
    tfs_unlock(&plan->steward->lock);
    int code = changed ? tfs_steward_place(plan->steward, table, placements, error) : 0;
    free(placements);
    return code;
}

static bool has_work(struct plan *plan)
{
    bool draining = false;
    for (size_t i = 0; i < plan->loads.count; i++)
        draining |= !plan->loads.items[i].eligible && plan->loads.items[i].replicas > 0;
    plan->evenly = is_calm(plan);
    return plan->evenly || draining;
}

/* With the steward's lock. */
static int begin(struct plan *plan, bool *wanted, struct tfs_error *error)
{
    const struct tfs_watch *watch = &plan->steward->watch;
    struct tfs_spread *spread = &plan->steward->spread;
    if (watch->now_us - spread->planned_us < PLAN_US ||
        !tfs_watch_is_complete(watch, &plan->catalog->cluster))
        return 0;
    spread->planned_us = watch->now_us;
    spread->handovers.count = 0;
    TFS_TRY(tfs_watch_loads(watch, plan->catalog, &plan->loads, error));
    *wanted = has_work(plan);
    if (*wanted)
        recount(plan);
    return 0;
}

int tfs_steward_spread(struct tfs_steward *steward, struct tfs_error *error)
{
    struct plan plan = {.steward = steward};
    bool wanted = false;
    TFS_TRY(tfs_steward_lead(steward, false, &plan.catalog, error));
    tfs_steward_lock(steward);
    int code = begin(&plan, &wanted, error);
    tfs_unlock(&steward->lock);
    const tfs_table_list *tables = &plan.catalog->tables.by_id;
    for (size_t i = 0; code == 0 && wanted && i < tables->count; i++)
        if (tables->items[i]->tablet_count > 0)
            code = plan_table(&plan, tables->items[i], error);
    free(plan.loads.items);
    tfs_catalog_release(plan.catalog);
    return code;
}

void tfs_steward_put_handovers(struct tfs_steward *steward, uint64_t server_id,
                               struct tfs_buffer *reply)
{
    struct tfs_spread *spread = &steward->spread;
    size_t kept = 0;
    size_t given = 0;
    tfs_steward_lock(steward);
    for (size_t i = 0; i < spread->handovers.count; i++) {
        struct tfs_handover handover = spread->handovers.items[i];
        if (handover.leader_id == server_id && given++ < TFS_MAX_BEAT_HANDOVERS) {
            tfs_buffer_put_varint(reply, handover.tablet_id);
            tfs_buffer_put_varint(reply, handover.heir_id);
        } else {
            spread->handovers.items[kept++] = handover;
        }
    }
    spread->handovers.count = kept;
    tfs_unlock(&steward->lock);
}
