/* Operations on the catalog: ALTERs of the table, and other tables that come and go. */
#include "format/sql/sql.h"
#include "sim/cluster/run.h"

#include <stdio.h>

enum {
    MAX_EXTRAS = 3
};

struct name {
    char text[24];
};

static size_t count_extras(const struct tfs_schema *schema)
{
    size_t count = 0;
    while (run.shape->extra(schema, count) != 0)
        count++;
    return count;
}

static int send_alter(struct life *life, const struct tfs_table *table, struct alter alter,
                      struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    const struct tfs_schema *schema = NULL;
    bool incomplete;
    tfs_buffer_printf(&text, "ALTER TABLE ");
    if (alter.extra != 0)
        run.shape->print_alter(&text, alter);
    else
        tfs_buffer_printf(&text, "SET (replicas = %u)", 4 - table->schema->settings.replicas);
    sim_log("%s begins", text.data);
    int code =
        tfs_sql_parse_alter(tfs_buffer_slice(&text), table->schema, &schema, &incomplete, error);
    if (code == 0)
        code = tfs_client_change_schema(life->client, table, schema, false, error);
    sim_log("%s ends with %d", text.data, code);
    tfs_schema_release(schema);
    tfs_buffer_destroy(&text);
    return code;
}

int alter_table(struct life *life, struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_find(life->client, TABLE_NAME, &table, error));
    size_t index = run.history.alters.count;
    struct alter alter = {(uint32_t)index + 1, sim_below(MAX_EXTRAS) < count_extras(table->schema),
                          IN_DOUBT};
    if (alter.drops)
        alter.extra = run.shape->extra(table->schema, 0);
    if (!run.local && run.rotten == NULL && sim_one_in(4))
        alter.extra = 0;
    SIM_PUSH(&run.history.alters, alter);
    int code = send_alter(life, table, alter, error);
    tfs_table_release(table);
    if (!life->process->dead && (code == 0 || code == ESTALE || code == ECANCELED))
        run.history.alters.items[index].outcome = code == 0 ? COMMITTED : REFUSED;
    if (code == 0)
        sim_count(SIM_ALTER);
    return code == ESTALE ? 0 : code;
}

static bool may_have_dropped(uint32_t extra)
{
    bool dropped = false;
    for (size_t i = 0; i < run.history.alters.count; i++) {
        struct alter alter = run.history.alters.items[i];
        dropped |= alter.extra == extra && alter.drops && alter.outcome != REFUSED;
    }
    return dropped;
}

void check_alters(const struct tfs_schema *schema, size_t listed)
{
    for (size_t i = 0; i < run.history.alters.count; i++) {
        struct alter alter = run.history.alters.items[i];
        bool present = false;
        for (size_t j = 0; j < count_extras(schema); j++)
            present |= run.shape->extra(schema, j) == alter.extra;
        if (present
                ? alter.outcome == (alter.drops ? COMMITTED : REFUSED)
                : alter.outcome == COMMITTED && alter.extra != 0 && !may_have_dropped(alter.extra))
            sim_fail("c%u should%s be in the schema", alter.extra, present ? " not" : "");
    }
    if (listed != schema->version - 1)
        sim_fail("the schema has version %u, after %zu alters", schema->version, listed);
}

static struct name name_side_table(size_t index)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "s%zu", index);
    return name;
}

static void note_progress(const struct life *life, size_t index, enum side_table stage)
{
    sim_log("table s%zu reaches stage %d", index, stage);
    if (!life->process->dead || stage == SIDE_DROPPING)
        run.history.side_tables.items[index] = stage;
}

int make_side_table(struct life *life, struct tfs_error *error)
{
    size_t index = run.history.side_tables.count;
    struct name name = name_side_table(index);
    const struct tfs_table *table = NULL;
    SIM_PUSH(&run.history.side_tables, SIDE_MAKING);
    TFS_TRY(table_create(life->client, name.text, false, error));
    note_progress(life, index, SIDE_DEFINED);
    sim_count(SIM_CREATE);
    if (sim_one_in(4))
        return 0;
    sim_sleep(sim_spread(TFS_MILLISECOND_US, TFS_SECOND_US));
    TFS_TRY(tfs_client_find(life->client, name.text, &table, error));
    note_progress(life, index, SIDE_DROPPING);
    int code = tfs_client_drop(life->client, table, sim_one_in(2), error);
    tfs_table_release(table);
    /* A table whose tablets have failed may have rows, for all that can be told. */
    if (code == ENOTEMPTY && run.disk_failed)
        return 0;
    TFS_TRY(code);
    note_progress(life, index, SIDE_DROPPED);
    sim_count(SIM_DROP);
    return 0;
}

void check_side_tables(struct tfs_client *client)
{
    for (size_t i = 0; i < run.history.side_tables.count; i++) {
        struct tfs_error absent;
        const struct tfs_table *table = NULL;
        enum side_table stage = run.history.side_tables.items[i];
        tfs_client_find(client, name_side_table(i).text, &table, &absent);
        if (stage == SIDE_DEFINED && (table == NULL || table->schema == NULL))
            sim_fail("table s%zu was acknowledged, and is lost", i);
        if (stage == SIDE_DROPPED && table != NULL)
            sim_fail("table s%zu was dropped, and is back", i);
        tfs_table_release(table);
    }
}
