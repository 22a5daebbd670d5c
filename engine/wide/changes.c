/* The change feed of a wide table: the difference between its live versions then and now.
 *
 * Both sides are judged at the same time, so expiry alone is no change, and neither is a sweep.
 * Only the cells whose stored versions differ are compared, unless an ALTER lies between. */
#include "column/past.h"
#include "engine/rowset/writer.h"
#include "engine/wide/feeds.h"

#include "column/family.h"
#include "column/family_choice.h"
#include "column/gather.h"

#include <stdlib.h>

struct cell_changes {
    struct tfs_source source;
    struct tfs_feed before, after;
    struct tfs_feed touched; /* with no source, every cell is compared */
    struct tfs_family_choice families;
    struct tfs_arena arena;
    struct tfs_slice first;
    struct tfs_buffer lower, cell;
    bool resends; /* the rest of the cell */
    uint64_t limit, given;
    struct tfs_batch *batch;
};

static int add(struct cell_changes *self, const struct tfs_feed *from, enum tfs_operation operation,
               struct tfs_error *error)
{
    struct tfs_slice key = tfs_feed_key(from);
    if (tfs_slice_compare(key, tfs_buffer_slice(&self->lower)) < 0 ||
        !tfs_family_chosen(&self->families, key))
        return 0;
    struct tfs_batch *batch = self->batch;
    size_t row = batch->rows++;
    for (size_t i = 0; i < batch->vector_count; i++) {
        size_t position = batch->vectors[i].column_id - TFS_WIDE_ID(0);
        bool known = position < (operation == TFS_DELETE ? TFS_WIDE_VALUE : TFS_WIDE_UNTIL);
        tfs_vector_put(&batch->vectors[i], row,
                       known ? tfs_vector_get(&from->batch->vectors[position], from->row)
                             : (struct tfs_datum){.value.wide = 0, .state = TFS_NULL});
    }
    batch->keys[row] = key;
    batch->operations[row] = operation;
    self->given++;
    return tfs_batch_own_bytes(batch, row, error);
}

static struct tfs_slice value_at(const struct tfs_feed *feed)
{
    return feed->batch->vectors[TFS_WIDE_VALUE].bytes[feed->row];
}

static bool in_cell(const struct cell_changes *self, const struct tfs_feed *feed)
{
    return !feed->ended && self->cell.size > 0 &&
           tfs_slice_begins(tfs_feed_key(feed), tfs_buffer_slice(&self->cell));
}

/* Below 0 if `before` has the next version, and above if `after` has. One has not ended. */
static int order_sides(const struct cell_changes *self)
{
    if (self->before.ended || self->after.ended)
        return self->before.ended ? 1 : -1;
    return tfs_slice_compare(tfs_feed_key(&self->before), tfs_feed_key(&self->after));
}

static int compare_version(struct cell_changes *self, struct tfs_error *error)
{
    int order = order_sides(self);
    if (order < 0) {
        /* A delete may let MIN_VERSIONS save older versions, which by the time that the feed is
         * replayed have expired in the copy. */
        const struct tfs_family *family = tfs_schema_family(
            self->families.schema, tfs_wide_key_family(tfs_feed_key(&self->before)));
        self->resends = family != NULL && family->keep.ttl_us != 0 && family->keep.min_versions > 0;
        TFS_TRY(add(self, &self->before, TFS_DELETE, error));
    } else if (order > 0 || self->resends ||
               !tfs_slice_equal(value_at(&self->before), value_at(&self->after))) {
        TFS_TRY(add(self, &self->after, TFS_UPSERT, error));
    }
    self->before.row += order <= 0;
    self->after.row += order >= 0;
    TFS_TRY(tfs_feed_refill(&self->before, error));
    return tfs_feed_refill(&self->after, error);
}

static int next_cell(struct cell_changes *self, bool *ended, struct tfs_error *error)
{
    if (self->cell.size > 0)
        tfs_wide_step_past(&self->cell);
    struct tfs_slice from = self->cell.size > 0
                                ? tfs_buffer_slice(&self->cell)
                                : tfs_wide_bound_cell(tfs_buffer_slice(&self->lower));
    struct tfs_feed *leader = &self->touched;
    if (leader->source != NULL) {
        TFS_TRY(tfs_feed_reach(leader, from, error));
    } else {
        TFS_TRY(tfs_feed_reach(&self->before, from, error));
        TFS_TRY(tfs_feed_reach(&self->after, from, error));
        leader = order_sides(self) < 0 ? &self->before : &self->after;
    }
    *ended = leader->ended;
    self->resends = false;
    if (*ended)
        return tfs_buffer_assign(&self->cell, (struct tfs_slice){0}, error);
    TFS_TRY(tfs_buffer_assign(&self->cell, tfs_wide_key_cell(tfs_feed_key(leader)), error));
    TFS_TRY(tfs_feed_reach(&self->before, tfs_buffer_slice(&self->cell), error));
    return tfs_feed_reach(&self->after, tfs_buffer_slice(&self->cell), error);
}

