#include "engine/bulk/ranges.h"

#include <assert.h>
#include <stdlib.h>

void tfs_range_destroy(struct tfs_range *range)
{
    free(range->chunks.items);
    tfs_arena_destroy(&range->arena);
    *range = (struct tfs_range){0};
}

struct loading {
    const struct tfs_run_file *spool;
    const struct tfs_chunk *chunks;
    struct tfs_batch **batches;
};

static int load_chunk(void *context, size_t index, struct tfs_error *error)
{
    const struct loading *loading = context;
    return tfs_run_file_read(loading->spool, &loading->chunks[index], &loading->batches[index],
                             error);
}

static size_t rows_below(const struct tfs_batch *batch, struct tfs_run_place place)
{
    size_t low = 0;
    for (size_t high = batch->rows; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct tfs_run_place row = {batch->keys[middle], batch->lines[middle]};
        if (tfs_run_place_compare(row, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int tfs_range_load(const struct tfs_run_file *spool, const struct tfs_range *range,
                   struct tfs_row_set *set, struct tfs_error *error)
{
    size_t count = range->chunks.count;
    TFS_TRY(TFS_RESERVE(&set->batches, count, error));
    while (set->batches.count < count)
        set->batches.items[set->batches.count++] = NULL;
    struct loading loading = {spool, range->chunks.items, set->batches.items};
    TFS_TRY(tfs_tasks_for_each(spool->runtime->tasks, count, count, load_chunk, &loading, error));

    set->refs = reallocarray(NULL, range->rows, sizeof *set->refs);
    if (set->refs == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const struct tfs_batch *batch = set->batches.items[i];
        assert(batch->rows == range->chunks.items[i].rows);
        size_t end = range->upper.key.size == 0 ? batch->rows : rows_below(batch, range->upper);
        for (size_t row = rows_below(batch, range->lower); row < end; row++)
            set->refs[set->rows++] = (struct tfs_row_ref){(uint32_t)i, (uint32_t)row};
    }
    return 0;
}

int tfs_range_cutter_start(struct tfs_range_cutter *cutter, const struct tfs_run_file *spool,
                           const struct tfs_run *runs, size_t run_count, struct tfs_error *error)
{
    assert(run_count <= TFS_MAX_MERGED_RUNS);
    *cutter = (struct tfs_range_cutter){.spool = spool, .run_count = run_count};
    for (size_t i = 0; i < run_count; i++) {
        cutter->cursors[i].run = &runs[i];
        TFS_TRY(tfs_run_step(spool, &cutter->cursors[i], error));
    }
    return 0;
}

void tfs_range_cutter_destroy(struct tfs_range_cutter *cutter)
{
    for (size_t i = 0; i < cutter->run_count; i++)
        tfs_buffer_destroy(&cutter->cursors[i].index);
}

/* The run whose next chunk begins first, or `run_count` if all have ended. */
static size_t earliest_run(const struct tfs_range_cutter *cutter)
{
    const struct tfs_run_cursor *cursors = cutter->cursors;
    size_t none = cutter->run_count, best = none;
    for (size_t i = 0; i < cutter->run_count; i++)
        if (cursors[i].chunk.rows > 0 &&
            (best == none || tfs_run_place_compare(cursors[i].first, cursors[best].first) < 0))
            best = i;
    return best;
}

bool tfs_range_cutter_done(const struct tfs_range_cutter *cutter)
{
    return earliest_run(cutter) == cutter->run_count;
}

static int add_chunk(struct tfs_range *range, struct tfs_chunk chunk, struct tfs_error *error)
{
    range->rows += chunk.rows;
    range->memory_bytes += chunk.memory_bytes;
    return TFS_PUSH(&range->chunks, chunk, error);
}

static int keep_place(struct tfs_range *range, struct tfs_run_place *to, struct tfs_run_place place,
                      struct tfs_error *error)
{
    *to = place;
    return tfs_arena_keep(&range->arena, &to->key) ? 0 : tfs_no_memory(error);
}

int tfs_range_cut(struct tfs_range_cutter *cutter, size_t max_rows, size_t max_bytes,
                  struct tfs_range *range, struct tfs_error *error)
{
    /* A chunk that began earlier may reach into this range, unless it is one row. Those are the
     * only chunks of unbounded size. */
    for (size_t i = 0; i < cutter->run_count; i++)
        if (cutter->passed[i].rows > 1)
            TFS_TRY(add_chunk(range, cutter->passed[i], error));
    /* However tight memory is, at least half of the reading is progress. */
    max_bytes = TFS_MAX(max_bytes, 2 * range->memory_bytes);

    size_t run = earliest_run(cutter);
    TFS_TRY(keep_place(range, &range->lower, cutter->cursors[run].first, error));
    for (;;) {
        cutter->passed[run] = cutter->cursors[run].chunk;
        TFS_TRY(add_chunk(range, cutter->passed[run], error));
        TFS_TRY(tfs_run_step(cutter->spool, &cutter->cursors[run], error));
        run = earliest_run(cutter);
        if (run == cutter->run_count)
            return 0;
        const struct tfs_run_cursor *next = &cutter->cursors[run];
        if (range->rows + next->chunk.rows > max_rows ||
            range->memory_bytes + next->chunk.memory_bytes > max_bytes)
            return keep_place(range, &range->upper, next->first, error);
    }
}
