/* One row by its key. A decoded page of every column would be too large to keep for a reader that
 * jumps about, so the cache keeps pages as they are encoded, and one value is picked from each. */
#include "column/key.h"
#include "engine/rowset/reader.h"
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

static int pick(struct tfs_index *index, const struct tfs_column *column, size_t page, uint32_t row,
                struct tfs_vector *out, struct tfs_arena *arena, struct tfs_error *error)
{
    struct tfs_cfile cfile = {0};
    int code = tfs_base_open_column(index, column, &cfile, error);
    cfile.keeps_pages = true;
    if (code == 0)
        code = tfs_base_pick(index, column, &cfile, page, &row, 1, out, arena, error);
    tfs_cfile_close(&cfile);
    return code;
}

/* An integer of the key is known without reading its page. False for any other column. */
static bool take_from_key(const struct point_source *self, const struct tfs_column *column,
                          struct tfs_vector *out)
{
    const struct tfs_schema *schema = self->read->layout->schema;
    if (!column->in_key || tfs_type_storage(column->type) != TFS_STORE_INTEGER)
        return false;
    struct tfs_cursor key = tfs_cursor_of(self->key);
    for (size_t part = 0; part < schema->key_count; part++) {
        const struct tfs_column *each = tfs_key_column(schema, part);
        if (each->id == column->id) {
            union tfs_value value = tfs_key_take(&key, TFS_STORE_INTEGER, NULL);
            tfs_vector_put(out, 0, (struct tfs_datum){value, TFS_SET});
            return true;
        }
        struct tfs_slice rest = {key.next, key.left};
        tfs_cursor_bytes(&key, tfs_key_value_bytes(rest, tfs_type_storage(each->type)));
    }
    return false;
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
    uint32_t row = 0;
    bool found = false;
    TFS_TRY(tfs_index_find(index, self->key, &row, &found, error));
    if (!found)
        return 0;
    size_t page = tfs_index_page_of(index, row);
    for (size_t i = 0; i < wide->count; i++) {
        if (!take_from_key(self, &wide->columns[i], &batch->vectors[i]))
            TFS_TRY(pick(index, &wide->columns[i], page, row - tfs_index_first_row(index, page),
                         &batch->vectors[i], &batch->arena, error));
    }
    struct tfs_changes changes;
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
