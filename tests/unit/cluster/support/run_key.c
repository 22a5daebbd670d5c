/* ADD PRIMARY KEY, with writes in the middle of it. The model then starts anew, from the rows that
 * it had at the end. */
#include "unit/cluster/support/run.h"

#include "column/alter.h"

enum {
    KEY_COLUMNS = 3,
    FRESH_KEYS = 40
};

/* Adds the row's key to a model of the keyed table. NULL if a column of that is NULL. */
static struct model_key *key_of(struct model *keyed, const struct tfs_datum *row)
{
    union tfs_value values[KEY_COLUMNS];
    for (size_t i = 0; i < keyed->schema->key_count; i++) {
        if (row[keyed->schema->key[i]].state != TFS_SET)
            return NULL;
        values[i] = row[keyed->schema->key[i]].value;
    }
    return model_key(keyed, values);
}

/* Gives `keyed` the live rows, and lists those that do not fit in `misfits`, as deletes. Returns
 * the faults, as a verdict has them. */
static unsigned pour(const struct model *model, struct model *keyed, struct model_batch *misfits)
{
    unsigned faults = 0;
    misfits->lines = model_allocate(&misfits->arena, model->keys.count, sizeof *misfits->lines);
    for (size_t i = 0; i < model->keys.count; i++) {
        struct model_key *old = model->keys.items[i];
        if (model_row(old, model_latest(model)) == NULL)
            continue;
        struct tfs_datum *row = old->newest->values;
        struct model_key *key = key_of(keyed, row);
        if (key == NULL || key->newest != NULL) {
            faults |= 1U << (key == NULL ? MODEL_NOT_NULL : MODEL_DUPLICATE);
            misfits->lines[misfits->count++] = (struct model_line){TFS_DELETE, old, row};
            continue;
        }
        struct model_state *state = model_allocate(&keyed->arena, 1, sizeof *state);
        state->values = row;
        key->newest = state;
    }
    return faults;
}

/* Why the rows do not fit the key; unless `tidy`, which deletes those that do not. */
static unsigned find_faults(struct run *run, const struct tfs_schema *schema, bool tidy)
{
    struct model keyed = {.schema = tfs_schema_retain(schema)};
    struct model_batch misfits = {0};
    unsigned faults = pour(&run->model, &keyed, &misfits);
    model_destroy(&keyed);
    if (tidy && misfits.count > 0)
        run_given_batch(run, misfits);
    else
        tfs_arena_destroy(&misfits.arena);
    return tidy ? 0 : faults;
}

void run_follow_key(struct run *run)
{
    struct tfs_error error;
    struct model *model = &run->model;
    struct model_batch misfits = {0};
    run_close_readers(run);
    struct model keyed = {tfs_schema_retain(run->altering), .running_us = model->running_us,
                          .arena = model->arena};
    model->arena = (struct tfs_arena){0};
    assert_int_equal(pour(model, &keyed, &misfits), 0);
    tfs_arena_destroy(&misfits.arena);
    for (size_t i = 0; i < FRESH_KEYS; i++) {
        union tfs_value values[KEY_COLUMNS];
        for (size_t j = 0; j < keyed.schema->key_count; j++)
            values[j] = draw_value(&run->seed, &keyed.schema->columns[keyed.schema->key[j]], 1000,
                                   &keyed.arena)
                            .value;
        model_key(&keyed, values);
    }
    struct model_commit making = {.version = rig_version(run->rig), .running_us = keyed.running_us};
    assert_true(making.version > model->commits.items[model_latest(model)].version);
    OK(TFS_PUSH(&keyed.commits, making, &error));
    struct model *past = model_allocate(&keyed.arena, 1, sizeof *past);
    *past = *model;
    OK(TFS_PUSH(&run->past_models, past, &error));
    run->keyless_models = run->past_models.count;
    *model = keyed;
}

static const struct tfs_schema *draw_keyed(struct run *run)
{
    struct tfs_error error;
    const struct tfs_schema *schema = tfs_schema_retain(run->rig->table->schema);
    uint32_t ids[KEY_COLUMNS];
    size_t count = 1 + unit_below(&run->seed, KEY_COLUMNS);
    size_t first = unit_below(&run->seed, schema->visible_count);
    for (size_t i = 0; i < count; i++)
        ids[i] = schema->columns[(first + i) % schema->visible_count].id;
    OK(tfs_alter_begin(&schema, &error));
    OK(tfs_alter_add_key(&schema, ids, count, false, &error));
    return schema;
}

struct meddling {
    struct run *run;
    unsigned faults; /* of the rows, as it left them */
    bool wrote;
};

/* The first file that the ALTER writes is the successor's, once it has taken its snapshot. */
static void meddle(void *context)
{
    struct meddling *meddling = context;
    struct run *run = meddling->run;
    size_t before = model_latest(&run->model);
    for (uint64_t left = 2 + draw_size(&run->seed, 6); left > 0; left--) {
        run_small_batch(run);
        if (draw_one_in(&run->seed, 4))
            run_pass_time(run);
    }
    run_check_present(run);
    meddling->faults = find_faults(run, run->altering, draw_one_in(&run->seed, 3));
    meddling->wrote = model_latest(&run->model) > before;
}

static void check_refusal(struct run *run, unsigned faults, int code, const struct tfs_error *error,
                          bool meanwhile)
{
    assert_true(code == EEXIST || code == EINVAL);
    assert_true(faults & 1U << (code == EEXIST ? MODEL_DUPLICATE : MODEL_NOT_NULL));
    assert_non_null(strstr(error->message, meanwhile ? "written meanwhile" : "rows.csv"));
    run_note(run, "add key", meanwhile ? "refused for a write meanwhile" : "refused");
}

void run_add_key(struct run *run)
{
    struct tfs_error error;
    const struct tfs_schema *schema = draw_keyed(run);
    unsigned faults = find_faults(run, schema, draw_one_in(&run->seed, 2));
    struct meddling meddling = {run, 0, false};
    run->altering = schema;
    if (run->failing)
        faulty_disk_cut_power(run->rig->machine->disk, 1 + unit_below(&run->seed, 80));
    else
        machine_interrupt(run->rig->machine, 1, meddle, &meddling);
    int code = tfs_client_change_schema(run->rig->client, run->rig->table, schema, false, &error);
    run_dismiss_intruder(run);
    if (run_disk_failed(run)) {
        run_note(run, "failure", "in adding a key");
        return;
    }
    if (faults != 0 || meddling.faults != 0) {
        check_refusal(run, faults != 0 ? faults : meddling.faults, code, &error, faults == 0);
    } else {
        OK(code);
        run_note(run, "alter", "add key");
        if (meddling.wrote)
            run_note(run, "writes during", "add key");
    }
    OK(rig_use_table(run->rig, "t", &error));
    assert_int_equal(run->rig->table->schema->version, schema->version - (code != 0));
    run_settle_alter(run);
    if (!run->failing)
        run_check_present(run);
}
