#include "unit/cluster/support/compare.h"

#include "column/key.h"
#include "column/partition.h"
#include "column/text.h"
#include "format/print/printer.h"
#include "meta/spans.h"
#include "support/unit.h"
#include "unit/cluster/support/draw.h"

#include <assert.h>

uint64_t compare_version(uint64_t *seed, const struct model *model, size_t commit)
{
    const struct model_commit *commits = model->commits.items;
    if (commit == model_latest(model) || draw_one_in(seed, 2))
        return commits[commit].version;
    return commits[commit].version +
           unit_below(seed, commits[commit + 1].version - commits[commit].version);
}

/* No bound, a key, or bytes that are no key. */
static struct tfs_slice draw_bound(uint64_t *seed, const struct model *model)
{
    struct tfs_slice key = model->keys.items[unit_below(seed, model->keys.count)]->encoded;
    if (draw_one_in(seed, 3))
        key.size = 0;
    else if (draw_one_in(seed, 4))
        key.size--;
    return key;
}

static const struct tfs_column *column_at(const struct comparison *comparison, size_t i)
{
    return tfs_schema_column(comparison->model->schema, comparison->spec.column_ids[i]);
}

/* Every column, or `count` of them in any order. */
static void choose_columns(uint64_t *seed, size_t count, struct comparison *comparison)
{
    const struct tfs_schema *schema = comparison->model->schema;
    uint32_t *ids = model_allocate(&comparison->arena, schema->column_count, sizeof *ids);
    for (size_t i = 0; i < schema->column_count; i++) {
        size_t other = seed == NULL ? i : unit_below(seed, i + 1);
        ids[i] = ids[other];
        ids[other] = schema->columns[i].id;
    }
    comparison->spec.column_ids = ids;
    comparison->spec.column_count = count;
}

static void draw_spec(uint64_t *seed, const struct view *view, bool changes,
                      struct comparison *comparison)
{
    const struct model *model = view->model;
    *comparison = (struct comparison){.model = model, .commit = view->newest};
    struct tfs_scan_spec *spec = &comparison->spec;
    if (draw_one_in(seed, 2))
        comparison->commit -= unit_below(seed, view->newest - view->oldest + 1);
    spec->version = compare_version(seed, model, comparison->commit);
    spec->version = TFS_MAX(spec->version, view->since);
    if (changes) {
        comparison->since =
            comparison->commit + 1 - draw_size(seed, comparison->commit - view->oldest + 1);
        spec->since = compare_version(seed, model, comparison->since);
        spec->since = TFS_MAX(spec->since, view->since);
    }
    size_t tablets = tfs_snapshot_table(view->snapshot)->tablet_count;
    comparison->tablet = tablets > 1 ? unit_below(seed, tablets) : 0;
    spec->with_keys = draw_one_in(seed, 2);
    struct tfs_slice a = draw_bound(seed, model);
    struct tfs_slice b = draw_bound(seed, model);
    bool swap = b.size > 0 && tfs_slice_compare(a, b) > 0 && !draw_one_in(seed, 10);
    spec->range = swap ? (struct tfs_key_range){b, a} : (struct tfs_key_range){a, b};
    size_t count = model->schema->column_count;
    choose_columns(seed, draw_one_in(seed, 3) ? count : draw_size(seed, count), comparison);
}

static bool same_value(enum tfs_storage storage, struct tfs_datum a, struct tfs_datum b)
{
    return a.state == b.state &&
           (a.state != TFS_SET || tfs_value_compare(storage, a.value, b.value) == 0);
}

static bool is_expected(const struct comparison *comparison, const struct model_key *key)
{
    struct tfs_key_range range = comparison->spec.range;
    if (tfs_slice_compare(key->encoded, range.lower) < 0 ||
        (range.upper.size > 0 && tfs_slice_compare(key->encoded, range.upper) >= 0))
        return false;
    const struct tfs_datum *now = model_row(key, comparison->commit);
    const struct tfs_datum *before =
        comparison->spec.since == 0 ? NULL : model_row(key, comparison->since);
    if (now == NULL || before == NULL)
        return now != before;
    for (size_t i = 0; i < comparison->spec.column_count; i++) {
        const struct tfs_column *column = column_at(comparison, i);
        size_t position = (size_t)(column - comparison->model->schema->columns);
        if (!same_value(tfs_type_storage(column->type), now[position], before[position]))
            return true;
    }
    return false;
}

static uint64_t tablet_of(const struct view *view, const struct comparison *comparison)
{
    return tfs_snapshot_table(view->snapshot)->tablet_ids[comparison->tablet];
}

static struct tfs_key_range keys_of(const struct view *view, const struct comparison *comparison)
{
    return tfs_table_range(tfs_snapshot_table(view->snapshot), comparison->tablet);
}

static bool is_in_tablet(const struct view *view, const struct comparison *comparison,
                         struct tfs_slice key)
{
    const struct tfs_table *table = tfs_snapshot_table(view->snapshot);
    return tfs_partition_of(table->schema, key) == table->spans[comparison->tablet].partition &&
           tfs_key_range_has(keys_of(view, comparison), key);
}

