/* A small batch goes to the MemRowSet and the DeltaMem. Every line is checked before any is. */
#include "column/sort.h"
#include "column/wide.h"
#include "engine/delta/deltamem.h"
#include "engine/store/edit.h"
#include "engine/tablet/state.h"
#include "engine/wide/edit.h"

#include <inttypes.h>
#include <stdlib.h>

/* One line may delete any number of cells, each of which takes memory while it is applied. */
#define MAX_DELETED_BYTES (16 * TFS_MIB)

/* The net effect on one key. */
struct effect {
    struct tfs_slice key;
    struct tfs_location before;
    enum tfs_change_kind kind;
    struct tfs_slice cells;
};

struct plan {
    const struct tfs_batch *rows;
    bool only_checks;
    size_t *deletable_bytes; /* if not NULL, how much more memory its deletes may come to */
    struct tfs_row_ref *order;
    struct tfs_edit edit;
    struct tfs_buffer cells;
    struct tfs_arena arena;
    TFS_LIST(struct effect) effects;
    uint64_t refused_line; /* the earliest so far, or UINT64_MAX */
    struct tfs_error refusal;
};

/* Keys come in their own order, and people want to hear of the first bad line. */
static int apply_line(struct plan *plan, size_t row, struct tfs_error *error)
{
    const struct tfs_batch *rows = plan->rows;
    plan->cells.size = 0;
    tfs_cells_pack(&plan->cells, plan->edit.schema, rows, row);
    TFS_TRY(tfs_buffer_check(&plan->cells, error));
    int code =
        tfs_edit_apply(&plan->edit, rows->operations[row], tfs_buffer_slice(&plan->cells), error);
    if (!tfs_is_refusal(code))
        return code;
    if (rows->lines[row] < plan->refused_line) {
        plan->refused_line = rows->lines[row];
        plan->refusal = *error;
    }
    return 0;
}

static int add_effect(struct plan *plan, struct effect effect, struct tfs_error *error)
{
    TFS_TRY(tfs_edit_end(&plan->edit, &effect.kind, &effect.cells, error));
    if (effect.kind == 0)
        return 0;
    effect.before = plan->edit.before;
    if (!tfs_arena_keep(&plan->arena, &effect.cells))
        return tfs_no_memory(error);
    return TFS_PUSH(&plan->effects, effect, error);
}

static int plan_key(struct plan *plan, size_t *next, struct tfs_error *error)
{
    const struct tfs_batch *rows = plan->rows;
    struct effect effect = {.key = rows->keys[plan->order[*next].row]};
    TFS_TRY(tfs_edit_begin(&plan->edit, effect.key, error));
    while (*next < rows->rows && tfs_slice_equal(rows->keys[plan->order[*next].row], effect.key))
        TFS_TRY(apply_line(plan, plan->order[(*next)++].row, error));
    return add_effect(plan, effect, error);
}

static int plan_version(void *context, const struct tfs_line *line, struct tfs_error *error)
{
    struct plan *plan = context;
    struct effect effect = {.key = line->key};
    if (plan->deletable_bytes != NULL && line->operation == TFS_DELETE &&
        __builtin_sub_overflow(*plan->deletable_bytes, line->key.size + 2 * sizeof effect,
                               plan->deletable_bytes))
        return tfs_fail(error, TFS_NEEDS_BULK,
                        "the batch deletes too many cells to be a small one");
    if (plan->only_checks)
        return 0;
    if (!tfs_arena_keep(&plan->arena, &effect.key))
        return tfs_no_memory(error);
    TFS_TRY(tfs_edit_begin(&plan->edit, effect.key, error));
    TFS_TRY(tfs_edit_apply(&plan->edit, line->operation, line->cells, error));
    return add_effect(plan, effect, error);
}

static int add_cell_line(struct plan *plan, struct tfs_wide_edit *edit, size_t row,
                         struct tfs_error *error)
{
    const struct tfs_batch *rows = plan->rows;
    /* Nothing that is stored can refuse a delete. */
    if (plan->only_checks && plan->deletable_bytes == NULL && rows->operations[row] == TFS_DELETE)
        return 0;
    plan->cells.size = 0;
    tfs_cells_pack(&plan->cells, plan->edit.schema, rows, row);
    TFS_TRY(tfs_buffer_check(&plan->cells, error));
    struct tfs_line line = {rows->keys[row], rows->operations[row], tfs_buffer_slice(&plan->cells)};
    int code = tfs_wide_edit_add(edit, &line, error);
    return tfs_is_refusal(code) ? tfs_context(error, "line %" PRIu64, rows->lines[row]) : code;
}

static int plan_cells(struct plan *plan, const struct tfs_layout *layout,
                      struct tfs_edit_rules rules, struct tfs_error *error)
{
    const struct tfs_batch *rows = plan->rows;
    if (rows->rows == 0)
        return 0;
    /* Reads go no further than the lines can reach, which for one cell is not far. */
    size_t last = plan->order[rows->rows - 1].row;
    bool deletes = memchr(rows->operations, TFS_DELETE, rows->rows) != NULL;
    struct tfs_slice end =
        deletes ? tfs_wide_key_row(rows->keys[last]) : tfs_wide_key_cell(rows->keys[last]);
    struct tfs_buffer upper = {0};
    tfs_buffer_put(&upper, end.data, end.size);
    tfs_wide_step_past(&upper);
    struct tfs_key_range range = {tfs_wide_key_cell(rows->keys[plan->order[0].row]),
                                  tfs_buffer_slice(&upper)};
    struct tfs_wide_edit *edit = NULL;
    int code = tfs_buffer_check(&upper, error);
    if (code == 0)
        code = tfs_wide_edit_create(layout, rules, range,
                                    (struct tfs_line_sink){plan_version, plan}, &edit, error);
    for (size_t i = 0; code == 0 && i < rows->rows; i++)
        code = add_cell_line(plan, edit, plan->order[i].row, error);
    if (code == 0)
        code = tfs_wide_edit_finish(edit, error);
    tfs_wide_edit_destroy(edit);
    tfs_buffer_destroy(&upper);
    return code;
}

