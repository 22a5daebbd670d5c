/* Makes a server's replicas match the catalog. The catalog names a replica before it is made, and
 * ceases to before it is removed, so whatever a crash or an absence leaves is put right here. */
#include "base/order.h"
#include "cluster/node/parts.h"
#include "column/past.h"

#include <stdlib.h>

typedef TFS_LIST(uint64_t) id_list;

struct plan {
    struct tfs_node *node;
    const struct tfs_catalog *catalog;
    /* If the replicas are known to match this one, the rest is only of the tables that differ. */
    const struct tfs_catalog *before;
    tfs_replica_reports present;
    id_list given; /* every tablet that the catalog gives this server, ascending */
    id_list lost;
    id_list surplus;
    id_list missing;
    TFS_LIST(struct tfs_tablet_origin) origins; /* of those */
    uint64_t newest_since;
    bool awaits_split; /* so some are not yet to be made, or removed */
    bool early_heirs;  /* are here, and the catalog has yet to reach their ids */
};

static void destroy_plan(struct plan *plan)
{
    tfs_catalog_release(plan->catalog);
    tfs_catalog_release(plan->before);
    free(plan->present.items);
    free(plan->given.items);
    free(plan->lost.items);
    free(plan->surplus.items);
    free(plan->missing.items);
    free(plan->origins.items);
}

/* It also compares an id with a report, which begins with its id. */
static bool has(const void *items, size_t count, size_t size, uint64_t id)
{
    return count > 0 && bsearch(&id, items, count, size, tfs_compare_u64) != NULL;
}

static void sort(id_list *ids)
{
    if (ids->count > 0)
        qsort(ids->items, ids->count, sizeof *ids->items, tfs_compare_u64);
}

static int add_tablets(id_list *ids, const struct tfs_table *table, struct tfs_error *error)
{
    for (size_t i = 0; table != NULL && i < table->tablet_count; i++) {
        TFS_TRY(TFS_PUSH(ids, table->tablet_ids[i], error));
        if (table->spans[i].heir_id != 0)
            TFS_TRY(TFS_PUSH(ids, table->spans[i].heir_id, error));
    }
    return 0;
}

static int add_changed(void *ids, const struct tfs_table *before, const struct tfs_table *after,
                       struct tfs_error *error)
{
    TFS_TRY(add_tablets(ids, before, error));
    return add_tablets(ids, after, error);
}

static int list_present(struct plan *plan, struct tfs_error *error)
{
    struct tfs_server *server = plan->node->server;
    if (plan->before == NULL)
        return tfs_server_list(server, &plan->present, error);
    id_list ids = {0};
    int code = tfs_catalog_compare(plan->before, plan->catalog, add_changed, &ids, error);
    sort(&ids);
    for (size_t i = 0; code == 0 && i < ids.count; i++)
        if (i == 0 || ids.items[i] != ids.items[i - 1])
            code = tfs_server_list_one(server, ids.items[i], &plan->present, error);
    free(ids.items);
    return code;
}

static struct tfs_tablet_origin origin_of(const struct tfs_table *table, size_t index,
                                          const struct tfs_holder *holder)
{
    const struct tfs_placement *placement = &table->placements[index];
    struct tfs_tablet_origin origin = {
        .table_id = tfs_table_destiny(table),
        .schema = tfs_schema_of_birth(table->schema, table->spans[index].partition),
        .version = table->first_version,
        .revision = holder->since};
    bool joins = placement->generation != 0;
    origin.late_founder = joins && tfs_placement_is_senior(placement, holder);
    for (size_t i = 0; !joins && i < TFS_MIN(placement->count, TFS_MAX_VOTERS); i++)
        origin.voters[origin.voter_count++] = placement->members[i].server_id;
    return origin;
}

/* True if a replica that stays here may yet apply a split that the catalog has. That will bring the
 * heir with no copying, so none is made empty before then. Nor is one removed, which would be born
 * again as a founder that has forgotten its votes. */
static bool lags_a_split(const struct plan *plan, const struct tfs_table *table)
{
    for (size_t i = 0; plan->present.count > 0 && i < table->tablet_count; i++) {
        const struct tfs_replica_report *report =
            bsearch(&table->tablet_ids[i], plan->present.items, plan->present.count, sizeof *report,
                    tfs_compare_u64);
        if (report != NULL && !report->damaged &&
            (report->epoch < table->spans[i].epoch || report->split_unsaved) &&
            tfs_placement_find(&table->placements[i], plan->node->id) != NULL)
            return true;
    }
    return false;
}

static int plan_table(void *context, const struct tfs_table *before, const struct tfs_table *table,
                      struct tfs_error *error)
{
    struct plan *plan = context;
    (void)before;
    for (size_t i = 0; table != NULL && i < table->tablet_count; i++) {
        uint64_t id = table->tablet_ids[i];
        /* The catalog may not know yet that the heir has been born. */
        if (table->spans[i].heir_id != 0)
            TFS_TRY(TFS_PUSH(&plan->given, table->spans[i].heir_id, error));
        const struct tfs_holder *holder = tfs_placement_find(&table->placements[i], plan->node->id);
        if (holder == NULL)
            continue;
        TFS_TRY(TFS_PUSH(&plan->given, id, error));
        plan->newest_since = TFS_MAX(plan->newest_since, holder->since);
        if (has(plan->present.items, plan->present.count, sizeof *plan->present.items, id))
            continue;
        /* To make it again would show a table as empty, or forget a vote. */
        if (holder->since <= plan->node->identity.reconciled.revision) {
            TFS_TRY(TFS_PUSH(&plan->lost, id, error));
            continue;
        }
        if (table->spans[i].lower.size > 0 && lags_a_split(plan, table)) {
            plan->awaits_split = true;
            continue;
        }
        TFS_TRY(TFS_PUSH(&plan->missing, id, error));
        TFS_TRY(TFS_PUSH(&plan->origins, origin_of(table, i, holder), error));
    }
    return 0;
}

