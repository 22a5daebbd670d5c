/* CREATE TABLE. */
#include "format/sql/sql.h"

#include "base/list.h"
#include "column/family.h"
#include "column/names.h"
#include "format/sql/definition.h"
#include "format/sql/partition_by.h"
#include "format/sql/terms.h"

#include <stdlib.h>

/* A column's name, where the statement has it. */
struct mention {
    const char *name;
    struct tfs_token token;
    bool says_null;
};

struct parser {
    struct tfs_lexer lexer;
    struct tfs_arena arena;
    TFS_LIST(struct tfs_column) columns;
    TFS_LIST(struct mention) definitions; /* one for each column */
    TFS_LIST(struct mention) key;
    TFS_LIST(struct tfs_family) families;
    const struct tfs_schema
        *schema; /* what the statement makes so far, once its columns are read */
    struct tfs_table_settings settings;
};

/* A word, and what reads the text after it. Each may come once, in any order. */
struct clause {
    const char *word;
    int (*read)(struct parser *parser, struct tfs_token word, struct tfs_error *error);
};

static int read_clauses(struct parser *parser, const struct clause *clauses,
                        struct tfs_error *error)
{
    for (unsigned seen = 0;;) {
        struct tfs_token word = parser->lexer.token;
        size_t i = 0;
        while (clauses[i].word != NULL && !tfs_lexer_accept(&parser->lexer, clauses[i].word))
            i++;
        if (clauses[i].word == NULL)
            return 0;
        if (seen & 1U << i)
            return tfs_lexer_fail(&parser->lexer, word, error, "this clause is given twice");
        seen |= 1U << i;
        TFS_TRY(clauses[i].read(parser, word, error));
    }
}

static struct tfs_column *last_column(const struct parser *parser)
{
    return &parser->columns.items[parser->columns.count - 1];
}

static struct mention *last_definition(const struct parser *parser)
{
    return &parser->definitions.items[parser->definitions.count - 1];
}

static int read_not_null(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    last_column(parser)->not_null = true;
    return tfs_lexer_expect(&parser->lexer, "NULL", error);
}

static int read_null(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word, (void)error;
    last_definition(parser)->says_null = true;
    return 0;
}

static int read_default(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    struct tfs_column *column = last_column(parser);
    return tfs_sql_read_literal(&parser->lexer, column->type, &parser->arena,
                                &column->default_value, error);
}

static int read_encoding(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    struct tfs_column *column = last_column(parser);
    return tfs_sql_read_encoding(&parser->lexer, column->type, &column->encoding, error);
}

static int read_compression(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    return tfs_sql_read_compression(&parser->lexer, &last_column(parser)->compression, error);
}

static int check_first_key(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    if (parser->key.count == 0)
        return 0;
    return tfs_lexer_fail(&parser->lexer, word, error,
                          "a table has one key; for several columns, write PRIMARY KEY (a, b)");
}

static int read_inline_key(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    TFS_TRY(tfs_lexer_expect(&parser->lexer, "KEY", error));
    TFS_TRY(check_first_key(parser, word, error));
    return TFS_PUSH(&parser->key, *last_definition(parser), error);
}

static const struct clause column_clauses[] = {
    {"NOT", read_not_null},
    {"NULL", read_null},
    {"DEFAULT", read_default},
    {"ENCODING", read_encoding},
    {"COMPRESSION", read_compression},
    {"PRIMARY", read_inline_key},
    {NULL, NULL},
};

static int read_mention(struct parser *parser, struct mention *mention, struct tfs_error *error)
{
    *mention = (struct mention){.token = parser->lexer.token};
    return tfs_sql_read_name(&parser->lexer, "a column name", &parser->arena, &mention->name,
                             error);
}

static int read_definition(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    struct mention mention;
    TFS_TRY(read_mention(parser, &mention, error));
    if (parser->columns.count == TFS_MAX_COLUMNS)
        return tfs_lexer_fail(lexer, mention.token, error, "a table has at most %d columns",
                              TFS_MAX_COLUMNS);
    if (tfs_name_check(mention.name, error) != 0) {
        tfs_lexer_blame(lexer, mention.token, error);
        return EINVAL;
    }
    struct tfs_column column = {.name = mention.name, .default_value.state = TFS_NULL};
    TFS_TRY(tfs_sql_read_type(lexer, &column.type, error));
    TFS_TRY(TFS_PUSH(&parser->columns, column, error));
    TFS_TRY(TFS_PUSH(&parser->definitions, mention, error));
    TFS_TRY(read_clauses(parser, column_clauses, error));
    if (last_definition(parser)->says_null && last_column(parser)->not_null)
        return tfs_lexer_fail(lexer, mention.token, error, "it is both NULL and NOT NULL");
    return 0;
}

static void destroy_lists(struct parser *parser)
{
    free(parser->columns.items);
    free(parser->definitions.items);
    free(parser->key.items);
    free(parser->families.items);
}

