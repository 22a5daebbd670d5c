#include "meta/index.h"

#include <stdlib.h>

enum {
    SHELF_IDS = 256
};

struct tfs_table_shelf {
    tfs_references references;
    uint64_t first_id;
    uint64_t revision; /* none of its tables has a later one */
    size_t count;
    const struct tfs_table *tables[SHELF_IDS];
};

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

static void release_shelf(struct tfs_table_shelf *shelf)
{
    if (!tfs_reference_drop(&shelf->references))
        return;
    for (size_t i = 0; i < SHELF_IDS; i++)
        tfs_table_release(shelf->tables[i]);
    free(shelf);
}

/* Makes the shelf for `id` one that is not shared, and gives its position. It may be left empty. */
static int own_shelf(struct tfs_table_index *index, uint64_t id, size_t *position,
                     struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&index->shelves, 1, error));
    struct tfs_table_shelf **shelves = index->shelves.items;
    size_t at = index->shelves.count;
    while (at > 0 && shelves[at - 1]->first_id > id)
        at--;
    struct tfs_table_shelf *old =
        at > 0 && id - shelves[at - 1]->first_id < SHELF_IDS ? shelves[--at] : NULL;
    *position = at;
    if (old != NULL && old->references == 1)
        return 0;
    struct tfs_table_shelf *shelf = malloc(sizeof *shelf);
    if (shelf == NULL)
        return tfs_no_memory(error);
    *shelf = (struct tfs_table_shelf){.references = 1, .first_id = id - id % SHELF_IDS};
    if (old != NULL) {
        shelf->revision = old->revision;
        shelf->count = old->count;
        for (size_t i = 0; i < SHELF_IDS; i++)
            shelf->tables[i] = old->tables[i] != NULL ? tfs_table_retain(old->tables[i]) : NULL;
        release_shelf(old);
    } else {
        memmove(shelves + at + 1, shelves + at, (index->shelves.count++ - at) * sizeof(void *));
    }
    shelves[at] = shelf;
    return 0;
}

static void shelve(struct tfs_table_index *index, size_t position, uint64_t id,
                   const struct tfs_table *table)
{
    struct tfs_table_shelf **at = &index->shelves.items[position];
    struct tfs_table_shelf *shelf = *at;
    const struct tfs_table *before = shelf->tables[id % SHELF_IDS];
    shelf->tables[id % SHELF_IDS] = table != NULL ? tfs_table_retain(table) : NULL;
    shelf->revision = TFS_MAX(shelf->revision, table != NULL ? table->revision : 0);
    shelf->count += (size_t)(table != NULL) - (before != NULL);
    tfs_table_release(before);
    if (shelf->count > 0)
        return;
    memmove(at, at + 1, (--index->shelves.count - position) * sizeof(void *));
    release_shelf(shelf);
}

static struct tfs_holding *find_holding(const struct tfs_table_index *index, uint64_t server_id)
{
    for (size_t i = 0; i < index->holdings.count; i++)
        if (index->holdings.items[i].server_id == server_id)
            return &index->holdings.items[i];
    return NULL;
}

struct tfs_holding tfs_table_index_holding(const struct tfs_table_index *index, uint64_t server_id)
{
    const struct tfs_holding *holding = find_holding(index, server_id);
    return holding != NULL ? *holding : (struct tfs_holding){.server_id = server_id};
}

/* Adds `step` to the holdings for each of the table's replicas. Once it has worked with 0, it
 * cannot fail. */
static int count_replicas(struct tfs_table_index *index, const struct tfs_table *table, int step,
                          struct tfs_error *error)
{
    for (size_t i = 0; table != NULL && i < table->tablet_count; i++) {
        const struct tfs_placement *placement = &table->placements[i];
        for (size_t j = 0; j < placement->count; j++) {
            struct tfs_holding none = {.server_id = placement->members[j].server_id};
            if (find_holding(index, none.server_id) == NULL)
                TFS_TRY(TFS_PUSH(&index->holdings, none, error));
            struct tfs_holding *holding = find_holding(index, none.server_id);
            holding->replicas += (size_t)step;
            holding->firsts += j == 0 ? (size_t)step : 0;
        }
    }
    return 0;
}

