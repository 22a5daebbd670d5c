/* Adds and drops range partitions, which are cells of a fixed grid over an integer key. The model
 * has only the keys that some range admits, and a dropped range leaves nothing of its past. */
#include "unit/cluster/support/run.h"

#include "column/partition.h"
#include "format/sql/sql.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    CELLS = 4, /* zero lies between the middle two, which have the keys that a table begins with */
    FRESH_KEYS = 20
};

struct cell {
    int64_t lower, upper;
    char text[64];
};

static struct cell cell_at(const struct run *run, size_t index)
{
    struct cell cell = {.lower = ((int64_t)index - CELLS / 2) * run->cell_width};
    cell.upper = cell.lower + run->cell_width;
    snprintf(cell.text, sizeof cell.text, "PARTITION %" PRId64 " <= VALUES < %" PRId64, cell.lower,
             cell.upper);
    return cell;
}

static void add_key(struct model *model, int64_t value)
{
    model_key(model, &(union tfs_value){.integer = value});
}

void run_partition(struct run *run, size_t keys)
{
    struct tfs_error error;
    const struct tfs_schema *ranged;
    bool incomplete;
    char text[256];
    run->cell_width = 2 * (int64_t)keys;
    snprintf(text, sizeof text,
             "CREATE TABLE (k bigint PRIMARY KEY) PARTITION BY RANGE (k) (%s, %s)",
             cell_at(run, 1).text, cell_at(run, 2).text);
    OK(tfs_sql_parse(tfs_slice_of(text), &ranged, &incomplete, &error));
    const struct tfs_schema *plain = run->model.schema;
    struct tfs_schema draft = tfs_schema_draft(plain);
    draft.partitioning = ranged->partitioning;
    OK(tfs_schema_assemble(&draft, &run->model.schema, &error));
    tfs_schema_release(plain);
    tfs_schema_release(ranged);
    /* So that neither can be the last range, and have no key to draw. */
    add_key(&run->model, -1);
    add_key(&run->model, 0);
}

static void forget_outside(struct model *model, const struct tfs_schema *schema)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->keys.count; i++) {
        if (tfs_partition_of(schema, model->keys.items[i]->encoded) != TFS_NO_PARTITION)
            model->keys.items[kept++] = model->keys.items[i];
    }
    model->keys.count = kept;
}

static bool admits(const struct model *model, struct cell cell)
{
    for (size_t i = 0; i < model->keys.count; i++) {
        int64_t value = model->keys.items[i]->values[0].integer;
        if (cell.lower <= value && value < cell.upper)
            return true;
    }
    return false;
}

void run_follow_ranges(struct run *run)
{
    struct model *model = &run->model;
    struct cell cell = cell_at(run, run->changed_cell);
    if (model->schema->past.range_dropped_in == model->schema->version) {
        forget_outside(model, model->schema);
        for (size_t i = 0; i < run->past_models.count; i++)
            forget_outside(run->past_models.items[i], model->schema);
        model->last_drop = model_latest(model);
        assert_false(admits(model, cell));
    } else if (model->schema->past.range_added_in == model->schema->version) {
        add_key(model, cell.lower);
        add_key(model, cell.upper - 1);
        for (size_t i = 0; i < FRESH_KEYS; i++)
            add_key(model, cell.lower + (int64_t)unit_below(&run->seed, (uint64_t)run->cell_width));
    }
}

static void check_outside(struct run *run, struct cell cell)
{
    struct tfs_error error;
    uint64_t version;
    struct tfs_batch *piece = rig_piece(run->rig, 1);
    piece->operations[piece->rows++] = TFS_DELETE;
    tfs_vector_put(&piece->vectors[run->model.schema->key[0]], 0,
                   (struct tfs_datum){.value.integer = cell.lower});
    REFUSED(rig_commit(run->rig, piece, (struct tfs_write_options){0}, &version, &error), EINVAL,
            "outside every range");
    run_note(run, "range", "a key outside is refused");
}

void run_change_range(struct run *run)
{
    struct tfs_error error;
    bool incomplete;
    char text[128];
    run->changed_cell = unit_below(&run->seed, CELLS);
    struct cell cell = cell_at(run, run->changed_cell);
    bool drops = admits(&run->model, cell);
    snprintf(text, sizeof text, "ALTER TABLE %s RANGE %s", drops ? "DROP" : "ADD", cell.text);
    int code = tfs_sql_parse_alter(tfs_slice_of(text), run->rig->table->schema, &run->altering,
                                   &incomplete, &error);
    if (drops && run->model.schema->partitioning.range_count == 1) {
        REFUSED(code, EINVAL, "at least one range");
        run->altering = NULL;
        return;
    }
    OK(code);
    /* An open reader would keep the dropped rows, and the model does not. */
    if (drops)
        run_close_readers(run);
    code =
        tfs_client_change_schema(run->rig->client, run->rig->table, run->altering, false, &error);
    if (run_disk_failed(run)) {
        run_note(run, "failure", "in a change of ranges");
        return;
    }
    OK(code);
    OK(rig_use_table(run->rig, "t", &error));
    assert_int_equal(run->rig->table->schema->version, run->altering->version);
    run_settle_alter(run);
    run_note(run, "alter", drops ? "drop range" : "add range");
    if (drops)
        check_outside(run, cell);
}
