/* Alters the table. The model has every past row rewritten to the new schema, and a copy of it as
 * it was serves the readers of the old one. */
#include "unit/cluster/support/run.h"

#include "column/alter.h"
#include "column/text.h"
#include "meta/spans.h"

#include <stdio.h>

/* A wider type whose sums the model can follow, or the column's own. */
static struct tfs_type draw_wider(uint64_t *seed, const struct tfs_column *column)
{
    const struct tfs_type wide = {.kind = TFS_DECIMAL, .precision = 30, .scale = 4};
    struct tfs_type type = column->type;
    bool narrow = type.kind == TFS_INT || (type.kind == TFS_DECIMAL && type.precision < 10);
    if (!column->in_key && draw_one_in(seed, 4))
        return (struct tfs_type){.kind = TFS_TEXT};
    if (!column->in_key && narrow && draw_one_in(seed, 2))
        return draw_one_in(seed, 2) ? wide : (struct tfs_type){.kind = TFS_DOUBLE};
    if (type.kind == TFS_TINYINT || type.kind == TFS_INT)
        return (struct tfs_type){.kind = type.kind == TFS_INT ? TFS_BIGINT : TFS_INT};
    if (column->in_key)
        return type;
    if (type.kind == TFS_FLOAT || type.kind == TFS_DATE)
        return (struct tfs_type){.kind = type.kind == TFS_DATE ? TFS_TIMESTAMP : TFS_DOUBLE};
    return type.kind == TFS_BIGINT ? wide : type;
}

static const char *draw_change(struct run *run, const struct tfs_schema **schema)
{
    struct tfs_error error;
    uint64_t *seed = &run->seed;
    struct tfs_arena *arena = &run->model.arena;
    struct tfs_column column = (*schema)->columns[unit_below(seed, (*schema)->visible_count)];
    struct tfs_column fresh = {0};
    const char *kind = "type";
    draw_column(seed, (size_t)(*schema)->version * TFS_MAX_COLUMNS, &fresh, arena);
    uint64_t choice = unit_below(seed, 10);
    if (choice < 3) {
        OK(tfs_alter_add_column(schema, fresh, &error));
        return "add column";
    }
    if (choice == 3 && !column.in_key && (*schema)->visible_count > 4) {
        OK(tfs_alter_drop_column(schema, column.id, &error));
        return "drop column";
    }
    if (choice == 4) {
        kind = "rename column";
        column.name = fresh.name;
    } else if (choice == 5 && !column.in_key) {
        kind = "default";
        column.default_value = draw_value(seed, &column, 100, arena);
    } else if (choice == 6 && !column.in_key) {
        kind = "NOT NULL";
        column.not_null = !column.not_null;
    } else {
        column.type = draw_wider(seed, &column);
    }
    OK(tfs_alter_column(schema, column, &error));
    return kind;
}

/* A value has its text in common with its wider self. */
static struct tfs_datum widen(struct model *model, struct tfs_type from, struct tfs_type to,
                              struct tfs_datum datum)
{
    struct tfs_error error;
    struct tfs_buffer printed = {0};
    if (datum.state != TFS_SET || tfs_type_equal(from, to) ||
        (from.kind == TFS_FLOAT && to.kind == TFS_DOUBLE))
        return datum;
    tfs_value_format(&printed, from, datum.value);
    struct tfs_slice text = tfs_buffer_slice(&printed);
    assert_true(tfs_arena_keep(&model->arena, &text));
    tfs_buffer_destroy(&printed);
    datum.value.wide = 0;
    OK(tfs_value_parse(to, text, &model->arena, &datum.value, &error));
    return datum;
}

static struct tfs_datum *convert_row(struct model *model, const struct tfs_datum *row,
                                     const struct tfs_schema *to)
{
    struct tfs_datum *values = model_allocate(&model->arena, to->column_count, sizeof *values);
    for (size_t i = 0; i < to->column_count; i++) {
        const struct tfs_column *old = tfs_schema_column(model->schema, to->columns[i].id);
        values[i] = old == NULL ? to->columns[i].default_value
                                : widen(model, old->type, to->columns[i].type,
                                        row[old - model->schema->columns]);
    }
    return values;
}

static struct model_key *convert_key(struct model *model, const struct model_key *key,
                                     const struct tfs_schema *to)
{
    struct model_key *copy = model_allocate(&model->arena, 1, sizeof *copy);
    *copy = *key;
    const struct model_state **link = &copy->newest;
    for (const struct model_state *state = key->newest; state != NULL; state = state->older) {
        struct model_state *converted = model_allocate(&model->arena, 1, sizeof *converted);
        converted->commit = state->commit;
        converted->values = state->values != NULL ? convert_row(model, state->values, to) : NULL;
        *link = converted;
        link = &converted->older;
    }
    return copy;
}

