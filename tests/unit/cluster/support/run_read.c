/* Opens snapshots, holds some open, and compares them with the model. */
#include "unit/cluster/support/run.h"

/* A commit must stay readable until the next one has been there for the whole history. */
static void check_expired(struct run *run, size_t commit)
{
    const struct model *model = &run->model;
    assert_true(commit < model_latest(model));
    int64_t age_us = model->running_us - model->commits.items[commit + 1].running_us;
    if (age_us < model->schema->settings.history_us)
        fail_msg("commit %zu is gone, %lld us after the next", commit, (long long)age_us);
    run_note(run, "read", "refused as too old");
}

/* False if the past no longer reaches that far. */
static bool open_reader(struct run *run, size_t oldest, size_t newest, struct run_reader *reader)
{
    struct tfs_error error;
    const struct model *model = &run->model;
    uint64_t version = compare_version(&run->seed, model, newest);
    uint64_t since = oldest == newest ? 0 : compare_version(&run->seed, model, oldest);
    if (newest == model_latest(model) && draw_one_in(&run->seed, 2))
        version = TFS_LATEST;
    *reader = (struct run_reader){.view = {model, NULL, oldest, newest, since}};
    int code = tfs_client_snapshot(run->rig->client, run->rig->table, version, since,
                                   &reader->view.snapshot, &error);
    if (code == ESTALE) {
        check_expired(run, oldest);
        return false;
    }
    OK(code);
    /* A commit from before a drop may have been listed by a tablet that has gone. */
    assert_in_range(tfs_snapshot_version(reader->view.snapshot),
                    model->commits.items[newest].version,
                    newest < model->last_drop ? version : model->commits.items[newest].version);
    return true;
}

static void check_changes_end_at_drop(struct run *run)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot = NULL;
    uint64_t since = compare_version(&run->seed, &run->model, run->model.last_drop - 1);
    assert_int_equal(tfs_client_snapshot(run->rig->client, run->rig->table, TFS_LATEST, since,
                                         &snapshot, &error),
                     ESTALE);
    run_note(run, "range", "changes end at a drop");
}

static void open_some_reader(struct run *run, struct run_reader *reader)
{
    size_t latest = model_latest(&run->model);
    size_t oldest = latest + 1 - draw_size(&run->seed, latest + 1);
    if (oldest < run->model.last_drop) {
        check_changes_end_at_drop(run);
        oldest = run->model.last_drop;
    }
    for (;; oldest += (latest - oldest + 1) / 2) {
        size_t newest = latest;
        if (draw_one_in(&run->seed, 2))
            newest = oldest + draw_size(&run->seed, latest - oldest + 1) - 1;
        if (open_reader(run, oldest, newest, reader))
            return;
    }
}

static void close_reader(struct run_reader *reader)
{
    comparison_finish(&reader->scan);
    tfs_snapshot_destroy(reader->view.snapshot);
    *reader = (struct run_reader){0};
}

static void check_scan(struct run *run, const struct view *view, bool changes)
{
    struct comparison scan;
    comparison_open(&run->seed, view, changes, &scan);
    while (draw_one_in(&run->seed, 3)) {
        if (draw_one_in(&run->seed, 2))
            comparison_step(&scan);
        comparison_seek(&run->seed, &scan);
        run_note(run, "read", "seek");
    }
    comparison_finish(&scan);
    run_note(run, "read", changes ? "changes since" : "range and columns");
}

static void check_plan(struct run *run, const struct view *view)
{
    size_t count;
    if (compare_plan(&run->seed, view, &count) > 0)
        run_note(run, "plan", "measured");
    run_note(run, "plan", count > 1 ? "several segments" : "one segment");
}

static void check_somehow(struct run *run, const struct run_reader *reader)
{
    const struct view *view = &reader->view;
    uint64_t way = unit_below(&run->seed, 9);
    if (way == 0) {
        compare_commits(&run->seed, view);
        run_note(run, "read", "commits");
    } else if (way < 3) {
        compare_all(view);
        run_note(run, "read",
                 view->newest < model_latest(view->model) ? "the past" : "the present");
    } else if (way < 5) {
        check_plan(run, view);
    } else {
        check_scan(run, view, way < 7);
    }
}

static bool check_commit(struct run *run, size_t commit)
{
    struct run_reader reader;
    if (!open_reader(run, commit, commit, &reader))
        return false;
    compare_all(&reader.view);
    close_reader(&reader);
    run_note(run, "read", commit < model_latest(&run->model) ? "the past" : "the present");
    return true;
}

void run_check_present(struct run *run)
{
    assert_true(check_commit(run, model_latest(&run->model)));
}

void run_check_plans(struct run *run)
{
    enum {
        PLANS = 4
    };
    struct run_reader reader;
    open_some_reader(run, &reader);
    for (size_t i = 0; i < PLANS; i++)
        check_plan(run, &reader.view);
    close_reader(&reader);
}

void run_check_some_version(struct run *run)
{
    struct run_reader reader;
    open_some_reader(run, &reader);
    check_somehow(run, &reader);
    close_reader(&reader);
}

void run_check_every_version(struct run *run)
{
    enum {
        KEYS_PER_SKIP = 200 /* a large table has only some of its versions read */
    };
    size_t skip = run->model.keys.count / KEYS_PER_SKIP + 1;
    for (size_t back = 0; back <= model_latest(&run->model); back += skip) {
        if (!check_commit(run, model_latest(&run->model) - back))
            return;
    }
}

void run_use_reader(struct run *run)
{
    struct run_reader *reader = &run->readers[unit_below(&run->seed, RUN_READERS)];
    if (reader->view.snapshot == NULL) {
        open_some_reader(run, reader);
        return;
    }
    check_somehow(run, reader);
    run_note(run, "held", "snapshot");
    if (reader->scan.source == NULL) {
        comparison_open(&run->seed, &reader->view, draw_one_in(&run->seed, 3), &reader->scan);
    } else {
        if (!comparison_step(&reader->scan))
            comparison_finish(&reader->scan);
        run_note(run, "held", "scan");
    }
    if (draw_one_in(&run->seed, 3))
        close_reader(reader);
}

void run_close_readers(struct run *run)
{
    for (size_t i = 0; i < RUN_READERS; i++) {
        if (run->readers[i].view.snapshot != NULL)
            compare_all(&run->readers[i].view);
        close_reader(&run->readers[i]);
    }
}
