/* Making tables, and their stored form. */
#pragma once

#include "meta/table.h"

/* EINVAL, saying why, unless a table may have this name. */
int tfs_table_name_check(struct tfs_slice name, struct tfs_error *error);

/* A new table with a copy of the public fields of `model`, whose `key_clause`, `tablet_ids` and
 * `placements` may be NULL for none, or zeros. With NULL `spans`, each partition has one tablet. */
int tfs_table_make(const struct tfs_table *model, const struct tfs_table **out,
                   struct tfs_error *error);

/*     id  name:slice  key_clause:slice  user  group  mode  created_us:signed  revision
 *     first_version  bar_count  tablet_count  (partition  lower:slice  epoch  heir_id)...
 *     (tablet_id  placement)...  has_schema:u8  [schema]
 *
 * Numbers are varints. */
void tfs_table_encode(struct tfs_buffer *out, const struct tfs_table *table);
int tfs_table_decode(struct tfs_cursor *cursor, const struct tfs_table **out,
                     struct tfs_error *error);