static bool breaks_not_null(struct model *model, const struct tfs_schema *to)
{
    for (size_t i = 0; i < model->keys.count; i++) {
        const struct tfs_datum *row = model_row(model->keys.items[i], model_latest(model));
        row = row != NULL ? convert_row(model, row, to) : NULL;
        for (size_t j = 0; row != NULL && j < to->column_count; j++) {
            if (to->columns[j].not_null && row[j].state != TFS_SET)
                return true;
        }
    }
    return false;
}

static void alter_model(struct run *run)
{
    struct tfs_error error;
    struct model *model = &run->model;
    struct model *past = model_allocate(&model->arena, 1, sizeof *past);
    *past = (struct model){
        .schema = model->schema, .last_drop = model->last_drop, .running_us = model->running_us};
    OK(TFS_PUSH(&run->past_models, past, &error));
    for (size_t i = 0; i < model->commits.count; i++)
        OK(TFS_PUSH(&past->commits, model->commits.items[i], &error));
    for (size_t i = 0; i < model->keys.count; i++) {
        OK(TFS_PUSH(&past->keys, model->keys.items[i], &error));
        model->keys.items[i] = convert_key(model, model->keys.items[i], run->altering);
    }
    for (struct run_reader *reader = run->readers; reader < run->readers + RUN_READERS; reader++) {
        if (reader->view.model != model)
            continue;
        reader->view.model = reader->scan.model = past;
        run_note(run, "alter", "with a reader open");
    }
    model->schema = tfs_schema_retain(run->altering);
    struct model_commit commit = {run->rig->table->schema->past.since, "alter", 0,
                                  model->running_us};
    OK(TFS_PUSH(&model->commits, commit, &error));
}

void run_settle_alter(struct run *run)
{
    bool made = run->altering != NULL && run->rig->table->schema->version == run->altering->version;
    if (made && run->altering->past.earlier == NULL) {
        run_follow_key(run);
    } else if (made) {
        alter_model(run);
        run_follow_ranges(run);
    }
    assert_true(tfs_schema_equivalent(run->rig->table->schema, run->model.schema));
    tfs_schema_release(run->altering);
    run->altering = NULL;
}

void run_alter(struct run *run)
{
    struct tfs_error error;
    run->altering = tfs_schema_retain(run->rig->table->schema);
    OK(tfs_alter_begin(&run->altering, &error));
    const char *kind = draw_change(run, &run->altering);
    int code =
        tfs_client_change_schema(run->rig->client, run->rig->table, run->altering, false, &error);
    if (run_disk_failed(run))
        return;
    if (breaks_not_null(&run->model, run->altering))
        REFUSED(code, EINVAL, "NOT NULL");
    else
        OK(code);
    run_note(run, "alter", code == 0 ? kind : "refused");
    OK(rig_use_table(run->rig, "t", &error));
    assert_int_equal(run->rig->table->schema->version, run->altering->version - (code != 0));
    run_settle_alter(run);
}

void run_reshape(struct run *run)
{
    if (run->cell_width != 0)
        run_change_range(run);
    /* Most are refused. */
    for (int tries = 0; tries < 4 && run->adds_key && tfs_schema_has_row_key(run->model.schema);
         tries++)
        run_add_key(run);
}

void run_check_past_schema(struct run *run)
{
    struct tfs_error error;
    size_t count = run->past_models.count;
    if (count == run->keyless_models)
        return;
    const struct model *model =
        run->past_models.items[count - draw_size(&run->seed, count - run->keyless_models)];
    struct view view = {
        .model = model, .oldest = model_latest(model), .newest = model_latest(model)};
    uint64_t version = model->commits.items[view.newest].version;
    const struct tfs_table *table;
    OK(tfs_table_at(run->rig->table, version, &table, &error));
    int code = tfs_client_snapshot(run->rig->client, table, version, 0, &view.snapshot, &error);
    if (code == ESTALE) {
        int64_t age_us =
            run->model.running_us - run->model.commits.items[view.newest + 1].running_us;
        assert_true(age_us >= model->schema->settings.history_us);
    } else {
        OK(code);
        /* The past has its own columns, and today's ranges. */
        struct tfs_schema then = *model->schema;
        then.partitioning = run->model.schema->partitioning;
        assert_true(tfs_schema_equivalent(table->schema, &then));
        compare_all(&view);
        run_note(run, "read", "an earlier schema");
    }
    tfs_snapshot_destroy(view.snapshot);
    tfs_table_release(table);
}

void run_destroy_past_models(struct run *run)
{
    for (size_t i = 0; i < run->past_models.count; i++)
        model_destroy(run->past_models.items[i]);
    free(run->past_models.items);
}
