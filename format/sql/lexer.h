/* Cuts SQL into tokens, and words the errors that point at one. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum tfs_token_kind {
    TFS_TOKEN_END,
    TFS_TOKEN_WORD,
    TFS_TOKEN_QUOTED_NAME, /* in double quotes or backticks */
    TFS_TOKEN_STRING,
    TFS_TOKEN_NUMBER,   /* with no sign */
    TFS_TOKEN_SYMBOL,   /* any other single byte */
    TFS_TOKEN_UNCLOSED, /* a quote or comment that runs to the end */
};

struct tfs_token {
    enum tfs_token_kind kind;
    struct tfs_slice text; /* as written, with any quotes */
    size_t line;
};

/* A copy can look ahead. */
struct tfs_lexer {
    struct tfs_token token; /* the next one to be used */
    const char *next;
    const char *end;
    size_t line;
    bool incomplete; /* more text might have cured the last failure */
};

struct tfs_lexer tfs_lexer_of(struct tfs_slice text);

/* Returns the current token, and moves past it. */
struct tfs_token tfs_lexer_take(struct tfs_lexer *lexer);

/* True if the token is this word, in any letter case, or this symbol. */
bool tfs_token_is(struct tfs_token token, const char *text);

/* Moves past a phrase of words and symbols, such as "NOT NULL", only if all of it is there. */
bool tfs_lexer_accept(struct tfs_lexer *lexer, const char *phrase);

/* The same, but EINVAL names the first token that differs. */
int tfs_lexer_expect(struct tfs_lexer *lexer, const char *phrase, struct tfs_error *error);

/* A copy that ends in NUL, without quotes. Its data is NULL when out of memory. */
struct tfs_slice tfs_token_value(struct tfs_token token, struct tfs_arena *arena);

/* Puts the token and its line before the message of a recorded failure. */
void tfs_lexer_blame(struct tfs_lexer *lexer, struct tfs_token token, struct tfs_error *error);

/* Records an EINVAL at a token, and evaluates to it. */
#define tfs_lexer_fail(lexer, token, error, ...) \
    (tfs_error_set(error, EINVAL, __VA_ARGS__), tfs_lexer_blame(lexer, token, error), EINVAL)
