#include "cluster/master/command.h"

#include <inttypes.h>
#include <stdlib.h>

/* One command being judged. A rule fills in the outcome, or returns the refusal. */
struct decision {
    struct tfs_catalog *catalog;
    struct tfs_master_command command;
    const struct tfs_table *before; /* the table with the command's id, or NULL */
    uint64_t next_id;

    struct tfs_table after; /* what the table becomes; its `name` is NULL for nothing */
    uint64_t ids_taken;
};

static int check_name_is_free(const struct decision *decision, struct tfs_error *refusal)
{
    const struct tfs_table *wanted = decision->command.table;
    const struct tfs_table *holder = tfs_catalog_find(decision->catalog, wanted->name);
    bool taken = holder != NULL && holder->id != wanted->id;
    tfs_table_release(holder);
    return taken ? tfs_fail(refusal, EEXIST, "a table named %s exists", wanted->name) : 0;
}

static int check_exists(const struct decision *decision, struct tfs_error *refusal)
{
    return decision->before != NULL ? 0 : tfs_fail(refusal, ENOENT, "the table has been dropped");
}

static int check_tablets(const struct decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(check_exists(decision, refusal));
    const struct tfs_table *table = decision->before;
    bool same = table->tablet_count == decision->command.expected_count;
    for (size_t i = 0; same && i < table->tablet_count; i++)
        same = table->tablet_ids[i] == decision->command.expected_tablet_ids[i];
    return same ? 0 : tfs_fail(refusal, ESTALE, "table %s has changed meanwhile", table->name);
}

/* Not a struct copy, which would race with changes to the count of references. */
static struct tfs_table fields_of(const struct tfs_table *table)
{
    return (struct tfs_table){
        .id = table->id,
        .name = table->name,
        .ownership = table->ownership,
        .created_us = table->created_us,
        .schema = table->schema,
        .tablet_count = table->tablet_count,
        .tablet_ids = table->tablet_ids,
    };
}

static int create_table(struct decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(check_name_is_free(decision, refusal));
    decision->after = fields_of(decision->command.table);
    decision->after.id = decision->next_id;
    decision->ids_taken = 1;
    return 0;
}

static int rename_table(struct decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(check_exists(decision, refusal));
    TFS_TRY(check_name_is_free(decision, refusal));
    decision->after = fields_of(decision->before);
    decision->after.name = decision->command.table->name;
    return 0;
}

static int drop_table(struct decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(check_tablets(decision, refusal));
    decision->after.id = decision->before->id;
    return 0;
}

static int define_table(struct decision *decision, struct tfs_error *refusal)
{
    TFS_TRY(check_tablets(decision, refusal));
    decision->after = fields_of(decision->before);
    decision->after.schema = decision->command.table->schema;
    decision->after.tablet_count = decision->command.table->tablet_count;
    decision->after.tablet_ids = decision->command.table->tablet_ids;
    return 0;
}

static int allocate_ids(struct decision *decision, struct tfs_error *refusal)
{
    if (decision->command.count > INT64_MAX - decision->next_id)
        return tfs_fail(refusal, EFBIG, "there are not %" PRIu64 " ids left",
                        decision->command.count);
    decision->ids_taken = decision->command.count;
    return 0;
}

static int (*const rules[])(struct decision *, struct tfs_error *refusal) = {
    [TFS_MASTER_CREATE] = create_table,   [TFS_MASTER_RENAME] = rename_table,
    [TFS_MASTER_DROP] = drop_table,       [TFS_MASTER_DEFINE] = define_table,
    [TFS_MASTER_ALLOCATE] = allocate_ids,
};

void tfs_master_command_encode(struct tfs_buffer *out, const struct tfs_master_command *command)
{
    tfs_buffer_put_u8(out, command->kind);
    tfs_buffer_put_varint(out, command->count);
    tfs_buffer_put_varint(out, command->expected_count);
    for (size_t i = 0; i < command->expected_count; i++)
        tfs_buffer_put_varint(out, command->expected_tablet_ids[i]);
    tfs_table_encode(out, command->table);
}

/* The caller frees the tablet ids and releases the table, after a failure too. */
static int decode(struct tfs_slice bytes, struct tfs_master_command *command,
                  struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    unsigned kind = tfs_cursor_u8(&cursor);
    if (kind >= TFS_COUNT(rules) || rules[kind] == NULL)
        return tfs_fail(error, ENOTSUP, "catalog command %u is unknown; use a newer tabletfs",
                        kind);
    command->kind = kind;
    command->count = tfs_cursor_varint(&cursor);
    command->expected_count = tfs_cursor_count(&cursor);
    uint64_t *ids = calloc(command->expected_count + 1, sizeof *ids);
    command->expected_tablet_ids = ids;
    if (ids == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < command->expected_count; i++)
        ids[i] = tfs_cursor_varint(&cursor);
    return tfs_table_decode(&cursor, &command->table, error);
}

static int carry_out(struct decision *decision, struct tfs_slice stamp,
                     struct tfs_master_reply *reply, struct tfs_error *error)
{
    decision->before = tfs_catalog_get(decision->catalog, decision->command.table->id);
    reply->first_id = decision->next_id = tfs_catalog_next_id(decision->catalog);
    struct tfs_catalog_change change = {.stamp = stamp};
    if (rules[decision->command.kind](decision, &reply->refusal) == 0) {
        if (decision->after.name != NULL)
            TFS_TRY(tfs_table_make(&decision->after, &reply->table, error));
        change = (struct tfs_catalog_change){decision->after.id, reply->table, decision->ids_taken,
                                             stamp};
    }
    return tfs_catalog_change(decision->catalog, &change, error);
}

int tfs_master_command_apply(struct tfs_catalog *catalog, const struct tfs_entry *entry,
                             struct tfs_master_reply *reply, struct tfs_error *error)
{
    struct tfs_master_reply unheard = {0};
    struct decision decision = {.catalog = catalog};
    int code = decode(entry->data, &decision.command, error);
    if (code == 0)
        code = carry_out(&decision, entry->stamp, reply != NULL ? reply : &unheard, error);
    free((void *)decision.command.expected_tablet_ids);
    tfs_table_release(decision.command.table);
    tfs_table_release(decision.before);
    tfs_table_release(unheard.table);
    return code;
}
