#include "meta/index.h"

#include <stdlib.h>

typedef int order(const struct tfs_table *a, const struct tfs_table *b);

static int by_name(const struct tfs_table *a, const struct tfs_table *b)
{
    return strcmp(a->name, b->name);
}

static int by_id(const struct tfs_table *a, const struct tfs_table *b)
{
    return TFS_ORDER(a->id, b->id);
}

static size_t lower_bound(const tfs_table_list *list, order *compare, const struct tfs_table *key)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(list->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct tfs_table *find(const tfs_table_list *list, order *compare,
                                    const struct tfs_table *key)
{
    size_t at = lower_bound(list, compare, key);
    return at < list->count && compare(list->items[at], key) == 0 ? list->items[at] : NULL;
}

const struct tfs_table *tfs_table_index_find(const struct tfs_table_index *index, const char *name)
{
    return find(&index->by_name, by_name, &(struct tfs_table){.name = name});
}

const struct tfs_table *tfs_table_index_get(const struct tfs_table_index *index, uint64_t id)
{
    return find(&index->by_id, by_id, &(struct tfs_table){.id = id});
}

static void replace(tfs_table_list *list, order *compare, const struct tfs_table *before,
                    const struct tfs_table *after)
{
    if (before != NULL) {
        size_t at = lower_bound(list, compare, before);
        memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof(void *));
    }
    if (after != NULL) {
        size_t at = lower_bound(list, compare, after);
        memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof(void *));
        list->items[at] = after;
    }
}

int tfs_table_index_set(struct tfs_table_index *index, uint64_t id, const struct tfs_table *table,
                        struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&index->by_name, 1, error));
    TFS_TRY(TFS_RESERVE(&index->by_id, 1, error));
    const struct tfs_table *before = tfs_table_index_get(index, id);
    replace(&index->by_name, by_name, before, table);
    replace(&index->by_id, by_id, before, table);
    if (table != NULL)
        tfs_table_retain(table);
    tfs_table_release(before);
    return 0;
}

int tfs_table_index_copy(struct tfs_table_index *to, const struct tfs_table_index *from,
                         struct tfs_error *error)
{
    size_t count = from->by_id.count;
    TFS_TRY(TFS_RESERVE(&to->by_name, count + 1, error));
    TFS_TRY(TFS_RESERVE(&to->by_id, count + 1, error));
    for (size_t i = 0; i < count; i++) {
        to->by_name.items[i] = from->by_name.items[i];
        to->by_id.items[i] = tfs_table_retain(from->by_id.items[i]);
    }
    to->by_name.count = to->by_id.count = count;
    return 0;
}

void tfs_table_index_destroy(struct tfs_table_index *index)
{
    for (size_t i = 0; i < index->by_id.count; i++)
        tfs_table_release(index->by_id.items[i]);
    free(index->by_name.items);
    free(index->by_id.items);
}
