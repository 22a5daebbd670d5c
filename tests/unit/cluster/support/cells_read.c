#include "column/wide.h"
#include "unit/cluster/support/cells_run.h"
#include "unit/cluster/support/draw.h"

#include <inttypes.h>
#include <stdlib.h>

static const uint32_t ids[] = {TFS_WIDE_ID(TFS_WIDE_ROW), TFS_WIDE_ID(TFS_WIDE_COLUMN),
                               TFS_WIDE_ID(TFS_WIDE_TIMESTAMP), TFS_WIDE_ID(TFS_WIDE_VALUE)};

/* What a scan asks for. */
struct wish {
    int row, family, qualifier; /* or CELL_ANY */
    uint32_t versions;
    int64_t latest;
    bool not_zero;
};

static const struct wish everything = {CELL_ANY, CELL_ANY, CELL_ANY, 0, INT64_MAX, false};

static void print_line(struct tfs_buffer *out, struct cell_line line)
{
    tfs_buffer_printf(out, "%d %d:%d @%" PRId64 "=%" PRId64 "\n", line.row, line.family,
                      line.qualifier, line.timestamp, line.value);
}

static void print_cell(struct tfs_buffer *out, const struct cell *cell, struct cell_line line,
                       struct wish wish)
{
    for (size_t i = 0, counted = 0; i < cell->count; i++) {
        line.timestamp = cell->versions[i].timestamp;
        line.value = cell->versions[i].value;
        if (line.timestamp <= wish.latest && (wish.versions == 0 || counted++ < wish.versions) &&
            (!wish.not_zero || line.value != 0))
            print_line(out, line);
    }
}

static void print_model(struct tfs_buffer *out, const struct cells *cells, struct wish wish)
{
    for (int i = 0; i < CELL_ROWS * CELL_FAMILIES * CELL_QUALIFIERS; i++) {
        struct cell_line line = {.row = i / CELL_QUALIFIERS / CELL_FAMILIES,
                                 .family = i / CELL_QUALIFIERS % CELL_FAMILIES,
                                 .qualifier = i % CELL_QUALIFIERS};
        if ((wish.row == CELL_ANY || wish.row == line.row) &&
            (wish.family == CELL_ANY || wish.family == line.family) &&
            (wish.qualifier == CELL_ANY || wish.qualifier == line.qualifier))
            print_cell(out, &cells->at[line.row][line.family][line.qualifier], line, wish);
    }
}

static struct cell_line line_of(const struct tfs_batch *batch, size_t row)
{
    struct cell_line line = {.operation =
                                 batch->operations != NULL ? batch->operations[row] : TFS_UPSERT,
                             .has_timestamp = true,
                             .timestamp = batch->vectors[TFS_WIDE_TIMESTAMP].integers[row]};
    while (!tfs_slice_equal(cell_rows[line.row], batch->vectors[TFS_WIDE_ROW].bytes[row]))
        assert_true(++line.row < CELL_ROWS);
    for (int i = 1; !tfs_slice_equal(cell_columns[line.family][line.qualifier],
                                     batch->vectors[TFS_WIDE_COLUMN].bytes[row]);
         i++) {
        assert_true(i < CELL_FAMILIES * CELL_QUALIFIERS);
        line.family = i / CELL_QUALIFIERS;
        line.qualifier = i % CELL_QUALIFIERS;
    }
    if (line.operation != TFS_DELETE)
        assert_true(tfs_counter_parse(batch->vectors[TFS_WIDE_VALUE].bytes[row], &line.value));
    return line;
}

typedef TFS_LIST(struct cell_line) line_list;

/* In pages of `page` lines, each from a new scan, as a remote client reads. */
static void read_segment(struct tfs_snapshot *snapshot, struct tfs_scan_spec spec,
                         struct tfs_segment segment, size_t page, line_list *lines)
{
    struct tfs_error error;
    struct tfs_buffer lower = {0};
    spec.range = segment.range;
    spec.limit = page + 1;
    for (size_t seen = spec.limit; seen == spec.limit;) {
        struct tfs_source *source = NULL;
        const struct tfs_batch *batch;
        OK(tfs_snapshot_scan(snapshot, segment.tablet_id, &spec, &source, &error));
        for (seen = 0;;) {
            OK(source->next(source, &batch, &error));
            if (batch == NULL)
                break;
            for (size_t row = 0; row < batch->rows; row++) {
                lower.size = 0;
                tfs_buffer_put(&lower, batch->keys[row].data, batch->keys[row].size);
                if (seen++ < page)
                    OK(TFS_PUSH(lines, line_of(batch, row), &error));
            }
        }
        tfs_source_destroy(source);
        spec.range.lower = tfs_buffer_slice(&lower);
    }
    tfs_buffer_destroy(&lower);
}

