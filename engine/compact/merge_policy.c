/* Chooses rowsets to merge.
 *
 * A range of keys is as wide as the bytes of the store that lie in it, and a rowset costs every
 * read across its width one more source. So the benefit of a merge is the sum of its inputs' widths
 * less the width of their union, which makes the score of merging N equal layers about N - 1. */
#include "engine/compact/policy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STEP_BYTES (128.0 * TFS_MIB)
#define MAX_STEP_ROWS (8.0 * TFS_ROWSET_ROWS)
/* The benefit of having one rowset fewer is this, and a multiple of the smallest input. */
#define ROWSET_BENEFIT_BYTES (1.0 * TFS_MIB)
#define SMALLEST_BENEFIT 4.0
/* Two layers are not worth rewriting for the sake of one this much thinner than the whole. */
#define THIN_LAYER_RATIO 16.0
enum {
    MAX_STEP_ROWSETS = 24,
    /* On each side of a rowset, so that choosing takes time in proportion to their number. */
    MAX_NEIGHBOURS = 2 * MAX_STEP_ROWSETS
};

struct candidate {
    struct tfs_rowset *rowset;
    double bytes;
    size_t low, high; /* the ranks of its two ends among those of all candidates */
};

struct end {
    struct tfs_slice key;
    bool is_high;
    struct candidate *candidate;
};

struct chooser {
    enum tfs_urgency urgency;
    struct tfs_compaction *best;
    struct candidate *candidates; /* by min key */
    size_t count;
    double *below; /* by rank: the bytes of the store below that end */
    struct candidate *order[1 + 2 * MAX_NEIGHBOURS];
    struct candidate *earlier[MAX_NEIGHBOURS]; /* before the seed, and perhaps reaching it */
    size_t earlier_count;
};

static int compare_ends(const void *a, const void *b)
{
    const struct end *left = a;
    const struct end *right = b;
    int order = tfs_slice_compare(left->key, right->key);
    return order != 0 ? order : TFS_ORDER(left->is_high, right->is_high);
}

/* Each rowset's bytes are spread evenly between the ends that it spans. */
static void measure_key_space(struct chooser *chooser, struct end *ends)
{
    size_t end_count = 2 * chooser->count;
    for (size_t i = 0; i < chooser->count; i++) {
        struct candidate *candidate = &chooser->candidates[i];
        ends[2 * i] = (struct end){candidate->rowset->min_key, false, candidate};
        ends[2 * i + 1] = (struct end){candidate->rowset->max_key, true, candidate};
    }
    qsort(ends, end_count, sizeof *ends, compare_ends);
    for (size_t rank = 0; rank < end_count; rank++)
        *(ends[rank].is_high ? &ends[rank].candidate->high : &ends[rank].candidate->low) = rank;
    double density = 0;
    for (size_t rank = 0; rank + 1 < end_count; rank++) {
        const struct candidate *candidate = ends[rank].candidate;
        double share = ceil(candidate->bytes / (double)(candidate->high - candidate->low));
        density += ends[rank].is_high ? -share : share;
        chooser->below[rank + 1] = chooser->below[rank] + density;
    }
}

struct totals {
    double bytes, rows, widths, smallest;
    size_t low, high, count;
    bool any_small; /* less than half of what a rowset may be */
};

static void add_to_totals(const struct chooser *chooser, const struct candidate *candidate,
                          struct totals *totals)
{
    totals->count++;
    totals->bytes += candidate->bytes;
    totals->rows += candidate->rowset->rows;
    totals->widths += chooser->below[candidate->high] - chooser->below[candidate->low];
    totals->smallest = TFS_MIN(totals->smallest, candidate->bytes);
    totals->any_small |=
        candidate->bytes < 0.5 * TFS_ROWSET_BYTES && candidate->rowset->rows < TFS_ROWSET_ROWS / 2;
    totals->low = TFS_MIN(totals->low, candidate->low);
    totals->high = TFS_MAX(totals->high, candidate->high);
}

static double score(const struct chooser *chooser, const struct totals *totals)
{
    double span = chooser->below[totals->high] - chooser->below[totals->low];
    double overlap = totals->widths - span;
    double first = chooser->order[0]->bytes;
    double thinner = TFS_MIN(first, totals->bytes - first);
    if (chooser->urgency != TFS_ON_REQUEST && overlap > 0 && overlap <= span &&
        thinner * THIN_LAYER_RATIO < totals->bytes)
        overlap = 0;
    double outputs = TFS_MAX(ceil(totals->rows / (double)TFS_ROWSET_ROWS),
                             ceil(totals->bytes / (0.75 * TFS_ROWSET_BYTES)));
    double fewer = TFS_MAX((double)totals->count - outputs, 0.0);
    /* A load leaves rowsets that are not quite full, and must not be written all over again. */
    if (!totals->any_small && chooser->urgency != TFS_ON_REQUEST)
        fewer = 0;
    double benefit = overlap + fewer * (ROWSET_BENEFIT_BYTES + SMALLEST_BENEFIT * totals->smallest);
    return benefit / (totals->bytes + TFS_STEP_OVERHEAD_BYTES);
}

