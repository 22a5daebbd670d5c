#include "cluster/replica/condition.h"

#include "column/key.h"
#include "column/sort.h"
#include "engine/bulk/lines.h"
#include "engine/wide/newest.h"

#include <inttypes.h>

/* Walks the tablet's rows beside keys that ascend. */
struct checker {
    const struct tfs_write_request *request;
    const struct tfs_schema *schema;
    struct tfs_arena arena;
    struct tfs_filter filter;
    struct tfs_source *source;
    const struct tfs_batch *batch;
    size_t row;
    bool ended;
    struct tfs_newest cells; /* of a wide table */
};

static int open_checker(struct checker *checker, struct tfs_layout *layout, uint64_t version,
                        struct tfs_key_range range, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(checker->request->filter);
    TFS_TRY(tfs_filter_decode(&cursor, &checker->arena, &checker->filter, error));
    TFS_TRY(tfs_filter_check(checker->filter, checker->schema, error));
    if (tfs_schema_is_wide(checker->schema))
        return 0;
    uint32_t *ids = TFS_ARENA_NEW(&checker->arena, uint32_t, checker->filter.count + 1);
    if (ids == NULL)
        return tfs_no_memory(error);
    struct tfs_scan_spec spec = {
        .version = version, .range = range, .column_ids = ids, .with_keys = true};
    for (size_t i = 0; i < checker->filter.count; i++) {
        ids[spec.column_count] = checker->filter.items[i].column_id;
        size_t first = 0;
        while (ids[first] != ids[spec.column_count])
            first++;
        spec.column_count += first == spec.column_count;
    }
    return tfs_scan_open(layout, &spec, &checker->source, error);
}

static int find(struct checker *checker, struct tfs_slice key, bool *found, struct tfs_error *error)
{
    const struct tfs_batch *batch = checker->batch;
    if (!checker->ended &&
        (batch == NULL || tfs_slice_compare(batch->keys[batch->rows - 1], key) < 0)) {
        TFS_TRY(checker->source->seek(checker->source, key, error));
        TFS_TRY(checker->source->next(checker->source, &checker->batch, error));
        batch = checker->batch;
        checker->row = 0;
        checker->ended = batch == NULL;
    }
    while (batch != NULL && tfs_slice_compare(batch->keys[checker->row], key) < 0)
        checker->row++;
    *found = batch != NULL && tfs_slice_equal(batch->keys[checker->row], key);
    return 0;
}

static int check_key(struct checker *checker, struct tfs_slice key, struct tfs_error *error)
{
    if (tfs_schema_is_wide(checker->schema))
        return tfs_wide_check(&checker->cells, checker->filter, key, error);
    bool found = false;
    TFS_TRY(find(checker, key, &found, error));
    bool replacing = checker->request->condition == TFS_CONDITION_MATCH_OR_NEW;
    if (found ? tfs_filter_matches(checker->filter, checker->batch, checker->row)
              : replacing || checker->request->command.ignore)
        return 0;
    struct tfs_key_text text = tfs_key_text(checker->schema, key);
    if (replacing)
        return tfs_fail(error, EEXIST,
                        "duplicate key %s: its row does not match where/, so it is not replaced",
                        text.text);
    return tfs_fail(error, ECANCELED, "key %s %s", text.text,
                    found ? "has a row that does not match where/"
                          : "does not exist, so it does not match where/");
}

static int check_rows(struct checker *checker, struct tfs_layout *layout, uint64_t version,
                      const struct tfs_batch *rows, struct tfs_error *error)
{
    struct tfs_row_ref *order = TFS_ARENA_NEW(&checker->arena, struct tfs_row_ref, rows->rows);
    if (order == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < rows->rows; row++)
        order[row].row = (uint32_t)row;
    TFS_TRY(tfs_rows_sort(&rows, order, rows->rows, error));
    struct tfs_slice last = rows->keys[order[rows->rows - 1].row];
    char *above = TFS_ARENA_NEW(&checker->arena, char, last.size + 1);
    if (above == NULL)
        return tfs_no_memory(error);
    memcpy(above, last.data, last.size);
    struct tfs_key_range range = {rows->keys[order[0].row], {above, last.size + 1}};
    TFS_TRY(open_checker(checker, layout, version, range, error));
    for (size_t i = 0; i < rows->rows; i++) {
        if (check_key(checker, rows->keys[order[i].row], error) != 0)
            return tfs_context(error, "line %" PRIu64, rows->lines[order[i].row]);
    }
    return 0;
}

static int check_staged(struct checker *checker, struct tfs_layout *layout, uint64_t version,
                        const struct tfs_staged *staged, struct tfs_error *error)
{
    bool *none = TFS_ARENA_NEW(&checker->arena, bool, staged->groups.count + 1);
    if (none == NULL)
        return tfs_no_memory(error);
    TFS_TRY(open_checker(checker, layout, version, (struct tfs_key_range){0}, error));
    struct tfs_lines lines = {0};
    const struct tfs_line *line = NULL;
    tfs_lines_open(staged, none, layout->range, &lines);
    int code;
    while ((code = tfs_lines_next(&lines, &line, error)) == 0 && line != NULL) {
        if ((code = check_key(checker, line->key, error)) != 0)
            break;
    }
    tfs_lines_close(&lines);
    return code;
}

int tfs_condition_check(struct tfs_tablet *tablet, const struct tfs_write_request *request,
                        const struct tfs_batch *rows, const struct tfs_staged *staged,
                        struct tfs_error *error)
{
    if (request->condition == TFS_CONDITION_NONE ||
        (staged == NULL && (rows == NULL || rows->rows == 0)))
        return 0;
    struct tfs_moment moment;
    tfs_moment_open(tablet, false, &moment);
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    struct checker checker = {.request = request,
                              .schema = layout->schema,
                              .cells = {.layout = layout, .time_us = tfs_tablet_time(tablet)}};
    int code = staged != NULL ? check_staged(&checker, layout, moment.newest, staged, error)
                              : check_rows(&checker, layout, moment.newest, rows, error);
    tfs_source_destroy(checker.source);
    tfs_layout_release(layout);
    tfs_moment_close(tablet, &moment);
    tfs_arena_destroy(&checker.arena);
    return code;
}
