#include "engine/store/layout.h"

#include "column/past.h"

#include "engine/delta/deltamem.h"

#include <assert.h>
#include <stdlib.h>

int tfs_layout_create(struct tfs_runtime *runtime, const struct tfs_schema *schema,
                      struct tfs_layout **out, struct tfs_error *error)
{
    struct tfs_layout *layout = calloc(1, sizeof *layout);
    if (layout == NULL)
        return tfs_no_memory(error);
    layout->runtime = runtime;
    layout->schema = tfs_schema_retain(schema);
    layout->references = 1;
    *out = layout;
    return 0;
}

int tfs_layout_copy(const struct tfs_layout *layout, struct tfs_layout **out,
                    struct tfs_error *error)
{
    struct tfs_layout *copy = NULL;
    TFS_TRY(tfs_layout_create(layout->runtime, layout->schema, &copy, error));
    for (size_t i = 0; i < TFS_GENERATIONS; i++) {
        copy->rows[i] = tfs_memstore_retain(layout->rows[i]);
        copy->deltas[i] = tfs_memstore_retain(layout->deltas[i]);
    }
    int code = tfs_layout_bound(copy, layout->range, error);
    for (size_t i = 0; code == 0 && i < layout->rowsets.count; i++)
        code = tfs_rowsets_take(&copy->rowsets, tfs_rowset_retain(layout->rowsets.items[i]), error);
    if (code == 0)
        *out = copy;
    else
        tfs_layout_release(copy);
    return code;
}

struct tfs_layout *tfs_layout_retain(struct tfs_layout *layout)
{
    tfs_reference_add(&layout->references);
    return layout;
}

void tfs_layout_release(struct tfs_layout *layout)
{
    if (layout == NULL || !tfs_reference_drop(&layout->references))
        return;
    for (size_t i = 0; i < TFS_GENERATIONS; i++) {
        tfs_memstore_release(layout->rows[i]);
        tfs_memstore_release(layout->deltas[i]);
    }
    tfs_rowsets_destroy(&layout->rowsets);
    tfs_schema_release(layout->schema);
    tfs_buffer_destroy(&layout->range_keys);
    free(layout->tree_max);
    free(layout);
}

int tfs_layout_schema_for(const struct tfs_layout *layout, uint32_t schema_version,
                          const struct tfs_schema **out, struct tfs_error *error)
{
    if (schema_version > layout->schema->version)
        return tfs_fail(error, EREMOTE, "this replica has yet to learn of an ALTER");
    schema_version = schema_version != 0 ? schema_version : layout->schema->version;
    return tfs_schema_for_store(layout->schema, schema_version, schema_version, out, error);
}

int tfs_layout_bound(struct tfs_layout *layout, struct tfs_key_range range, struct tfs_error *error)
{
    struct tfs_buffer *keys = &layout->range_keys;
    assert(keys->size == 0);
    if (range.lower.size + range.upper.size == 0)
        return 0;
    tfs_buffer_put(keys, range.lower.data, range.lower.size);
    tfs_buffer_put(keys, range.upper.data, range.upper.size);
    TFS_TRY(tfs_buffer_check(keys, error));
    layout->range = (struct tfs_key_range){{keys->data, range.lower.size},
                                           {keys->data + range.lower.size, range.upper.size}};
    return 0;
}

int tfs_layout_rotate(struct tfs_layout *layout, struct tfs_error *error)
{
    assert(layout->rows[TFS_FROZEN] == NULL && layout->deltas[TFS_FROZEN] == NULL);
    layout->rows[TFS_FROZEN] = layout->rows[TFS_ACTIVE];
    layout->deltas[TFS_FROZEN] = layout->deltas[TFS_ACTIVE];
    layout->rows[TFS_ACTIVE] = layout->deltas[TFS_ACTIVE] = NULL;
    TFS_TRY(tfs_memstore_create(layout->runtime, &layout->rows[TFS_ACTIVE], error));
    return tfs_memstore_create(layout->runtime, &layout->deltas[TFS_ACTIVE], error);
}

void tfs_layout_drop_frozen(struct tfs_layout *layout)
{
    tfs_memstore_release(layout->rows[TFS_FROZEN]);
    tfs_memstore_release(layout->deltas[TFS_FROZEN]);
    layout->rows[TFS_FROZEN] = layout->deltas[TFS_FROZEN] = NULL;
}

static struct tfs_rowset **find_slot(const struct tfs_layout *layout, uint64_t rowset_id)
{
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        if (layout->rowsets.items[i]->id == rowset_id)
            return &layout->rowsets.items[i];
    }
    return NULL;
}

struct tfs_rowset *tfs_layout_find(const struct tfs_layout *layout, uint64_t rowset_id)
{
    struct tfs_rowset **slot = find_slot(layout, rowset_id);
    return slot == NULL ? NULL : *slot;
}

void tfs_layout_remove(struct tfs_layout *layout, uint64_t rowset_id)
{
    struct tfs_rowset **slot = find_slot(layout, rowset_id);
    assert(slot != NULL);
    tfs_rowset_release(*slot);
    *slot = layout->rowsets.items[--layout->rowsets.count];
}

int tfs_layout_put(struct tfs_layout *layout, const tfs_rowsets *rowsets, struct tfs_error *error)
{
    for (size_t i = 0; i < rowsets->count; i++) {
        struct tfs_rowset *rowset = rowsets->items[i];
        const struct tfs_rowset *present = tfs_layout_find(layout, rowset->id);
        if (present != NULL) {
            rowset->retired = present->retired;
            tfs_layout_remove(layout, rowset->id);
        }
        TFS_TRY(tfs_rowsets_take(&layout->rowsets, tfs_rowset_retain(rowset), error));
    }
    return 0;
}

