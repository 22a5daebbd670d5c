/* FAMILY name VERSIONS 3 MIN_VERSIONS 1 TTL '30d' COMPRESSION zstd. */
#include "format/sql/definition.h"
#include "format/sql/terms.h"

#define MAX_VERSIONS ((uint32_t)INT32_MAX)

static int read_versions(struct tfs_lexer *lexer, struct tfs_family *family,
                         struct tfs_error *error)
{
    if (!tfs_lexer_accept(lexer, "ALL"))
        return tfs_sql_read_count(lexer, "VERSIONS", 1, MAX_VERSIONS, &family->keep.versions,
                                  error);
    family->keep.versions = MAX_VERSIONS;
    return 0;
}

static int read_min_versions(struct tfs_lexer *lexer, struct tfs_family *family,
                             struct tfs_error *error)
{
    return tfs_sql_read_count(lexer, "MIN_VERSIONS", 0, MAX_VERSIONS, &family->keep.min_versions,
                              error);
}

static int read_ttl(struct tfs_lexer *lexer, struct tfs_family *family, struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    family->keep.ttl_us = 0;
    if (tfs_token_is(token, "FOREVER") ||
        (tfs_sql_is_duration(token, &family->keep.ttl_us) && family->keep.ttl_us > 0))
        return 0;
    return tfs_lexer_fail(lexer, token, error,
                          "TTL must be a duration above 0, such as '30d' or '90s', or FOREVER");
}

static int read_compression(struct tfs_lexer *lexer, struct tfs_family *family,
                            struct tfs_error *error)
{
    return tfs_sql_read_compression(lexer, &family->compression, error);
}

static const struct {
    const char *word;
    int (*read)(struct tfs_lexer *, struct tfs_family *, struct tfs_error *);
} clauses[] = {
    {"VERSIONS", read_versions},
    {"MIN_VERSIONS", read_min_versions},
    {"TTL", read_ttl},
    {"COMPRESSION", read_compression},
};

int tfs_sql_read_family_clauses(struct tfs_lexer *lexer, struct tfs_family *family,
                                struct tfs_error *error)
{
    bool seen[TFS_COUNT(clauses)] = {0};
    while (lexer->token.kind == TFS_TOKEN_WORD) {
        struct tfs_token word = tfs_lexer_take(lexer);
        size_t i = 0;
        while (i < TFS_COUNT(clauses) && !tfs_token_is(word, clauses[i].word))
            i++;
        if (i == TFS_COUNT(clauses))
            return tfs_lexer_fail(lexer, word, error,
                                  "expected VERSIONS, MIN_VERSIONS, TTL or COMPRESSION");
        if (seen[i])
            return tfs_lexer_fail(lexer, word, error, "this clause is given twice");
        seen[i] = true;
        tfs_lexer_accept(lexer, "=");
        TFS_TRY(clauses[i].read(lexer, family, error));
    }
    return 0;
}

int tfs_sql_read_family(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_family *out,
                        struct tfs_error *error)
{
    *out = (struct tfs_family){.keep.versions = 1};
    TFS_TRY(tfs_sql_read_name(lexer, "a family name", arena, &out->name, error));
    return tfs_sql_read_family_clauses(lexer, out, error);
}
