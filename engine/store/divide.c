#include "engine/store/divide.h"

#include "column/wide.h"
#include "engine/rowset/index.h"

#include <stdlib.h>

/* The median is that of so many keys, and two more from each rowset. */
enum {
    SAMPLES = 64
};

/* The rows of one rowset that lie in a range. */
struct stretch {
    struct tfs_index index;
    uint32_t start, end;
};

/* Close the index even if this fails. */
static int find_stretch(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                        struct tfs_key_range range, struct stretch *stretch,
                        struct tfs_error *error)
{
    stretch->start = 0;
    stretch->end = rowset->rows;
    TFS_TRY(tfs_index_open(layout->runtime->cache, layout->schema, rowset, &stretch->index, error));
    if (tfs_slice_compare(rowset->min_key, range.lower) < 0)
        TFS_TRY(tfs_index_seek(&stretch->index, range.lower, &stretch->start, error));
    if (range.upper.size > 0 && tfs_slice_compare(rowset->max_key, range.upper) >= 0)
        TFS_TRY(tfs_index_seek(&stretch->index, range.upper, &stretch->end, error));
    return 0;
}

struct sample {
    struct tfs_slice key;
    double bytes; /* of the rows from this one to the rowset's next sample */
};

struct sampler {
    const struct tfs_layout *layout;
    TFS_LIST(struct sample) samples;
    struct tfs_arena arena;
    double bytes;
};

static int take_samples(struct sampler *sampler, struct stretch *stretch, struct tfs_error *error)
{
    uint64_t bytes = tfs_rowset_own_bytes(stretch->index.rowset);
    uint64_t rows = stretch->end - stretch->start;
    uint64_t count = TFS_MIN(rows, 2 + SAMPLES * bytes / (sampler->layout->stored_bytes + 1));
    for (uint64_t i = 0; i < count; i++) {
        uint32_t row = stretch->start + (uint32_t)(rows * i / count);
        size_t page = tfs_index_page_of(&stretch->index, row);
        const struct tfs_slice *keys;
        TFS_TRY(tfs_index_keys(&stretch->index, page, &keys, error));
        struct sample sample = {keys[row - tfs_index_first_row(&stretch->index, page)],
                                (double)bytes / (double)count};
        if (tfs_schema_is_wide(sampler->layout->schema))
            sample.key = tfs_wide_key_row(sample.key);
        if (!tfs_arena_keep(&sampler->arena, &sample.key))
            return tfs_no_memory(error);
        TFS_TRY(TFS_PUSH(&sampler->samples, sample, error));
        sampler->bytes += sample.bytes;
    }
    return 0;
}

static int compare_samples(const void *a, const void *b)
{
    return tfs_slice_compare(((const struct sample *)a)->key, ((const struct sample *)b)->key);
}

static struct tfs_slice choose(struct sampler *sampler)
{
    struct sample *samples = sampler->samples.items;
    struct tfs_slice key = {0};
    double below = 0;
    qsort(samples, sampler->samples.count, sizeof *samples, compare_samples);
    for (size_t i = 1; i < sampler->samples.count; i++) {
        below += samples[i - 1].bytes;
        if (tfs_slice_equal(samples[i].key, samples[i - 1].key))
            continue;
        key = samples[i].key;
        if (2 * below + samples[i].bytes > sampler->bytes)
            break;
    }
    return key;
}

int tfs_layout_median(const struct tfs_layout *layout, struct tfs_buffer *key,
                      struct tfs_error *error)
{
    struct sampler sampler = {.layout = layout};
    int code = 0;
    for (size_t i = 0; code == 0 && i < layout->rowsets.count; i++) {
        struct stretch stretch;
        code = find_stretch(layout, layout->rowsets.items[i], layout->range, &stretch, error);
        if (code == 0)
            code = take_samples(&sampler, &stretch, error);
        tfs_index_close(&stretch.index);
    }
    if (code == 0 && sampler.samples.count > 0) {
        struct tfs_slice median = choose(&sampler);
        tfs_buffer_put(key, median.data, median.size);
        code = tfs_buffer_check(key, error);
    }
    free(sampler.samples.items);
    tfs_arena_destroy(&sampler.arena);
    return code;
}

static int share_rowset(struct tfs_layout *half, const struct tfs_rowset *rowset,
                        struct tfs_error *error)
{
    struct stretch stretch;
    int code = find_stretch(half, rowset, half->range, &stretch, error);
    tfs_index_close(&stretch.index);
    if (code != 0 || stretch.start >= stretch.end)
        return code;
    struct tfs_rowset *copy = NULL;
    TFS_TRY(tfs_rowset_copy(rowset, &copy, error));
    copy->foreign_rows = rowset->rows - (stretch.end - stretch.start);
    return tfs_rowsets_take(&half->rowsets, copy, error);
}

int tfs_layout_narrow(const struct tfs_layout *layout, struct tfs_key_range range,
                      struct tfs_layout **out, struct tfs_error *error)
{
    struct tfs_layout *half = NULL;
    TFS_TRY(tfs_layout_create(layout->runtime, layout->schema, &half, error));
    int code = tfs_layout_bound(half, tfs_key_range_within(range, layout->range), error);
    if (code == 0)
        code = tfs_layout_rotate(half, error);
    for (size_t i = 0; code == 0 && i < layout->rowsets.count; i++)
        code = share_rowset(half, layout->rowsets.items[i], error);
    if (code == 0)
        code = tfs_layout_seal(half, error);
    if (code == 0)
        *out = half;
    else
        tfs_layout_release(half);
    return code;
}