static void start(const struct view *view, struct comparison *comparison)
{
    struct tfs_error error;
    const struct model *model = view->model;
    for (size_t i = 0; i < model->keys.count; i++) {
        if (is_expected(comparison, model->keys.items[i]) &&
            is_in_tablet(view, comparison, model->keys.items[i]->encoded))
            OK(TFS_PUSH(&comparison->expected, model->keys.items[i], &error));
    }
    OK(tfs_snapshot_scan(view->snapshot, tablet_of(view, comparison), &comparison->spec,
                         &comparison->source, &error));
}

void comparison_open(uint64_t *seed, const struct view *view, bool changes,
                     struct comparison *comparison)
{
    draw_spec(seed, view, changes, comparison);
    if (draw_one_in(seed, 20))
        comparison->spec.column_count = 0;
    start(view, comparison);
}

static void differ(const struct comparison *comparison, const char *what)
{
    const char *end = "the end";
    struct tfs_key_text key = {{0}};
    if (comparison->next < comparison->expected.count)
        key = tfs_key_text(comparison->model->schema,
                           comparison->expected.items[comparison->next]->encoded);
    fail_msg("at commit %zu (since %zu), row %zu should be %s: %s", comparison->commit,
             comparison->since, comparison->next, key.text[0] != '\0' ? key.text : end, what);
    abort();
}

static void compare_value(const struct comparison *comparison, const struct tfs_column *column,
                          struct tfs_datum found, struct tfs_datum wanted)
{
    if (same_value(tfs_type_storage(column->type), found, wanted))
        return;
    struct tfs_buffer text = {0};
    const struct tfs_datum shown[] = {found, wanted};
    for (size_t i = 0; i < TFS_COUNT(shown); i++) {
        tfs_buffer_printf(&text, "%s %s ", i == 0 ? column->name : "", i == 0 ? "is" : "and not");
        if (shown[i].state == TFS_SET)
            tfs_value_format(&text, column->type, shown[i].value);
        tfs_buffer_printf(&text, "%s", shown[i].state == TFS_SET ? "" : "NULL");
    }
    differ(comparison, text.data);
}

static void compare_row(const struct comparison *comparison, const struct tfs_batch *batch,
                        size_t row)
{
    const struct tfs_schema *schema = comparison->model->schema;
    if (comparison->next == comparison->expected.count)
        differ(comparison, "there are more rows");
    const struct model_key *key = comparison->expected.items[comparison->next];
    if (comparison->spec.with_keys && !tfs_slice_equal(batch->keys[row], key->encoded))
        differ(comparison, tfs_key_text(schema, batch->keys[row]).text);
    const struct tfs_datum *values = model_row(key, comparison->commit);
    bool deleted = values == NULL;
    if (comparison->spec.since != 0 &&
        batch->operations[row] != (deleted ? TFS_DELETE : TFS_UPSERT))
        differ(comparison, "it has the other operation");
    if (deleted)
        values = model_row(key, comparison->since);
    for (size_t i = 0; i < batch->vector_count; i++) {
        const struct tfs_column *column = column_at(comparison, i);
        struct tfs_datum found = tfs_vector_get(&batch->vectors[i], row);
        struct tfs_datum wanted = {.state = TFS_NULL};
        if (!deleted || column->in_key)
            wanted = values[column - schema->columns];
        compare_value(comparison, column, found, wanted);
        if (found.state != TFS_SET && !batch->vectors[i].has_gaps)
            differ(comparison, "a vector with a NULL says that it has no gaps");
    }
}

static const struct tfs_batch *compare_batch(struct comparison *comparison)
{
    struct tfs_error error;
    const struct tfs_batch *batch;
    assert(comparison->source != NULL);
    OK(comparison->source->next(comparison->source, &batch, &error));
    if (batch == NULL && comparison->next < comparison->expected.count)
        differ(comparison, "the scan has ended");
    if (batch == NULL)
        return NULL;
    assert_true(batch->rows > 0);
    assert_int_equal(batch->vector_count, comparison->spec.column_count);
    for (size_t row = 0; row < batch->rows; row++, comparison->next++)
        compare_row(comparison, batch, row);
    return batch;
}

bool comparison_step(struct comparison *comparison)
{
    return compare_batch(comparison) != NULL;
}

void comparison_seek(uint64_t *seed, struct comparison *comparison)
{
    struct tfs_error error;
    struct tfs_slice key = draw_bound(seed, comparison->model);
    OK(comparison->source->seek(comparison->source, key, &error));
    comparison->next = 0;
    while (comparison->next < comparison->expected.count &&
           tfs_slice_compare(comparison->expected.items[comparison->next]->encoded, key) < 0)
        comparison->next++;
}

