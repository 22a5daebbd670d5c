/* For each kind of command: whether the catalog takes it, and what its table becomes. */
#include "cluster/master/decision.h"

#include "column/partition.h"

static int check_name(const struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    TFS_TRY(tfs_table_name_check(tfs_slice_of(wanted->name), refusal));
    const struct tfs_table *holder = tfs_table_index_find(&decision->catalog->tables, wanted->name);
    if (holder != NULL && holder != decision->before)
        return tfs_fail(refusal, EEXIST, "a table named %s exists", wanted->name);
    return 0;
}

/* Not a struct copy, which would race with changes to the count of references. */
static int begin_from_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *table = decision->before;
    if (table == NULL)
        return tfs_fail(refusal, ENOENT, "the table has been dropped");
    decision->after = (struct tfs_table){
        .id = table->id,
        .name = table->name,
        .ownership = table->ownership,
        .created_us = table->created_us,
        .first_version = table->first_version,
        .bar_count = table->bar_count,
        .key_clause = table->key_clause,
        .schema = table->schema,
        .tablet_count = table->tablet_count,
        .tablet_ids = table->tablet_ids,
        .placements = table->placements,
        .spans = table->spans,
        .family_owner_count = table->family_owner_count,
        .family_owners = table->family_owners,
    };
    return 0;
}

static int expect(const struct tfs_decision *decision, uint64_t actual, struct tfs_error *refusal)
{
    if (decision->command->expected != actual)
        return tfs_fail(refusal, ESTALE, "the catalog has changed meanwhile");
    return 0;
}

static int expect_tablets(const struct tfs_decision *decision, struct tfs_error *refusal)
{
    uint64_t bar_count = decision->command->table->bar_count;
    if (bar_count != TFS_ANY_BAR_COUNT && bar_count != decision->before->bar_count)
        return tfs_fail(refusal, ESTALE, "the table has let writers in meanwhile");
    return expect(decision, decision->before->first_version, refusal);
}

static int create_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    decision->before = NULL;
    decision->after = (struct tfs_table){.id = decision->catalog->next_id,
                                         .name = wanted->name,
                                         .ownership = wanted->ownership,
                                         .created_us = wanted->created_us};
    return check_name(decision, refusal);
}

static int own_family(struct tfs_decision *decision, struct tfs_family_owner wanted,
                      struct tfs_error *refusal)
{
    const struct tfs_table *table = decision->before;
    struct tfs_ownership now = tfs_family_ownership(table, wanted.family_id);
    if (now.user != decision->command->expected ||
        table->first_version != decision->command->table->first_version)
        return tfs_fail(refusal, ESTALE, "the family has been given to another user meanwhile");
    size_t count = 0;
    for (size_t i = 0; i < table->family_owner_count; i++) {
        if (table->family_owners[i].family_id != wanted.family_id)
            decision->family_owners[count++] = table->family_owners[i];
    }
    if (count == TFS_MAX_FAMILY_OWNERS)
        return tfs_fail(refusal, EINVAL,
                        "at most %d of a table's families, past and present, can have an owner or "
                        "mode of their own",
                        TFS_MAX_FAMILY_OWNERS);
    wanted.ownership = tfs_ownership_changed(now, wanted.ownership);
    decision->family_owners[count++] = wanted;
    decision->after.family_owners = decision->family_owners;
    decision->after.family_owner_count = count;
    return 0;
}

static int own_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    struct tfs_ownership wanted = decision->command->table->ownership;
    TFS_TRY(begin_from_table(decision, refusal));
    if (decision->command->table->family_owner_count > 0)
        return own_family(decision, decision->command->table->family_owners[0], refusal);
    if (decision->before->ownership.user != decision->command->expected)
        return tfs_fail(refusal, ESTALE, "the table has been given to another user meanwhile");
    decision->after.ownership = tfs_ownership_changed(decision->before->ownership, wanted);
    return 0;
}

static int rename_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(begin_from_table(decision, refusal));
    decision->after.name = decision->command->table->name;
    return check_name(decision, refusal);
}

static const struct tfs_table *doom_successor(struct tfs_decision *decision)
{
    decision->name = tfs_successor_name(decision->before->id);
    const struct tfs_table *successor =
        tfs_table_index_find(&decision->catalog->tables, decision->name.text);
    decision->doomed_id = successor != NULL ? successor->id : 0;
    return successor;
}

static int drop_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(begin_from_table(decision, refusal));
    decision->after.name = NULL;
    doom_successor(decision);
    return expect_tablets(decision, refusal);
}

static int define_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    TFS_TRY(begin_from_table(decision, refusal));
    TFS_TRY(expect_tablets(decision, refusal));
    if (wanted->tablet_count != (wanted->schema != NULL ? tfs_partition_count(wanted->schema) : 0))
        return tfs_fail(refusal, EINVAL, "the tablets do not match the schema");
    /* It was meant for the table as that was. */
    doom_successor(decision);
    decision->after.first_version =
        TFS_MAX(wanted->first_version, decision->before->first_version + 1);
    decision->after.key_clause = wanted->key_clause;
    decision->after.family_owner_count = 0;
    decision->after.schema = wanted->schema;
    decision->after.tablet_count = wanted->tablet_count;
    decision->after.tablet_ids = NULL;
    decision->after.spans = NULL;
    decision->after.placements = wanted->placements;
    return 0;
}