int tfs_table_index_set(struct tfs_table_index *index, uint64_t id, const struct tfs_table *table,
                        struct tfs_error *error)
{
    size_t position = 0;
    TFS_TRY(TFS_RESERVE(&index->by_name, 1, error));
    TFS_TRY(TFS_RESERVE(&index->by_id, 1, error));
    TFS_TRY(count_replicas(index, table, 0, error));
    TFS_TRY(own_shelf(index, id, &position, error));
    const struct tfs_table *before = tfs_table_index_get(index, id);
    count_replicas(index, table, 1, error);
    count_replicas(index, before, -1, error);
    replace(&index->by_name, by_name, before, table);
    replace(&index->by_id, by_id, before, table);
    shelve(index, position, id, table);
    return 0;
}

static int copy_list(tfs_table_list *to, const tfs_table_list *from, struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(to, from->count + 1, error));
    if (from->count > 0)
        memcpy(to->items, from->items, from->count * sizeof(void *));
    to->count = from->count;
    return 0;
}

int tfs_table_index_copy(struct tfs_table_index *to, const struct tfs_table_index *from,
                         struct tfs_error *error)
{
    TFS_TRY(TFS_RESERVE(&to->shelves, from->shelves.count + 1, error));
    for (size_t i = 0; i < from->shelves.count; i++) {
        tfs_reference_add(&from->shelves.items[i]->references);
        to->shelves.items[to->shelves.count++] = from->shelves.items[i];
    }
    for (size_t i = 0; i < from->holdings.count; i++)
        if (from->holdings.items[i].replicas > 0)
            TFS_TRY(TFS_PUSH(&to->holdings, from->holdings.items[i], error));
    TFS_TRY(copy_list(&to->by_name, &from->by_name, error));
    return copy_list(&to->by_id, &from->by_id, error);
}

void tfs_table_index_destroy(struct tfs_table_index *index)
{
    for (size_t i = 0; i < index->shelves.count; i++)
        release_shelf(index->shelves.items[i]);
    free(index->shelves.items);
    free(index->holdings.items);
    free(index->by_name.items);
    free(index->by_id.items);
}

static uint64_t first_id_at(const struct tfs_table_index *index, size_t position)
{
    return position < index->shelves.count ? index->shelves.items[position]->first_id : UINT64_MAX;
}

int tfs_table_index_compare(const struct tfs_table_index *before,
                            const struct tfs_table_index *after, tfs_table_change_visitor *visit,
                            void *context, struct tfs_error *error)
{
    static const struct tfs_table_shelf empty;
    for (size_t i = 0, j = 0; i < before->shelves.count || j < after->shelves.count;) {
        uint64_t old_id = first_id_at(before, i);
        uint64_t new_id = first_id_at(after, j);
        const struct tfs_table_shelf *was = old_id <= new_id ? before->shelves.items[i++] : &empty;
        const struct tfs_table_shelf *is = new_id <= old_id ? after->shelves.items[j++] : &empty;
        for (size_t k = 0; was != is && k < SHELF_IDS; k++)
            if (was->tables[k] != is->tables[k])
                TFS_TRY(visit(context, was->tables[k], is->tables[k], error));
    }
    return 0;
}

void tfs_table_index_visit(const struct tfs_table_index *index, uint64_t since, bool all,
                           void (*visit)(void *context, uint64_t id,
                                         const struct tfs_table *changed),
                           void *context)
{
    for (size_t i = 0; i < index->shelves.count; i++) {
        const struct tfs_table_shelf *shelf = index->shelves.items[i];
        bool recent = shelf->revision > since;
        for (size_t k = 0; (all || recent) && k < SHELF_IDS; k++) {
            const struct tfs_table *table = shelf->tables[k];
            bool changed = table != NULL && recent && table->revision > since;
            if (changed || (table != NULL && all))
                visit(context, shelf->first_id + k, changed ? table : NULL);
        }
    }
}