int tfs_sql_read_column(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_column *out,
                        struct tfs_error *error)
{
    struct parser parser = {.lexer = *lexer, .arena = *arena};
    int code = read_definition(&parser, error);
    if (code == 0) {
        *out = *last_column(&parser);
        out->in_key = parser.key.count > 0;
    }
    *lexer = parser.lexer;
    *arena = parser.arena;
    destroy_lists(&parser);
    return code;
}

static int read_column(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    TFS_TRY(read_definition(parser, error));
    if (tfs_token_is(lexer->token, ",") || tfs_token_is(lexer->token, ")"))
        return 0;
    return tfs_lexer_fail(lexer, lexer->token, error,
                          "expected \",\", \")\", NOT NULL, DEFAULT, ENCODING, COMPRESSION or "
                          "PRIMARY KEY");
}

static int read_key_list(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    TFS_TRY(check_first_key(parser, word, error));
    TFS_TRY(tfs_lexer_expect(&parser->lexer, "(", error));
    do {
        struct mention mention;
        TFS_TRY(read_mention(parser, &mention, error));
        if (parser->key.count == TFS_MAX_COLUMNS)
            return tfs_lexer_fail(&parser->lexer, mention.token, error,
                                  "a key has at most %d columns", TFS_MAX_COLUMNS);
        TFS_TRY(TFS_PUSH(&parser->key, mention, error));
    } while (tfs_lexer_accept(&parser->lexer, ","));
    return tfs_lexer_expect(&parser->lexer, ")", error);
}

/* No word is reserved, so "family text" is a column and "FAMILY info" is not. */
static bool begins_with_keyword(const struct parser *parser, const char *word)
{
    struct tfs_lexer ahead = parser->lexer;
    if (!tfs_lexer_accept(&ahead, word))
        return false;
    return !tfs_sql_begins_type(ahead.token) && ahead.next != ahead.end;
}

/* The schema is made anew with each family, so that a refusal points at the one at fault. */
static int read_family(struct parser *parser, struct tfs_error *error)
{
    struct tfs_family family;
    const struct tfs_schema *schema = NULL;
    TFS_TRY(tfs_lexer_expect(&parser->lexer, "FAMILY", error));
    struct tfs_token name = parser->lexer.token;
    TFS_TRY(tfs_sql_read_family(&parser->lexer, &parser->arena, &family, error));
    TFS_TRY(TFS_PUSH(&parser->families, family, error));
    int code = tfs_schema_create_wide(parser->families.items, parser->families.count,
                                      parser->settings, &schema, error);
    if (code == EINVAL) {
        tfs_lexer_blame(&parser->lexer, name, error);
        parser->lexer.incomplete |= parser->lexer.token.kind == TFS_TOKEN_END;
    }
    tfs_schema_release(parser->schema);
    parser->schema = schema;
    return code;
}

/* After a family, or before one of its clauses, FAMILY text is no column of that type. */
static bool begins_family(const struct parser *parser)
{
    struct tfs_lexer ahead = parser->lexer;
    if (!tfs_lexer_accept(&ahead, "FAMILY"))
        return false;
    tfs_lexer_take(&ahead);
    return parser->families.count > 0 || begins_with_keyword(parser, "FAMILY") ||
           tfs_token_is(ahead.token, "VERSIONS") || tfs_token_is(ahead.token, "MIN_VERSIONS") ||
           tfs_token_is(ahead.token, "TTL");
}

static int read_element(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    struct tfs_token first = lexer->token;
    bool is_family = begins_family(parser);
    if (is_family ? parser->columns.count + parser->key.count > 0 : parser->families.count > 0)
        return tfs_lexer_fail(lexer, first, error, "a table has either columns or families");
    if (is_family)
        return read_family(parser, error);
    if (begins_with_keyword(parser, "CONSTRAINT")) {
        const char *ignored;
        tfs_lexer_take(lexer);
        TFS_TRY(tfs_sql_read_name(lexer, "a constraint name", &parser->arena, &ignored, error));
        TFS_TRY(tfs_lexer_expect(lexer, "PRIMARY KEY", error));
        return read_key_list(parser, first, error);
    }
    if (tfs_lexer_accept(lexer, "PRIMARY KEY"))
        return read_key_list(parser, first, error);
    return read_column(parser, error);
}

static int read_with(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    return tfs_sql_read_settings(&parser->lexer, &parser->settings, error);
}

static int read_stored(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    (void)word;
    return tfs_lexer_expect(&parser->lexer, "AS KUDU", error);
}

static int read_partition(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    const struct tfs_schema *partitioned;
    TFS_TRY(tfs_sql_read_partition_by(&parser->lexer, word, parser->schema, &partitioned, error));
    tfs_schema_release(parser->schema);
    parser->schema = partitioned;
    return 0;
}

