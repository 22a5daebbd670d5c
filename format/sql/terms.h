/* The small parts of statements: names, types, literals and options. */
#pragma once

#include "column/schema.h"
#include "format/sql/lexer.h"

/* Each of these reads one term, and fails with an EINVAL that points at the token. */

/* `what` is for the message: "a column name". The name lies in `arena`. */
int tfs_sql_read_name(struct tfs_lexer *lexer, const char *what, struct tfs_arena *arena,
                      const char **out, struct tfs_error *error);
/* A whole number from `least` to `most`. */
int tfs_sql_read_count(struct tfs_lexer *lexer, const char *what, uint32_t least, uint32_t most,
                       uint32_t *out, struct tfs_error *error);
int tfs_sql_read_type(struct tfs_lexer *lexer, struct tfs_type *out, struct tfs_error *error);
/* NULL, or a value that the type holds exactly. Its bytes lie in `arena`. */
int tfs_sql_read_literal(struct tfs_lexer *lexer, struct tfs_type type, struct tfs_arena *arena,
                         struct tfs_datum *out, struct tfs_error *error);
int tfs_sql_read_encoding(struct tfs_lexer *lexer, struct tfs_type type, enum tfs_encoding *out,
                          struct tfs_error *error);
int tfs_sql_read_compression(struct tfs_lexer *lexer, enum tfs_compression *out,
                             struct tfs_error *error);
/* "(name = value, ...)". Settings that it does not name keep their values. */
int tfs_sql_read_settings(struct tfs_lexer *lexer, struct tfs_table_settings *settings,
                          struct tfs_error *error);

bool tfs_sql_begins_type(struct tfs_token token);
bool tfs_sql_is_duration(struct tfs_token token, int64_t *duration_us);

const char *tfs_sql_encoding_name(enum tfs_encoding encoding);
const char *tfs_sql_compression_name(enum tfs_compression compression);