int tfs_layout_retire(struct tfs_layout *layout, const struct tfs_family_choice *families,
                      uint64_t version, struct tfs_error *error)
{
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        struct tfs_rowset **slot = &layout->rowsets.items[i];
        struct tfs_rowset *live = *slot;
        if (live->retired != TFS_LATEST || !tfs_family_chosen(families, live->min_key))
            continue;
        TFS_TRY(tfs_rowset_copy(live, slot, error));
        (*slot)->retired = version;
        tfs_rowset_release(live);
    }
    return 0;
}

bool tfs_layout_has_deltamem(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                             uint32_t start, uint32_t end, uint64_t changed_after)
{
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_deltamem_cursor cursor;
        uint32_t row;
        tfs_deltamem_start(&cursor, layout->deltas[generation], rowset->id, start, end,
                           changed_after);
        if (tfs_deltamem_next(&cursor, &row) != NULL)
            return true;
    }
    return false;
}

size_t tfs_layout_memory(const struct tfs_layout *layout, size_t generation)
{
    return tfs_memstore_stat(layout->rows[generation]).bytes +
           tfs_memstore_stat(layout->deltas[generation]).bytes;
}

int tfs_lanes_place(tfs_lanes *lanes, const struct tfs_rowset *rowset, size_t *lane,
                    struct tfs_error *error)
{
    for (*lane = 0; *lane < lanes->count; ++*lane) {
        if (tfs_slice_compare(lanes->items[*lane], rowset->min_key) < 0) {
            lanes->items[*lane] = rowset->max_key;
            return 0;
        }
    }
    return TFS_PUSH(lanes, rowset->max_key, error);
}

/* The interval tree is the sorted array itself: the root of a range is its middle, and `tree_max`
 * there is the highest key in that range. */
static struct tfs_slice build_tree(struct tfs_layout *layout, size_t low, size_t high)
{
    if (low == high)
        return (struct tfs_slice){0};
    size_t middle = (low + high) / 2;
    struct tfs_slice max = layout->rowsets.items[middle]->max_key;
    struct tfs_slice sides[] = {build_tree(layout, low, middle),
                                build_tree(layout, middle + 1, high)};
    for (size_t i = 0; i < TFS_COUNT(sides); i++) {
        if (tfs_slice_compare(sides[i], max) > 0)
            max = sides[i];
    }
    return layout->tree_max[middle] = max;
}

static int compare_rowsets(const void *a, const void *b)
{
    const struct tfs_rowset *left = *(struct tfs_rowset *const *)a;
    const struct tfs_rowset *right = *(struct tfs_rowset *const *)b;
    int order = tfs_slice_compare(left->min_key, right->min_key);
    return order != 0 ? order : TFS_ORDER(left->id, right->id);
}

bool tfs_layout_in_store(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                         size_t family)
{
    const struct tfs_schema *schema = layout->schema;
    return rowset->retired == TFS_LATEST &&
           (!tfs_schema_is_wide(schema) ||
            tfs_slice_equal(tfs_family_of_key(schema, rowset->min_key),
                            tfs_slice_of(schema->families[family].name)));
}

int tfs_layout_seal(struct tfs_layout *layout, struct tfs_error *error)
{
    tfs_rowsets *rowsets = &layout->rowsets;
    if (rowsets->count == 0)
        return 0;
    qsort(rowsets->items, rowsets->count, sizeof(struct tfs_rowset *), compare_rowsets);
    layout->tree_max = calloc(rowsets->count, sizeof *layout->tree_max);
    if (layout->tree_max == NULL)
        return tfs_no_memory(error);
    build_tree(layout, 0, rowsets->count);

    tfs_lanes lanes = {0};
    int code = 0;
    for (size_t i = 0; i < rowsets->count; i++)
        layout->stored_bytes += tfs_rowset_own_bytes(rowsets->items[i]);
    for (size_t family = 0; family < TFS_MAX(layout->schema->family_count, 1); family++) {
        lanes.count = 0;
        for (size_t i = 0, lane; code == 0 && i < rowsets->count; i++) {
            if (tfs_layout_in_store(layout, rowsets->items[i], family))
                code = tfs_lanes_place(&lanes, rowsets->items[i], &lane, error);
        }
        layout->overlap = TFS_MAX(layout->overlap, lanes.count);
    }
    free(lanes.items);
    return code;
}

struct search {
    const struct tfs_layout *layout;
    struct tfs_slice lower, upper;
    int (*visit)(void *context, size_t position, struct tfs_error *error);
    void *context;
};

static int search_tree(const struct search *search, size_t low, size_t high,
                       struct tfs_error *error)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tfs_slice_compare(search->layout->tree_max[middle], search->lower) < 0)
            return 0;
        TFS_TRY(search_tree(search, low, middle, error));
        const struct tfs_rowset *rowset = search->layout->rowsets.items[middle];
        if (search->upper.size > 0 && tfs_slice_compare(rowset->min_key, search->upper) > 0)
            return 0;
        if (tfs_slice_compare(rowset->max_key, search->lower) >= 0)
            TFS_TRY(search->visit(search->context, middle, error));
        low = middle + 1;
    }
    return 0;
}

int tfs_layout_overlapping(const struct tfs_layout *layout, struct tfs_slice lower,
                           struct tfs_slice upper,
                           int (*visit)(void *context, size_t position, struct tfs_error *error),
                           void *context, struct tfs_error *error)
{
    struct search search = {layout, lower, upper, visit, context};
    return search_tree(&search, 0, layout->rowsets.count, error);
}
