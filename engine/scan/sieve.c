#include "engine/scan/sieve.h"

#include "column/gather.h"
#include "column/key.h"
#include "column/prune.h"
#include "engine/rowset/writer.h"

#include <stdlib.h>

enum {
    NOT_PICKED = UINT16_MAX
};

/* The predicates on one column. */
struct stage {
    size_t slot; /* among the wide columns */
    struct tfs_cfile_test test;
    enum tfs_prospect verdict; /* on the page being read */
};

struct tfs_sieve {
    const struct tfs_read *read;
    struct tfs_index *index;
    bool few;
    struct tfs_base_reader *base;
    /* Of the span being read. Rows count from the start of its page. */
    struct tfs_page_span span;
    const uint8_t *left_out;
    TFS_LIST(struct tfs_change) changes;
    struct tfs_arena cells;
    bool retest; /* some change is to a filtered column */
    size_t count;
    uint32_t rows[TFS_PAGE_ROWS];
    uint16_t places[TFS_PAGE_ROWS]; /* of each row in the batch */
    bool marks[TFS_PAGE_ROWS];
    size_t stage_count;
    struct stage stages[];
};

int tfs_sieve_create(const struct tfs_read *read, struct tfs_index *index, bool few,
                     struct tfs_base_reader *base, struct tfs_sieve **out, struct tfs_error *error)
{
    if (base->batch->capacity > TFS_PAGE_ROWS)
        return tfs_fail(error, EIO, "a rowset's index has a page of %zu rows",
                        base->batch->capacity);
    struct tfs_sieve *sieve = calloc(1, sizeof *sieve + read->filter.count * sizeof(struct stage));
    if (sieve == NULL)
        return tfs_no_memory(error);
    sieve->read = read;
    sieve->index = index;
    sieve->few = few;
    sieve->base = base;
    for (size_t i = 0; i < read->wide.count; i++)
        base->cfiles[i].keeps_pages = few;
    for (size_t i = 0; i < read->filter.count; i++) {
        const struct tfs_predicate *predicate = &read->filter.items[i];
        if (i == 0 || predicate->column_id != predicate[-1].column_id)
            sieve->stages[sieve->stage_count++] =
                (struct stage){.slot = read->wide.slot_by_id[predicate->column_id],
                               .test.filter.items = predicate};
        sieve->stages[sieve->stage_count - 1].test.filter.count++;
    }
    *out = sieve;
    return 0;
}

void tfs_sieve_destroy(struct tfs_sieve *sieve)
{
    if (sieve == NULL)
        return;
    for (size_t i = 0; i < sieve->stage_count; i++)
        tfs_cfile_test_reset(&sieve->stages[i].test);
    tfs_arena_destroy(&sieve->cells);
    free(sieve->changes.items);
    free(sieve);
}

static bool is_converted(const struct tfs_sieve *sieve, const struct stage *stage)
{
    const struct tfs_cfile *cfile = &sieve->base->cfiles[stage->slot];
    return cfile->index != NULL &&
           !tfs_base_has_type(cfile, &sieve->read->wide.columns[stage->slot]);
}

static int narrow_converted(struct tfs_sieve *sieve, const struct stage *stage,
                            struct tfs_error *error)
{
    struct tfs_batch *batch = sieve->base->batch;
    struct tfs_cfile *cfile = &sieve->base->cfiles[stage->slot];
    struct tfs_vector *vector = &batch->vectors[stage->slot];
    size_t page = sieve->span.page;
    TFS_TRY(tfs_base_pick(sieve->index, &sieve->read->wide.columns[stage->slot], cfile, page, NULL,
                          cfile->index->chunks[0].pages[page].rows, vector, &batch->arena, error));
    for (size_t i = 0; i < stage->test.filter.count; i++)
        sieve->count =
            tfs_predicate_narrow(&stage->test.filter.items[i], vector, sieve->rows, sieve->count);
    return 0;
}

static enum tfs_prospect judge(const struct tfs_sieve *sieve, const struct stage *stage)
{
    const struct tfs_cfile_index *file = sieve->base->cfiles[stage->slot].index;
    enum tfs_prospect verdict = TFS_ALL_MATCH;
    for (size_t i = 0; i < stage->test.filter.count; i++) {
        const struct tfs_predicate *predicate = &stage->test.filter.items[i];
        enum tfs_prospect each = TFS_NONE_MATCH;
        if (file != NULL) {
            const struct tfs_cfile_page *page = &file->chunks[0].pages[sieve->span.page];
            each = tfs_prune_values(predicate, &(struct tfs_statistics){page->rows, page->nulls,
                                                                        page->has_bounds, page->min,
                                                                        page->max});
        } else if (tfs_predicate_matches(predicate,
                                         sieve->read->wide.columns[stage->slot].backfill)) {
            each = TFS_ALL_MATCH;
        }
        verdict = TFS_MIN(verdict, each);
    }
    return verdict;
}

static void list_span(struct tfs_sieve *sieve)
{
    uint32_t first = sieve->span.start - sieve->span.page_start;
    uint32_t count = sieve->span.end - sieve->span.start;
    for (uint32_t i = 0; i < count; i++)
        sieve->rows[i] = first + i;
    sieve->count = sieve->left_out == NULL ? count : 0;
    for (uint32_t row = first; sieve->left_out != NULL && row < first + count; row++) {
        sieve->rows[sieve->count] = row;
        sieve->count += sieve->left_out[row] == 0;
    }
}

