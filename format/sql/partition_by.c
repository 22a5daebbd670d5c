#include "format/sql/partition_by.h"

#include "base/list.h"
#include "column/key.h"
#include "column/partition.h"
#include "format/sql/terms.h"

#include <stdlib.h>

struct parser {
    struct tfs_lexer *lexer;
    const struct tfs_schema *schema;
    struct tfs_arena arena;
    struct tfs_buffer values; /* of the bound that is being read */
    TFS_LIST(struct tfs_hash_level) levels;
    struct tfs_key_parts range_parts;
    TFS_LIST(struct tfs_partition_range) ranges;
};

static struct tfs_partitioning partitioning_so_far(const struct parser *parser)
{
    return (struct tfs_partitioning){parser->levels.count, parser->levels.items,
                                     parser->range_parts, parser->ranges.count,
                                     parser->ranges.items};
}

static int check_count(struct parser *parser, struct tfs_token token, struct tfs_error *error)
{
    struct tfs_partitioning partitioning = partitioning_so_far(parser);
    int code = tfs_partitioning_check_count(&partitioning, error);
    if (code != 0)
        tfs_lexer_blame(parser->lexer, token, error);
    return code;
}

static int read_part(struct parser *parser, uint32_t *out, struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    struct tfs_token token = lexer->token;
    const char *name;
    TFS_TRY(tfs_sql_read_name(lexer, "a column name", &parser->arena, &name, error));
    const struct tfs_column *column = tfs_schema_find(parser->schema, tfs_slice_of(name));
    if (tfs_schema_is_wide(parser->schema) && column != tfs_key_column(parser->schema, 0))
        return tfs_lexer_fail(lexer, token, error, "a wide table is partitioned by row alone");
    if (column == NULL)
        return tfs_lexer_fail(lexer, token, error, "the table has no such column");
    for (*out = 0; *out < parser->schema->key_count; (*out)++)
        if (tfs_key_column(parser->schema, *out) == column)
            return 0;
    return tfs_lexer_fail(lexer, token, error, "a partition column must be in the PRIMARY KEY");
}

/* "(a, b)" if they are `listed`, and otherwise the whole key, which of a wide table is the row. */
static int read_parts(struct parser *parser, bool listed, struct tfs_key_parts *out,
                      struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    size_t most = tfs_schema_is_wide(parser->schema) ? 1 : parser->schema->key_count;
    uint32_t *items = TFS_ARENA_NEW(&parser->arena, uint32_t, most + 1);
    if (items == NULL)
        return tfs_no_memory(error);
    *out = (struct tfs_key_parts){0, items};
    if (!listed) {
        for (; out->count < most; out->count++)
            items[out->count] = (uint32_t)out->count;
        return 0;
    }
    TFS_TRY(tfs_lexer_expect(lexer, "(", error));
    do {
        struct tfs_token token = lexer->token;
        TFS_TRY(read_part(parser, &items[out->count], error));
        for (size_t i = 0; i < out->count; i++)
            if (items[i] == items[out->count])
                return tfs_lexer_fail(lexer, token, error, "this column is named twice");
        out->count++;
    } while (tfs_lexer_accept(lexer, ","));
    return tfs_lexer_expect(lexer, ")", error);
}

static int read_level(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    struct tfs_hash_level level;
    TFS_TRY(read_parts(parser, tfs_token_is(lexer->token, "("), &level.parts, error));
    TFS_TRY(tfs_lexer_expect(lexer, "PARTITIONS", error));
    struct tfs_token number = lexer->token;
    TFS_TRY(tfs_sql_read_count(lexer, "the number of partitions", TFS_MIN_BUCKETS,
                               TFS_MAX_PARTITIONS, &level.buckets, error));
    TFS_TRY(TFS_PUSH(&parser->levels, level, error));
    return check_count(parser, number, error);
}

static int read_value(struct parser *parser, uint32_t part, struct tfs_error *error)
{
    struct tfs_token token = parser->lexer->token;
    struct tfs_type type = tfs_key_column(parser->schema, part)->type;
    struct tfs_datum datum;
    TFS_TRY(tfs_sql_read_literal(parser->lexer, type, &parser->arena, &datum, error));
    if (datum.state != TFS_SET)
        return tfs_lexer_fail(parser->lexer, token, error, "a bound cannot be NULL");
    tfs_key_put(&parser->values, type, datum.value);
    return tfs_buffer_check(&parser->values, error);
}

static int expect_in_tuple(struct parser *parser, const char *symbol, struct tfs_error *error)
{
    if (tfs_lexer_accept(parser->lexer, symbol))
        return 0;
    return tfs_lexer_fail(parser->lexer, parser->lexer->token, error,
                          "expected \"%s\": a bound has one value for each column of the RANGE",
                          symbol);
}

/* "1" or "(1, 'a')". */
static int read_values(struct parser *parser, struct tfs_slice *out, struct tfs_error *error)
{
    struct tfs_key_parts parts = parser->range_parts;
    bool is_tuple = parts.count > 1 || tfs_token_is(parser->lexer->token, "(");
    parser->values.size = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (is_tuple)
            TFS_TRY(expect_in_tuple(parser, i == 0 ? "(" : ",", error));
        TFS_TRY(read_value(parser, parts.items[i], error));
    }
    if (is_tuple)
        TFS_TRY(expect_in_tuple(parser, ")", error));
    *out = tfs_buffer_slice(&parser->values);
    return tfs_arena_keep(&parser->arena, out) ? 0 : tfs_no_memory(error);
}