static const struct clause table_clauses[] = {
    {"WITH", read_with},
    {"STORED", read_stored},
    {"PARTITION", read_partition},
    {NULL, NULL},
};

/* The directory's name wins, so the table's name is read and dropped. */
static int read_opening(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    TFS_TRY(tfs_lexer_expect(lexer, "CREATE TABLE", error));
    if (tfs_lexer_accept(lexer, "IF NOT"))
        TFS_TRY(tfs_lexer_expect(lexer, "EXISTS", error));
    if (tfs_lexer_accept(lexer, "("))
        return 0;
    do {
        const char *ignored;
        TFS_TRY(tfs_sql_read_name(lexer, "a table name or \"(\"", &parser->arena, &ignored, error));
    } while (tfs_lexer_accept(lexer, "."));
    return tfs_lexer_expect(lexer, "(", error);
}

static int check_repeats(struct parser *parser, const struct tfs_name *names,
                         struct tfs_error *error)
{
    for (size_t i = 1; i < parser->columns.count; i++) {
        if (tfs_names_check_distinct(names + i - 1, 2, error) == 0)
            continue;
        size_t position = (size_t)(names[i].column - parser->columns.items);
        tfs_lexer_blame(&parser->lexer, parser->definitions.items[position].token, error);
        return EINVAL;
    }
    return 0;
}

static int resolve_key(struct parser *parser, const struct tfs_name *names, uint32_t *key,
                       struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    for (size_t i = 0; i < parser->key.count; i++) {
        struct mention mention = parser->key.items[i];
        const struct tfs_column *column =
            tfs_names_find(names, parser->columns.count, tfs_slice_of(mention.name));
        if (column == NULL)
            return tfs_lexer_fail(lexer, mention.token, error, "the table has no such column");
        if (column->in_key)
            return tfs_lexer_fail(lexer, mention.token, error, "this column is in the key twice");
        key[i] = (uint32_t)(column - parser->columns.items);
        if (parser->definitions.items[key[i]].says_null)
            return tfs_lexer_fail(lexer, mention.token, error, "a key column cannot be NULL");
        parser->columns.items[key[i]].in_key = true;
    }
    return 0;
}

static int make_schema(struct parser *parser, struct tfs_error *error)
{
    const struct tfs_column *columns = parser->columns.items;
    size_t count = parser->columns.count;
    const struct tfs_name *names;
    TFS_TRY(tfs_names_index(columns, count, &parser->arena, &names, error));
    TFS_TRY(check_repeats(parser, names, error));
    uint32_t *key = TFS_ARENA_NEW(&parser->arena, uint32_t, parser->key.count);
    if (key == NULL)
        return tfs_no_memory(error);
    TFS_TRY(resolve_key(parser, names, key, error));
    return tfs_schema_create(columns, count, key, parser->key.count, parser->settings,
                             &parser->schema, error);
}

static int read_statement(struct parser *parser, const struct tfs_schema **out,
                          struct tfs_error *error)
{
    struct tfs_lexer *lexer = &parser->lexer;
    TFS_TRY(read_opening(parser, error));
    do
        TFS_TRY(read_element(parser, error));
    while (tfs_lexer_accept(lexer, ",") && !tfs_token_is(lexer->token, ")"));
    TFS_TRY(tfs_lexer_expect(lexer, ")", error));
    if (parser->families.count == 0)
        TFS_TRY(make_schema(parser, error));
    TFS_TRY(read_clauses(parser, table_clauses, error));
    bool ended = tfs_lexer_accept(lexer, ";");
    if (lexer->token.kind != TFS_TOKEN_END)
        return tfs_lexer_fail(lexer, lexer->token, error, "%s",
                              ended ? "a schema is one statement"
                                    : "expected PARTITION BY, WITH, STORED AS KUDU or \";\"");
    struct tfs_schema draft = *parser->schema;
    draft.settings = parser->settings;
    return tfs_schema_assemble(&draft, out, error);
}

int tfs_sql_check_size(struct tfs_slice text, struct tfs_error *error)
{
    if (text.size > TFS_MAX_STATEMENT_BYTES)
        return tfs_fail(error, EFBIG, "the statement is longer than the limit of %zu MiB",
                        TFS_MAX_STATEMENT_BYTES / TFS_MIB);
    return 0;
}

int tfs_sql_parse(struct tfs_slice text, const struct tfs_schema **out, bool *incomplete,
                  struct tfs_error *error)
{
    *incomplete = false;
    TFS_TRY(tfs_sql_check_size(text, error));
    struct parser parser = {
        .lexer = tfs_lexer_of(text),
        .settings.history_us = TFS_DEFAULT_HISTORY_US,
    };
    int code = read_statement(&parser, out, error);
    *incomplete = parser.lexer.incomplete;
    tfs_schema_release(parser.schema);
    destroy_lists(&parser);
    tfs_arena_destroy(&parser.arena);
    return code;
}
