/* One row by its key. A decoded page of every column would be too large to keep for a reader that
 * jumps about, so the cache keeps pages as they are encoded, and one value is picked from each. */
#include "column/key.h"
#include "engine/rowset/reader.h"
#include "engine/rowset/writer.h"
#include "engine/scan/changes.h"

#include <stdlib.h>

struct point_source {
    struct tfs_source source;
    const struct tfs_read *read;
    struct tfs_slice key;
    bool ended;
    bool dead;               /* the row that is being read from a rowset */
    struct tfs_batch *batch; /* of the wide columns */
    struct tfs_batch shown;
};

/* The rows of one page that share the first values of the key, which lie side by side. */
struct search {
    struct tfs_index *index;
    size_t page;
    size_t start, count;
    struct tfs_arena arena;
    struct tfs_buffer part;
    uint32_t rows[TFS_PAGE_ROWS];
    uint8_t states[TFS_PAGE_ROWS];
    union tfs_parquet_page_values values;
};

static int pick(struct tfs_index *index, const struct tfs_column *column, size_t page,
                const uint32_t *rows, size_t count, struct tfs_vector *out, struct tfs_arena *arena,
                struct tfs_error *error)
{
    struct tfs_cfile cfile = {0};
    int code = tfs_base_open_column(index, column, &cfile, error);
    cfile.keeps_pages = true;
    if (code == 0)
        code = tfs_base_pick(index, column, &cfile, page, rows, count, out, arena, error);
    tfs_cfile_close(&cfile);
    return code;
}

/* How many of the values are below `value`, or with `or_equal` not above it. */
static size_t rank(const struct tfs_vector *vector, size_t count, union tfs_value value,
                   bool or_equal)
{
    enum tfs_storage storage = tfs_type_storage(vector->type);
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (tfs_value_compare(storage, tfs_vector_get(vector, middle).value, value) < or_equal)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int search_column(struct search *search, const struct tfs_column *column,
                         struct tfs_cursor *key, bool whole_page, struct tfs_error *error)
{
    struct tfs_vector vector = {
        .type = column->type, .states = search->states, .values = &search->values};
    union tfs_value value = tfs_key_take(key, tfs_type_storage(column->type), &search->part);
    TFS_TRY(tfs_buffer_check(&search->part, error));
    for (size_t i = 0; !whole_page && i < search->count; i++)
        search->rows[i] = (uint32_t)(search->start + i);
    TFS_TRY(pick(search->index, column, search->page, whole_page ? NULL : search->rows,
                 search->count, &vector, &search->arena, error));
    size_t below = rank(&vector, search->count, value, false);
    search->start += below;
    search->count = rank(&vector, search->count, value, true) - below;
    return 0;
}

static int find_in_page(const struct point_source *self, struct tfs_index *index, size_t page,
                        uint32_t *row, bool *found, struct tfs_error *error)
{
    const struct tfs_schema *schema = self->read->layout->schema;
    struct tfs_cursor key = tfs_cursor_of(self->key);
    struct search search; /* an initialiser would clear its arrays */
    search.index = index;
    search.page = page;
    search.start = 0;
    search.count = tfs_index_first_row(index, page + 1) - tfs_index_first_row(index, page);
    search.arena = (struct tfs_arena){0};
    search.part = (struct tfs_buffer){0};
    int code = 0;
    for (size_t part = 0; code == 0 && search.count > 0 && part < schema->key_count; part++)
        code = search_column(&search, tfs_key_column(schema, part), &key, part == 0, error);
    tfs_arena_destroy(&search.arena);
    tfs_buffer_destroy(&search.part);
    *row = (uint32_t)search.start;
    *found = search.count > 0 && !key.failed && key.left == 0;
    return code;
}

static int apply(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct point_source *self = context;
    if (change->kind != TFS_CHANGE_UPDATE)
        self->dead = change->kind == TFS_CHANGE_DELETE;
    return tfs_cells_apply(change->cells, &self->read->wide, self->batch, 0, NULL, error);
}

static int read_row(struct point_source *self, struct tfs_index *index, struct tfs_error *error)
{
    const struct tfs_projection *wide = &self->read->wide;
    struct tfs_batch *batch = self->batch;
    size_t page = tfs_index_page_of_key(index, self->key);
    uint32_t row = 0;
    bool found = false;
    TFS_TRY(tfs_index_may_hold(index, tfs_key_hash(self->key), &found, error));
    if (found)
        TFS_TRY(find_in_page(self, index, page, &row, &found, error));
    if (!found)
        return 0;
    for (size_t i = 0; i < wide->count; i++)
        TFS_TRY(pick(index, &wide->columns[i], page, &row, 1, &batch->vectors[i], &batch->arena,
                     error));
    struct tfs_changes changes;
    row += tfs_index_first_row(index, page);
    self->dead = false;
    int code = tfs_changes_open(self->read, index->rowset, &changes, error);
    if (code == 0)
        code = tfs_changes_visit(&changes, row, row + 1, apply, self, error);
    tfs_changes_close(&changes);
    batch->rows = !self->dead;
    return code;
}

static int search_rowset(void *context, size_t position, struct tfs_error *error)
{
    struct point_source *self = context;
    const struct tfs_layout *layout = self->read->layout;
    const struct tfs_rowset *rowset = layout->rowsets.items[position];
    if (self->batch->rows > 0 || !tfs_rowset_visible(rowset, self->read->version))
        return 0;
    struct tfs_index index;
    int code = tfs_index_open(layout->runtime->cache, layout->schema, rowset, &index, error);
    if (code == 0)
        code = read_row(self, &index, error);
    tfs_index_close(&index);
    return code;
}

static int search_store(struct point_source *self, struct tfs_error *error)
{
    const struct tfs_read *read = self->read;
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        const struct tfs_revision *seen = tfs_revision_at(
            tfs_memstore_get(read->layout->rows[generation], self->key), read->version);
        if (tfs_revision_live(seen))
            return tfs_cells_append_row(seen->cells, &read->wide, self->batch, error);
    }
    return tfs_layout_overlapping(read->layout, self->key, self->key, search_rowset, self, error);
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct point_source *self = TFS_CONTAINER(source, struct point_source, source);
    *batch = NULL;
    if (self->ended)
        return 0;
    self->ended = true;
    tfs_batch_reset(self->batch);
    TFS_TRY(search_store(self, error));
    if (self->batch->keys != NULL)
        self->batch->keys[0] = self->key;
    if (self->batch->rows > 0 && tfs_filter_matches(self->read->filter, self->batch, 0))
        *batch = tfs_read_project(self->read, self->batch, &self->shown);
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct point_source *self = TFS_CONTAINER(source, struct point_source, source);
    (void)error;
    self->ended = tfs_slice_compare(key, self->key) > 0;
    return 0;
}

static void destroy(struct tfs_source *source)
{
    struct point_source *self = TFS_CONTAINER(source, struct point_source, source);
    tfs_batch_destroy(self->batch);
    free(self);
}

int tfs_point_source_create(const struct tfs_read *read, struct tfs_slice key,
                            struct tfs_source **out, struct tfs_error *error)
{
    struct point_source *self = malloc(sizeof *self);
    if (self == NULL)
        return tfs_no_memory(error);
    *self = (struct point_source){.source = {seek, next, destroy}, .read = read, .key = key};
    int code = tfs_batch_create(read->wide.columns, read->wide.count, 1,
                                read->with_keys ? TFS_WITH_KEYS : 0, &self->batch, error);
    if (code == 0)
        *out = &self->source;
    else
        free(self);
    return code;
}
