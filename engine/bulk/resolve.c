#include "engine/bulk/resolve.h"

#include "engine/bulk/lines.h"
#include "engine/rowset/builder.h"

#include <stdlib.h>

struct amendment {
    const struct tfs_rowset *rowset;
    struct tfs_delta_writer redo;
};

struct resolver {
    struct tfs_site *site;
    const struct tfs_layout *layout;
    const struct tfs_staged *staged;
    struct tfs_edit_rules rules;
    struct tfs_resolution *resolution;
    bool *adoptable; /* for each group */
    struct tfs_lines lines;
    struct tfs_edit edit;
    struct tfs_builder builder;
    TFS_LIST(struct amendment) amendments; /* of the rowsets that the keys have not yet passed */
    struct tfs_buffer key;
};

struct neighbours {
    const struct tfs_probe *probe;
    bool any;
};

static int note_neighbour(void *context, size_t position, struct tfs_error *error)
{
    (void)error;
    struct neighbours *neighbours = context;
    const struct tfs_rowset *rowset = neighbours->probe->layout->rowsets.items[position];
    neighbours->any |= rowset != neighbours->probe->ignored && rowset->retired == TFS_LATEST;
    return 0;
}

static int search_page(struct tfs_probe *probe, struct tfs_index *index, size_t page, bool *found,
                       struct tfs_error *error)
{
    /* Keys are decoded only where something else reaches, which in a plain load is nowhere. */
    struct neighbours neighbours = {.probe = probe};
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
    const struct tfs_staged_group *group = &resolver->staged->groups.items[i];
    struct tfs_key_range range = resolver->layout->range;
    bool shared = group->operation == TFS_MIXED ||
                  !tfs_key_range_has(range, group->rowset->min_key) ||
                  !tfs_key_range_has(range, group->rowset->max_key) ||
                  group->rowset->schema_version != resolver->layout->schema->version;
    if (!shared && !resolver->rules.replace)
        TFS_TRY(find_shared_key(resolver->layout, group->rowset, &shared, error));
    if (!shared)
        TFS_TRY(find_shared_key(resolver->staged->keys, group->rowset, &shared, error));
    resolver->adoptable[i] = !shared;
    return 0;
}

/* With an empty key, all of them. */
static int end_passed_amendments(struct resolver *resolver, struct tfs_slice key,
                                 struct tfs_error *error)
{
    for (size_t i = resolver->amendments.count; i-- > 0;) {
        struct amendment *amendment = &resolver->amendments.items[i];
        if (key.size > 0 && tfs_slice_compare(amendment->rowset->max_key, key) >= 0)
            continue;
        TFS_TRY(tfs_delta_writer_amend(&amendment->redo, amendment->rowset,
                                       &resolver->resolution->amended, error));
        tfs_delta_writer_close(&amendment->redo);
        *amendment = resolver->amendments.items[--resolver->amendments.count];
    }
    return 0;
}

static int amend(struct resolver *resolver, const struct tfs_rowset *rowset,
                 const struct tfs_change *change, struct tfs_error *error)
{
    for (size_t i = 0; i < resolver->amendments.count; i++) {
        if (resolver->amendments.items[i].rowset == rowset)
            return tfs_delta_write(&resolver->amendments.items[i].redo, change, error);
    }
    TFS_TRY(end_passed_amendments(resolver, tfs_buffer_slice(&resolver->key), error));
    struct amendment amendment = {
        .rowset = rowset,
        .redo = {.site = resolver->site,
                 .rowset_id = rowset->id,
                 .kind = TFS_PART_REDO,
                 .compression = tfs_delta_compression(resolver->layout->schema)},
    };
    TFS_TRY(TFS_PUSH(&resolver->amendments, amendment, error));
    return tfs_delta_write(&resolver->amendments.items[resolver->amendments.count - 1].redo, change,
                           error);
}

