/* Interleaves sources by key. A batch of the result points into its inputs' batches, so it ends
 * when one of those does. */
#include "column/gather.h"
#include "engine/rowset/writer.h"
#include "engine/scan/sources.h"

#include <stdlib.h>

struct merge_source {
    struct tfs_source source;
    struct tfs_batch *batch;
    struct tfs_row_ref *refs;
    const struct tfs_batch **batches; /* of the feeds that have not ended */
    struct tfs_feed **active;
    size_t count;
    struct tfs_feed feeds[];
};

/* How many of the feed's next rows, from 1 to `most`, have keys below `limit`. It gallops, as one
 * large rowset among small ones gives long runs. */
static size_t run_length(const struct tfs_feed *feed, struct tfs_slice limit, size_t most)
{
    const struct tfs_slice *keys = &feed->batch->keys[feed->row];
    size_t low = 1;
    size_t high = 1;
    for (; high < most && tfs_slice_compare(keys[high], limit) < 0; high *= 2)
        low = high + 1;
    high = TFS_MIN(high, most);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tfs_slice_compare(keys[middle], limit) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool before(const struct tfs_feed *a, const struct tfs_feed *b)
{
    return tfs_slice_compare(tfs_feed_key(a), tfs_feed_key(b)) < 0;
}

/* Finds the feeds with the lowest two keys, among at least two. */
static void lowest_two(struct tfs_feed *const *feeds, size_t count, size_t *first, size_t *second)
{
    *first = before(feeds[1], feeds[0]) ? 1 : 0;
    *second = 1 - *first;
    for (size_t i = 2; i < count; i++) {
        if (!before(feeds[i], feeds[*second]))
            continue;
        bool lowest = before(feeds[i], feeds[*first]);
        *second = lowest ? *first : i;
        *first = lowest ? i : *first;
    }
}

static size_t pick_rows(struct merge_source *self, size_t active_count)
{
    size_t picked = 0;
    while (picked < self->batch->capacity) {
        size_t first = 0;
        size_t second = 0;
        if (active_count > 1)
            lowest_two(self->active, active_count, &first, &second);
        struct tfs_feed *feed = self->active[first];
        size_t run = TFS_MIN(feed->batch->rows - feed->row, self->batch->capacity - picked);
        if (active_count > 1)
            run = run_length(feed, tfs_feed_key(self->active[second]), run);
        while (run-- > 0)
            self->refs[picked++] = (struct tfs_row_ref){(uint32_t)first, (uint32_t)feed->row++};
        if (tfs_feed_spent(feed))
            break;
    }
    return picked;
}

static int next(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error)
{
    struct merge_source *self = TFS_CONTAINER(source, struct merge_source, source);
    size_t active_count = 0;
    for (size_t i = 0; i < self->count; i++) {
        TFS_TRY(tfs_feed_refill(&self->feeds[i], error));
        if (!self->feeds[i].ended) {
            self->batches[active_count] = self->feeds[i].batch;
            self->active[active_count++] = &self->feeds[i];
        }
    }
    *batch = NULL;
    if (active_count == 1 && self->active[0]->row == 0) {
        *batch = self->active[0]->batch;
        self->active[0]->row = (*batch)->rows;
    } else if (active_count > 0) {
        tfs_batch_reset(self->batch);
        tfs_batch_gather(self->batch, self->batches, self->refs, pick_rows(self, active_count));
        *batch = self->batch;
    }
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct merge_source *self = TFS_CONTAINER(source, struct merge_source, source);
    for (size_t i = 0; i < self->count; i++)
        TFS_TRY(tfs_feed_seek(&self->feeds[i], key, error));
    return 0;
}

static void destroy(struct tfs_source *source)
{
    struct merge_source *self = TFS_CONTAINER(source, struct merge_source, source);
    for (size_t i = 0; i < self->count; i++)
        tfs_source_destroy(self->feeds[i].source);
    tfs_batch_destroy(self->batch);
    free(self->refs);
    free(self->batches);
    free(self->active);
    free(self);
}

static int allocate(struct merge_source *self, const struct tfs_column *columns,
                    size_t column_count, struct tfs_error *error)
{
    size_t capacity = self->count == 0 ? 1 : tfs_page_capacity(column_count);
    self->refs = malloc(capacity * sizeof *self->refs);
    self->batches = calloc(self->count + 1, sizeof(struct tfs_batch *));
    self->active = calloc(self->count + 1, sizeof(struct tfs_feed *));
    if (self->refs == NULL || self->batches == NULL || self->active == NULL)
        return tfs_no_memory(error);
    return tfs_batch_create(columns, column_count, capacity, TFS_WITH_KEYS, &self->batch, error);
}

int tfs_merge_source_create(const struct tfs_column *columns, size_t column_count,
                            struct tfs_source **inputs, size_t count, struct tfs_source **out,
                            struct tfs_error *error)
{
    struct merge_source *self = calloc(1, sizeof *self + count * sizeof(struct tfs_feed));
    if (self == NULL) {
        for (size_t i = 0; i < count; i++)
            tfs_source_destroy(inputs[i]);
        return tfs_no_memory(error);
    }
    self->source = (struct tfs_source){seek, next, destroy};
    self->count = count;
    for (size_t i = 0; i < count; i++)
        self->feeds[i].source = inputs[i];
    int code = allocate(self, columns, column_count, error);
    if (code == 0)
        *out = &self->source;
    else
        destroy(&self->source);
    return code;
}
