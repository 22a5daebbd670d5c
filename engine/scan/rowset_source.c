/* Base pages with their deltas applied. */
#include "column/gather.h"
#include "engine/scan/sieve.h"

#include <stdlib.h>

/* Each row of the page being read has a set of these. */
enum {
    DEAD = 1,
    UNCHANGED = 2
};

enum {
    FEW_CELLS = 256
};

/* The rowset being read. All zero is none. */
struct opened {
    struct tfs_index index;
    struct tfs_base_reader base;
    struct tfs_changes changes;
    struct tfs_sieve *sieve;  /* if the read has a filter, or wants few cells */
    tfs_delta_cursors window; /* the files that may hold changes in the read's window */
    uint32_t next_row, end_row;
    uint32_t page_start; /* of the span being read */
    uint8_t *flags;
    uint32_t *kept;
    uint64_t applied_changes;
};

struct rowset_source {
    struct tfs_source source;
    const struct tfs_read *read;
    const struct tfs_rowset *const *rowsets;
    size_t count, next_rowset;
    struct opened opened;
    struct tfs_batch shown;
};

static void close_rowset(struct opened *opened)
{
    if (opened->applied_changes > 0)
        tfs_rowset_count_applied(opened->index.rowset, opened->applied_changes);
    tfs_base_reader_close(&opened->base);
    tfs_sieve_destroy(opened->sieve);
    tfs_changes_close(&opened->changes);
    tfs_delta_cursors_close(&opened->window);
    tfs_index_close(&opened->index);
    free(opened->flags);
    free(opened->kept);
    *opened = (struct opened){0};
}

static int open_window(const struct tfs_read *read, const struct tfs_rowset *rowset,
                       enum tfs_part_kind kind, struct opened *opened, struct tfs_error *error)
{
    struct tfs_cache *cache = read->layout->runtime->cache;
    for (size_t i = 0; i < rowset->parts[kind].count; i++) {
        const struct tfs_part *part = &rowset->parts[kind].items[i];
        if (part->deltas.max_version > read->changed_after &&
            part->deltas.min_version <= read->changed_until)
            TFS_TRY(tfs_delta_cursors_add(&opened->window, cache, part, error));
    }
    return 0;
}

static int open_next_rowset(struct rowset_source *self, struct tfs_slice lower,
                            struct tfs_error *error)
{
    const struct tfs_read *read = self->read;
    const struct tfs_rowset *rowset = self->rowsets[self->next_rowset++];
    struct opened *opened = &self->opened;
    close_rowset(opened);
    TFS_TRY(tfs_index_open(read->layout->runtime->cache, read->layout->schema, rowset,
                           &opened->index, error));
    uint32_t start;
    uint32_t end = rowset->rows;
    TFS_TRY(tfs_index_seek(&opened->index, lower, &start, error));
    if (read->upper.size > 0)
        TFS_TRY(tfs_index_seek(&opened->index, read->upper, &end, error));
    if (start >= end)
        return 0;

    TFS_TRY(open_window(read, rowset, TFS_PART_UNDO, opened, error));
    TFS_TRY(open_window(read, rowset, TFS_PART_REDO, opened, error));
    TFS_TRY(tfs_changes_open(read, rowset, &opened->changes, error));
    TFS_TRY(tfs_base_reader_open(&opened->index, read->wide.columns, read->wide.count,
                                 read->with_keys, &opened->base, error));
    /* What one key is to a typed table, a short range is to a wide one. */
    bool few = tfs_schema_is_wide(read->layout->schema) && end - start <= FEW_CELLS;
    if (read->filter.count > 0 || few)
        TFS_TRY(tfs_sieve_create(read, &opened->index, few, &opened->base, &opened->sieve, error));
    opened->flags = malloc(opened->base.batch->capacity);
    opened->kept = calloc(opened->base.batch->capacity, sizeof *opened->kept);
    if (opened->flags == NULL || opened->kept == NULL)
        return tfs_no_memory(error);
    opened->next_row = start;
    opened->end_row = end;
    return 0;
}

static struct tfs_page_span take_span(struct opened *opened)
{
    struct tfs_page_span span = {.start = opened->next_row};
    span.page = tfs_index_page_of(&opened->index, span.start);
    span.page_start = tfs_index_first_row(&opened->index, span.page);
    span.end = TFS_MIN(tfs_index_first_row(&opened->index, span.page + 1), opened->end_row);
    span.end = tfs_changes_reach(&opened->changes, span.start, span.end);
    opened->page_start = span.page_start;
    opened->next_row = span.end;
    return span;
}

/* Flags the rows that have no change in the read's window. `any` is false if that is all of them.
 */
