#include "format/sql/terms.h"

#include "base/units.h"
#include "column/text.h"

/* What a bare `decimal` means, as in DuckDB. */
enum {
    DEFAULT_PRECISION = 18,
    DEFAULT_SCALE = 3
};

/* In each table, a value's first spelling is the one that is printed. */
struct spelling {
    const char *word;
    int value;
};

static const struct spelling type_words[] = {
    {"boolean", TFS_BOOLEAN},
    {"bool", TFS_BOOLEAN},
    {"tinyint", TFS_TINYINT},
    {"smallint", TFS_SMALLINT},
    {"int", TFS_INT},
    {"integer", TFS_INT},
    {"bigint", TFS_BIGINT},
    {"float", TFS_FLOAT},
    {"real", TFS_FLOAT},
    {"double", TFS_DOUBLE},
    {"decimal", TFS_DECIMAL},
    {"numeric", TFS_DECIMAL},
    {"date", TFS_DATE},
    {"timestamp", TFS_TIMESTAMP},
    {"timestamptz", TFS_TIMESTAMPTZ},
    {"text", TFS_TEXT},
    {"string", TFS_TEXT},
    {"varchar", TFS_TEXT},
    {"binary", TFS_BINARY},
    {"blob", TFS_BINARY},
    {NULL, 0},
};

/* The later ones are Kudu's. Two of those have no like here, and leave the choice to the writer. */
static const struct spelling encoding_words[] = {
    {"auto", TFS_ENCODING_AUTO},
    {"plain", TFS_ENCODING_PLAIN},
    {"dictionary", TFS_ENCODING_DICTIONARY},
    {"delta", TFS_ENCODING_DELTA},
    {"auto_encoding", TFS_ENCODING_AUTO},
    {"plain_encoding", TFS_ENCODING_PLAIN},
    {"dict_encoding", TFS_ENCODING_DICTIONARY},
    {"prefix_encoding", TFS_ENCODING_DELTA},
    {"bit_shuffle", TFS_ENCODING_AUTO},
    {"rle", TFS_ENCODING_AUTO},
    {NULL, 0},
};

static const struct spelling compression_words[] = {
    {"lz4", TFS_COMPRESSION_LZ4},
    {"zstd", TFS_COMPRESSION_ZSTD},
    {"none", TFS_COMPRESSION_NONE},
    {"no_compression", TFS_COMPRESSION_NONE},
    {"default_compression", TFS_COMPRESSION_DEFAULT},
    {NULL, 0},
};

static const struct spelling *find_word(const struct spelling *table, struct tfs_token token)
{
    while (table->word != NULL && !tfs_token_is(token, table->word))
        table++;
    return table->word == NULL ? NULL : table;
}

static const char *word_for(const struct spelling *table, int value)
{
    while (table->word != NULL && table->value != value)
        table++;
    return table->word;
}

const char *tfs_sql_encoding_name(enum tfs_encoding encoding)
{
    return word_for(encoding_words, (int)encoding);
}

const char *tfs_sql_compression_name(enum tfs_compression compression)
{
    return word_for(compression_words, (int)compression);
}

bool tfs_sql_begins_type(struct tfs_token token)
{
    return find_word(type_words, token) != NULL;
}

/* The value of an option may be written with quotes or without. */
static struct tfs_token unquoted(struct tfs_token token)
{
    if (token.kind == TFS_TOKEN_STRING || token.kind == TFS_TOKEN_QUOTED_NAME) {
        token.kind = TFS_TOKEN_WORD;
        token.text = (struct tfs_slice){token.text.data + 1, token.text.size - 2};
    }
    return token;
}

bool tfs_sql_is_duration(struct tfs_token token, int64_t *duration_us)
{
    return tfs_duration_parse(unquoted(token).text, duration_us);
}

int tfs_sql_read_name(struct tfs_lexer *lexer, const char *what, struct tfs_arena *arena,
                      const char **out, struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    if (token.kind != TFS_TOKEN_WORD && token.kind != TFS_TOKEN_QUOTED_NAME)
        return tfs_lexer_fail(lexer, token, error, "expected %s", what);
    if (memchr(token.text.data, '\0', token.text.size) != NULL)
        return tfs_lexer_fail(lexer, token, error, "a name cannot hold a zero byte");
    *out = tfs_token_value(token, arena).data;
    return *out == NULL ? tfs_no_memory(error) : 0;
}

