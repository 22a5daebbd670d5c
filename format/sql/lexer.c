#include "format/sql/lexer.h"

#include <strings.h>

enum {
    SHOWN_BYTES = 40
};

static const char byte_order_mark[] = "\xef\xbb\xbf";
/* Statements that were copied from a web page have these. */
static const char no_break_space[] = "\xc2\xa0";

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' ||
           (byte & 0x80) != 0;
}

static size_t left(const struct tfs_lexer *lexer)
{
    return (size_t)(lexer->end - lexer->next);
}

static bool looking_at(const struct tfs_lexer *lexer, const char *text)
{
    return left(lexer) >= strlen(text) && memcmp(lexer->next, text, strlen(text)) == 0;
}

static void skip(struct tfs_lexer *lexer, size_t size)
{
    for (; size > 0; size--) {
        char byte = *lexer->next++;
        lexer->line += byte == '\n' || (byte == '\r' && !looking_at(lexer, "\n"));
    }
}

/* Skips one space or comment. An unclosed comment is left to become a token. */
static bool skip_blank(struct tfs_lexer *lexer)
{
    size_t size = 0;
    if (left(lexer) > 0 && is_one_of(*lexer->next, " \t\n\r\f\v")) {
        size = 1;
    } else if (looking_at(lexer, no_break_space)) {
        size = strlen(no_break_space);
    } else if (looking_at(lexer, "--")) {
        while (size < left(lexer) && !is_one_of(lexer->next[size], "\r\n"))
            size++;
    } else if (looking_at(lexer, "/*")) {
        const char *close = memmem(lexer->next + 2, left(lexer) - 2, "*/", 2);
        size = close == NULL ? 0 : (size_t)(close + 2 - lexer->next);
    }
    skip(lexer, size);
    return size > 0;
}

/* A doubled quote stands for itself. */
static bool skip_quoted(struct tfs_lexer *lexer)
{
    const char quote[] = {*lexer->next, '\0'};
    while (looking_at(lexer, quote)) {
        const char *close = memchr(lexer->next + 1, quote[0], left(lexer) - 1);
        skip(lexer, close == NULL ? left(lexer) : (size_t)(close + 1 - lexer->next));
        if (close == NULL)
            return false;
    }
    return true;
}

static bool at_word_byte(const struct tfs_lexer *lexer)
{
    return left(lexer) > 0 && (is_letter(*lexer->next) || is_digit(*lexer->next)) &&
           !looking_at(lexer, no_break_space);
}

/* It takes stray letters too, so that "12x" is refused whole. */
static void skip_number(struct tfs_lexer *lexer)
{
    do
        lexer->next++;
    while (at_word_byte(lexer) || looking_at(lexer, ".") ||
           (left(lexer) > 0 && is_one_of(*lexer->next, "+-") && is_one_of(lexer->next[-1], "eE")));
}

static enum tfs_token_kind skip_token(struct tfs_lexer *lexer)
{
    if (left(lexer) == 0)
        return TFS_TOKEN_END;
    char first = *lexer->next;
    if (is_one_of(first, "'\"`")) {
        enum tfs_token_kind kind = first == '\'' ? TFS_TOKEN_STRING : TFS_TOKEN_QUOTED_NAME;
        return skip_quoted(lexer) ? kind : TFS_TOKEN_UNCLOSED;
    }
    if (looking_at(lexer, "/*")) {
        skip(lexer, left(lexer));
        return TFS_TOKEN_UNCLOSED;
    }
    if (is_digit(first) || (first == '.' && left(lexer) > 1 && is_digit(lexer->next[1]))) {
        skip_number(lexer);
        return TFS_TOKEN_NUMBER;
    }
    lexer->next++;
    if (!is_letter(first))
        return TFS_TOKEN_SYMBOL;
    while (at_word_byte(lexer))
        lexer->next++;
    return TFS_TOKEN_WORD;
}