static int make_plan(struct plan *plan, const struct tfs_layout *layout,
                     struct tfs_edit_rules rules, const struct tfs_batch *rows,
                     struct tfs_error *error)
{
    if (rows == NULL)
        return 0;
    plan->rows = rows;
    plan->refused_line = UINT64_MAX;
    plan->order = TFS_ARENA_NEW(&plan->arena, struct tfs_row_ref, rows->rows);
    if (plan->order == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < rows->rows; row++)
        plan->order[row].row = (uint32_t)row;
    TFS_TRY(tfs_rows_sort(&rows, plan->order, rows->rows, error));
    TFS_TRY(tfs_edit_open(layout, rules, &plan->edit, error));
    if (tfs_schema_is_wide(layout->schema))
        return plan_cells(plan, layout, rules, error);
    for (size_t next = 0; next < rows->rows;)
        TFS_TRY(plan_key(plan, &next, error));
    if (plan->refused_line == UINT64_MAX)
        return 0;
    *error = plan->refusal;
    return tfs_context(error, "line %" PRIu64, plan->refused_line);
}

static void destroy_plan(struct plan *plan)
{
    tfs_edit_close(&plan->edit);
    tfs_buffer_destroy(&plan->cells);
    tfs_arena_destroy(&plan->arena);
    free(plan->effects.items);
}

int tfs_tablet_check(struct tfs_tablet *tablet, const struct tfs_command *command,
                     const struct tfs_batch *rows, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_check_condition(tablet, command, error));
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    size_t deletable_bytes = MAX_DELETED_BYTES;
    struct plan plan = {.only_checks = true, .deletable_bytes = &deletable_bytes};
    int code = make_plan(&plan, layout, tfs_tablet_rules(tablet, command), rows, error);
    destroy_plan(&plan);
    tfs_layout_release(layout);
    return code;
}

/* Rowsets are retired whole. Rows in memory are few enough to delete one by one, so that a stream
 * of small replaces does not become a stream of rowsets. */
int tfs_tablet_remove_rows(struct tfs_tablet *tablet, const struct tfs_family_choice *families,
                           uint64_t version, struct tfs_error *error)
{
    const struct tfs_layout *layout = tablet->stores[TFS_ROW_STORE];
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_memcursor cursor = {.store = layout->rows[generation]};
        for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
            if (tfs_revision_live(row->newest) && tfs_family_chosen(families, row->key))
                TFS_TRY(tfs_memstore_put(cursor.store, row->key, version, TFS_CHANGE_DELETE,
                                         (struct tfs_slice){0}, error));
        }
    }
    if (layout->overlap == 0)
        return 0;
    struct tfs_layout *edited[TFS_STORES] = {0};
    int code = tfs_layout_copy(layout, &edited[TFS_ROW_STORE], error);
    if (code == 0)
        code = tfs_layout_retire(edited[TFS_ROW_STORE], families, version, error);
    if (code == 0)
        code = tfs_layout_seal(edited[TFS_ROW_STORE], error);
    if (code == 0)
        tfs_tablet_switch(tablet, edited);
    tfs_layout_release(edited[TFS_ROW_STORE]);
    return code;
}

static int store_effect(const struct tfs_layout *layout, const struct effect *effect,
                        uint64_t version, struct tfs_error *error)
{
    const struct tfs_location *before = &effect->before;
    if (before->rowset != NULL) {
        struct tfs_delta_key key = tfs_delta_key(before->rowset->id, before->row);
        return tfs_memstore_put(layout->deltas[TFS_ACTIVE], tfs_delta_key_slice(&key), version,
                                effect->kind, effect->cells, error);
    }
    struct tfs_memstore *rows =
        before->memrowset != NULL ? before->memrowset : layout->rows[TFS_ACTIVE];
    return tfs_memstore_put(rows, effect->key, version, effect->kind, effect->cells, error);
}

int tfs_tablet_apply_write(struct tfs_tablet *tablet, const struct tfs_command *command,
                           uint64_t version, uint64_t *rows, uint64_t *skipped,
                           struct tfs_error *error)
{
    struct tfs_batch *batch = NULL;
    struct plan plan = {.only_checks = version == 0};
    int code = tfs_command_rows(command, tablet->applied.schema, &batch, error);
    if (code == 0)
        code = make_plan(&plan, tablet->stores[TFS_ROW_STORE], tfs_tablet_rules(tablet, command),
                         batch, error);
    if (code == 0 && version != 0 && command->replace)
        code = tfs_tablet_remove_rows(tablet, &(struct tfs_family_choice){0}, version, error);
    for (size_t i = 0; code == 0 && version != 0 && i < plan.effects.count; i++) {
        const struct effect *effect = &plan.effects.items[i];
        code = store_effect(tablet->stores[TFS_ROW_STORE], effect, version, error);
        *rows += effect->kind == TFS_CHANGE_INSERT;
        *rows -= effect->kind == TFS_CHANGE_DELETE;
    }
    *skipped = plan.edit.skipped;
    destroy_plan(&plan);
    tfs_batch_destroy(batch);
    return code;
}
