/* Schemas as SQL. */
#pragma once

#include "column/schema.h"

#define TFS_MAX_STATEMENT_BYTES TFS_MIB

/* Reads one CREATE TABLE. EINVAL names the line, the word and the cause; EFBIG is for a statement
 * that is too long. `incomplete` is set if it failed only because the text ended too soon. */
int tfs_sql_parse(struct tfs_slice text, const struct tfs_schema **out, bool *incomplete,
                  struct tfs_error *error);

/* True if the text begins as an ALTER TABLE does. */
bool tfs_sql_is_alter(struct tfs_slice text);

/* Reads one or more ALTER TABLEs, and gives the schema that they make of `schema`, with the next
 * version. Whether the rows allow it is not its concern. It fails as tfs_sql_parse does. */
int tfs_sql_parse_alter(struct tfs_slice text, const struct tfs_schema *schema,
                        const struct tfs_schema **out, bool *incomplete, struct tfs_error *error);

/* Appends a CREATE TABLE that makes the same table again. */
void tfs_sql_print(struct tfs_buffer *out, const char *table_name, const struct tfs_schema *schema);

/* Appends the range, as it stands after PARTITION, that has only the values of this key. */
void tfs_sql_print_range_of(struct tfs_buffer *out, const struct tfs_schema *schema,
                            struct tfs_slice key);

/* Appends a name, in quotes if it needs them. */
void tfs_sql_print_name(struct tfs_buffer *out, const char *name);

/* True if the text begins as a lone PRIMARY KEY (…) does, which leaves the types to be inferred. */
bool tfs_sql_is_key_clause(struct tfs_slice text);

struct tfs_key_names {
    const char **items;
    size_t count;
};

/* Reads such a clause into `arena`. It fails as tfs_sql_parse does. */
int tfs_sql_parse_key(struct tfs_slice text, struct tfs_arena *arena, struct tfs_key_names *out,
                      bool *incomplete, struct tfs_error *error);
