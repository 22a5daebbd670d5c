/* The rows of a MemRowSet. */
#include "column/gather.h"
#include "engine/rowset/writer.h"
#include "engine/scan/sources.h"

#include <stdlib.h>

struct memory_source {
    struct tfs_source source;
    const struct tfs_read *read;
    struct tfs_memstore *rows;
    struct tfs_buffer lower;
    struct tfs_memcursor cursor;
    struct tfs_batch *batch; /* made for the first row, as many scans find none */
    struct tfs_batch shown;
};

static int add_row(struct memory_source *self, struct tfs_slice key, struct tfs_slice cells,
                   struct tfs_error *error)
{
    const struct tfs_projection *projection = &self->read->wide;
    if (self->batch == NULL) {
        size_t capacity =
            TFS_MIN(tfs_page_capacity(projection->count), tfs_memstore_stat(self->rows).keys);
        TFS_TRY(tfs_batch_create(projection->columns, projection->count, capacity,
                                 self->read->with_keys ? TFS_WITH_KEYS : 0, &self->batch, error));
    }
    if (self->batch->keys != NULL) {
        /* The writer may be filling the bytes after a key, which readers of a batch may touch. */
        if (!tfs_arena_keep(&self->batch->arena, &key))
            return tfs_no_memory(error);
        self->batch->keys[self->batch->rows] = key;
    }
    return tfs_cells_append_row(cells, projection, self->batch, error);
}

static bool full(const struct tfs_batch *batch)
{
    return batch != NULL && (batch->rows == batch->capacity || batch->arena.bytes > TFS_PAGE_BYTES);
}

static int fill(struct memory_source *self, struct tfs_error *error)
{
    const struct tfs_read *read = self->read;
    if (self->batch != NULL)
        tfs_batch_reset(self->batch);
    const struct tfs_memrow *row;
    while (!full(self->batch) && (row = tfs_memcursor_next(&self->cursor)) != NULL) {
        if (read->changed_until != 0 && !tfs_read_revised(read, row->newest))
            continue;
        if (!tfs_family_chosen(&read->families, row->key))
            continue;
        const struct tfs_revision *seen = tfs_revision_at(row->newest, read->version);
        if (tfs_revision_live(seen))
            TFS_TRY(add_row(self, row->key, seen->cells, error));
    }
    return 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct memory_source *self = TFS_CONTAINER(source, struct memory_source, source);
    struct tfs_filter filter = self->read->filter;
    uint32_t matching[TFS_PAGE_ROWS];
    *batch = NULL;
    do {
        TFS_TRY(fill(self, error));
        if (self->batch == NULL || self->batch->rows == 0)
            return 0;
        if (filter.count > 0)
            tfs_batch_keep(self->batch, matching, tfs_filter_select(filter, self->batch, matching));
    } while (self->batch->rows == 0);
    *batch = tfs_read_project(self->read, self->batch, &self->shown);
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct memory_source *self = TFS_CONTAINER(source, struct memory_source, source);
    self->lower.size = 0;
    tfs_buffer_put(&self->lower, key.data, key.size);
    self->cursor = (struct tfs_memcursor){
        .store = self->rows,
        .range = {tfs_buffer_slice(&self->lower), self->read->upper},
        .changed_after = self->read->changed_after,
    };
    return tfs_buffer_check(&self->lower, error);
}

static void destroy(struct tfs_source *source)
{
    struct memory_source *self = TFS_CONTAINER(source, struct memory_source, source);
    tfs_batch_destroy(self->batch);
    tfs_buffer_destroy(&self->lower);
    free(self);
}

int tfs_memory_source_create(const struct tfs_read *read, struct tfs_memstore *rows,
                             struct tfs_source **out, struct tfs_error *error)
{
    struct memory_source *self = malloc(sizeof *self);
    if (self == NULL)
        return tfs_no_memory(error);
    *self = (struct memory_source){.source = {seek, next, destroy}, .read = read, .rows = rows};
    *out = &self->source;
    return 0;
}