static int flag_unchanged(const struct tfs_read *read, struct opened *opened,
                          struct tfs_page_span span, bool *any, struct tfs_error *error)
{
    const struct tfs_rowset *rowset = opened->index.rowset;
    *any = read->changed_until == 0 || tfs_read_in_window(read, rowset->born) ||
           tfs_read_in_window(read, rowset->retired);
    memset(opened->flags, *any ? 0 : UNCHANGED, span.end - span.page_start);
    if (*any)
        return 0;
    for (size_t i = 0; i < opened->window.count; i++) {
        const struct tfs_change *change;
        do {
            TFS_TRY(tfs_delta_next(&opened->window.items[i], span.start, span.end, &change, error));
            if (change != NULL && tfs_read_in_window(read, change->version)) {
                opened->flags[change->row - span.page_start] = 0;
                *any = true;
            }
        } while (change != NULL);
    }
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_deltamem_cursor cursor;
        tfs_deltamem_start(&cursor, read->layout->deltas[generation], rowset->id, span.start,
                           span.end, read->changed_after);
        const struct tfs_revision *newest;
        for (uint32_t row; (newest = tfs_deltamem_next(&cursor, &row)) != NULL;) {
            if (tfs_read_revised(read, newest)) {
                opened->flags[row - span.page_start] = 0;
                *any = true;
            }
        }
    }
    return 0;
}

static int apply(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct opened *opened = context;
    const struct tfs_projection *projection = &opened->changes.read->projection;
    size_t row = change->row - opened->page_start;
    if (opened->flags[row] & UNCHANGED)
        return 0;
    if (change->kind != TFS_CHANGE_UPDATE)
        opened->flags[row] = change->kind == TFS_CHANGE_DELETE ? DEAD : 0;
    if (projection->count == 0)
        return 0;
    /* A read of the past applies undo, which a fold would only add to. */
    opened->applied_changes += change->version <= opened->changes.read->version;
    return tfs_cells_apply(change->cells, projection, opened->base.batch, row, NULL, error);
}

static void keep_visible(struct opened *opened, struct tfs_page_span span)
{
    size_t end = span.end - span.page_start;
    const uint8_t *flags = opened->flags;
    /* Every flag is 0 if the first is, and each equals the next. */
    if (span.start == span.page_start && flags[0] == 0 && memcmp(flags, flags + 1, end - 1) == 0) {
        opened->base.batch->rows = end;
        return;
    }
    size_t count = 0;
    for (size_t row = span.start - span.page_start; row < end; row++) {
        opened->kept[count] = (uint32_t)row;
        count += flags[row] == 0;
    }
    tfs_batch_keep(opened->base.batch, opened->kept, count);
}

static int read_span(const struct tfs_read *read, struct opened *opened, struct tfs_error *error)
{
    struct tfs_page_span span = take_span(opened);
    bool any;
    opened->base.batch->rows = 0;
    TFS_TRY(flag_unchanged(read, opened, span, &any, error));
    if (!any)
        return 0;
    if (opened->sieve != NULL) {
        const uint8_t *left_out = read->changed_until != 0 ? opened->flags : NULL;
        return tfs_sieve_read(opened->sieve, &opened->changes, span, left_out, error);
    }
    TFS_TRY(tfs_base_reader_page(&opened->base, span.page, error));
    TFS_TRY(tfs_changes_visit(&opened->changes, span.start, span.end, apply, opened, error));
    keep_visible(opened, span);
    return 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct rowset_source *self = TFS_CONTAINER(source, struct rowset_source, source);
    struct opened *opened = &self->opened;
    *batch = NULL;
    while (*batch == NULL) {
        if (opened->next_row < opened->end_row) {
            TFS_TRY(read_span(self->read, opened, error));
            if (opened->base.batch->rows > 0)
                *batch = tfs_read_project(self->read, opened->base.batch, &self->shown);
        } else if (self->next_rowset < self->count) {
            TFS_TRY(open_next_rowset(self, (struct tfs_slice){0}, error));
        } else {
            break;
        }
    }
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct rowset_source *self = TFS_CONTAINER(source, struct rowset_source, source);
    close_rowset(&self->opened);
    for (self->next_rowset = 0; self->next_rowset < self->count; self->next_rowset++) {
        if (tfs_slice_compare(self->rowsets[self->next_rowset]->max_key, key) >= 0)
            return open_next_rowset(self, key, error);
    }
    return 0;
}

static void destroy(struct tfs_source *source)
{
    struct rowset_source *self = TFS_CONTAINER(source, struct rowset_source, source);
    close_rowset(&self->opened);
    free(self);
}

int tfs_rowset_source_create(const struct tfs_read *read, const struct tfs_rowset *const *rowsets,
                             size_t count, struct tfs_source **out, struct tfs_error *error)
{
    struct rowset_source *self = malloc(sizeof *self);
    if (self == NULL)
        return tfs_no_memory(error);
    *self = (struct rowset_source){
        .source = {seek, next, destroy}, .read = read, .rowsets = rowsets, .count = count};
    *out = &self->source;
    return 0;
}
