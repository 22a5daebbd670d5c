#include "column/gather.h"

#include <assert.h>

enum {
    SPAN_ROWS = 1024,
    MIN_STRETCH_ROWS = 64,
    RECENT_BATCHES = 256,
    CACHE_LINE_BYTES = 64
};

static size_t value_bytes(const struct tfs_vector *vector)
{
    return tfs_storage_bytes(tfs_type_storage(vector->type));
}

static bool holds_bytes(const struct tfs_vector *vector)
{
    return tfs_type_storage(vector->type) == TFS_STORE_BYTES;
}

void tfs_batch_append(struct tfs_batch *to, const struct tfs_batch *from, size_t start,
                      size_t count)
{
    assert(count <= to->capacity - to->rows);
    size_t end = to->rows;
    for (size_t i = 0; i < to->vector_count; i++) {
        struct tfs_vector *target = &to->vectors[i];
        const struct tfs_vector *source = &from->vectors[i];
        size_t width = value_bytes(target);
        memcpy((char *)target->values + end * width, (const char *)source->values + start * width,
               count * width);
        memcpy(target->states + end, source->states + start, count);
        target->has_gaps |= source->has_gaps;
    }
    if (to->operations != NULL)
        memcpy(to->operations + end, from->operations + start, count);
    if (to->lines != NULL)
        memcpy(to->lines + end, from->lines + start, count * sizeof *to->lines);
    if (to->keys != NULL)
        memcpy(to->keys + end, from->keys + start, count * sizeof *to->keys);
    to->rows += count;
}

/* Some rows, and the batches that they name, so that a value is one table look-up away. */
struct span {
    const struct tfs_row_ref *refs;
    size_t rows;
    uint16_t source_of[SPAN_ROWS];
    size_t source_count;
    const struct tfs_batch *sources[SPAN_ROWS]; /* one may be listed twice */
    const void *arrays[SPAN_ROWS];              /* of each source, the array that is being moved */
};

static void list_sources(struct span *span, const struct tfs_batch *const *from)
{
    uint16_t recent[RECENT_BATCHES] = {0};
    span->sources[0] = from[span->refs[0].batch];
    span->source_count = 1;
    for (size_t i = 0; i < span->rows; i++) {
        uint32_t batch = span->refs[i].batch;
        uint16_t *source = &recent[batch % RECENT_BATCHES];
        if (span->sources[*source] != from[batch]) {
            *source = (uint16_t)span->source_count++;
            span->sources[*source] = from[batch];
        }
        span->source_of[i] = *source;
    }
}

/* Inlined, so that each width gets a loop of plain loads, whose cache misses overlap. */
static inline __attribute__((always_inline)) void move_items(const struct span *span, void *to,
                                                             size_t width)
{
    const struct tfs_row_ref *refs = span->refs;
    for (size_t i = 0, rows = span->rows; i < rows; i++) {
        const char *item = (const char *)span->arrays[span->source_of[i]] + refs[i].row * width;
        /* A merge moves forward through more sources than the processor can follow. */
        __builtin_prefetch(item + CACHE_LINE_BYTES);
        memcpy((char *)to + i * width, item, width);
    }
}

static void gather_vector(struct span *span, struct tfs_vector *target, size_t index, size_t end)
{
    bool has_gaps = false;
    for (size_t i = 0; i < span->source_count; i++) {
        span->arrays[i] = span->sources[i]->vectors[index].values;
        has_gaps |= span->sources[i]->vectors[index].has_gaps;
    }
    if (value_bytes(target) == 8)
        move_items(span, target->integers + end, 8);
    else
        move_items(span, target->wides + end, 16);
    if (!has_gaps) {
        memset(target->states + end, TFS_SET, span->rows);
        return;
    }
    for (size_t i = 0; i < span->source_count; i++)
        span->arrays[i] = span->sources[i]->vectors[index].states;
    move_items(span, target->states + end, 1);
    target->has_gaps = true;
}

static void gather_parts(struct span *span, struct tfs_batch *to)
{
    if (to->operations != NULL) {
        for (size_t i = 0; i < span->source_count; i++)
            span->arrays[i] = span->sources[i]->operations;
        move_items(span, to->operations + to->rows, sizeof *to->operations);
    }
    if (to->lines != NULL) {
        for (size_t i = 0; i < span->source_count; i++)
            span->arrays[i] = span->sources[i]->lines;
        move_items(span, to->lines + to->rows, sizeof *to->lines);
    }
    if (to->keys != NULL) {
        for (size_t i = 0; i < span->source_count; i++)
            span->arrays[i] = span->sources[i]->keys;
        move_items(span, to->keys + to->rows, sizeof *to->keys);
    }
}