/* Applies the lines of one key, and leaves `line` at the first of the next. */
static int resolve_key(struct resolver *resolver, const struct tfs_line **line,
                       struct tfs_error *error)
{
    resolver->key.size = 0;
    tfs_buffer_put(&resolver->key, (*line)->key.data, (*line)->key.size);
    TFS_TRY(tfs_buffer_check(&resolver->key, error));
    struct tfs_slice key = tfs_buffer_slice(&resolver->key);
    struct tfs_edit *edit = &resolver->edit;
    TFS_TRY(tfs_edit_begin(edit, key, error));
    while (*line != NULL && tfs_slice_equal((*line)->key, key)) {
        TFS_TRY(tfs_edit_apply(edit, (*line)->operation, (*line)->cells, error));
        TFS_TRY(tfs_lines_next(&resolver->lines, line, error));
    }

    struct tfs_change change = {.row = edit->before.row, .version = TFS_VERSION_OF_FILE};
    TFS_TRY(tfs_edit_end(edit, &change.kind, &change.cells, error));
    if (change.kind == TFS_CHANGE_INSERT)
        return tfs_builder_add_cells(&resolver->builder, key, change.cells, error);
    /* A leader that has been deposed checks under locks that no longer keep others out. */
    if (change.kind != 0 && edit->before.rowset == NULL)
        return tfs_fail(error, EREMOTE, "the batch's keys changed while it was checked");
    resolver->resolution->added_rows -= change.kind == TFS_CHANGE_DELETE;
    return change.kind == 0 ? 0 : amend(resolver, edit->before.rowset, &change, error);
}

static int resolve_lines(struct resolver *resolver, struct tfs_error *error)
{
    const struct tfs_layout *layout = resolver->layout;
    tfs_lines_open(resolver->staged, resolver->adoptable, layout->range, &resolver->lines);
    TFS_TRY(tfs_edit_open(layout, resolver->rules, &resolver->edit, error));
    TFS_TRY(tfs_builder_open(resolver->site, layout->schema, 0, &resolver->builder, error));
    const struct tfs_line *line;
    TFS_TRY(tfs_lines_next(&resolver->lines, &line, error));
    while (line != NULL)
        TFS_TRY(resolve_key(resolver, &line, error));
    resolver->resolution->skipped = resolver->edit.skipped;
    TFS_TRY(end_passed_amendments(resolver, (struct tfs_slice){0}, error));
    return tfs_builder_finish(&resolver->builder, &resolver->resolution->fresh, error);
}

static int run(struct resolver *resolver, struct tfs_error *error)
{
    const struct tfs_staged *staged = resolver->staged;
    struct tfs_resolution *resolution = resolver->resolution;
    resolver->adoptable = calloc(staged->groups.count + 1, sizeof *resolver->adoptable);
    if (resolver->adoptable == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_tasks_for_each(resolver->site->runtime->tasks, staged->groups.count, SIZE_MAX,
                               check_group, resolver, error));
    TFS_TRY(resolve_lines(resolver, error));
    for (size_t i = 0; i < staged->groups.count; i++) {
        struct tfs_rowset *copy = NULL;
        if (!resolver->adoptable[i])
            continue;
        TFS_TRY(tfs_rowset_copy(staged->groups.items[i].rowset, &copy, error));
        TFS_TRY(tfs_rowsets_take(&resolution->fresh, copy, error));
    }
    for (size_t i = 0; i < resolution->fresh.count; i++)
        resolution->added_rows += resolution->fresh.items[i]->rows;
    return 0;
}

int tfs_resolve(struct tfs_site *site, const struct tfs_layout *layout,
                const struct tfs_staged *staged, struct tfs_edit_rules rules,
                struct tfs_resolution *resolution, struct tfs_error *error)
{
    struct resolver resolver = {
        .site = site, .layout = layout, .staged = staged, .rules = rules, .resolution = resolution};
    int code = run(&resolver, error);
    for (size_t i = 0; i < resolver.amendments.count; i++)
        tfs_delta_writer_close(&resolver.amendments.items[i].redo);
    free(resolver.amendments.items);
    tfs_builder_close(&resolver.builder);
    tfs_edit_close(&resolver.edit);
    tfs_lines_close(&resolver.lines);
    tfs_buffer_destroy(&resolver.key);
    free(resolver.adoptable);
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
