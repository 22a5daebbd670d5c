/* Tables by name and by id. For one thread at a time. */
#pragma once

#include "base/list.h"
#include "meta/table.h"

typedef TFS_LIST(const struct tfs_table *) tfs_table_list;

/* All zero is empty. It holds one reference to each table. */
struct tfs_table_index {
    tfs_table_list by_name;
    tfs_table_list by_id;
};

/* These give no reference; NULL if there is no such table. */
const struct tfs_table *tfs_table_index_find(const struct tfs_table_index *index, const char *name);
const struct tfs_table *tfs_table_index_get(const struct tfs_table_index *index, uint64_t id);

/* Puts `table`, which may be NULL, in place of any that has `id`. A failure changes nothing. */
int tfs_table_index_set(struct tfs_table_index *index, uint64_t id, const struct tfs_table *table,
                        struct tfs_error *error);
/* `to` is empty, and its owner destroys it after a failure too. */
int tfs_table_index_copy(struct tfs_table_index *to, const struct tfs_table_index *from,
                         struct tfs_error *error);
void tfs_table_index_destroy(struct tfs_table_index *index);