static int refuse_range(struct parser *parser, struct tfs_error *error)
{
    return tfs_lexer_fail(parser->lexer, parser->lexer->token, error,
                          "expected a range: VALUES < y, x <= VALUES < y, x <= VALUES or "
                          "VALUE = x");
}

static int read_range(struct parser *parser, struct tfs_partition_range *out,
                      struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    *out = (struct tfs_partition_range){0};
    if (tfs_lexer_accept(lexer, "VALUE")) {
        if (!tfs_lexer_accept(lexer, "="))
            return refuse_range(parser, error);
        TFS_TRY(read_values(parser, &out->lower.values, error));
        out->upper = (struct tfs_range_bound){out->lower.values, .after = true};
        return 0;
    }
    if (!tfs_token_is(lexer->token, "VALUES")) {
        TFS_TRY(read_values(parser, &out->lower.values, error));
        if (!tfs_lexer_accept(lexer, "<"))
            return refuse_range(parser, error);
        out->lower.after = !tfs_lexer_accept(lexer, "=");
    }
    TFS_TRY(tfs_lexer_expect(lexer, "VALUES", error));
    if (tfs_token_is(lexer->token, ",") || tfs_token_is(lexer->token, ")") ||
        tfs_token_is(lexer->token, ";") || lexer->token.kind == TFS_TOKEN_END)
        return 0;
    if (!tfs_lexer_accept(lexer, "<"))
        return refuse_range(parser, error);
    out->upper.after = tfs_lexer_accept(lexer, "=");
    return read_values(parser, &out->upper.values, error);
}

/* No word is reserved, so "(partition)" lists a column and "(PARTITION VALUES" does not. */
static bool lists_columns(struct tfs_lexer ahead)
{
    return !tfs_lexer_accept(&ahead, "( PARTITION") || tfs_token_is(ahead.token, ",") ||
           tfs_token_is(ahead.token, ")") || ahead.token.kind == TFS_TOKEN_END;
}

static int read_ranges(struct parser *parser, struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    TFS_TRY(read_parts(parser, lists_columns(*lexer), &parser->range_parts, error));
    TFS_TRY(tfs_lexer_expect(lexer, "(", error));
    do {
        struct tfs_token word = lexer->token;
        struct tfs_partition_range range;
        TFS_TRY(tfs_lexer_expect(lexer, "PARTITION", error));
        TFS_TRY(read_range(parser, &range, error));
        TFS_TRY(TFS_PUSH(&parser->ranges, range, error));
        TFS_TRY(check_count(parser, word, error));
    } while (tfs_lexer_accept(lexer, ","));
    TFS_TRY(tfs_lexer_expect(lexer, ")", error));
    if (!tfs_token_is(lexer->token, ","))
        return 0;
    return tfs_lexer_fail(lexer, lexer->token, error, "there is one RANGE, and it comes last");
}

static int read_clause(struct parser *parser, struct tfs_token word, struct tfs_error *error)
{
    struct tfs_lexer *lexer = parser->lexer;
    TFS_TRY(tfs_lexer_expect(lexer, "BY", error));
    if (tfs_schema_has_row_key(parser->schema))
        return tfs_lexer_fail(lexer, word, error, "a partitioned table needs a PRIMARY KEY");
    do {
        if (tfs_lexer_accept(lexer, "RANGE"))
            return read_ranges(parser, error);
        if (!tfs_lexer_accept(lexer, "HASH"))
            return tfs_lexer_fail(lexer, lexer->token, error, "expected HASH or RANGE");
        TFS_TRY(read_level(parser, error));
    } while (tfs_lexer_accept(lexer, ","));
    return 0;
}

static int make_schema(struct parser *parser, struct tfs_token word, const struct tfs_schema **out,
                       struct tfs_error *error)
{
    struct tfs_schema draft = *parser->schema;
    draft.partitioning = partitioning_so_far(parser);
    int code = tfs_schema_assemble(&draft, out, error);
    if (code == EINVAL)
        tfs_lexer_blame(parser->lexer, word, error);
    return code;
}

int tfs_sql_read_partition_by(struct tfs_lexer *lexer, struct tfs_token word,
                              const struct tfs_schema *schema, const struct tfs_schema **out,
                              struct tfs_error *error)
{
    struct parser parser = {.lexer = lexer, .schema = schema};
    int code = read_clause(&parser, word, error);
    if (code == 0)
        code = make_schema(&parser, word, out, error);
    free(parser.levels.items);
    free(parser.ranges.items);
    tfs_buffer_destroy(&parser.values);
    tfs_arena_destroy(&parser.arena);
    return code;
}

int tfs_sql_read_range(struct tfs_lexer *lexer, const struct tfs_schema *schema,
                       struct tfs_arena *arena, struct tfs_partition_range *out,
                       struct tfs_error *error)
{
    struct parser parser = {lexer, schema, *arena, .range_parts = schema->partitioning.range_parts};
    int code = read_range(&parser, out, error);
    *arena = parser.arena;
    tfs_buffer_destroy(&parser.values);
    return code;
}
