/* Counts, plans and scans. A scan keeps nothing between pages, so any replica can send the next. */
#include "cluster/read/operations.h"

#include "cluster/read/metered.h"
#include "column/gather.h"
#include "column/past.h"
#include "engine/wide/scan.h"

#define PAGE_BYTES TFS_MIB
#define MAX_BATCH_BYTES (4 * TFS_MIB) /* unless it is one row */

int tfs_hold_layout(const struct tfs_read_hold *hold, struct tfs_layout **out,
                    struct tfs_error *error)
{
    *out = tfs_moment_layout(hold->replica->tablet, &hold->moment);
    return tfs_moment_check(hold->replica->tablet, &hold->moment, error);
}

static int scan_layout(struct tfs_layout *layout, const struct tfs_scan_spec *spec,
                       struct tfs_source **out, struct tfs_error *error)
{
    return tfs_schema_is_wide(layout->schema) ? tfs_wide_scan_open(layout, spec, out, error)
                                              : tfs_scan_open(layout, spec, out, error);
}

static int open_scan(const struct tfs_read_hold *hold, uint64_t rowset_id,
                     const struct tfs_scan_spec *spec, struct tfs_source **out,
                     struct tfs_error *error)
{
    if (hold->kind == TFS_HOLD_LAYOUT)
        return tfs_scan_open_rowset(hold->layout, rowset_id, spec, out, error);
    struct tfs_layout *layout = NULL;
    int code = tfs_hold_layout(hold, &layout, error);
    if (code == 0)
        code = scan_layout(layout, spec, out, error);
    tfs_layout_release(layout);
    return code;
}

int tfs_hold_scan(const struct tfs_read_hold *hold, uint64_t rowset_id,
                  const struct tfs_scan_spec *spec, struct tfs_source **out,
                  struct tfs_error *error)
{
    int64_t began_us = tfs_monotonic_us(hold->replica->runtime);
    TFS_TRY(open_scan(hold, rowset_id, spec, out, error));
    return tfs_source_meter(hold->replica->host, began_us, out, error);
}

/* Sends the rows from the first to `rows`, and the key of the one after. */
static void put_more(struct tfs_read_call *read, const struct tfs_batch *batch, size_t rows)
{
    struct tfs_batch first = *batch;
    first.rows = rows;
    if (rows > 0)
        tfs_page_batch_encode(read->answer, &first, read->question->spec->with_keys);
    tfs_buffer_put_u8(read->answer, TFS_PAGE_MORE);
    tfs_buffer_put_slice(read->answer, batch->keys[rows]);
}

/* The source must have keys. */
static int put_page(struct tfs_read_call *read, struct tfs_source *source, struct tfs_error *error)
{
    size_t full = read->answer->size + PAGE_BYTES;
    const struct tfs_batch *batch;
    while (tfs_buffer_check(read->answer, error) == 0) {
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL) {
            tfs_buffer_put_u8(read->answer, TFS_PAGE_END);
            return 0;
        }
        size_t rows = read->answer->size >= full
                          ? 0
                          : tfs_batch_rows_within(batch, 0, batch->rows, MAX_BATCH_BYTES);
        if (rows < batch->rows) {
            put_more(read, batch, rows);
            return 0;
        }
        tfs_page_batch_encode(read->answer, batch, read->question->spec->with_keys);
    }
    return ENOMEM;
}

int tfs_read_scan(struct tfs_read_call *read, struct tfs_error *error)
{
    struct tfs_scan_spec spec = *read->question->spec;
    struct tfs_source *source = NULL;
    spec.with_keys = true;
    TFS_TRY(tfs_hold_scan(read->hold, read->question->item, &spec, &source, error));
    int code = put_page(read, source, error);
    tfs_source_destroy(source);
    return code;
}