static int adopt(struct chooser *chooser, size_t count, double new_score, struct tfs_error *error)
{
    struct tfs_compaction *best = chooser->best;
    tfs_compaction_destroy(best);
    best->kind = TFS_COMPACT_MERGE;
    best->score = new_score;
    for (size_t i = 0; i < count; i++)
        TFS_TRY(
            tfs_rowsets_take(&best->inputs, tfs_rowset_retain(chooser->order[i]->rowset), error));
    return 0;
}

/* Scores each prefix of `order` that fits in a step. Any two rowsets do. */
static int consider_prefixes(struct chooser *chooser, size_t count, struct tfs_error *error)
{
    struct totals totals = {.smallest = INFINITY, .low = SIZE_MAX};
    for (size_t i = 0; i < TFS_MIN(count, (size_t)MAX_STEP_ROWSETS); i++) {
        add_to_totals(chooser, chooser->order[i], &totals);
        if (i > 1 && (totals.bytes > MAX_STEP_BYTES || totals.rows > MAX_STEP_ROWS))
            break;
        double new_score = i == 0 ? 0 : score(chooser, &totals);
        if (tfs_score_wins(new_score, chooser->urgency, chooser->best))
            TFS_TRY(adopt(chooser, i + 1, new_score, error));
    }
    return 0;
}

static int compare_sizes(const void *a, const void *b)
{
    const struct candidate *left = *(struct candidate *const *)a;
    const struct candidate *right = *(struct candidate *const *)b;
    int order = TFS_ORDER(left->bytes, right->bytes);
    return order != 0 ? order : TFS_ORDER(left->low, right->low);
}

/* Lists those that overlap the seed after it in `order`, and gives the length of that. Seeds must
 * come in turn. */
static size_t list_neighbours(struct chooser *chooser, size_t seed)
{
    struct candidate *first = &chooser->candidates[seed];
    size_t reaching = 0;
    for (size_t i = 0; i < chooser->earlier_count; i++) {
        if (first->low < chooser->earlier[i]->high)
            chooser->earlier[reaching++] = chooser->earlier[i];
    }
    memcpy(chooser->order + 1, chooser->earlier, reaching * sizeof(struct candidate *));
    size_t count = 1 + reaching;
    size_t end = TFS_MIN(chooser->count, seed + 1 + MAX_NEIGHBOURS);
    for (size_t i = seed + 1; i < end && chooser->candidates[i].low < first->high; i++)
        chooser->order[count++] = &chooser->candidates[i];
    if (reaching < MAX_NEIGHBOURS)
        chooser->earlier[reaching++] = first;
    chooser->earlier_count = reaching;
    return count;
}

/* Tries a rowset with those after it, and with those that overlap it, by key and by size. */
static int consider_seed(struct chooser *chooser, size_t seed, struct tfs_error *error)
{
    size_t count = 0;
    for (size_t i = seed; i < chooser->count && count < MAX_STEP_ROWSETS; i++)
        chooser->order[count++] = &chooser->candidates[i];
    TFS_TRY(consider_prefixes(chooser, count, error));

    count = list_neighbours(chooser, seed);
    TFS_TRY(consider_prefixes(chooser, count, error));
    qsort(chooser->order + 1, count - 1, sizeof(struct candidate *), compare_sizes);
    return consider_prefixes(chooser, count, error);
}

static int choose(struct chooser *chooser, const struct tfs_layout *layout, size_t family,
                  struct tfs_arena *arena, struct tfs_error *error)
{
    const tfs_rowsets *rowsets = &layout->rowsets;
    chooser->candidates = TFS_ARENA_NEW(arena, struct candidate, rowsets->count);
    chooser->below = TFS_ARENA_NEW(arena, double, 2 * rowsets->count);
    struct end *ends = TFS_ARENA_NEW(arena, struct end, 2 * rowsets->count);
    if (chooser->candidates == NULL || chooser->below == NULL || ends == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < rowsets->count; i++) {
        struct tfs_rowset *rowset = rowsets->items[i];
        if (tfs_layout_in_store(layout, rowset, family))
            chooser->candidates[chooser->count++] =
                (struct candidate){.rowset = rowset, .bytes = (double)tfs_rowset_bytes(rowset)};
    }
    measure_key_space(chooser, ends);
    for (size_t seed = 0; seed < chooser->count; seed++)
        TFS_TRY(consider_seed(chooser, seed, error));
    return 0;
}

int tfs_choose_merge(const struct tfs_layout *layout, enum tfs_urgency urgency,
                     struct tfs_compaction *best, struct tfs_error *error)
{
    if (layout->rowsets.count < 2)
        return 0;
    int code = 0;
    for (size_t family = 0; code == 0 && family < TFS_MAX(layout->schema->family_count, 1);
         family++) {
        struct chooser chooser = {.urgency = urgency, .best = best};
        struct tfs_arena arena = {0};
        code = choose(&chooser, layout, family, &arena, error);
        tfs_arena_destroy(&arena);
    }
    return code;
}