int tfs_sql_read_count(struct tfs_lexer *lexer, const char *what, uint32_t least, uint32_t most,
                       uint32_t *out, struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    struct tfs_slice digits = unquoted(token).text;
    uint64_t value = 0;
    size_t used = 0;
    for (; used < digits.size && value <= most; used++) {
        if (digits.data[used] < '0' || digits.data[used] > '9')
            break;
        value = value * 10 + (uint64_t)(digits.data[used] - '0');
    }
    if (used == 0 || used < digits.size || value < least || value > most)
        return tfs_lexer_fail(lexer, token, error, "%s must be from %u to %u", what, least, most);
    *out = (uint32_t)value;
    return 0;
}

static int read_digits(struct tfs_lexer *lexer, struct tfs_type *type, struct tfs_error *error)
{
    uint32_t precision = DEFAULT_PRECISION, scale = DEFAULT_SCALE;
    if (tfs_lexer_accept(lexer, "(")) {
        scale = 0;
        TFS_TRY(tfs_sql_read_count(lexer, "the precision of a decimal", 1, TFS_MAX_DECIMAL_DIGITS,
                                   &precision, error));
        if (tfs_lexer_accept(lexer, ","))
            TFS_TRY(tfs_sql_read_count(lexer, "the scale of this decimal", 0, precision, &scale,
                                       error));
        TFS_TRY(tfs_lexer_expect(lexer, ")", error));
    }
    type->precision = (uint8_t)precision;
    type->scale = (uint8_t)scale;
    return 0;
}

static int read_zone(struct tfs_lexer *lexer, struct tfs_type *type, struct tfs_error *error)
{
    if (tfs_lexer_accept(lexer, "WITH"))
        type->kind = TFS_TIMESTAMPTZ;
    else if (!tfs_lexer_accept(lexer, "WITHOUT"))
        return 0;
    return tfs_lexer_expect(lexer, "TIME ZONE", error);
}

int tfs_sql_read_type(struct tfs_lexer *lexer, struct tfs_type *out, struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    const struct spelling *found = find_word(type_words, token);
    if (found == NULL)
        return tfs_lexer_fail(lexer, token, error,
                              "expected a type: boolean, tinyint, smallint, int, bigint, float, "
                              "double, decimal(p,s), date, timestamp, timestamptz, text, "
                              "varchar(n) or binary");
    *out = (struct tfs_type){.kind = (uint8_t)found->value};
    if (out->kind == TFS_DECIMAL)
        return read_digits(lexer, out, error);
    if (out->kind == TFS_TIMESTAMP)
        return read_zone(lexer, out, error);
    if (out->kind == TFS_DOUBLE)
        tfs_lexer_accept(lexer, "PRECISION");
    if (!tfs_token_is(token, "varchar") || !tfs_lexer_accept(lexer, "("))
        return 0;
    TFS_TRY(tfs_sql_read_count(lexer, "the length of a varchar", 1, TFS_MAX_VALUE_BYTES,
                               &out->max_characters, error));
    return tfs_lexer_expect(lexer, ")", error);
}

/* Takes the token that holds a literal's text, and what may stand before it: a sign or a type. */
static int take_literal(struct tfs_lexer *lexer, struct tfs_token *token, bool *negative,
                        struct tfs_error *error)
{
    bool has_type = tfs_sql_begins_type(lexer->token);
    struct tfs_type named;
    if (has_type)
        TFS_TRY(tfs_sql_read_type(lexer, &named, error));
    *negative = !has_type && tfs_lexer_accept(lexer, "-");
    bool has_sign = *negative || (!has_type && tfs_lexer_accept(lexer, "+"));
    *token = tfs_lexer_take(lexer);
    bool is_truth = tfs_token_is(*token, "true") || tfs_token_is(*token, "false");
    if ((token->kind == TFS_TOKEN_NUMBER && !has_type) ||
        (token->kind == TFS_TOKEN_STRING && !has_sign) || (is_truth && !has_type && !has_sign))
        return 0;
    return tfs_lexer_fail(lexer, *token, error,
                          "expected a constant: a number, 'text', true, false or NULL");
}

