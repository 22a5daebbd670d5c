/* Makes the next catalog from a command that the rules have taken. */
#include "cluster/master/decision.h"

const struct tfs_receipt *tfs_master_receipt(const struct tfs_catalog *catalog, uint64_t token)
{
    for (size_t i = 0; i < catalog->receipt_count; i++)
        if (catalog->receipts[i].token == token)
            return &catalog->receipts[i];
    return NULL;
}

static void add_receipt(struct tfs_catalog *catalog, struct tfs_receipt receipt)
{
    if (catalog->receipt_count == TFS_RECEIPT_COUNT)
        memmove(catalog->receipts, catalog->receipts + 1,
                --catalog->receipt_count * sizeof receipt);
    catalog->receipts[catalog->receipt_count++] = receipt;
}

static void begin_era(struct tfs_catalog *catalog, struct tfs_era era)
{
    if (catalog->era_count == TFS_ERA_COUNT)
        memmove(catalog->eras, catalog->eras + 1, --catalog->era_count * sizeof era);
    catalog->eras[catalog->era_count++] = era;
}

static void date_members(struct tfs_placement *placement, uint64_t revision)
{
    for (size_t i = 0; i < placement->count; i++)
        if (placement->members[i].since == 0)
            placement->members[i].since = revision;
}

static int change_table(struct tfs_catalog *catalog, struct tfs_table *model,
                        struct tfs_error *error)
{
    if (model->name == NULL) {
        catalog->dropped_revision = catalog->revision;
        return tfs_table_index_set(&catalog->tables, model->id, NULL, error);
    }
    const struct tfs_table *table = NULL;
    model->revision = catalog->revision;
    TFS_TRY(tfs_table_make(model, &table, error));
    catalog->next_id = TFS_MAX(catalog->next_id, table->id + 1);
    for (size_t i = 0; i < table->tablet_count; i++) {
        if (table->tablet_ids[i] == 0)
            ((uint64_t *)table->tablet_ids)[i] = catalog->next_id++;
        date_members((struct tfs_placement *)&table->placements[i], catalog->revision);
    }
    int code = tfs_table_index_set(&catalog->tables, table->id, table, error);
    tfs_table_release(table);
    return code;
}

static int change_parent(struct tfs_decision *decision, struct tfs_catalog *catalog,
                         struct tfs_error *error)
{
    const struct tfs_table *heir = decision->command->table;
    const struct tfs_table *table = NULL;
    if (decision->command->kind == TFS_MASTER_SPLIT) {
        TFS_TRY(tfs_table_split(&decision->after, decision->parent, heir->spans[0].lower,
                                heir->tablet_ids[0], &heir->placements[0], &table, error));
    } else {
        TFS_TRY(tfs_table_make(&decision->after, &table, error));
        ((struct tfs_span *)table->spans)[decision->parent].heir_id = catalog->next_id++;
    }
    int code = change_table(catalog, (struct tfs_table *)table, error);
    tfs_table_release(table);
    return code;
}

static int change_schema(struct tfs_decision *decision, struct tfs_catalog *catalog,
                         struct tfs_error *error)
{
    const struct tfs_table *wanted = decision->command->table;
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_table_altered(decision->before, wanted->schema, wanted->placements, &table, error));
    int code = change_table(catalog, (struct tfs_table *)table, error);
    tfs_table_release(table);
    return code;
}

static int carry_out(struct tfs_decision *decision, struct tfs_catalog *catalog,
                     struct tfs_error *error)
{
    catalog->revision++;
    if (decision->command->era != tfs_catalog_point(catalog).era)
        begin_era(catalog, (struct tfs_era){decision->command->era, catalog->revision});
    if (decision->command->token != 0)
        add_receipt(catalog, (struct tfs_receipt){decision->command->token, decision->after.id});
    if (decision->command->kind == TFS_MASTER_RESERVE ||
        decision->command->kind == TFS_MASTER_SPLIT)
        return change_parent(decision, catalog, error);
    if (decision->doomed_id != 0)
        TFS_TRY(change_table(catalog, &(struct tfs_table){.id = decision->doomed_id}, error));
    if (decision->command->kind == TFS_MASTER_ALTER)
        return change_schema(decision, catalog, error);
    if (decision->after.id != 0)
        return change_table(catalog, &decision->after, error);
    TFS_TRY(tfs_cluster_copy(&catalog->cluster, &decision->command->cluster, error));
    catalog->cluster.revision = catalog->revision;
    date_members(&catalog->cluster.masters, catalog->revision);
    return 0;
}

int tfs_master_command_apply(const struct tfs_catalog *before,
                             const struct tfs_master_command *command,
                             const struct tfs_catalog **after, struct tfs_master_reply *reply,
                             struct tfs_error *error)
{
    const struct tfs_receipt *receipt = tfs_master_receipt(before, command->token);
    struct tfs_family_owner owners[TFS_MAX_FAMILY_OWNERS];
    struct tfs_decision decision = {.catalog = before, .command = command, .family_owners = owners};
    decision.before = tfs_table_index_get(&before->tables, command->table->id);
    *reply = (struct tfs_master_reply){.table_id = receipt != NULL ? receipt->table_id : 0};
    if (receipt != NULL || tfs_decision_judge(&decision, &reply->refusal) != 0) {
        *after = tfs_catalog_retain(before);
        return 0;
    }
    reply->table_id = decision.after.id;
    struct tfs_catalog *catalog = NULL;
    TFS_TRY(tfs_catalog_copy(before, &catalog, error));
    int code = carry_out(&decision, catalog, error);
    if (code == 0)
        *after = catalog;
    else
        tfs_catalog_release(catalog);
    return code;
}
