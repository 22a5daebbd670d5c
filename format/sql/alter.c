/* ALTER TABLE. */
#include "format/sql/sql.h"

#include "column/alter.h"
#include "column/family.h"
#include "format/sql/definition.h"
#include "format/sql/partition_by.h"
#include "format/sql/terms.h"

/* Each change copies the schema. */
enum {
    MAX_CHANGES = 256
};

struct parser {
    struct tfs_lexer lexer;
    struct tfs_arena arena;
    const struct tfs_schema *schema; /* after the changes so far */
    struct tfs_token subject;        /* of the change being read */
    size_t changes;
    bool keyed;
};

/* Points a refusal by column/alter.h at the change. */
static int blame(struct parser *parser, int code, struct tfs_error *error)
{
    if (code == EINVAL)
        tfs_lexer_blame(&parser->lexer, parser->subject, error);
    return code;
}

static int find_column(struct parser *parser, struct tfs_column *out, struct tfs_error *error)
{
    const char *name;
    parser->subject = parser->lexer.token;
    TFS_TRY(tfs_sql_read_name(&parser->lexer, "a column name", &parser->arena, &name, error));
    const struct tfs_column *column = tfs_schema_find(parser->schema, tfs_slice_of(name));
    if (column == NULL || column->id == TFS_ROW_COLUMN_ID)
        return tfs_lexer_fail(&parser->lexer, parser->subject, error,
                              "the table has no such column");
    *out = *column;
    return 0;
}

static int add_column(struct parser *parser, struct tfs_error *error)
{
    struct tfs_column column;
    TFS_TRY(tfs_sql_read_column(&parser->lexer, &parser->arena, &column, error));
    return blame(parser, tfs_alter_add_column(&parser->schema, column, error), error);
}

static int drop_column(struct parser *parser, struct tfs_error *error)
{
    struct tfs_column column;
    TFS_TRY(find_column(parser, &column, error));
    return blame(parser, tfs_alter_drop_column(&parser->schema, column.id, error), error);
}

static int rename_column(struct parser *parser, struct tfs_error *error)
{
    struct tfs_column column;
    TFS_TRY(find_column(parser, &column, error));
    TFS_TRY(tfs_lexer_expect(&parser->lexer, "TO", error));
    parser->subject = parser->lexer.token;
    TFS_TRY(
        tfs_sql_read_name(&parser->lexer, "a column name", &parser->arena, &column.name, error));
    return blame(parser, tfs_alter_column(&parser->schema, column, error), error);
}

static int rename_table(struct parser *parser, struct tfs_error *error)
{
    return tfs_lexer_fail(&parser->lexer, parser->subject, error, "mv renames a table");
}

static int read_property(struct parser *parser, struct tfs_column *column, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    if (tfs_lexer_accept(lexer, "TYPE") || tfs_lexer_accept(lexer, "SET DATA TYPE"))
        return tfs_sql_read_type(lexer, &column->type, error);
    bool sets = tfs_lexer_accept(lexer, "SET");
    if (!sets && !tfs_lexer_accept(lexer, "DROP"))
        return tfs_lexer_fail(lexer, lexer->token, error, "expected TYPE, SET or DROP");
    if (tfs_lexer_accept(lexer, "NOT")) {
        column->not_null = sets;
        return tfs_lexer_expect(lexer, "NULL", error);
    }
    if (!tfs_lexer_accept(lexer, "DEFAULT"))
        return tfs_lexer_fail(lexer, lexer->token, error, "expected DEFAULT or NOT NULL");
    column->default_value = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
    return sets ? tfs_sql_read_literal(lexer, column->type, &parser->arena, &column->default_value,
                                       error)
                : 0;
}

static int alter_column(struct parser *parser, struct tfs_error *error)
{
    struct tfs_column column;
    TFS_TRY(find_column(parser, &column, error));
    TFS_TRY(read_property(parser, &column, error));
    return blame(parser, tfs_alter_column(&parser->schema, column, error), error);
}

static int set_settings(struct parser *parser, struct tfs_error *error)
{
    struct tfs_table_settings settings = parser->schema->settings;
    TFS_TRY(tfs_sql_read_settings(&parser->lexer, &settings, error));
    return tfs_alter_settings(&parser->schema, settings, error);
}