/* Replaces `*cells`, which may be NULL, with a batch that also has a copy of `more`. */
static int add_cells(struct tfs_batch **cells, const struct tfs_batch *more,
                     struct tfs_error *error)
{
    struct tfs_batch *old = *cells;
    size_t start = old != NULL ? old->rows : 0;
    TFS_TRY(tfs_batch_create_like(more, start + more->rows, TFS_WITH_KEYS, cells, error));
    if (old != NULL) {
        tfs_batch_append(*cells, old, 0, start);
        (*cells)->arena = old->arena;
        old->arena = (struct tfs_arena){0};
        tfs_batch_destroy(old);
    }
    tfs_batch_append(*cells, more, 0, more->rows);
    if ((*cells)->rows > 1 && tfs_batch_row_bytes(*cells, 0, (*cells)->rows) > MAX_BATCH_BYTES)
        return tfs_fail(error, E2BIG, "the row is too large to read at once");
    return tfs_batch_own_bytes(*cells, start, error);
}

int tfs_read_row(struct tfs_read_call *read, struct tfs_error *error)
{
    struct tfs_scan_spec spec = *read->question->spec;
    struct tfs_read_hold hold = {.kind = TFS_HOLD_VERSION, .replica = read->replica};
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch = NULL;
    TFS_TRY(tfs_read_catch_up(read, error));
    tfs_read_log_time(read);
    tfs_moment_open(read->replica->tablet, false, &hold.moment);
    spec.version = hold.moment.newest;
    const struct tfs_schema *schema = tfs_tablet_schema(read->replica->tablet);
    bool altered = tfs_schema_version_at(schema, spec.version) > spec.schema_version;
    bool wide = tfs_schema_is_wide(schema);
    tfs_schema_release(schema);
    spec.cells.time_us = wide ? tfs_tablet_time(read->replica->tablet) : 0;
    int code =
        altered ? tfs_refuse_as_altered(error) : tfs_hold_scan(&hold, 0, &spec, &source, error);
    struct tfs_batch *cells = NULL;
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL && wide)
        code = add_cells(&cells, batch, error);
    tfs_buffer_put_varint(read->answer, spec.version);
    if (code == 0 && cells != NULL) {
        tfs_page_batch_encode(read->answer, cells, spec.with_keys);
    } else if (code == 0 && batch != NULL) {
        struct tfs_batch first = *batch;
        first.rows = 1;
        tfs_page_batch_encode(read->answer, &first, spec.with_keys);
    }
    tfs_batch_destroy(cells);
    tfs_buffer_put_u8(read->answer, TFS_PAGE_END);
    tfs_source_destroy(source);
    tfs_moment_close(read->replica->tablet, &hold.moment);
    return code;
}

static int count_by_scanning(struct tfs_layout *layout, struct tfs_scan_spec spec, uint64_t *rows,
                             struct tfs_error *error)
{
    spec.column_count = spec.limit = 0;
    spec.with_keys = false;
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch;
    int code = scan_layout(layout, &spec, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL)
        *rows += batch->rows;
    tfs_source_destroy(source);
    return code;
}

int tfs_read_count(struct tfs_read_call *read, struct tfs_error *error)
{
    const struct tfs_scan_spec *spec = read->question->spec;
    bool whole = spec->filter.count == 0 && spec->since == 0 && spec->range.lower.size == 0 &&
                 spec->range.upper.size == 0;
    struct tfs_layout *layout = NULL;
    uint64_t rows = 0;
    int code = tfs_hold_layout(read->hold, &layout, error);
    if (code == 0)
        code = whole && !tfs_schema_is_wide(layout->schema)
                   ? tfs_scan_count(layout, spec->version, &rows, error)
                   : count_by_scanning(layout, *spec, &rows, error);
    tfs_layout_release(layout);
    tfs_buffer_put_varint(read->answer, rows);
    return code;
}

int tfs_read_plan(struct tfs_read_call *read, struct tfs_error *error)
{
    struct tfs_layout *layout = NULL;
    struct tfs_segment *segments = NULL;
    size_t count = 0;
    int code = tfs_hold_layout(read->hold, &layout, error);
    if (code == 0)
        code = tfs_scan_plan(layout, read->question->spec, read->arena, &segments, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        segments[i].tablet_id = read->replica->id;
    if (code == 0)
        tfs_segments_encode(read->answer, segments, count);
    tfs_layout_release(layout);
    return code;
}
