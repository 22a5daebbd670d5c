#include "engine/bulk/resolve.h"

#include "base/order.h"
#include "column/wide.h"
#include "engine/bulk/stretch.h"
#include "engine/delta/file.h"
#include "engine/rowset/breadth.h"

#include <stdlib.h>

enum {
    /* Each holds a rowset in memory while it makes one, and may leave a small one at its end. */
    MAX_STRETCHES = 4,
    MIN_STRETCH_PAGES = 2
};

struct outcome {
    struct tfs_resolution resolution;
    struct tfs_error error;
};

struct resolver {
    struct tfs_resolving terms;
    bool *adoptable; /* for each group */
    struct tfs_arena arena;
    TFS_LIST(struct tfs_slice) page_keys; /* the first of each page that is not adopted */
    bool long_rows;
    size_t stretch_count;
    struct outcome outcomes[MAX_STRETCHES];
};

struct neighbours {
    const struct tfs_probe *probe;
    struct tfs_slice key; /* of the family in question */
    bool any;
};

static int note_neighbour(void *context, size_t position, struct tfs_error *error)
{
    (void)error;
    struct neighbours *neighbours = context;
    const struct tfs_rowset *rowset = neighbours->probe->layout->rowsets.items[position];
    neighbours->any |=
        rowset != neighbours->probe->ignored && rowset->retired == TFS_LATEST &&
        tfs_keys_share_store(neighbours->probe->layout->schema, rowset->min_key, neighbours->key);
    return 0;
}

static int search_page(struct tfs_probe *probe, struct tfs_index *index, size_t page, bool *found,
                       struct tfs_error *error)
{
    /* Keys are decoded only where something else reaches, which in a plain load is nowhere. */
    struct neighbours neighbours = {.probe = probe, .key = index->rowset->min_key};
    bool last = page + 1 == index->page_count;
    struct tfs_slice upper = last ? index->rowset->max_key : index->first_keys[page + 1];
    TFS_TRY(tfs_layout_overlapping(probe->layout, index->first_keys[page], upper, note_neighbour,
                                   &neighbours, error));
    if (!neighbours.any)
        return 0;
    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(index, page, &keys, error));
    size_t rows = tfs_index_first_row(index, page + 1) - tfs_index_first_row(index, page);
    for (size_t row = 0; row < rows && !*found; row++) {
        struct tfs_location location;
        TFS_TRY(tfs_probe_find(probe, keys[row], &location, error));
        *found = tfs_location_live(&location);
    }
    return 0;
}

/* Sets `found` if another rowset of the layout has one of this one's keys. */
static int find_shared_key(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                           bool *found, struct tfs_error *error)
{
    struct tfs_probe probe = {.layout = layout, .ignored = rowset};
    struct tfs_index index;
    int code = tfs_index_open(layout->runtime->cache, layout->schema, rowset, &index, error);
    for (size_t page = 0; code == 0 && !*found && page < index.page_count; page++)
        code = search_page(&probe, &index, page, found, error);
    tfs_index_close(&index);
    tfs_probe_close(&probe);
    return code;
}

static int check_group(void *context, size_t i, struct tfs_error *error)
{
    struct resolver *resolver = context;
    const struct tfs_staged_group *group = &resolver->terms.staged->groups.items[i];
    struct tfs_key_range range = resolver->terms.layout->range;
    bool shared = group->operation == TFS_MIXED ||
                  !tfs_key_range_has(range, group->rowset->min_key) ||
                  !tfs_key_range_has(range, group->rowset->max_key) ||
                  group->rowset->schema_version != resolver->terms.layout->schema->version;
    /* A delete of a row or a cell reaches keys other than its own. */
    shared |=
        tfs_schema_is_wide(resolver->terms.layout->schema) && !resolver->terms.rules.only_puts;
    if (!shared && !resolver->terms.rules.replace)
        TFS_TRY(find_shared_key(resolver->terms.layout, group->rowset, &shared, error));
    if (!shared)
        TFS_TRY(find_shared_key(resolver->terms.staged->keys, group->rowset, &shared, error));
    resolver->adoptable[i] = !shared;
    return 0;
}

