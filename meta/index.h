/* Tables by name and by id. For one thread at a time. */
#pragma once

#include "base/list.h"
#include "meta/table.h"

typedef TFS_LIST(const struct tfs_table *) tfs_table_list;

/* How many tablets have a server among their members, and how many have it first. */
struct tfs_holding {
    uint64_t server_id;
    size_t replicas, firsts;
};

/* All zero is empty. The tables are owned by shelves of neighbouring ids, which copies share until
 * they change one. So to copy an index, or compare it with a copy, touches few tables. */
struct tfs_table_index {
    tfs_table_list by_name;
    tfs_table_list by_id;
    /* Private. */
    TFS_LIST(struct tfs_table_shelf *) shelves; /* ascending, and none is empty */
    TFS_LIST(struct tfs_holding) holdings;
};

/* These give no reference; NULL if there is no such table. */
const struct tfs_table *tfs_table_index_find(const struct tfs_table_index *index, const char *name);
const struct tfs_table *tfs_table_index_get(const struct tfs_table_index *index, uint64_t id);

struct tfs_holding tfs_table_index_holding(const struct tfs_table_index *index, uint64_t server_id);

/* Puts `table`, which may be NULL, in place of any that has `id`. A failure changes nothing. */
int tfs_table_index_set(struct tfs_table_index *index, uint64_t id, const struct tfs_table *table,
                        struct tfs_error *error);
/* `to` is empty, and its owner destroys it after a failure too. */
int tfs_table_index_copy(struct tfs_table_index *to, const struct tfs_table_index *from,
                         struct tfs_error *error);
void tfs_table_index_destroy(struct tfs_table_index *index);

/* Either table may be NULL. */
typedef int tfs_table_change_visitor(void *context, const struct tfs_table *before,
                                     const struct tfs_table *after, struct tfs_error *error);

/* Visits each table that is not the very same in both, by id. */
int tfs_table_index_compare(const struct tfs_table_index *before,
                            const struct tfs_table_index *after, tfs_table_change_visitor *visit,
                            void *context, struct tfs_error *error);
/* Visits, by id, the id of each table, and the table too if its revision is above `since`. Without
 * `all` it leaves out the other tables. */
void tfs_table_index_visit(const struct tfs_table_index *index, uint64_t since, bool all,
                           void (*visit)(void *context, uint64_t id,
                                         const struct tfs_table *changed),
                           void *context);
