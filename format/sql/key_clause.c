/* PRIMARY KEY (…) as a statement of its own. */
#include "column/names.h"
#include "format/sql/sql.h"
#include "format/sql/terms.h"

bool tfs_sql_is_key_clause(struct tfs_slice text)
{
    return text.size <= TFS_MAX_STATEMENT_BYTES &&
           tfs_token_is(tfs_lexer_of(text).token, "PRIMARY");
}

static int read_names(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_key_names *out,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_lexer_expect(lexer, "PRIMARY KEY (", error));
    do {
        struct tfs_token token = lexer->token;
        if (out->count == TFS_MAX_COLUMNS)
            return tfs_lexer_fail(lexer, token, error, "a key has at most %d columns",
                                  TFS_MAX_COLUMNS);
        TFS_TRY(tfs_sql_read_name(lexer, "a column name", arena, &out->items[out->count], error));
        if (tfs_name_check(out->items[out->count++], error) != 0) {
            tfs_lexer_blame(lexer, token, error);
            return EINVAL;
        }
    } while (tfs_lexer_accept(lexer, ","));
    TFS_TRY(tfs_lexer_expect(lexer, ")", error));
    tfs_lexer_accept(lexer, ";");
    if (lexer->token.kind != TFS_TOKEN_END)
        return tfs_lexer_fail(
            lexer, lexer->token, error,
            "nothing may follow a lone PRIMARY KEY; for more, write a CREATE TABLE");
    return 0;
}

static int check_distinct(const struct tfs_key_names *key, struct tfs_arena *arena,
                          struct tfs_error *error)
{
    const struct tfs_name *names;
    struct tfs_column *columns = TFS_ARENA_NEW(arena, struct tfs_column, key->count);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < key->count; i++)
        columns[i].name = key->items[i];
    TFS_TRY(tfs_names_index(columns, key->count, arena, &names, error));
    return tfs_names_check_distinct(names, key->count, error);
}

int tfs_sql_parse_key(struct tfs_slice text, struct tfs_arena *arena, struct tfs_key_names *out,
                      bool *incomplete, struct tfs_error *error)
{
    struct tfs_lexer lexer = tfs_lexer_of(text);
    *out = (struct tfs_key_names){TFS_ARENA_NEW(arena, const char *, TFS_MAX_COLUMNS), 0};
    int code = out->items == NULL ? tfs_no_memory(error) : read_names(&lexer, arena, out, error);
    *incomplete = lexer.incomplete;
    return code != 0 ? code : check_distinct(out, arena, error);
}
