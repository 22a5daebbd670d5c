/* Keys have no distance, so the axis is their order: each distinct bound is a stop, and so is each
 * gap between two. */
#include "fs/read/drawing.h"

#include "base/order.h"
#include "column/key.h"
#include "fs/refusals.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WIDTH = 40,
    DEEPEST_DIGIT = 9
};

struct axis {
    struct tfs_slice *bounds; /* ascending */
    size_t count;
    size_t depths[WIDTH]; /* the most current rowsets over any key in each column */
};

static int compare_rowsets(const void *a, const void *b)
{
    const struct tfs_rowset_description *left = a, *right = b;
    int order = tfs_slice_compare(left->min_key, right->min_key);
    return order != 0 ? order : TFS_ORDER(left->id, right->id);
}

static size_t stop_count(const struct axis *axis)
{
    return 2 * axis->count - 1;
}

static size_t stop_of(const struct axis *axis, struct tfs_slice key)
{
    const struct tfs_slice *bound =
        bsearch(&key, axis->bounds, axis->count, sizeof key, tfs_compare_slices);
    return 2 * (size_t)(bound - axis->bounds);
}

static size_t first_column(const struct axis *axis, size_t stop)
{
    return stop * WIDTH / stop_count(axis);
}

static size_t end_column(const struct axis *axis, size_t stop)
{
    return TFS_MAX(first_column(axis, stop) + 1, first_column(axis, stop + 1));
}

static void find_bounds(struct axis *axis, const struct tfs_rowset_description *rowsets,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        axis->bounds[2 * i] = rowsets[i].min_key;
        axis->bounds[2 * i + 1] = rowsets[i].max_key;
    }
    qsort(axis->bounds, 2 * count, sizeof *axis->bounds, tfs_compare_slices);
    axis->count = 1;
    for (size_t i = 1; i < 2 * count; i++) {
        if (!tfs_slice_equal(axis->bounds[i], axis->bounds[axis->count - 1]))
            axis->bounds[axis->count++] = axis->bounds[i];
    }
}

/* `steps` is zeroed, with room for one more than the stops. */
static void find_depths(struct axis *axis, const struct tfs_rowset_description *rowsets,
                        size_t count, size_t *steps)
{
    for (size_t i = 0; i < count; i++) {
        steps[stop_of(axis, rowsets[i].min_key)] += rowsets[i].visible;
        steps[stop_of(axis, rowsets[i].max_key) + 1] -= rowsets[i].visible;
    }
    for (size_t stop = 0, depth = 0; stop < stop_count(axis); stop++) {
        depth += steps[stop];
        for (size_t column = first_column(axis, stop); column < end_column(axis, stop); column++)
            axis->depths[column] = TFS_MAX(axis->depths[column], depth);
    }
}

void tfs_put_size(struct tfs_buffer *out, uint64_t bytes)
{
    const char *unit = "KMGTPE";
    for (; bytes >= TFS_MIB; bytes /= TFS_KIB)
        unit++;
    tfs_buffer_printf(out, "%7.1f%c", (double)bytes / TFS_KIB, *unit);
}

static char ink_of(const struct tfs_rowset_description *rowset)
{
    if (!rowset->visible)
        return '.';
    return rowset->redo_changes + rowset->deltamem_rows > 0 ? '#' : '=';
}

static void draw_rowset(struct tfs_buffer *out, const struct tfs_schema *schema,
                        const struct axis *axis, const struct tfs_rowset_description *rowset)
{
    char bar[WIDTH];
    size_t first = first_column(axis, stop_of(axis, rowset->min_key));
    memset(bar, ' ', WIDTH);
    memset(bar + first, ink_of(rowset), end_column(axis, stop_of(axis, rowset->max_key)) - first);
    uint64_t bytes = 0;
    for (size_t i = 0; i < rowset->part_count; i++)
        bytes += rowset->parts[i].place.length;
    tfs_buffer_printf(out, "%8" PRIu64 " |%.*s| %9" PRIu64, rowset->id, WIDTH, bar, rowset->rows);
    tfs_put_size(out, bytes);
    tfs_buffer_printf(out, " %8" PRIu64 " %8" PRIu64 "%c ", rowset->redo_changes,
                      rowset->deltamem_rows,
                      rowset->deltamem_rows == TFS_MAX_EXAMINED_ROWS ? '+' : ' ');
    tfs_put_escaped(out, tfs_key_text(schema, rowset->min_key).text);
    tfs_buffer_printf(out, " to ");
    tfs_put_escaped(out, tfs_key_text(schema, rowset->max_key).text);
    tfs_buffer_put_u8(out, '\n');
}

static void draw_depths(struct tfs_buffer *out, const struct axis *axis)
{
    size_t deepest = 0;
    tfs_buffer_printf(out, " overlap |");
    for (size_t column = 0; column < WIDTH; column++) {
        size_t depth = axis->depths[column];
        tfs_buffer_put_u8(out, (uint8_t) " 123456789+"[TFS_MIN(depth, (size_t)DEEPEST_DIGIT + 1)]);
        deepest = TFS_MAX(deepest, depth);
    }
    tfs_buffer_printf(out, "| at most %zu\n", deepest);
}

int tfs_draw_store(struct tfs_buffer *out, const struct tfs_schema *schema,
                   const struct tfs_rowset_description *rowsets, size_t count,
                   struct tfs_error *error)
{
    if (count == 0) {
        tfs_buffer_printf(out, "no rowsets on disk\n");
        return tfs_buffer_check(out, error);
    }
    struct tfs_arena arena = {0};
    struct axis axis = {.bounds = TFS_ARENA_NEW(&arena, struct tfs_slice, 2 * count)};
    size_t *steps = TFS_ARENA_NEW(&arena, size_t, 4 * count);
    struct tfs_rowset_description *sorted =
        TFS_ARENA_NEW(&arena, struct tfs_rowset_description, count);
    bool fits = axis.bounds != NULL && steps != NULL && sorted != NULL;
    if (fits) {
        memcpy(sorted, rowsets, count * sizeof *sorted);
        qsort(sorted, count, sizeof *sorted, compare_rowsets);
        find_bounds(&axis, sorted, count);
        find_depths(&axis, sorted, count, steps);
        tfs_buffer_printf(out, "  ROWSET  %-*s       ROWS    SIZE     REDO DELTAMEM  KEYS\n", WIDTH,
                          "= clean  # pending deltas  . replaced");
        for (size_t i = 0; i < count; i++)
            draw_rowset(out, schema, &axis, &sorted[i]);
        draw_depths(out, &axis);
    }
    tfs_arena_destroy(&arena);
    return fits ? tfs_buffer_check(out, error) : tfs_no_memory(error);
}
