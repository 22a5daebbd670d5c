/* schema.sql. */
#include "cluster/client/snapshot.h"
#include "format/sql/sql.h"
#include "fs/write/sink.h"

/* Each early check parses the whole text again, so only the first few writes get one. */
enum {
    MAX_EARLY_CHECKS = 64,
    MAX_ALTER_TRIES = 16
};

struct statement_sink {
    struct tfs_sink sink;
    struct tfs_buffer text;
    size_t checks;
};

static struct statement_sink *statement_of(struct tfs_sink *sink)
{
    return TFS_CONTAINER(sink, struct statement_sink, sink);
}

static bool has_key(const struct tfs_schema *schema, const struct tfs_key_names *key)
{
    bool same = schema != NULL && schema->key_count == key->count;
    for (size_t i = 0; same && i < key->count; i++)
        same = tfs_schema_find(schema, tfs_slice_of(key->items[i])) ==
               &schema->columns[schema->key[i]];
    return same;
}

/* A table that has this key already stays as it is, so a script that names it can be run again. */
static int set_key(const struct tfs_sink *sink, const struct tfs_key_names *key, bool check_only,
                   struct tfs_error *error)
{
    const struct tfs_table *table = NULL;
    struct tfs_buffer clause = {0};
    for (size_t i = 0; i < key->count; i++) {
        tfs_buffer_printf(&clause, i == 0 ? "PRIMARY KEY (" : ", ");
        tfs_sql_print_name(&clause, key->items[i]);
    }
    tfs_buffer_printf(&clause, ");\n");
    int code = tfs_buffer_check(&clause, error);
    if (code == 0)
        code = tfs_client_get(sink->fs->client, sink->table_id, &table, error);
    if (code == 0 && !has_key(table->schema, key))
        code = tfs_client_undefine(sink->fs->client, table, clause.data, check_only, error);
    tfs_table_release(table);
    tfs_buffer_destroy(&clause);
    return code;
}

/* A lone PRIMARY KEY, which leaves the columns to the first batch. */
static int run_key_clause(struct statement_sink *statement, bool check_only,
                          struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_key_names key;
    bool incomplete = false;
    int code =
        tfs_sql_parse_key(tfs_buffer_slice(&statement->text), &arena, &key, &incomplete, error);
    if (code == 0)
        code = set_key(&statement->sink, &key, check_only, error);
    else
        code = check_only && incomplete ? 0 : tfs_context(error, "schema.sql");
    tfs_arena_destroy(&arena);
    return code;
}

static int try_alter(struct statement_sink *statement, const struct tfs_table *table,
                     bool check_only, struct tfs_error *error)
{
    const struct tfs_schema *schema = NULL;
    bool incomplete = false;
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL,
                        "the table has no schema to alter yet: write a CREATE TABLE, or some rows");
    if (tfs_sql_parse_alter(tfs_buffer_slice(&statement->text), table->schema, &schema, &incomplete,
                            error) != 0)
        return check_only && incomplete ? 0 : tfs_context(error, "schema.sql");
    int code =
        tfs_client_change_schema(statement->sink.fs->client, table, schema, check_only, error);
    tfs_schema_release(schema);
    return code;
}

/* If a rival changes the table first, the text is read again against what that left. */
static int run_alter(struct statement_sink *statement, bool check_only, struct tfs_error *error)
{
    struct tfs_client *client = statement->sink.fs->client;
    int code = ESTALE;
    for (int tries = 0;
         tries < MAX_ALTER_TRIES && (code == ESTALE || code == ECANCELED || code == ENOENT);
         tries++) {
        const struct tfs_table *table = NULL;
        tfs_client_refresh(client);
        TFS_TRY(tfs_client_get(client, statement->sink.table_id, &table, error));
        code = try_alter(statement, table, check_only, error);
        tfs_table_release(table);
    }
    return code == ESTALE ? error->code = ECANCELED : code;
}

