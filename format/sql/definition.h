/* What CREATE TABLE and ALTER TABLE share. */
#pragma once

#include "column/schema.h"
#include "format/sql/lexer.h"

/* EFBIG if the statement is too long. */
int tfs_sql_check_size(struct tfs_slice text, struct tfs_error *error);

/* Reads a column's name, type and clauses into `arena`. PRIMARY KEY sets `in_key`. */
int tfs_sql_read_column(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_column *out,
                        struct tfs_error *error);

/* Reads what follows the word FAMILY. The name lies in `arena`. */
int tfs_sql_read_family(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_family *out,
                        struct tfs_error *error);
/* Reads what follows its name. What the clauses do not name keeps its value. */
int tfs_sql_read_family_clauses(struct tfs_lexer *lexer, struct tfs_family *family,
                                struct tfs_error *error);
