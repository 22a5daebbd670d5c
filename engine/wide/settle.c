/* Merges a batch's lines with the stored versions that they may affect. */
#include "engine/wide/edit_state.h"

#include "column/family.h"

#include <stdlib.h>

static int open_walker(struct tfs_wide_edit *edit, const struct tfs_family *family,
                       struct tfs_error *error)
{
    static const uint32_t stamp_id = TFS_WIDE_ID(TFS_WIDE_STAMP);
    const struct tfs_schema *schema = edit->layout->schema;
    if (edit->walkers == NULL)
        edit->walkers = calloc(schema->family_count + 1, sizeof(struct tfs_walker *));
    if (edit->walkers == NULL)
        return tfs_no_memory(error);
    struct tfs_walker **slot =
        &edit->walkers[family != NULL ? (size_t)(family - schema->families) : schema->family_count];
    if (*slot == NULL) {
        if ((*slot = calloc(1, sizeof **slot)) == NULL)
            return tfs_no_memory(error);
        (*slot)->ranker.schema = schema;
        (*slot)->ranker.time_us = edit->rules.time_us;
        struct tfs_scan_spec spec = {.version = TFS_WIDE_NEWEST,
                                     .range = edit->range,
                                     .column_ids = &stamp_id,
                                     .column_count = 1,
                                     .with_keys = true};
        if (family != NULL)
            spec.cells.families = (struct tfs_family_set){&family->id, 1};
        TFS_TRY(
            tfs_scan_open((struct tfs_layout *)edit->layout, &spec, &(*slot)->feed.source, error));
    }
    edit->walker = *slot;
    return 0;
}

/* Judges the walker's version, and moves on. */
static int pass_version(struct tfs_walker *walker, bool *alive, struct tfs_error *error)
{
    struct tfs_feed *feed = &walker->feed;
    TFS_TRY(tfs_ranker_judge(&walker->ranker, tfs_feed_key(feed),
                             feed->batch->vectors[0].integers[feed->row], alive, error));
    feed->row++;
    return tfs_feed_refill(feed, error);
}

static bool is_below(const struct tfs_feed *feed, struct tfs_slice key)
{
    return !feed->ended && tfs_slice_compare(tfs_feed_key(feed), key) < 0;
}

int tfs_wide_edit_walk(struct tfs_wide_edit *edit, const struct tfs_family *family,
                       struct tfs_slice from, struct tfs_slice end, struct tfs_error *error)
{
    if (edit->rules.replace)
        return 0;
    if (tfs_slice_compare(from, tfs_buffer_slice(&edit->walk_end)) >= 0) {
        TFS_TRY(open_walker(edit, family, error));
        TFS_TRY(tfs_feed_reach(&edit->walker->feed, tfs_wide_bound_cell(from), error));
        for (bool alive; is_below(&edit->walker->feed, from);)
            TFS_TRY(pass_version(edit->walker, &alive, error));
    }
    if (tfs_slice_compare(end, tfs_buffer_slice(&edit->walk_end)) <= 0)
        return 0;
    return tfs_buffer_assign(&edit->walk_end, end, error);
}

static bool is_walking(const struct tfs_wide_edit *edit)
{
    return edit->walker != NULL && is_below(&edit->walker->feed, tfs_buffer_slice(&edit->walk_end));
}

/* True if a delete that was written after `order` covers the key. */
static bool is_deleted(const struct tfs_wide_edit *edit, const struct tfs_family *family,
                       struct tfs_slice key, int64_t order)
{
    for (size_t i = 0; i < TFS_DELETE_SCOPES; i++) {
        if (tfs_deletes_cover(&edit->deletes[i], family != NULL ? family->id : 0, key, order))
            return true;
    }
    return false;
}