static int list_pages(struct resolver *resolver, const struct tfs_rowset *rowset,
                      struct tfs_error *error)
{
    const struct tfs_layout *keys = resolver->terms.staged->keys;
    struct tfs_index index;
    int code = tfs_index_open(keys->runtime->cache, keys->schema, rowset, &index, error);
    for (size_t page = 0; code == 0 && page < index.page_count; page++) {
        struct tfs_slice key = index.first_keys[page];
        if (tfs_schema_is_wide(keys->schema))
            key = tfs_wide_key_row(key);
        code = tfs_arena_keep(&resolver->arena, &key) ? TFS_PUSH(&resolver->page_keys, key, error)
                                                      : tfs_no_memory(error);
    }
    tfs_index_close(&index);
    return code;
}

static int note_long_rows(struct resolver *resolver, const struct tfs_staged_group *group,
                          struct tfs_error *error)
{
    const struct tfs_layout *keys = resolver->terms.staged->keys;
    struct tfs_column lines[TFS_LINE_COLUMNS];
    tfs_line_columns(lines);
    bool mixed = group->operation == TFS_MIXED;
    uint64_t bytes = 0;
    TFS_TRY(tfs_rowset_add_page_bytes(
        keys->runtime->cache, group->rowset, mixed ? lines : keys->schema->columns,
        mixed ? TFS_LINE_COLUMNS : keys->schema->column_count, &bytes, error));
    resolver->long_rows |= bytes > TFS_LONG_ROW_BYTES;
    return 0;
}

/* One for each thread, with as many pages as the others. */
static int plan_stretches(struct resolver *resolver, struct tfs_error *error)
{
    const struct tfs_staged *staged = resolver->terms.staged;
    for (size_t i = 0; i < staged->groups.count; i++) {
        if (resolver->adoptable[i])
            continue;
        TFS_TRY(list_pages(resolver, staged->groups.items[i].rowset, error));
        TFS_TRY(note_long_rows(resolver, &staged->groups.items[i], error));
    }
    size_t pages = resolver->page_keys.count;
    if (pages == 0)
        return 0;
    qsort(resolver->page_keys.items, pages, sizeof *resolver->page_keys.items, tfs_compare_slices);
    size_t most = TFS_MIN(tfs_tasks_width(staged->keys->runtime->tasks), (size_t)MAX_STRETCHES);
    resolver->stretch_count = TFS_MAX(TFS_MIN(pages / MIN_STRETCH_PAGES, most), 1);
    return 0;
}

/* Empty, for no bound, before the first stretch and after the last. */
static struct tfs_slice border(const struct resolver *resolver, size_t stretch)
{
    size_t count = resolver->stretch_count;
    return stretch == 0 || stretch == count
               ? (struct tfs_slice){0}
               : resolver->page_keys.items[resolver->page_keys.count * stretch / count];
}

/* A failure stops no other stretch: the verdict is that of the lowest key, on every replica. */
static int resolve_stretch(void *context, size_t i, struct tfs_error *error)
{
    struct resolver *resolver = context;
    struct outcome *outcome = &resolver->outcomes[i];
    struct tfs_key_range range = {border(resolver, i), border(resolver, i + 1)};
    /* A split has given the other keys to other tablets. */
    range = tfs_key_range_within(range, resolver->terms.layout->range);
    (void)error;
    outcome->error.code = tfs_resolve_stretch(&resolver->terms, resolver->adoptable, range,
                                              &outcome->resolution, &outcome->error);
    return 0;
}

/* Each thread beyond the first needs room in the budget for the rowset that it makes. */
static int resolve_stretches(struct resolver *resolver, struct tfs_error *error)
{
    struct tfs_runtime *runtime = resolver->terms.site->runtime;
    size_t helpers = 0;
    struct tfs_turn turn = tfs_long_rows_turn(runtime, resolver->long_rows);
    while (!resolver->long_rows && helpers + 1 < resolver->stretch_count &&
           tfs_budget_try(&runtime->work, TFS_ROWSET_BYTES))
        helpers++;
    int code = tfs_tasks_for_each(runtime->tasks, resolver->stretch_count, helpers + 1,
                                  resolve_stretch, resolver, error);
    tfs_budget_release(&runtime->work, helpers * TFS_ROWSET_BYTES);
    tfs_turn_end(&turn);
    return code;
}