int tfs_sql_read_literal(struct tfs_lexer *lexer, struct tfs_type type, struct tfs_arena *arena,
                         struct tfs_datum *out, struct tfs_error *error)
{
    *out = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
    if (tfs_lexer_accept(lexer, "NULL"))
        return 0;
    struct tfs_token token;
    bool negative;
    TFS_TRY(take_literal(lexer, &token, &negative, error));
    struct tfs_slice text = tfs_token_value(token, arena);
    char *with_sign = tfs_arena_bytes(arena, text.size + 1);
    if (text.data == NULL || with_sign == NULL)
        return tfs_no_memory(error);
    with_sign[0] = '-';
    memcpy(with_sign + negative, text.data, text.size);
    text = (struct tfs_slice){with_sign, text.size + negative};
    out->state = TFS_SET;
    int code = tfs_value_parse(type, text, arena, &out->value, error);
    if (code != 0 && code != ENOMEM)
        tfs_lexer_blame(lexer, token, error);
    return code;
}

static bool can_take(struct tfs_type type, enum tfs_encoding encoding)
{
    if (encoding == TFS_ENCODING_AUTO || encoding == TFS_ENCODING_PLAIN)
        return true;
    enum tfs_storage storage = tfs_type_storage(type);
    bool has_deltas = storage == TFS_STORE_INTEGER || storage == TFS_STORE_BYTES;
    return type.kind != TFS_BOOLEAN && (encoding == TFS_ENCODING_DICTIONARY || has_deltas);
}

int tfs_sql_read_encoding(struct tfs_lexer *lexer, struct tfs_type type, enum tfs_encoding *out,
                          struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    const struct spelling *found = find_word(encoding_words, unquoted(token));
    if (found == NULL)
        return tfs_lexer_fail(lexer, token, error,
                              "expected an encoding: auto, plain, dictionary or delta");
    *out = found->value;
    if (can_take(type, *out))
        return 0;
    return tfs_lexer_fail(lexer, token, error, "a %s column cannot take the %s encoding",
                          tfs_type_name(type).text, tfs_sql_encoding_name(*out));
}

int tfs_sql_read_compression(struct tfs_lexer *lexer, enum tfs_compression *out,
                             struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    const struct spelling *found = find_word(compression_words, unquoted(token));
    if (found == NULL)
        return tfs_lexer_fail(lexer, token, error, "expected a compression: lz4, zstd or none");
    *out = found->value;
    return 0;
}

static int read_replicas(struct tfs_lexer *lexer, struct tfs_table_settings *settings,
                         struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    struct tfs_slice text = unquoted(token).text;
    if (text.size != 1 || (text.data[0] != '1' && text.data[0] != '3' && text.data[0] != '5'))
        return tfs_lexer_fail(lexer, token, error, "replicas must be 1, 3 or 5");
    settings->replicas = (uint32_t)(text.data[0] - '0');
    return 0;
}

static int read_history(struct tfs_lexer *lexer, struct tfs_table_settings *settings,
                        struct tfs_error *error)
{
    struct tfs_token token = tfs_lexer_take(lexer);
    if (tfs_sql_is_duration(token, &settings->history_us))
        return 0;
    return tfs_lexer_fail(lexer, token, error,
                          "history must be a duration, such as '7d', '12h' or '0s'");
}

static int read_table_compression(struct tfs_lexer *lexer, struct tfs_table_settings *settings,
                                  struct tfs_error *error)
{
    return tfs_sql_read_compression(lexer, &settings->compression, error);
}

static const struct {
    const char *name;
    int (*read)(struct tfs_lexer *, struct tfs_table_settings *, struct tfs_error *);
} setting_kinds[] = {
    {"replicas", read_replicas},
    {"history", read_history},
    {"compression", read_table_compression},
};

int tfs_sql_read_settings(struct tfs_lexer *lexer, struct tfs_table_settings *settings,
                          struct tfs_error *error)
{
    bool seen[TFS_COUNT(setting_kinds)] = {0};
    TFS_TRY(tfs_lexer_expect(lexer, "(", error));
    do {
        struct tfs_token token = tfs_lexer_take(lexer);
        size_t kind = 0;
        while (kind < TFS_COUNT(seen) && !tfs_token_is(unquoted(token), setting_kinds[kind].name))
            kind++;
        if (kind == TFS_COUNT(seen))
            return tfs_lexer_fail(lexer, token, error,
                                  "expected a setting: replicas, history or compression");
        if (seen[kind])
            return tfs_lexer_fail(lexer, token, error, "this setting is given twice");
        seen[kind] = true;
        TFS_TRY(tfs_lexer_expect(lexer, "=", error));
        TFS_TRY(setting_kinds[kind].read(lexer, settings, error));
    } while (tfs_lexer_accept(lexer, ","));
    return tfs_lexer_expect(lexer, ")", error);
}