static line_list read_lines(struct cell_run *run, struct tfs_snapshot *snapshot,
                            struct tfs_scan_spec spec)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    line_list lines = {0};
    size_t tablet_count = 0;
    const uint64_t *tablets = tfs_snapshot_tablets(snapshot, &tablet_count);
    spec.version = TFS_LATEST;
    spec.column_ids = ids;
    spec.column_count = TFS_COUNT(ids);
    spec.with_keys = true;
    for (size_t i = 0; i < tablet_count; i++) {
        struct tfs_segment *segments = NULL;
        size_t count = 0;
        OK(tfs_snapshot_plan(snapshot, tablets[i], &spec, &arena, &segments, &count, &error));
        for (size_t at = 0; at < count; at++)
            read_segment(snapshot, spec, segments[at], 2 + draw_size(&run->seed, 200), &lines);
    }
    uint64_t counted = 0;
    OK(tfs_snapshot_count_matching(snapshot, &spec, &counted, &error));
    assert_int_equal(counted, lines.count);
    tfs_arena_destroy(&arena);
    return lines;
}

static void expect_text(struct tfs_buffer *actual, const struct cells *cells, struct wish wish)
{
    struct tfs_buffer expected = {0};
    print_model(&expected, cells, wish);
    tfs_buffer_put_u8(&expected, 0);
    tfs_buffer_put_u8(actual, 0);
    size_t line = 0;
    for (size_t i = 0; actual->data[i] == expected.data[i] && expected.data[i] != 0; i++)
        line = expected.data[i] == '\n' ? i + 1 : line;
    if (strcmp(actual->data, expected.data) != 0)
        fail_msg("it has\n%.100s\nwhere the model has\n%.100s", actual->data + line,
                 expected.data + line);
    tfs_buffer_destroy(&expected);
    tfs_buffer_destroy(actual);
}

static void compare(struct cell_run *run, struct tfs_snapshot *snapshot, const struct cells *cells,
                    struct wish wish)
{
    const struct tfs_type binary = {.kind = TFS_BINARY};
    union tfs_value values[] = {{.integer = wish.latest}, {.bytes = {"0", 1}}, {0}, {0}};
    struct tfs_predicate tests[4] = {
        {ids[TFS_WIDE_TIMESTAMP], {.kind = TFS_BIGINT}, TFS_AT_MOST, 1, values}};
    struct tfs_scan_spec spec = {.filter = {tests, 1}, .cells.versions = wish.versions};
    if (wish.not_zero)
        tests[spec.filter.count++] =
            (struct tfs_predicate){ids[TFS_WIDE_VALUE], binary, TFS_UNEQUAL, 1, &values[1]};
    if (wish.row != CELL_ANY) {
        values[2].bytes = cell_rows[wish.row];
        tests[spec.filter.count++] =
            (struct tfs_predicate){ids[TFS_WIDE_ROW], binary, TFS_EQUAL, 1, &values[2]};
    }
    if (wish.family != CELL_ANY) {
        bool named = wish.qualifier != CELL_ANY;
        values[3].bytes = cell_columns[wish.family][named ? wish.qualifier : 0];
        values[3].bytes.size =
            named ? values[3].bytes.size : strlen(cell_families[wish.family]) + 1;
        tests[spec.filter.count++] = (struct tfs_predicate){
            ids[TFS_WIDE_COLUMN], binary, named ? TFS_EQUAL : TFS_PREFIX, 1, &values[3]};
    }
    line_list lines = read_lines(run, snapshot, spec);
    /* Under a hash the tablets are in no order of rows. */
    bool hashed = run->rig->table->schema->partitioning.level_count > 0;
    struct tfs_buffer actual = {0};
    for (int row = 0; row < (hashed ? CELL_ROWS : 1); row++) {
        for (size_t i = 0; i < lines.count; i++) {
            if (!hashed || lines.items[i].row == row)
                print_line(&actual, lines.items[i]);
        }
    }
    free(lines.items);
    expect_text(&actual, cells, wish);
}