static int next(struct tfs_source *source, const struct tfs_batch **out, struct tfs_error *error)
{
    struct cell_changes *self = TFS_CONTAINER(source, struct cell_changes, source);
    struct tfs_batch *batch = self->batch;
    tfs_batch_reset(batch);
    for (bool ended = false; !ended && self->given < self->limit && batch->rows < batch->capacity &&
                             (batch->rows == 0 || batch->arena.bytes <= TFS_PAGE_BYTES);) {
        if (in_cell(self, &self->before) || in_cell(self, &self->after))
            TFS_TRY(compare_version(self, error));
        else
            TFS_TRY(next_cell(self, &ended, error));
    }
    *out = batch->rows > 0 ? batch : NULL;
    return 0;
}

static int seek(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error)
{
    struct cell_changes *self = TFS_CONTAINER(source, struct cell_changes, source);
    self->before = (struct tfs_feed){.source = self->before.source};
    self->after = (struct tfs_feed){.source = self->after.source};
    self->touched = (struct tfs_feed){.source = self->touched.source};
    self->cell.size = 0;
    self->given = 0;
    return tfs_buffer_assign(&self->lower,
                             tfs_slice_compare(key, self->first) > 0 ? key : self->first, error);
}

static void destroy(struct tfs_source *source)
{
    struct cell_changes *self = TFS_CONTAINER(source, struct cell_changes, source);
    tfs_source_destroy(self->before.source);
    tfs_source_destroy(self->after.source);
    tfs_source_destroy(self->touched.source);
    tfs_batch_destroy(self->batch);
    tfs_buffer_destroy(&self->lower);
    tfs_buffer_destroy(&self->cell);
    tfs_arena_destroy(&self->arena);
    free(self);
}

static int open_sides(struct cell_changes *self, struct tfs_layout *layout,
                      const struct tfs_scan_spec *spec, struct tfs_error *error)
{
    static const uint32_t ids[] = {TFS_WIDE_ID(TFS_WIDE_ROW), TFS_WIDE_ID(TFS_WIDE_COLUMN),
                                   TFS_WIDE_ID(TFS_WIDE_TIMESTAMP), TFS_WIDE_ID(TFS_WIDE_VALUE)};
    static const uint32_t payload[] = {TFS_WIDE_ID(TFS_WIDE_VALUE), TFS_WIDE_ID(TFS_WIDE_STAMP)};
    struct tfs_scan_spec side = *spec;
    side.since = side.limit = side.cells.versions = 0;
    side.column_ids = ids;
    side.column_count = TFS_COUNT(ids);
    side.with_keys = true;
    side.range.lower = tfs_wide_bound_cell(spec->range.lower);
    TFS_TRY(tfs_wide_scan_open(layout, &side, &self->after.source, error));

    struct tfs_scan_spec stored = side;
    side.version = TFS_MIN(spec->since, spec->version);
    bool altered = tfs_schema_at(layout->schema, side.version) != self->families.schema;
    if (altered)
        side.cells.time_us = TFS_MIN(side.version, side.cells.time_us);
    TFS_TRY(tfs_wide_scan_open(layout, &side, &self->before.source, error));
    if (altered)
        return 0;
    stored.since = spec->since;
    stored.column_ids = payload;
    stored.column_count = TFS_COUNT(payload);
    TFS_TRY(tfs_wide_filter_part(spec->filter, TFS_WIDE_ROW, TFS_WIDE_COLUMN, &self->arena,
                                 &stored.filter, error));
    return tfs_scan_open(layout, &stored, &self->touched.source, error);
}

static int start(struct cell_changes *self, struct tfs_layout *layout,
                 const struct tfs_scan_spec *spec, struct tfs_error *error)
{
    struct tfs_projection projection;
    tfs_families_choose(tfs_schema_at(layout->schema, spec->version), spec->cells.families,
                        (struct tfs_filter){0}, &self->families);
    TFS_TRY(open_sides(self, layout, spec, error));
    TFS_TRY(tfs_projection_make(layout->schema, spec->column_ids, spec->column_count, &self->arena,
                                &projection, error));
    TFS_TRY(tfs_batch_create(projection.columns, projection.count, TFS_PAGE_ROWS,
                             TFS_WITH_KEYS | TFS_WITH_OPERATIONS, &self->batch, error));
    if (!tfs_arena_keep(&self->arena, &self->first))
        return tfs_no_memory(error);
    return seek(&self->source, self->first, error);
}

int tfs_wide_changes_open(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                          struct tfs_source **out, struct tfs_error *error)
{
    struct cell_changes *self = malloc(sizeof *self);
    if (self == NULL)
        return tfs_no_memory(error);
    *self = (struct cell_changes){.source = {seek, next, destroy},
                                  .first = spec->range.lower,
                                  .limit = spec->limit != 0 ? spec->limit : UINT64_MAX};
    int code = start(self, layout, spec, error);
    if (code == 0)
        *out = &self->source;
    else
        destroy(&self->source);
    return code;
}
