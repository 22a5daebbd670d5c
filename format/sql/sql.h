/* Schemas as SQL. */
#pragma once

#include "column/schema.h"

#define TFS_MAX_STATEMENT_BYTES TFS_MIB

/* Reads one CREATE TABLE. EINVAL names the line, the word and the cause; EFBIG is for a statement
 * that is too long. `incomplete` is set if it failed only because the text ended too soon. */
int tfs_sql_parse(struct tfs_slice text, const struct tfs_schema **out, bool *incomplete,
                  struct tfs_error *error);

/* Appends a CREATE TABLE that makes the same table again. */
void tfs_sql_print(struct tfs_buffer *out, const char *table_name, const struct tfs_schema *schema);