static int read_range(struct parser *parser, struct tfs_partition_range *range,
                      struct tfs_error *error)
{
    if (parser->schema->partitioning.range_count == 0)
        return tfs_lexer_fail(&parser->lexer, parser->subject, error,
                              "the table has no PARTITION BY RANGE, and holds every key already");
    return tfs_sql_read_range(&parser->lexer, parser->schema, &parser->arena, range, error);
}

static int add_range(struct parser *parser, struct tfs_error *error)
{
    struct tfs_partition_range range;
    TFS_TRY(read_range(parser, &range, error));
    return blame(parser, tfs_alter_add_range(&parser->schema, range, error), error);
}

static int drop_range(struct parser *parser, struct tfs_error *error)
{
    struct tfs_partition_range range;
    TFS_TRY(read_range(parser, &range, error));
    return blame(parser, tfs_alter_drop_range(&parser->schema, range, error), error);
}

static int add_key(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    uint32_t key[TFS_MAX_COLUMNS];
    size_t count = 0;
    if (!tfs_schema_has_row_key(parser->schema))
        return tfs_lexer_fail(lexer, parser->subject, error, "the table has a key already");
    TFS_TRY(tfs_lexer_expect(lexer, "(", error));
    do {
        struct tfs_column column;
        TFS_TRY(find_column(parser, &column, error));
        for (size_t i = 0; i < count; i++)
            if (key[i] == column.id)
                return tfs_lexer_fail(lexer, parser->subject, error,
                                      "this column is in the key twice");
        key[count++] = column.id;
    } while (tfs_lexer_accept(lexer, ","));
    TFS_TRY(tfs_lexer_expect(lexer, ")", error));
    parser->keyed = true;
    return tfs_alter_add_key(&parser->schema, key, count, false, error);
}

static int add_family(struct parser *parser, struct tfs_error *error)
{
    struct tfs_family family;
    TFS_TRY(tfs_sql_read_family(&parser->lexer, &parser->arena, &family, error));
    return blame(parser, tfs_alter_add_family(&parser->schema, family, error), error);
}

static int find_family(struct parser *parser, struct tfs_family *out, struct tfs_error *error)
{
    const char *name;
    TFS_TRY(tfs_sql_read_name(&parser->lexer, "a family name", &parser->arena, &name, error));
    const struct tfs_family *family = tfs_schema_family(parser->schema, tfs_slice_of(name));
    if (family == NULL)
        return tfs_lexer_fail(&parser->lexer, parser->subject, error,
                              "the table has no such family");
    *out = *family;
    out->name = name;
    return 0;
}

static int drop_family(struct parser *parser, struct tfs_error *error)
{
    struct tfs_family family;
    TFS_TRY(find_family(parser, &family, error));
    return blame(parser, tfs_alter_drop_family(&parser->schema, family.name, error), error);
}

static int alter_family(struct parser *parser, struct tfs_error *error)
{
    struct tfs_family family;
    TFS_TRY(find_family(parser, &family, error));
    tfs_lexer_accept(&parser->lexer, "SET");
    TFS_TRY(tfs_sql_read_family_clauses(&parser->lexer, &family, error));
    return blame(parser, tfs_alter_family(&parser->schema, family, error), error);
}

enum subject {
    OF_ANY_TABLE,
    OF_COLUMNS,
    OF_FAMILIES
};

/* The first whose words match is taken. */
static const struct change {
    const char *words;
    int (*read)(struct parser *parser, struct tfs_error *error);
    enum subject subject;
} changes[] = {
    {"ADD FAMILY", add_family, OF_FAMILIES},
    {"DROP FAMILY", drop_family, OF_FAMILIES},
    {"ALTER FAMILY", alter_family, OF_FAMILIES},
    {"ADD RANGE PARTITION", add_range, OF_ANY_TABLE},
    {"ADD PRIMARY KEY", add_key, OF_COLUMNS},
    {"ADD COLUMN", add_column, OF_COLUMNS},
    {"ADD", add_column, OF_COLUMNS},
    {"DROP RANGE PARTITION", drop_range, OF_ANY_TABLE},
    {"DROP COLUMN", drop_column, OF_COLUMNS},
    {"DROP", drop_column, OF_COLUMNS},
    {"RENAME TO", rename_table, OF_ANY_TABLE},
    {"RENAME COLUMN", rename_column, OF_COLUMNS},
    {"RENAME", rename_column, OF_COLUMNS},
    {"ALTER COLUMN", alter_column, OF_COLUMNS},
    {"ALTER", alter_column, OF_COLUMNS},
    {"SET", set_settings, OF_ANY_TABLE},
};