static void gather_span(struct tfs_batch *to, const struct tfs_batch *const *from,
                        const struct tfs_row_ref *refs, size_t count)
{
    struct span span;
    span.refs = refs;
    span.rows = count;
    list_sources(&span, from);
    for (size_t i = 0; i < to->vector_count; i++)
        gather_vector(&span, &to->vectors[i], i, to->rows);
    gather_parts(&span, to);
    to->rows += count;
}

/* How many of the rows follow the first in its batch. Input that came in order is all stretches. */
static size_t stretch_rows(const struct tfs_row_ref *refs, size_t count)
{
    size_t rows = 1;
    while (rows < count && refs[rows].batch == refs->batch && refs[rows].row == refs->row + rows)
        rows++;
    return rows;
}

void tfs_batch_gather(struct tfs_batch *to, const struct tfs_batch *const *from,
                      const struct tfs_row_ref *refs, size_t count)
{
    assert(count <= to->capacity - to->rows);
    while (count > 0) {
        size_t rows = stretch_rows(refs, count);
        if (rows >= MIN_STRETCH_ROWS) {
            tfs_batch_append(to, from[refs->batch], refs->row, rows);
        } else {
            rows = TFS_MIN(count, (size_t)SPAN_ROWS);
            gather_span(to, from, refs, rows);
        }
        refs += rows;
        count -= rows;
    }
}

static size_t total_size(const struct tfs_slice *slices, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += slices[i].size;
    return total;
}

static int own_slices(struct tfs_arena *arena, struct tfs_slice *slices, size_t count,
                      struct tfs_error *error)
{
    char *next = tfs_arena_bytes(arena, total_size(slices, count));
    if (next == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        size_t size = slices[i].size;
        slices[i].data = size == 0 ? NULL : memcpy(next, slices[i].data, size);
        next += size;
    }
    return 0;
}

int tfs_batch_own_bytes(struct tfs_batch *batch, size_t start, struct tfs_error *error)
{
    size_t count = batch->rows - start;
    for (size_t i = 0; i < batch->vector_count; i++)
        if (holds_bytes(&batch->vectors[i]))
            TFS_TRY(own_slices(&batch->arena, batch->vectors[i].bytes + start, count, error));
    return batch->keys == NULL ? 0 : own_slices(&batch->arena, batch->keys + start, count, error);
}

static inline __attribute__((always_inline)) void keep_items(void *items, size_t width,
                                                             const uint32_t *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memmove((char *)items + i * width, (char *)items + rows[i] * width, width);
}

void tfs_batch_keep(struct tfs_batch *batch, const uint32_t *rows, size_t count)
{
    if (count == batch->rows)
        return;
    for (size_t i = 0; i < batch->vector_count; i++) {
        struct tfs_vector *vector = &batch->vectors[i];
        if (value_bytes(vector) == 8)
            keep_items(vector->values, 8, rows, count);
        else
            keep_items(vector->values, 16, rows, count);
        if (vector->has_gaps) {
            keep_items(vector->states, 1, rows, count);
            memset(vector->states + count, TFS_SET, batch->rows - count);
        }
    }
    if (batch->operations != NULL)
        keep_items(batch->operations, sizeof *batch->operations, rows, count);
    if (batch->lines != NULL)
        keep_items(batch->lines, sizeof *batch->lines, rows, count);
    if (batch->keys != NULL)
        keep_items(batch->keys, sizeof *batch->keys, rows, count);
    batch->rows = count;
}

size_t tfs_batch_row_bytes(const struct tfs_batch *batch, size_t start, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < batch->vector_count; i++) {
        const struct tfs_vector *vector = &batch->vectors[i];
        bytes += count * value_bytes(vector);
        if (holds_bytes(vector))
            bytes += total_size(vector->bytes + start, count);
    }
    return bytes;
}

size_t tfs_batch_rows_within(const struct tfs_batch *batch, size_t start, size_t count,
                             size_t limit_bytes)
{
    /* Strides that double while they fit and then halve cost in proportion to the answer. */
    size_t rows = 0;
    bool growing = true;
    for (size_t stride = 1; stride > 0 && rows < count;) {
        stride = TFS_MIN(stride, count - rows);
        size_t bytes = tfs_batch_row_bytes(batch, start + rows, stride);
        if (bytes > limit_bytes) {
            growing = false;
            stride /= 2;
            continue;
        }
        limit_bytes -= bytes;
        rows += stride;
        stride *= growing ? 2 : 1;
    }
    return TFS_MAX(rows, (size_t)1);
}
