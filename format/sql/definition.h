/* What CREATE TABLE and ALTER TABLE share. */
#pragma once

#include "column/schema.h"
#include "format/sql/lexer.h"

/* EFBIG if the statement is too long. */
int tfs_sql_check_size(struct tfs_slice text, struct tfs_error *error);

/* Reads a column's name, type and clauses into `arena`. PRIMARY KEY sets `in_key`. */
int tfs_sql_read_column(struct tfs_lexer *lexer, struct tfs_arena *arena, struct tfs_column *out,
                        struct tfs_error *error);