static int run(struct statement_sink *statement, bool check_only, struct tfs_error *error)
{
    struct tfs_client *client = statement->sink.fs->client;
    const struct tfs_schema *schema = NULL;
    const struct tfs_table *table = NULL;
    bool incomplete = false;
    if (tfs_sql_is_key_clause(tfs_buffer_slice(&statement->text)))
        return run_key_clause(statement, check_only, error);
    if (tfs_sql_is_alter(tfs_buffer_slice(&statement->text)))
        return run_alter(statement, check_only, error);
    int code = tfs_sql_parse(tfs_buffer_slice(&statement->text), &schema, &incomplete, error);
    if (code != 0)
        return check_only && incomplete ? 0 : tfs_context(error, "schema.sql");
    code = tfs_client_get(client, statement->sink.table_id, &table, error);
    if (code == 0)
        code = tfs_client_alter(client, table, schema, check_only, error);
    tfs_table_release(table);
    tfs_schema_release(schema);
    return code;
}

static int write_text(struct tfs_sink *sink, struct tfs_slice bytes, struct tfs_error *error)
{
    struct statement_sink *statement = statement_of(sink);
    tfs_buffer_put(&statement->text, bytes.data, bytes.size);
    TFS_TRY(tfs_buffer_check(&statement->text, error));
    /* After any other byte the text may have been cut inside a word, which would look wrong. */
    char last = bytes.data[bytes.size - 1];
    bool whole_words = last == '\n' || last == ';' || last == ')';
    bool too_long = statement->text.size > TFS_MAX_STATEMENT_BYTES;
    if (too_long || (whole_words && statement->checks++ < MAX_EARLY_CHECKS))
        return run(statement, true, error);
    return 0;
}

static void discard(struct tfs_sink *sink)
{
    tfs_buffer_destroy(&statement_of(sink)->text);
    statement_of(sink)->checks = 0;
}

/* A new schema comes with new tablets. */
static uint64_t schema_identity(const struct tfs_sink *sink)
{
    const struct tfs_table *table = NULL;
    struct tfs_error ignored;
    if (tfs_client_get(sink->fs->client, sink->table_id, &table, &ignored) != 0)
        return 0;
    uint64_t identity = table->tablet_count == 0 ? 0 : table->tablet_ids[0];
    tfs_table_release(table);
    return identity;
}

/* The version that the process has read, if that is still the table's, or else 0. */
static uint64_t version_known(const struct tfs_sink *sink, struct tfs_caller *caller)
{
    uint64_t known = tfs_mark_get(sink->fs->marks, caller, TFS_MARK_READ, sink->table_id);
    const struct tfs_table *table = NULL;
    struct tfs_table_stat stat;
    struct tfs_error ignored;
    bool current =
        known != 0 && tfs_client_get(sink->fs->client, sink->table_id, &table, &ignored) == 0 &&
        tfs_client_stat(sink->fs->client, table, &stat, &ignored) == 0 && stat.version == known;
    tfs_table_release(table);
    return current ? known : 0;
}

/* A process knows what it wrote, so its own ALTER counts as read, unless a commit came between. */
static void count_as_read(const struct tfs_sink *sink, struct tfs_caller *caller, uint64_t known)
{
    struct tfs_client *client = sink->fs->client;
    const struct tfs_table *table = NULL;
    struct tfs_snapshot *before = NULL;
    struct tfs_error ignored;
    if (known == 0 || tfs_client_get(client, sink->table_id, &table, &ignored) != 0)
        return;
    uint64_t since = table->schema != NULL ? table->schema->past.since : 0;
    if (since > known &&
        (tfs_client_snapshot(client, table, since - 1, 0, &before, &ignored) != 0 ||
         tfs_snapshot_version(before) <= known))
        tfs_mark_set(sink->fs->marks, caller, TFS_MARK_READ, sink->table_id, since);
    tfs_snapshot_destroy(before);
    tfs_table_release(table);
}

static int commit(struct tfs_sink *sink, struct tfs_caller *caller, struct tfs_error *error)
{
    bool alters = tfs_sql_is_alter(tfs_buffer_slice(&statement_of(sink)->text));
    uint64_t known = alters ? version_known(sink, caller) : 0;
    uint64_t before = schema_identity(sink);
    int code = run(statement_of(sink), false, error);
    discard(sink);
    /* Only a table with no rows takes a new schema, so no earlier read can lose an update. */
    if (code == 0 && alters)
        count_as_read(sink, caller, known);
    else if (code == 0 && schema_identity(sink) != before)
        tfs_mark_set(sink->fs->marks, caller, TFS_MARK_READ, sink->table_id, 0);
    return code;
}

const struct tfs_sink_type tfs_statement_sink = {
    .bytes = sizeof(struct statement_sink),
    NULL,
    write_text,
    commit,
    discard,
    discard,
    NULL,
};