static int refuse_catalog(const struct plan *plan, struct tfs_error *error)
{
    return tfs_fail(error, ESTALE,
                    "the catalog is older than the tablets in %s; restore every directory from "
                    "one backup",
                    plan->node->directory.text);
}

static int make_plan(struct plan *plan, struct tfs_error *error)
{
    if (!tfs_catalog_follows(plan->catalog, plan->node->identity.reconciled))
        return refuse_catalog(plan, error);
    TFS_TRY(list_present(plan, error));
    TFS_TRY(tfs_catalog_compare(plan->before, plan->catalog, plan_table, plan, error));
    sort(&plan->given);
    for (size_t i = 0; i < plan->present.count; i++) {
        uint64_t id = plan->present.items[i].tablet_id;
        bool early = id >= plan->catalog->next_id;
        if (early && !plan->present.items[i].newborn)
            return refuse_catalog(plan, error);
        plan->early_heirs |= early;
        if (early || has(plan->given.items, plan->given.count, sizeof id, id))
            continue;
        const struct tfs_table *table =
            tfs_table_index_get(&plan->catalog->tables, plan->present.items[i].table_id);
        if (table != NULL && lags_a_split(plan, table))
            plan->awaits_split = true;
        else
            TFS_TRY(TFS_PUSH(&plan->surplus, id, error));
    }
    return 0;
}

static int mark_lost(const struct plan *plan, struct tfs_error *error)
{
    for (size_t i = 0; i < plan->lost.count; i++)
        TFS_TRY(tfs_server_load(plan->node->server, plan->lost.items[i], error));
    return 0;
}

static int remove_surplus(const struct plan *plan, struct tfs_error *error)
{
    struct tfs_server *server = plan->node->server;
    if (plan->surplus.count == 0)
        return 0;
    TFS_TRY(tfs_server_remove(server, plan->surplus.items, plan->surplus.count, error));
    tfs_writes_let_go(plan->node->writes);
    struct tfs_error cause;
    if (tfs_scheduler_sweep(server->scheduler, &cause) != 0)
        tfs_log(plan->node->runtime, TFS_LOG_WARNING,
                "cannot give space back, and will retry: %s; check the disk", cause.message);
    return 0;
}

/* A failure, such as a full disk, harms nothing that the next attempt cannot mend. */
static bool remember(const struct plan *plan, bool all_made)
{
    struct tfs_node *node = plan->node;
    struct tfs_identity identity = node->identity;
    bool made_more = all_made && plan->newest_since > identity.reconciled.revision;
    if (!made_more && identity.cluster.revision >= plan->catalog->cluster.revision)
        return true;
    if (all_made)
        identity.reconciled = tfs_catalog_point(plan->catalog);
    identity.cluster = plan->catalog->cluster;
    struct tfs_error cause;
    if (tfs_node_set_identity(node, &identity, &cause) == 0)
        return true;
    tfs_log(node->runtime, TFS_LOG_WARNING,
            "cannot save what this server knows of the cluster, and will retry: %s; check the disk "
            "and its free space",
            cause.message);
    return false;
}

static int carry_out(struct plan *plan, bool has_new_heirs, struct tfs_error *error)
{
    struct tfs_node *node = plan->node;
    /* No change of a table need announce an heir, and a plan that fails may leave anything. */
    if (has_new_heirs)
        tfs_catalog_release(node->matched);
    else
        plan->before = node->matched;
    node->matched = NULL;
    TFS_TRY(make_plan(plan, error));
    TFS_TRY(remove_surplus(plan, error));
    TFS_TRY(mark_lost(plan, error));
    int code = plan->missing.count == 0
                   ? 0
                   : tfs_server_add(node->server, plan->missing.items, plan->origins.items,
                                    plan->missing.count, error);
    bool remembered = remember(plan, code == 0 && !plan->awaits_split);
    TFS_TRY(code);
    TFS_TRY(tfs_node_open_master(node, error));
    if (!remembered || plan->awaits_split)
        return 0;
    node->reconciled_revision = plan->catalog->revision;
    if (!plan->early_heirs)
        node->matched = tfs_catalog_retain(plan->catalog);
    return 0;
}

int tfs_node_reconcile(struct tfs_node *node, int64_t deadline_us, struct tfs_error *error)
{
    TFS_TRY(tfs_mirror_fetch(&node->mirror, deadline_us, error));
    tfs_lock(&node->reconciling);
    struct plan plan = {.node = node, .catalog = tfs_mirror_catalog(&node->mirror)};
    uint64_t heirs = node->server->heirs;
    bool has_new_heirs = heirs != node->reconciled_heirs;
    bool changed = plan.catalog->revision != node->reconciled_revision || has_new_heirs;
    int code = changed ? carry_out(&plan, has_new_heirs, error) : 0;
    if (code == 0)
        node->reconciled_heirs = heirs;
    tfs_unlock(&node->reconciling);
    if (plan.missing.count + plan.surplus.count > 0)
        tfs_chore_poke(&node->beater);
    destroy_plan(&plan);
    return code;
}

int tfs_node_load_known(struct tfs_node *node, struct tfs_error *error)
{
    struct plan plan = {.node = node, .catalog = tfs_mirror_catalog(&node->mirror)};
    int code = make_plan(&plan, error);
    if (code == 0)
        code = mark_lost(&plan, error);
    destroy_plan(&plan);
    return code;
}
