/* Compares two snapshots by value. So the changes between two versions are the same however the
 * history between them happens to be stored, and a row that was changed back is no change. */
#include "column/gather.h"
#include "engine/rowset/writer.h"
#include "engine/scan/sources.h"

#include <stdlib.h>

struct diff_source {
    struct tfs_source source;
    const struct tfs_projection *projection;
    struct tfs_feed before, after;
    struct tfs_batch *batch;
};

static bool same_values(const struct tfs_feed *a, const struct tfs_feed *b)
{
    for (size_t i = 0; i < a->batch->vector_count; i++) {
        const struct tfs_vector *vector = &a->batch->vectors[i];
        if (!tfs_datum_identical(tfs_type_storage(vector->type), tfs_vector_get(vector, a->row),
                                 tfs_vector_get(&b->batch->vectors[i], b->row)))
            return false;
    }
    return true;
}

static void emit(struct diff_source *self, const struct tfs_feed *feed,
                 enum tfs_operation operation)
{
    struct tfs_batch *batch = self->batch;
    size_t row = batch->rows++;
    batch->operations[row] = (uint8_t)operation;
    batch->keys[row] = tfs_feed_key(feed);
    for (size_t i = 0; i < batch->vector_count; i++) {
        struct tfs_datum datum = {.state = TFS_NULL};
        if (operation == TFS_UPSERT || self->projection->columns[i].in_key)
            datum = tfs_vector_get(&feed->batch->vectors[i], feed->row);
        tfs_vector_put(&batch->vectors[i], row, datum);
    }
}

static void compare_next(struct diff_source *self)
{
    struct tfs_feed *before = &self->before;
    struct tfs_feed *after = &self->after;
    int order = before->ended  ? 1
                : after->ended ? -1
                               : tfs_slice_compare(tfs_feed_key(before), tfs_feed_key(after));
    if (order < 0)
        emit(self, before, TFS_DELETE);
    else if (order > 0 || !same_values(before, after))
        emit(self, after, TFS_UPSERT);
    before->row += order <= 0;
    after->row += order >= 0;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct diff_source *self = TFS_CONTAINER(source, struct diff_source, source);
    tfs_batch_reset(self->batch);
    *batch = NULL;
    while (self->batch->rows == 0) {
        TFS_TRY(tfs_feed_refill(&self->before, error));
        TFS_TRY(tfs_feed_refill(&self->after, error));
        if (self->before.ended && self->after.ended)
            return 0;
        while (self->batch->rows < self->batch->capacity && !tfs_feed_spent(&self->before) &&
               !tfs_feed_spent(&self->after))
            compare_next(self);
    }
    *batch = self->batch;
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct diff_source *self = TFS_CONTAINER(source, struct diff_source, source);
    TFS_TRY(tfs_feed_seek(&self->before, key, error));
    return tfs_feed_seek(&self->after, key, error);
}

static void destroy(struct tfs_source *source)
{
    struct diff_source *self = TFS_CONTAINER(source, struct diff_source, source);
    tfs_source_destroy(self->before.source);
    tfs_source_destroy(self->after.source);
    tfs_batch_destroy(self->batch);
    free(self);
}

int tfs_diff_source_create(const struct tfs_read *read, struct tfs_source *before,
                           struct tfs_source *after, struct tfs_source **out,
                           struct tfs_error *error)
{
    struct diff_source *self = calloc(1, sizeof *self);
    if (self == NULL) {
        tfs_source_destroy(before);
        tfs_source_destroy(after);
        return tfs_no_memory(error);
    }
    const struct tfs_projection *projection = self->projection = &read->projection;
    self->source = (struct tfs_source){seek, next, destroy};
    self->before.source = before;
    self->after.source = after;
    int code = tfs_batch_create(projection->columns, projection->count,
                                tfs_page_capacity(projection->count),
                                TFS_WITH_KEYS | TFS_WITH_OPERATIONS, &self->batch, error);
    if (code == 0)
        *out = &self->source;
    else
        destroy(&self->source);
    return code;
}