/* Empties the slots of that key, and gives the one that was written last, or NULL. */
static const struct tfs_slot *take_slots(struct tfs_wide_edit *edit, struct tfs_slice key)
{
    struct tfs_slot *slots[] = {&edit->exact, &edit->raised};
    const struct tfs_slot *last = NULL;
    for (size_t i = 0; i < TFS_COUNT(slots); i++) {
        if (!slots[i]->full || !tfs_slice_equal(tfs_buffer_slice(&slots[i]->key), key))
            continue;
        slots[i]->full = false;
        if (last == NULL || slots[i]->order > last->order)
            last = slots[i];
    }
    return last;
}

/* `end` is the key and a zero byte, or with `whole_cell` the end of its cell. */
static int walk_on(struct tfs_wide_edit *edit, const struct tfs_family *family,
                   struct tfs_slice key, bool whole_cell, struct tfs_error *error)
{
    struct tfs_buffer *end = &edit->scratch;
    TFS_TRY(tfs_buffer_assign(end, whole_cell ? tfs_wide_key_cell(key) : key, error));
    if (whole_cell)
        tfs_wide_step_past(end);
    else
        tfs_buffer_put_u8(end, 0);
    TFS_TRY(tfs_buffer_check(end, error));
    return tfs_wide_edit_walk(edit, family, key, tfs_buffer_slice(end), error);
}

static int settle_key(struct tfs_wide_edit *edit, struct tfs_slice key, struct tfs_error *error)
{
    const struct tfs_family *family =
        tfs_schema_family(edit->layout->schema, tfs_wide_key_family(key));
    const struct tfs_slot *slot = take_slots(edit, key);
    bool puts = slot != NULL && slot->operation == TFS_UPSERT &&
                !is_deleted(edit, family, key, slot->order);
    /* A version that is written again leaves the eras that it was counted in. */
    bool displaces = slot != NULL && (!puts || family->era_count > 0);
    if (displaces)
        TFS_TRY(walk_on(edit, family, key, false, error));

    bool removes = false;
    if (is_walking(edit) && tfs_slice_equal(tfs_feed_key(&edit->walker->feed), key)) {
        bool alive = false;
        TFS_TRY(pass_version(edit->walker, &alive, error));
        struct tfs_slice cell = tfs_wide_key_cell(key);
        bool purges = tfs_slice_equal(cell, tfs_buffer_slice(&edit->purged));
        removes = displaces || is_deleted(edit, family, key, -1) || (purges && !alive);
        edit->timed |= purges && family->keep.ttl_us != 0;
        if (removes && !purges) {
            TFS_TRY(tfs_buffer_assign(&edit->purged, cell, error));
            TFS_TRY(walk_on(edit, family, key, true, error));
        }
    }
    struct tfs_line line = {.key = key, .operation = puts ? TFS_UPSERT : TFS_DELETE};
    if (puts)
        line.cells = tfs_buffer_slice(&slot->cells);
    return puts || removes ? edit->sink.take(edit->sink.context, &line, error) : 0;
}

static void lower_to(struct tfs_slice *least, struct tfs_slice key)
{
    if (least->size == 0 || tfs_slice_compare(key, *least) < 0)
        *least = key;
}

int tfs_wide_edit_settle(struct tfs_wide_edit *edit, struct tfs_slice bound,
                         struct tfs_error *error)
{
    for (;;) {
        struct tfs_slice key = {0};
        if (edit->exact.full)
            lower_to(&key, tfs_buffer_slice(&edit->exact.key));
        if (edit->raised.full)
            lower_to(&key, tfs_buffer_slice(&edit->raised.key));
        if (is_walking(edit))
            lower_to(&key, tfs_feed_key(&edit->walker->feed));
        if (key.size == 0 || (bound.size > 0 && tfs_slice_compare(key, bound) >= 0))
            return 0;
        TFS_TRY(tfs_buffer_assign(&edit->key, key, error));
        TFS_TRY(settle_key(edit, tfs_buffer_slice(&edit->key), error));
    }
}
