/* The model. */
#include "sim/cluster/history.h"

#include "sim/env/world.h"

#include <inttypes.h>
#include <stdlib.h>

void history_destroy(struct history *history)
{
    for (size_t i = 0; i < history->batches.count; i++)
        free(history->batches.items[i]);
    for (size_t i = 0; i < history->readings.count; i++)
        free(history->readings.items[i]);
    for (size_t i = 0; i < history->keyless.count; i++)
        free(history->keyless.items[i]);
    free(history->keyless.items);
    free(history->batches.items);
    free(history->readings.items);
    free(history->alters.items);
    free(history->side_tables.items);
}

static bool replaces(const struct batch *batch, size_t key, struct row row)
{
    return batch->replace && (batch->where.end == 0 || where_matches(batch->where, key, row));
}

size_t batch_keys(const struct batch *batch, const struct rows *rows, uint8_t keys[KEY_COUNT])
{
    bool has_line[KEY_COUNT] = {0};
    size_t count = 0;
    for (; count < batch->count; count++)
        has_line[keys[count] = batch->lines[count].key] = true;
    for (size_t key = 0; batch->replace && key < KEY_COUNT; key++) {
        if (!has_line[key] && replaces(batch, key, rows->of[key]))
            keys[count++] = (uint8_t)key;
    }
    return count;
}

size_t batch_listed_lines(const struct batch *batch, const struct rows *rows)
{
    size_t lines = batch->sent_lines;
    for (size_t key = 0; batch_replaces_some(batch) && key < KEY_COUNT; key++) {
        if (where_matches(batch->where, key, rows->of[key]))
            lines += 1 + (batch->where.counts_cells && rows->of[key].note != 0);
    }
    return lines;
}

bool batch_apply(const struct batch *batch, struct rows *rows)
{
    bool allowed = true;
    for (size_t key = 0; batch->replace && key < KEY_COUNT; key++) {
        if (replaces(batch, key, rows->of[key]))
            rows->of[key] = (struct row){0};
    }
    for (size_t i = 0; i < batch->count; i++) {
        struct line line = batch->lines[i];
        struct row *row = &rows->of[line.key];
        allowed &= line.operation != (row->exists ? TFS_INSERT : TFS_UPDATE);
        if (batch->where.end != 0 && !batch->replace)
            allowed &= where_matches(batch->where, line.key, *row);
        row->exists = true;
        row->n = batch_n(batch, i) + (line.operation == TFS_INCREMENT ? row->n : 0);
        if (line.has_note)
            row->note = batch->serial;
        if (line.operation == TFS_DELETE)
            *row = (struct row){0};
    }
    return allowed;
}

static int by_version(const void *first, const void *second)
{
    const struct batch *a = *(const struct batch *const *)first;
    const struct batch *b = *(const struct batch *const *)second;
    return a->version != b->version ? TFS_ORDER(a->version, b->version)
                                    : TFS_ORDER(a->serial, b->serial);
}

const struct batch **history_commits(const struct history *history, size_t *count)
{
    const struct batch **commits = sim_allocate((history->batches.count + 1) * sizeof(void *));
    *count = 0;
    for (size_t i = 0; i < history->batches.count; i++) {
        if (history->batches.items[i]->outcome == COMMITTED)
            commits[(*count)++] = history->batches.items[i];
    }
    qsort(commits, *count, sizeof(void *), by_version);
    return commits;
}

void history_rows_at(const struct history *history, uint64_t version, struct rows *rows)
{
    size_t count;
    const struct batch **commits = history_commits(history, &count);
    *rows = (struct rows){0};
    for (size_t i = 0; i < count && commits[i]->version <= version; i++)
        batch_apply(commits[i], rows);
    free(commits);
}

void history_compare(const char *what, uint64_t version, const struct rows *wanted,
                     const struct row *found, size_t first, size_t end)
{
    for (size_t key = first; key < end; key++, found++) {
        struct row row = wanted->of[key];
        if (!row_equal(row, *found))
            sim_fail("%s at version %" PRIu64 " has (n %" PRId64 ", note %u) for key %zu, and the "
                     "commits give (n %" PRId64 ", note %u)",
                     what, version, found->n, found->note, key, row.n, row.note);
    }
}

static bool explains(const struct batch *batch, struct rows rows, const struct rows *found)
{
    uint8_t keys[KEY_COUNT];
    size_t count = batch_keys(batch, &rows, keys);
    bool fits = batch_apply(batch, &rows);
    for (size_t i = 0; i < count; i++)
        fits &= row_equal(rows.of[keys[i]], found->of[keys[i]]);
    return fits;
}

static size_t count_changes(const struct batch *batch, const struct rows *rows)
{
    size_t count = 0;
    struct rows after = *rows;
    batch_apply(batch, &after);
    for (size_t key = 0; key < KEY_COUNT; key++)
        count += !row_equal(after.of[key], rows->of[key]);
    return count;
}

static bool condition_holds(const struct history *history, const struct batch *batch,
                            uint64_t version)
{
    bool holds = true;
    for (size_t i = 0; batch->expected_version != 0 && i < history->batches.count; i++) {
        const struct batch *other = history->batches.items[i];
        holds &= other->outcome != COMMITTED || other->version <= batch->expected_version ||
                 other->version > version;
    }
    return holds;
}

/* Only deletes can be mistaken for each other. The one that accounts for most is taken. */
void history_explain(struct history *history, uint64_t version, size_t lines,
                     const struct rows *found)
{
    struct rows rows;
    struct batch *best = NULL;
    history_rows_at(history, version, &rows);
    for (size_t i = 0; i < history->batches.count; i++) {
        struct batch *batch = history->batches.items[i];
        if (batch->outcome == IN_DOUBT && batch_listed_lines(batch, &rows) == lines &&
            explains(batch, rows, found) && condition_holds(history, batch, version) &&
            (best == NULL || count_changes(batch, &rows) > count_changes(best, &rows)))
            best = batch;
    }
    if (best == NULL) {
        history_compare("a commit that was never acknowledged", version, &rows, found->of, 0,
                        KEY_COUNT);
        sim_fail("the commit at version %" PRIu64 " is of no batch that is in doubt", version);
    }
    sim_log("batch %u had committed at %" PRIu64, best->serial, version);
    sim_count(SIM_DOUBT_COMMITTED);
    best->outcome = COMMITTED;
    best->version = version;
    best->listed = true;
    best->conjectured = count_changes(best, &rows) == 0;
}