/* In a typed table, family may be the name of a column. */
static const struct change *accept_change(struct tfs_lexer *lexer, bool wide)
{
    for (size_t i = 0; i < TFS_COUNT(changes); i++)
        if ((wide || changes[i].subject != OF_FAMILIES) &&
            tfs_lexer_accept(lexer, changes[i].words))
            return &changes[i];
    return NULL;
}

static int read_change(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    struct tfs_token first = lexer->token;
    bool wide = tfs_schema_is_wide(parser->schema);
    const struct change *change = accept_change(lexer, wide);
    if (change == NULL)
        return tfs_lexer_fail(lexer, first, error, "expected ADD, DROP, RENAME, ALTER or SET");
    if (wide && change->subject == OF_COLUMNS)
        return tfs_lexer_fail(lexer, first, error,
                              "a wide table declares no columns; ADD, DROP or ALTER a FAMILY");
    if (parser->keyed || (change->read == add_key && parser->changes > 0))
        return tfs_lexer_fail(lexer, first, error, "ADD PRIMARY KEY must be written on its own");
    if (++parser->changes > MAX_CHANGES)
        return tfs_lexer_fail(lexer, first, error, "one write makes at most %d changes",
                              MAX_CHANGES);
    parser->subject = lexer->token;
    bool says_family = !wide && tfs_token_is(lexer->token, "FAMILY");
    int code = change->read(parser, error);
    if (code == EINVAL && says_family)
        tfs_error_hint(error, "this table has columns, and only a wide one has families");
    return code;
}

/* No word is reserved, so in "ALTER TABLE set ADD x int" the table has a name. */
static bool has_name(struct tfs_lexer ahead)
{
    struct tfs_lexer second = ahead;
    tfs_lexer_take(&second);
    return accept_change(&ahead, false) == NULL || accept_change(&second, false) != NULL;
}

static int read_statement(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    TFS_TRY(tfs_lexer_expect(lexer, "ALTER TABLE", error));
    for (bool named = has_name(*lexer); named; named = tfs_lexer_accept(lexer, ".")) {
        const char *ignored;
        TFS_TRY(
            tfs_sql_read_name(lexer, "a table name or a change", &parser->arena, &ignored, error));
    }
    do
        TFS_TRY(read_change(parser, error));
    while (tfs_lexer_accept(lexer, ","));
    if (tfs_lexer_accept(lexer, ";") || lexer->token.kind == TFS_TOKEN_END)
        return 0;
    return tfs_lexer_fail(lexer, lexer->token, error, "expected \",\" or \";\"");
}

bool tfs_sql_is_alter(struct tfs_slice text)
{
    return tfs_token_is(tfs_lexer_of(text).token, "ALTER");
}

int tfs_sql_parse_alter(struct tfs_slice text, const struct tfs_schema *schema,
                        const struct tfs_schema **out, bool *incomplete, struct tfs_error *error)
{
    *incomplete = false;
    TFS_TRY(tfs_sql_check_size(text, error));
    struct parser parser = {.lexer = tfs_lexer_of(text), .schema = tfs_schema_retain(schema)};
    int code = tfs_alter_begin(&parser.schema, error);
    while (code == 0 && (parser.changes == 0 || parser.lexer.token.kind != TFS_TOKEN_END))
        code = read_statement(&parser, error);
    *incomplete = parser.lexer.incomplete;
    tfs_arena_destroy(&parser.arena);
    if (code == 0)
        *out = parser.schema;
    else
        tfs_schema_release(parser.schema);
    return code;
}