void comparison_finish(struct comparison *comparison)
{
    while (comparison->source != NULL && comparison_step(comparison))
        continue;
    tfs_source_destroy(comparison->source);
    free(comparison->expected.items);
    tfs_arena_destroy(&comparison->arena);
    *comparison = (struct comparison){0};
}

void compare_all(const struct view *view)
{
    struct tfs_error error;
    size_t expected = 0;
    for (size_t i = 0; i < tfs_snapshot_table(view->snapshot)->tablet_count; i++) {
        struct comparison comparison = {view->model,
                                        {.version = TFS_LATEST, .with_keys = true},
                                        .commit = view->newest,
                                        .tablet = i};
        choose_columns(NULL, view->model->schema->column_count, &comparison);
        start(view, &comparison);
        expected += comparison.expected.count;
        comparison_finish(&comparison);
    }
    uint64_t rows;
    OK(tfs_snapshot_count(view->snapshot, &rows, &error));
    assert_int_equal(rows, expected);
}

/* Passes over commits below `version` that have left the history, and that the view does not hold.
 */
static size_t skip_expired(const struct view *view, size_t after, uint64_t version)
{
    const struct model *model = view->model;
    for (; after < view->oldest; after++) {
        const struct model_commit *next = &model->commits.items[after + 1];
        if (next->version >= version ||
            model->running_us - next->running_us < model->schema->settings.history_us)
            break;
    }
    return after;
}

void compare_commits(uint64_t *seed, const struct view *view)
{
    struct tfs_error error;
    const struct model_commit *commits = view->model->commits.items;
    size_t after =
        view->model->last_drop + unit_below(seed, view->newest - view->model->last_drop + 1);
    struct tfs_source *source;
    OK(tfs_snapshot_commits(view->snapshot, compare_version(seed, view->model, after), &source,
                            &error));
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        for (size_t row = 0; row < batch->rows; row++) {
            const struct tfs_vector *vectors = batch->vectors;
            uint64_t version = (uint64_t)vectors[TFS_COMMIT_VERSION].integers[row];
            after = skip_expired(view, after, version) + 1;
            assert_true(after <= view->newest);
            assert_int_equal(version, commits[after].version);
            assert_int_equal(vectors[TFS_COMMIT_ROWS].integers[row], commits[after].lines);
            assert_true(tfs_slice_equal(vectors[TFS_COMMIT_OPERATION].bytes[row],
                                        tfs_slice_of(commits[after].operation)));
        }
    }
    assert_int_equal(skip_expired(view, after, TFS_LATEST), view->newest);
    tfs_source_destroy(source);
}

static struct tfs_printer *make_writer(struct comparison *whole)
{
    struct tfs_error error;
    size_t count = whole->spec.column_count;
    const char **names = model_allocate(&whole->arena, count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = column_at(whole, i)->name;
    struct tfs_printer *writer;
    OK(tfs_printer_create(&tfs_rfc_4180, names, count, false, &writer, &error));
    return writer;
}

static void compare_segment(const struct view *view, struct comparison *whole,
                            const struct tfs_segment *segment)
{
    struct tfs_error error;
    struct comparison part = {view->model, whole->spec, .commit = whole->commit,
                              .since = whole->since, .tablet = whole->tablet};
    struct tfs_printer *writer = make_writer(whole);
    struct tfs_buffer text = {0};
    part.spec.range = segment->range;
    start(view, &part);
    for (const struct tfs_batch *batch; (batch = compare_batch(&part)) != NULL;) {
        if (segment->measured)
            OK(tfs_print_rows(writer, batch, 0, batch->rows, &text, &error));
    }
    if (segment->measured) {
        assert_int_equal(segment->rows, part.expected.count);
        assert_int_equal(segment->csv_bytes, text.size);
    }
    tfs_buffer_destroy(&text);
    tfs_printer_destroy(writer);
    comparison_finish(&part);
}

size_t compare_plan(uint64_t *seed, const struct view *view, size_t *count)
{
    struct tfs_error error;
    struct comparison whole;
    struct tfs_segment *segments;
    draw_spec(seed, view, draw_one_in(seed, 8), &whole);
    if (draw_one_in(seed, 2))
        whole.spec.range = (struct tfs_key_range){0};
    OK(tfs_snapshot_plan(view->snapshot, tablet_of(view, &whole), &whole.spec, &whole.arena,
                         &segments, count, &error));
    assert_true(*count > 0);
    size_t measured = 0;
    struct tfs_key_range wanted = tfs_key_range_within(whole.spec.range, keys_of(view, &whole));
    struct tfs_slice reached = wanted.lower;
    for (size_t i = 0; i < *count; i++) {
        struct tfs_key_range range = segments[i].range;
        assert_true(tfs_slice_equal(range.lower, reached));
        assert_true(i + 1 == *count || tfs_slice_compare(range.lower, range.upper) < 0);
        compare_segment(view, &whole, &segments[i]);
        measured += segments[i].measured;
        reached = range.upper;
    }
    assert_true(tfs_slice_equal(reached, wanted.upper));
    comparison_finish(&whole);
    return measured;
}
