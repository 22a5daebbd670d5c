#include "engine/wide/newest.h"

#include "column/family.h"
#include "column/key.h"

#include <stdlib.h>

static const uint32_t visible_ids[] = {TFS_WIDE_ID(TFS_WIDE_ROW), TFS_WIDE_ID(TFS_WIDE_COLUMN),
                                       TFS_WIDE_ID(TFS_WIDE_TIMESTAMP),
                                       TFS_WIDE_ID(TFS_WIDE_VALUE)};

static struct tfs_scan_spec spec_of(const struct tfs_newest *newest)
{
    return (struct tfs_scan_spec){.version = TFS_WIDE_NEWEST,
                                  .range = newest->range,
                                  .column_ids = visible_ids,
                                  .column_count = TFS_COUNT(visible_ids),
                                  .with_keys = true,
                                  .cells = {.versions = 1, .time_us = newest->time_us}};
}

int tfs_newest_find(struct tfs_newest *newest, struct tfs_slice cell, const struct tfs_feed **found,
                    struct tfs_error *error)
{
    const struct tfs_schema *schema = newest->layout->schema;
    const struct tfs_family *family = tfs_schema_family(schema, tfs_wide_key_family(cell));
    *found = NULL;
    if (family == NULL)
        return 0;
    if (newest->feeds == NULL)
        newest->feeds = calloc(schema->family_count, sizeof *newest->feeds);
    if (newest->feeds == NULL)
        return tfs_no_memory(error);
    struct tfs_feed *feed = &newest->feeds[family - schema->families];
    if (feed->source == NULL) {
        struct tfs_scan_spec spec = spec_of(newest);
        spec.cells.families = (struct tfs_family_set){&family->id, 1};
        TFS_TRY(
            tfs_wide_scan_open((struct tfs_layout *)newest->layout, &spec, &feed->source, error));
    }
    TFS_TRY(tfs_feed_reach(feed, cell, error));
    if (!feed->ended && tfs_slice_begins(tfs_feed_key(feed), cell))
        *found = feed;
    return 0;
}

void tfs_newest_close(struct tfs_newest *newest)
{
    for (size_t i = 0; newest->feeds != NULL && i < newest->layout->schema->family_count; i++)
        tfs_source_destroy(newest->feeds[i].source);
    free(newest->feeds);
}

/* The cells that a condition is about. */
struct subject {
    struct tfs_arena arena;
    struct tfs_filter on_row, on_column, on_version;
    struct tfs_buffer lower, upper;
    struct tfs_source *source;
};

static int open_subject(struct subject *subject, const struct tfs_newest *newest,
                        struct tfs_slice key, struct tfs_error *error)
{
    const struct tfs_filter *on_column = &subject->on_column;
    bool named = on_column->count == 1 && on_column->items[0].comparison == TFS_EQUAL;
    TFS_TRY(tfs_buffer_assign(&subject->lower,
                              on_column->count > 0 ? tfs_wide_key_row(key) : tfs_wide_key_cell(key),
                              error));
    if (named)
        tfs_wide_put_column(&subject->lower, on_column->items[0].values[0].bytes);
    TFS_TRY(tfs_buffer_check(&subject->lower, error));
    TFS_TRY(tfs_buffer_assign(&subject->upper, tfs_buffer_slice(&subject->lower), error));
    tfs_wide_step_past(&subject->upper);
    struct tfs_scan_spec spec = spec_of(newest);
    spec.range = (struct tfs_key_range){tfs_buffer_slice(&subject->lower),
                                        tfs_buffer_slice(&subject->upper)};
    spec.filter = *on_column;
    return tfs_wide_scan_open((struct tfs_layout *)newest->layout, &spec, &subject->source, error);
}

static bool row_matches(struct tfs_filter on_row, struct tfs_slice key)
{
    struct tfs_buffer scratch = {0};
    struct tfs_cursor cursor = tfs_cursor_of(key);
    struct tfs_datum row = {.value = tfs_key_take(&cursor, TFS_STORE_BYTES, &scratch)};
    bool matches = !scratch.failed;
    for (size_t i = 0; i < on_row.count; i++)
        matches &= tfs_predicate_matches(&on_row.items[i], row);
    tfs_buffer_destroy(&scratch);
    return matches;
}

static int test_subject(struct subject *subject, const struct tfs_newest *newest,
                        struct tfs_filter filter, struct tfs_slice key, bool *met,
                        struct tfs_error *error)
{
    struct tfs_arena *arena = &subject->arena;
    TFS_TRY(
        tfs_wide_filter_part(filter, TFS_WIDE_ROW, TFS_WIDE_ROW, arena, &subject->on_row, error));
    TFS_TRY(tfs_wide_filter_part(filter, TFS_WIDE_COLUMN, TFS_WIDE_COLUMN, arena,
                                 &subject->on_column, error));
    TFS_TRY(tfs_wide_filter_part(filter, TFS_WIDE_TIMESTAMP, TFS_WIDE_VALUE, arena,
                                 &subject->on_version, error));
    if (subject->on_row.count > 0 && !row_matches(subject->on_row, key))
        return 0;
    TFS_TRY(open_subject(subject, newest, key, error));
    bool any = false;
    for (const struct tfs_batch *batch; !*met; any = true) {
        TFS_TRY(subject->source->next(subject->source, &batch, error));
        if (batch == NULL)
            break;
        for (size_t row = 0; row < batch->rows; row++)
            *met |= tfs_filter_matches(subject->on_version, batch, row);
    }
    /* A cell that is not there has NULLs. */
    if (!any && subject->on_version.count > 0)
        *met = tfs_filter_matches(subject->on_version, &(struct tfs_batch){.rows = 1}, 0);
    return 0;
}

int tfs_wide_check(struct tfs_newest *newest, struct tfs_filter filter, struct tfs_slice key,
                   struct tfs_error *error)
{
    struct subject subject = {0};
    bool met = false;
    int code = test_subject(&subject, newest, filter, key, &met, error);
    tfs_source_destroy(subject.source);
    tfs_buffer_destroy(&subject.lower);
    tfs_buffer_destroy(&subject.upper);
    tfs_arena_destroy(&subject.arena);
    if (code != 0 || met)
        return code;
    return tfs_fail(error, ECANCELED, "cell %s: the row does not match where/",
                    tfs_cell_text(newest->layout->schema, key).text);
}
