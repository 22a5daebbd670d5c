/* A small batch goes to the MemRowSet and the DeltaMem. Every line is checked before any is. */
#include "column/sort.h"
#include "engine/delta/deltamem.h"
#include "engine/store/edit.h"
#include "engine/tablet/state.h"

#include <inttypes.h>
#include <stdlib.h>

/* The net effect on one key. */
struct effect {
    struct tfs_slice key;
    struct tfs_location before;
    enum tfs_change_kind kind;
    struct tfs_slice cells;
};

struct plan {
    const struct tfs_batch *rows;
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

static int plan_key(struct plan *plan, size_t *next, struct tfs_error *error)
{
    const struct tfs_batch *rows = plan->rows;
    struct effect effect = {.key = rows->keys[plan->order[*next].row]};
    TFS_TRY(tfs_edit_begin(&plan->edit, effect.key, error));
    while (*next < rows->rows && tfs_slice_equal(rows->keys[plan->order[*next].row], effect.key))
        TFS_TRY(apply_line(plan, plan->order[(*next)++].row, error));
    TFS_TRY(tfs_edit_end(&plan->edit, &effect.kind, &effect.cells, error));
    if (effect.kind == 0)
        return 0;
    effect.before = plan->edit.before;
    if (!tfs_arena_keep(&plan->arena, &effect.cells))
        return tfs_no_memory(error);
    return TFS_PUSH(&plan->effects, effect, error);
}

static int make_plan(struct plan *plan, const struct tfs_layout *layout,
                     const struct tfs_command *command, const struct tfs_batch *rows,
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
    struct tfs_edit_rules rules = {command->replace, command->ignore};
    TFS_TRY(tfs_edit_open(layout, rules, &plan->edit, error));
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
    struct plan plan = {0};
    int code = make_plan(&plan, layout, command, rows, error);
    destroy_plan(&plan);
    tfs_layout_release(layout);
    return code;
}

/* Rowsets are retired whole. Rows in memory are few enough to delete one by one, so that a stream
 * of small replaces does not become a stream of rowsets. */
static int remove_all(struct tfs_tablet *tablet, uint64_t version, struct tfs_error *error)
{
    const struct tfs_layout *layout = tablet->stores[TFS_ROW_STORE];
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++) {
        struct tfs_memcursor cursor = {.store = layout->rows[generation]};
        for (const struct tfs_memrow *row; (row = tfs_memcursor_next(&cursor)) != NULL;) {
            if (tfs_revision_live(row->newest))
                TFS_TRY(tfs_memstore_put(cursor.store, row->key, version, TFS_CHANGE_DELETE,
                                         (struct tfs_slice){0}, error));
        }
    }
    if (layout->overlap == 0)
        return 0;
    struct tfs_layout *edited[TFS_STORES] = {0};
    int code = tfs_layout_copy(layout, &edited[TFS_ROW_STORE], error);
    if (code == 0)
        code = tfs_layout_retire(edited[TFS_ROW_STORE], version, error);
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
    struct plan plan = {0};
    int code = tfs_command_rows(command, tablet->applied.schema, &batch, error);
    if (code == 0)
        code = make_plan(&plan, tablet->stores[TFS_ROW_STORE], command, batch, error);
    if (code == 0 && version != 0 && command->replace)
        code = remove_all(tablet, version, error);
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