struct tfs_token tfs_lexer_take(struct tfs_lexer *lexer)
{
    struct tfs_token taken = lexer->token;
    while (skip_blank(lexer))
        continue;
    struct tfs_token *token = &lexer->token;
    token->text.data = lexer->next;
    token->line = lexer->line;
    token->kind = skip_token(lexer);
    token->text.size = (size_t)(lexer->next - token->text.data);
    if (token->kind == TFS_TOKEN_END && taken.line > 0)
        token->line = taken.line;
    return taken;
}

struct tfs_lexer tfs_lexer_of(struct tfs_slice text)
{
    const char *start = text.size == 0 ? "" : text.data;
    struct tfs_lexer lexer = {.next = start, .end = start + text.size, .line = 1};
    if (looking_at(&lexer, byte_order_mark))
        lexer.next += strlen(byte_order_mark);
    tfs_lexer_take(&lexer);
    return lexer;
}

static bool matches(struct tfs_token token, const char *text, size_t size)
{
    return (token.kind == TFS_TOKEN_WORD || token.kind == TFS_TOKEN_SYMBOL) &&
           token.text.size == size && strncasecmp(token.text.data, text, size) == 0;
}

bool tfs_token_is(struct tfs_token token, const char *text)
{
    return matches(token, text, strlen(text));
}

/* Moves past as much of the phrase as is there, and returns the rest of it. */
static const char *follow(struct tfs_lexer *lexer, const char *phrase)
{
    while (*phrase != '\0') {
        size_t size = strcspn(phrase, " ");
        if (!matches(lexer->token, phrase, size))
            break;
        tfs_lexer_take(lexer);
        phrase += size + (phrase[size] == ' ');
    }
    return phrase;
}

bool tfs_lexer_accept(struct tfs_lexer *lexer, const char *phrase)
{
    struct tfs_lexer ahead = *lexer;
    if (*follow(&ahead, phrase) != '\0')
        return false;
    *lexer = ahead;
    return true;
}

int tfs_lexer_expect(struct tfs_lexer *lexer, const char *phrase, struct tfs_error *error)
{
    const char *rest = follow(lexer, phrase);
    return *rest == '\0' ? 0 : tfs_lexer_fail(lexer, lexer->token, error, "expected \"%s\"", rest);
}

struct tfs_slice tfs_token_value(struct tfs_token token, struct tfs_arena *arena)
{
    char *copy = tfs_arena_string(arena, token.text);
    if (copy == NULL || (token.kind != TFS_TOKEN_STRING && token.kind != TFS_TOKEN_QUOTED_NAME))
        return (struct tfs_slice){copy, token.text.size};
    const char *quoted = token.text.data;
    size_t size = 0;
    for (size_t i = 1; i + 1 < token.text.size; i += quoted[i] == quoted[0] ? 2 : 1)
        copy[size++] = quoted[i];
    copy[size] = '\0';
    return (struct tfs_slice){copy, size};
}

void tfs_lexer_blame(struct tfs_lexer *lexer, struct tfs_token token, struct tfs_error *error)
{
    /* A token at the very end may be the start of a longer one, or of a comment. */
    bool is_whole = token.kind == TFS_TOKEN_SYMBOL && !is_one_of(token.text.data[0], "-/.");
    lexer->incomplete = token.text.data + token.text.size == lexer->end && !is_whole;
    if (token.kind == TFS_TOKEN_END) {
        tfs_error_prefix(error, "line %zu, at the end of the statement", token.line);
        return;
    }
    if (token.kind == TFS_TOKEN_UNCLOSED)
        tfs_error_set(error, EINVAL, "this %s is never closed",
                      token.text.data[0] == '/' ? "comment" : "quote");
    size_t size = TFS_MIN(token.text.size, (size_t)SHOWN_BYTES);
    while (size > 0 && size < token.text.size && (token.text.data[size] & 0xc0) == 0x80)
        size--;
    const char *quote = is_one_of(token.text.data[0], "'\"`") ? "" : "\"";
    tfs_error_prefix(error, "line %zu, at %s%.*s%s%s", token.line, quote, (int)size,
                     token.text.data, size < token.text.size ? "..." : "", quote);
}