static struct wish draw_wish(struct cell_run *run)
{
    uint64_t *seed = &run->seed;
    struct wish wish = everything;
    wish.row = draw_one_in(seed, 2) ? (int)draw_size(seed, CELL_ROWS) - 1 : CELL_ANY;
    wish.family = (int)unit_below(seed, CELL_FAMILIES + 1) - 1;
    wish.qualifier = wish.family != CELL_ANY && draw_one_in(seed, 2)
                         ? (int)unit_below(seed, CELL_QUALIFIERS)
                         : CELL_ANY;
    wish.versions = (uint32_t)unit_below(seed, 3);
    wish.latest = draw_one_in(seed, 3) ? run->now_ms - (int64_t)unit_below(seed, 20000) : INT64_MAX;
    wish.not_zero = draw_one_in(seed, 3);
    return wish;
}

static void compare_row(struct cell_run *run)
{
    struct tfs_error error;
    struct wish wish = everything;
    wish.row = (int)draw_size(&run->seed, CELL_ROWS) - 1;
    wish.versions = 1;
    struct tfs_buffer lower = {0}, upper = {0}, actual = {0};
    tfs_wide_put_row(&lower, cell_rows[wish.row]);
    tfs_wide_put_row(&upper, cell_rows[wish.row]);
    tfs_wide_step_past(&upper);
    struct tfs_scan_spec spec = {.range = {tfs_buffer_slice(&lower), tfs_buffer_slice(&upper)},
                                 .column_ids = ids,
                                 .column_count = TFS_COUNT(ids),
                                 .cells.versions = 1};
    struct tfs_batch *batch = NULL;
    uint64_t version = 0;
    OK(tfs_client_read_row(run->rig->client, run->rig->table, &spec, &batch, &version, &error));
    for (size_t row = 0; batch != NULL && row < batch->rows; row++)
        print_line(&actual, line_of(batch, row));
    expect_text(&actual, &run->cells, wish);
    tfs_batch_destroy(batch);
    tfs_buffer_destroy(&lower);
    tfs_buffer_destroy(&upper);
}

/* The changes must bring a copy of the past, whose own versions have been expiring, up to date. */
static void replay_changes(struct cell_run *run, const struct cell_commit *past)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot = NULL;
    OK(tfs_client_snapshot(run->rig->client, run->rig->table, TFS_LATEST, past->version, &snapshot,
                           &error));
    line_list lines = read_lines(run, snapshot, (struct tfs_scan_spec){.since = past->version});
    struct cells *copy = malloc(sizeof *copy);
    struct cell_losses losses = {0};
    assert_non_null(copy);
    *copy = past->cells;
    memcpy(copy->keep, run->cells.keep, sizeof copy->keep);
    if (past->schema_version == run->rig->table->schema->version)
        cells_trim(copy, run->now_ms, &losses);
    for (size_t i = 0; i < lines.count; i++)
        cells_apply(copy, &lines.items[i], run->now_ms);
    cells_trim(copy, run->now_ms, &losses);
    struct tfs_buffer actual = {0};
    print_model(&actual, copy, everything);
    expect_text(&actual, &run->cells, everything);
    cell_note("change replayed", lines.count);
    free(copy);
    free(lines.items);
    tfs_snapshot_destroy(snapshot);
}

void cell_run_read(struct cell_run *run)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot = NULL;
    compare_row(run);
    OK(tfs_client_snapshot(run->rig->client, run->rig->table, TFS_LATEST, 0, &snapshot, &error));
    compare(run, snapshot, &run->cells, everything);
    compare(run, snapshot, &run->cells, draw_wish(run));
    tfs_snapshot_destroy(snapshot);
    if (!run->keeps_history || draw_one_in(&run->seed, 2))
        return;
    const struct cell_commit *past =
        &run->commits[run->commit_count - draw_size(&run->seed, run->commit_count)];
    OK(tfs_client_snapshot(run->rig->client, run->rig->table, past->version, 0, &snapshot, &error));
    compare(run, snapshot, &past->cells, draw_one_in(&run->seed, 2) ? everything : draw_wish(run));
    tfs_snapshot_destroy(snapshot);
    cell_note("past version", 1);
    replay_changes(run, past);
}