static int alter_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    TFS_TRY(begin_from_table(decision, refusal));
    TFS_TRY(expect_tablets(decision, refusal));
    const struct tfs_schema *schema = decision->before->schema;
    if (schema == NULL || wanted->schema == NULL || wanted->schema->version != schema->version + 1)
        return tfs_fail(refusal, ESTALE, "the table has been altered meanwhile");
    if (wanted->tablet_count != tfs_partition_count_added(wanted->schema))
        return tfs_fail(refusal, EINVAL, "the tablets do not match the schema");
    if (decision->before->tablet_count + wanted->tablet_count > TFS_MAX_TABLETS &&
        wanted->tablet_count > 0)
        return tfs_fail(refusal, EINVAL, "a table has at most %d tablets", TFS_MAX_TABLETS);
    return 0;
}

static int prepare_successor(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(begin_from_table(decision, refusal));
    doom_successor(decision);
    decision->after = (struct tfs_table){.id = decision->catalog->next_id,
                                         .name = decision->name.text,
                                         .ownership = decision->before->ownership};
    return 0;
}

static int claim_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(prepare_successor(decision, refusal));
    if (decision->before->schema != NULL ||
        decision->before->first_version != decision->command->table->first_version)
        return tfs_fail(refusal, ESTALE, "the table has been given a new schema meanwhile");
    decision->after.first_version = decision->before->first_version;
    return expect(decision, decision->doomed_id, refusal);
}

static int succeed(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    TFS_TRY(begin_from_table(decision, refusal));
    const struct tfs_table *successor = doom_successor(decision);
    TFS_TRY(expect(decision, decision->doomed_id, refusal));
    if (successor == NULL || successor->schema == NULL || wanted->schema == NULL ||
        wanted->bar_count != decision->before->bar_count)
        return tfs_fail(refusal, ESTALE, "the table has let writers in meanwhile");
    decision->after.first_version = successor->first_version;
    decision->after.key_clause = "";
    decision->after.schema = wanted->schema;
    decision->after.tablet_count = successor->tablet_count;
    decision->after.tablet_ids = successor->tablet_ids;
    decision->after.spans = successor->spans;
    decision->after.placements = successor->placements;
    return 0;
}

static int place_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command->table;
    TFS_TRY(begin_from_table(decision, refusal));
    TFS_TRY(expect(decision, decision->before->revision, refusal));
    if (wanted->tablet_count != decision->before->tablet_count)
        return tfs_fail(refusal, EINVAL, "the placements do not match the tablets");
    decision->after.placements = wanted->placements;
    return 0;
}

static int bar_table(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(begin_from_table(decision, refusal));
    decision->after.bar_count++;
    if (tfs_table_has_tablet(decision->before, decision->command->expected))
        return 0;
    return tfs_fail(refusal, ENOENT, "the table has been given a new schema");
}

static int find_parent(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(begin_from_table(decision, refusal));
    decision->parent = tfs_table_find_tablet(decision->before, decision->command->expected);
    if (decision->parent == TFS_NO_TABLET)
        return tfs_fail(refusal, ENOENT, "the table has been given a new schema");
    return 0;
}

static int reserve_heir(struct tfs_decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(find_parent(decision, refusal));
    const struct tfs_table *table = decision->before;
    size_t count = table->tablet_count;
    for (size_t i = 0; i < table->tablet_count; i++)
        count += table->spans[i].heir_id != 0;
    if (table->spans[decision->parent].heir_id != 0)
        return tfs_fail(refusal, ESTALE, "the tablet has an heir already");
    if (count >= TFS_MAX_TABLETS)
        return tfs_fail(refusal, EINVAL, "a table has at most %d tablets", TFS_MAX_TABLETS);
    return 0;
}

static int split_tablet(struct tfs_decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *heir = decision->command->table;
    TFS_TRY(find_parent(decision, refusal));
    if (heir->tablet_count != 1 || heir->tablet_ids[0] == 0 || heir->spans[0].lower.size == 0)
        return tfs_fail(refusal, EINVAL, "a split needs one heir, and its key");
    if (decision->before->spans[decision->parent].heir_id != heir->tablet_ids[0])
        return tfs_fail(refusal, ESTALE, "the catalog knows of the split already");
    return 0;
}

static int set_servers(struct tfs_decision *decision, struct tfs_error *refusal)
{
    return expect(decision, decision->catalog->cluster.revision, refusal);
}

static int (*const rules[])(struct tfs_decision *, struct tfs_error *refusal) = {
    [TFS_MASTER_CREATE] = create_table,
    [TFS_MASTER_RENAME] = rename_table,
    [TFS_MASTER_DROP] = drop_table,
    [TFS_MASTER_DEFINE] = define_table,
    [TFS_MASTER_PLACE] = place_table,
    [TFS_MASTER_SERVERS] = set_servers,
    [TFS_MASTER_BAR] = bar_table,
    [TFS_MASTER_RESERVE] = reserve_heir,
    [TFS_MASTER_SPLIT] = split_tablet,
    [TFS_MASTER_ALTER] = alter_table,
    [TFS_MASTER_PREPARE_SUCCESSOR] = prepare_successor,
    [TFS_MASTER_SUCCEED] = succeed,
    [TFS_MASTER_CLAIM] = claim_table,
    [TFS_MASTER_OWN] = own_table,
};

bool tfs_decision_has_rule(unsigned kind)
{
    return kind < TFS_COUNT(rules) && rules[kind] != NULL;
}

int tfs_decision_judge(struct tfs_decision *decision, struct tfs_error *refusal)
{
    return rules[decision->command->kind](decision, refusal);
}
