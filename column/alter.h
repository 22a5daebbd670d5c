/* The changes that ALTER TABLE makes to a schema. Each replaces the reference `*schema` with one to
 * a changed copy, or fails with EINVAL, saying why, and leaves it. */
#pragma once

#include "column/schema.h"

/* Comes first: the copy has the next version, and the original as its past. */
int tfs_alter_begin(const struct tfs_schema **schema, struct tfs_error *error);

/* The column's default is what it will show in the rows that exist. */
int tfs_alter_add_column(const struct tfs_schema **schema, struct tfs_column column,
                         struct tfs_error *error);
int tfs_alter_drop_column(const struct tfs_schema **schema, uint32_t id, struct tfs_error *error);
/* Takes the name, type, default and NOT NULL of `column`, which is a changed copy of one of the
 * schema's. If the type differs, the default is still of the old one. */
int tfs_alter_column(const struct tfs_schema **schema, struct tfs_column column,
                     struct tfs_error *error);

int tfs_alter_settings(const struct tfs_schema **schema, struct tfs_table_settings settings,
                       struct tfs_error *error);

int tfs_alter_add_range(const struct tfs_schema **schema, struct tfs_partition_range range,
                        struct tfs_error *error);
int tfs_alter_drop_range(const struct tfs_schema **schema, struct tfs_partition_range range,
                         struct tfs_error *error);

/* For a schema with `_row`. The copy has no past, as its rows must be written anew. With `only_key`
 * it has no other columns. `key` has ids. */
int tfs_alter_add_key(const struct tfs_schema **schema, const uint32_t *key, size_t key_count,
                      bool only_key, struct tfs_error *error);
