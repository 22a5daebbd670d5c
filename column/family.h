/* The families of a wide table's schema. */
#pragma once

#include "column/schema.h"

/* Makes version 1 of an unpartitioned wide schema. Of each family it reads the name, `keep` and the
 * compression. It may then be partitioned by key part 0, the row. */
int tfs_schema_create_wide(const struct tfs_family *families, size_t count,
                           struct tfs_table_settings settings, const struct tfs_schema **out,
                           struct tfs_error *error);

/* By its exact name, or by id. NULL if there is none. */
const struct tfs_family *tfs_schema_family(const struct tfs_schema *schema, struct tfs_slice name);
const struct tfs_family *tfs_schema_family_by_id(const struct tfs_schema *schema, uint32_t id);

/* True if some family has a TTL. What a read gives then depends on its time as well as its version.
 */
bool tfs_schema_expires(const struct tfs_schema *schema);

/* A reference to the schema with which a family's rowsets are written: it has that compression. */
int tfs_schema_for_family(const struct tfs_schema *schema, struct tfs_slice name,
                          const struct tfs_schema **out, struct tfs_error *error);

/* These are steps of an ALTER, as in column/alter.h. They go by the family's name. */
int tfs_alter_add_family(const struct tfs_schema **schema, struct tfs_family family,
                         struct tfs_error *error);
int tfs_alter_drop_family(const struct tfs_schema **schema, const char *name,
                          struct tfs_error *error);
/* Takes `keep` and the compression. */
int tfs_alter_family(const struct tfs_schema **schema, struct tfs_family family,
                     struct tfs_error *error);

/* The rest is for column/ alone. */

/* Replaces the families that a schema borrows from its draft with sorted copies. */
int tfs_families_keep(struct tfs_schema *schema, struct tfs_error *error);
bool tfs_families_equivalent(const struct tfs_schema *a, const struct tfs_schema *b);
void tfs_families_encode(struct tfs_buffer *out, const struct tfs_schema *schema);
/* Into the draft's arena. */
int tfs_families_decode(struct tfs_cursor *cursor, struct tfs_schema *draft,
                        struct tfs_error *error);
