/* The PARTITION BY clause. */
#pragma once

#include "column/schema.h"
#include "format/sql/lexer.h"

/* Reads what follows `word`, which is PARTITION, and makes a copy of `schema` that is partitioned
 * so. EINVAL points at a token. */
int tfs_sql_read_partition_by(struct tfs_lexer *lexer, struct tfs_token word,
                              const struct tfs_schema *schema, const struct tfs_schema **out,
                              struct tfs_error *error);

/* Reads a range of a schema that has a RANGE, as it stands after PARTITION, into `arena`. */
int tfs_sql_read_range(struct tfs_lexer *lexer, const struct tfs_schema *schema,
                       struct tfs_arena *arena, struct tfs_partition_range *out,
                       struct tfs_error *error);