/* A rowset that reaches over a border gets the redo files of both sides. */
static int gather_amended(const struct tfs_layout *layout, struct tfs_rowset *copy,
                          tfs_rowsets *amended, struct tfs_error *error)
{
    for (size_t i = 0; i < amended->count; i++) {
        if (amended->items[i]->id != copy->id)
            continue;
        const tfs_parts *redo = &copy->parts[TFS_PART_REDO];
        size_t old = tfs_layout_find(layout, copy->id)->parts[TFS_PART_REDO].count;
        return tfs_parts_copy(&amended->items[i]->parts[TFS_PART_REDO], redo, old,
                              redo->count - old, error);
    }
    return tfs_rowsets_take(amended, tfs_rowset_retain(copy), error);
}

static int gather(const struct tfs_layout *layout, const struct outcome *outcome,
                  struct tfs_resolution *whole, struct tfs_error *error)
{
    const struct tfs_resolution *part = &outcome->resolution;
    if (outcome->error.code != 0) {
        *error = outcome->error;
        return tfs_error_code(error);
    }
    whole->added_rows += part->added_rows;
    whole->timed |= part->timed;
    whole->skipped += part->skipped;
    for (size_t i = 0; i < part->fresh.count; i++)
        TFS_TRY(tfs_rowsets_take(&whole->fresh, tfs_rowset_retain(part->fresh.items[i]), error));
    for (size_t i = 0; i < part->amended.count; i++)
        TFS_TRY(gather_amended(layout, part->amended.items[i], &whole->amended, error));
    return 0;
}

static int run(struct resolver *resolver, struct tfs_resolution *resolution,
               struct tfs_error *error)
{
    const struct tfs_staged *staged = resolver->terms.staged;
    struct tfs_tasks *tasks = resolver->terms.site->runtime->tasks;
    resolver->adoptable = TFS_ARENA_NEW(&resolver->arena, bool, staged->groups.count + 1);
    if (resolver->adoptable == NULL)
        return tfs_no_memory(error);
    TFS_TRY(
        tfs_tasks_for_each(tasks, staged->groups.count, SIZE_MAX, check_group, resolver, error));
    TFS_TRY(plan_stretches(resolver, error));
    TFS_TRY(resolve_stretches(resolver, error));
    for (size_t i = 0; i < resolver->stretch_count; i++)
        TFS_TRY(gather(resolver->terms.layout, &resolver->outcomes[i], resolution, error));
    for (size_t i = 0; i < staged->groups.count; i++) {
        struct tfs_rowset *copy = NULL;
        if (!resolver->adoptable[i])
            continue;
        TFS_TRY(tfs_rowset_copy(staged->groups.items[i].rowset, &copy, error));
        resolution->added_rows += copy->rows;
        TFS_TRY(tfs_rowsets_take(&resolution->fresh, copy, error));
    }
    return 0;
}

int tfs_resolve(struct tfs_site *site, const struct tfs_layout *layout,
                const struct tfs_staged *staged, struct tfs_edit_rules rules,
                struct tfs_resolution *resolution, struct tfs_error *error)
{
    struct resolver resolver = {.terms = {site, layout, staged, rules}};
    int code = run(&resolver, resolution, error);
    for (size_t i = 0; i < resolver.stretch_count; i++)
        tfs_resolution_destroy(&resolver.outcomes[i].resolution);
    free(resolver.page_keys.items);
    tfs_arena_destroy(&resolver.arena);
    return code;
}

int tfs_resolution_publish(const struct tfs_resolution *resolution, uint64_t version,
                           struct tfs_layout *layout, struct tfs_error *error)
{
    for (size_t i = 0; i < resolution->fresh.count; i++)
        resolution->fresh.items[i]->born = version;
    for (size_t i = 0; i < resolution->amended.count; i++) {
        const tfs_parts *redo = &resolution->amended.items[i]->parts[TFS_PART_REDO];
        for (size_t file = 0; file < redo->count; file++) {
            struct tfs_delta_summary *deltas = &redo->items[file].deltas;
            if (deltas->max_version == TFS_VERSION_OF_FILE)
                deltas->min_version = deltas->max_version = version;
        }
    }
    TFS_TRY(tfs_layout_put(layout, &resolution->fresh, error));
    return tfs_layout_put(layout, &resolution->amended, error);
}

void tfs_resolution_destroy(struct tfs_resolution *resolution)
{
    tfs_rowsets_destroy(&resolution->fresh);
    tfs_rowsets_destroy(&resolution->amended);
    resolution->added_rows = 0;
    resolution->skipped = 0;
}