static int list_base_matches(struct tfs_sieve *sieve, struct tfs_error *error)
{
    struct stage *end = sieve->stages + sieve->stage_count;
    struct tfs_batch *batch = sieve->base->batch;
    sieve->count = 0;
    for (struct stage *stage = sieve->stages; stage < end; stage++) {
        stage->verdict = is_converted(sieve, stage) ? TFS_SOME_MAY_MATCH : judge(sieve, stage);
        if (stage->verdict == TFS_NONE_MATCH)
            return 0;
    }
    list_span(sieve);
    tfs_arena_reset(&batch->arena);
    for (struct stage *stage = sieve->stages; stage < end && sieve->count > 0; stage++) {
        struct tfs_cfile *cfile = &sieve->base->cfiles[stage->slot];
        if (stage->verdict == TFS_ALL_MATCH)
            continue;
        TFS_TRY(tfs_base_check_page(sieve->index, cfile, sieve->span.page, error));
        if (is_converted(sieve, stage))
            TFS_TRY(narrow_converted(sieve, stage, error));
        else
            TFS_TRY(tfs_cfile_narrow(cfile, sieve->span.page, &stage->test, sieve->rows,
                                     &sieve->count, &batch->vectors[stage->slot], &batch->arena,
                                     error));
    }
    return 0;
}

/* Keeps the changes to rows that may match. A row that a change to a filtered column brings in may
 * have had other changes before it, so none can be dropped until all have been seen. */
static int keep_change(void *context, const struct tfs_change *change, struct tfs_error *error)
{
    struct tfs_sieve *sieve = context;
    struct tfs_change kept = *change;
    kept.row -= sieve->span.page_start;
    if (sieve->left_out != NULL && sieve->left_out[kept.row] != 0)
        return 0;
    if (sieve->changes.count == 0)
        memset(sieve->marks, false, sizeof sieve->marks);
    if (!sieve->marks[kept.row] && (tfs_cells_mask(kept.cells) & sieve->read->filter_mask) != 0)
        sieve->retest = sieve->marks[kept.row] = true;
    if (!tfs_arena_keep(&sieve->cells, &kept.cells))
        return tfs_no_memory(error);
    return TFS_PUSH(&sieve->changes, kept, error);
}

static void add_marked_rows(struct tfs_sieve *sieve)
{
    for (size_t i = 0; i < sieve->count; i++)
        sieve->marks[sieve->rows[i]] = true;
    sieve->count = 0;
    for (uint32_t row = 0; row < sieve->span.end - sieve->span.page_start; row++) {
        sieve->rows[sieve->count] = row;
        sieve->count += sieve->marks[row];
    }
}

static int pick_rows(struct tfs_sieve *sieve, struct tfs_error *error)
{
    const struct tfs_read *read = sieve->read;
    struct tfs_batch *batch = sieve->base->batch;
    tfs_batch_reset(batch);
    batch->rows = sieve->count;
    for (size_t i = 0; i < read->wide.count; i++) {
        const struct tfs_column *column = &read->wide.columns[i];
        if (i < read->projection.count || (batch->keys != NULL && column->in_key && !sieve->few) ||
            (sieve->retest && (read->filter_mask & tfs_column_bit(column->id)) != 0))
            TFS_TRY(tfs_base_pick(sieve->index, column, &sieve->base->cfiles[i], sieve->span.page,
                                  sieve->rows, sieve->count, &batch->vectors[i], &batch->arena,
                                  error));
    }
    if (batch->keys == NULL)
        return 0;
    if (!sieve->few)
        return tfs_keys_encode(read->layout->schema, batch, error);
    const struct tfs_slice *keys;
    TFS_TRY(tfs_index_keys(sieve->index, sieve->span.page, &keys, error));
    for (size_t i = 0; i < sieve->count; i++)
        batch->keys[i] = keys[sieve->rows[i]];
    return 0;
}

static int apply_changes(struct tfs_sieve *sieve, struct tfs_error *error)
{
    struct tfs_batch *batch = sieve->base->batch;
    bool *dead = sieve->marks;
    memset(dead, false, sieve->count);
    memset(sieve->places, 0xff, sizeof sieve->places);
    for (size_t i = 0; i < sieve->count; i++)
        sieve->places[sieve->rows[i]] = (uint16_t)i;
    for (size_t i = 0; i < sieve->changes.count; i++) {
        const struct tfs_change *change = &sieve->changes.items[i];
        size_t place = sieve->places[change->row];
        if (place == NOT_PICKED)
            continue;
        if (change->kind != TFS_CHANGE_UPDATE)
            dead[place] = change->kind == TFS_CHANGE_DELETE;
        TFS_TRY(tfs_cells_apply(change->cells, &sieve->read->wide, batch, place, NULL, error));
    }
    struct tfs_filter filter = sieve->retest ? sieve->read->filter : (struct tfs_filter){0};
    size_t matching = tfs_filter_select(filter, batch, sieve->rows);
    size_t kept = 0;
    for (size_t i = 0; i < matching; i++) {
        sieve->rows[kept] = sieve->rows[i];
        kept += !dead[sieve->rows[i]];
    }
    tfs_batch_keep(batch, sieve->rows, kept);
    return 0;
}

int tfs_sieve_read(struct tfs_sieve *sieve, struct tfs_changes *changes, struct tfs_page_span span,
                   const uint8_t *left_out, struct tfs_error *error)
{
    sieve->span = span;
    sieve->left_out = left_out;
    sieve->changes.count = 0;
    sieve->retest = false;
    sieve->base->batch->rows = 0;
    tfs_arena_reset(&sieve->cells);
    TFS_TRY(list_base_matches(sieve, error));
    TFS_TRY(tfs_changes_visit(changes, span.start, span.end, keep_change, sieve, error));
    if (sieve->retest)
        add_marked_rows(sieve);
    if (sieve->count == 0)
        return 0;
    TFS_TRY(pick_rows(sieve, error));
    return sieve->changes.count > 0 ? apply_changes(sieve, error) : 0;
}
