/* Which of a table's tablets has a key, and how that changes as they split. A tablet is named here
 * by its index in the table. */
#pragma once

#include "column/scan.h"
#include "meta/table.h"

#define TFS_NO_TABLET SIZE_MAX

/* TFS_NO_TABLET if the key is outside every range. */
size_t tfs_table_tablet_of(const struct tfs_table *table, struct tfs_slice key);
/* TFS_NO_TABLET if it has none with that id. */
size_t tfs_table_find_tablet(const struct tfs_table *table, uint64_t tablet_id);
/* True also for the heir of a split that it has yet to hear of. */
bool tfs_table_has_tablet(const struct tfs_table *table, uint64_t tablet_id);
/* The tablet's keys, within its partition. */
struct tfs_key_range tfs_table_range(const struct tfs_table *table, size_t index);

/* How many of `table`'s tablets, from `*first`, now have the keys of one of `older`'s. */
size_t tfs_table_heirs(const struct tfs_table *table, const struct tfs_table *older, size_t index,
                       size_t *first);

/* A copy in which the tablet has split: `heir_id` has its keys from `key` on. */
int tfs_table_split(const struct tfs_table *table, size_t index, struct tfs_slice key,
                    uint64_t heir_id, const struct tfs_placement *placement,
                    const struct tfs_table **out, struct tfs_error *error);

/* `table`, with its schema and its partitions, but with the splits that only `newer` knows of. If
 * there are none, it gives another reference to `table`. */
int tfs_table_refine(const struct tfs_table *table, const struct tfs_table *newer,
                     const struct tfs_table **out, struct tfs_error *error);

/* The table after an ALTER to `schema`: without the tablets of dropped ranges, and with one whose
 * id is 0 for each new partition, which take `placements` in turn. */
int tfs_table_altered(const struct tfs_table *table, const struct tfs_schema *schema,
                      const struct tfs_placement *placements, const struct tfs_table **out,
                      struct tfs_error *error);

/* The table with the columns of another of its schemas, and its own tablets. */
int tfs_table_with_columns(const struct tfs_table *table, const struct tfs_schema *other,
                           const struct tfs_table **out, struct tfs_error *error);
/* The same, with those that it had at a version. */
int tfs_table_at(const struct tfs_table *table, uint64_t version, const struct tfs_table **out,
                 struct tfs_error *error);
