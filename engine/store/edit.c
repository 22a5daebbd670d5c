#include "engine/store/edit.h"

#include "column/convert.h"
#include "column/key.h"

int tfs_edit_open(const struct tfs_layout *layout, struct tfs_edit_rules rules,
                  struct tfs_edit *edit, struct tfs_error *error)
{
    const struct tfs_schema *schema = layout->schema;
    *edit = (struct tfs_edit){.probe.layout = layout, .schema = schema, .rules = rules};
    for (uint32_t id = 0; id < schema->next_column_id; id++) {
        const struct tfs_column *column = tfs_schema_column(schema, id);
        if (column != NULL)
            tfs_cells_put(&edit->defaults, column, column->type, column->default_value);
    }
    return tfs_buffer_check(&edit->defaults, error);
}

void tfs_edit_close(struct tfs_edit *edit)
{
    tfs_probe_close(&edit->probe);
    tfs_buffer_destroy(&edit->cells);
    tfs_buffer_destroy(&edit->defaults);
    tfs_buffer_destroy(&edit->sums);
    tfs_buffer_destroy(&edit->scratch);
}

int tfs_edit_begin(struct tfs_edit *edit, struct tfs_slice key, struct tfs_error *error)
{
    if (!edit->rules.replace)
        TFS_TRY(tfs_probe_find(&edit->probe, key, &edit->before, error));
    edit->key = key;
    edit->live = tfs_location_live(&edit->before);
    edit->fresh = false;
    edit->cells.size = 0;
    tfs_buffer_trim(&edit->cells);
    return 0;
}

static struct tfs_key_text key_text(const struct tfs_edit *edit)
{
    return tfs_key_text(edit->schema, edit->key);
}

/* Makes what is in `scratch` the row's cells. */
static int adopt_scratch(struct tfs_edit *edit, struct tfs_error *error)
{
    struct tfs_buffer old = edit->cells;
    edit->cells = edit->scratch;
    edit->scratch = old;
    edit->scratch.size = 0;
    tfs_buffer_trim(&edit->scratch);
    return tfs_buffer_check(&edit->cells, error);
}

static int change_row(struct tfs_edit *edit, struct tfs_slice cells, struct tfs_error *error)
{
    tfs_cells_overlay(&edit->scratch, tfs_buffer_slice(&edit->cells), cells);
    return adopt_scratch(edit, error);
}

static int add_row(struct tfs_edit *edit, struct tfs_slice cells, struct tfs_error *error)
{
    tfs_cells_overlay(&edit->scratch, tfs_buffer_slice(&edit->defaults), cells);
    TFS_TRY(adopt_scratch(edit, error));
    edit->live = edit->fresh = true;

    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&edit->cells));
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell)) {
        const struct tfs_column *column = tfs_schema_column(edit->schema, cell.column_id);
        if (cell.datum.state == TFS_NULL && column != NULL && column->not_null)
            return tfs_fail(error, EINVAL,
                            "key %s is new, and column %s is NOT NULL and has no default",
                            key_text(edit).text, column->name);
    }
    return 0;
}

/* A NULL counts as zero. */
static int add_to_column(struct tfs_edit *edit, const struct tfs_column *column,
                         struct tfs_datum *amount, struct tfs_error *error)
{
    struct tfs_datum value = tfs_cells_find(tfs_buffer_slice(&edit->cells), column);
    if (value.state == TFS_ABSENT && !edit->fresh)
        TFS_TRY(tfs_probe_number(&edit->probe, &edit->before, column, &value, error));
    if (value.state != TFS_SET)
        return 0;
    if (!tfs_value_add(column->type, value.value, amount->value, &amount->value))
        return tfs_fail(error, EINVAL, "key %s, column %s: the sum does not fit its type, %s",
                        key_text(edit).text, column->name, tfs_type_name(column->type).text);
    return 0;
}

static int increment_row(struct tfs_edit *edit, struct tfs_slice amounts, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(amounts);
    struct tfs_cell cell;
    edit->sums.size = 0;
    while (tfs_cells_next(&cursor, &cell)) {
        const struct tfs_column *column = tfs_schema_column(edit->schema, cell.column_id);
        if (column == NULL || column->in_key)
            continue;
        if (column->typing_count > 0)
            tfs_column_convert(column, cell.typing, &cell.datum, NULL);
        TFS_TRY(add_to_column(edit, column, &cell.datum, error));
        tfs_cells_put(&edit->sums, column, column->type, cell.datum);
    }
    TFS_TRY(tfs_buffer_check(&edit->sums, error));
    return change_row(edit, tfs_buffer_slice(&edit->sums), error);
}

/* The writer has checked this, but perhaps against an earlier schema. */
static int check_again(const struct tfs_edit *edit, enum tfs_operation operation,
                       struct tfs_slice cells, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(cells);
    struct tfs_cell cell;
    while (tfs_cells_next(&cursor, &cell)) {
        const struct tfs_column *column = tfs_schema_column(edit->schema, cell.column_id);
        if (column == NULL || column->in_key)
            continue;
        if (cell.datum.state == TFS_NULL && column->not_null)
            return tfs_fail(error, EINVAL,
                            "key %s, column %s: it is now NOT NULL, so it cannot be empty",
                            key_text(edit).text, column->name);
        if (operation == TFS_INCREMENT && !tfs_type_is_number(column->type))
            return tfs_fail(
                error, EINVAL,
                "key %s, column %s: only numbers can be incremented, and its type is now %s",
                key_text(edit).text, column->name, tfs_type_name(column->type).text);
    }
    return 0;
}

int tfs_edit_apply(struct tfs_edit *edit, enum tfs_operation operation, struct tfs_slice cells,
                   struct tfs_error *error)
{
    if (operation == TFS_DELETE) {
        edit->live = false;
        return 0;
    }
    if (edit->rules.ignore && operation == (edit->live ? TFS_INSERT : TFS_UPDATE)) {
        edit->skipped++;
        return 0;
    }
    if (edit->schema->version > 1)
        TFS_TRY(check_again(edit, operation, cells, error));
    if (!edit->live && operation == TFS_UPDATE)
        return tfs_fail(error, ENOKEY, "key %s does not exist (upsert.csv would add it)",
                        key_text(edit).text);
    if (!edit->live)
        return add_row(edit, cells, error);
    if (operation == TFS_INSERT && edit->fresh)
        return tfs_fail(error, EEXIST, "duplicate key %s: this batch has it twice",
                        key_text(edit).text);
    if (operation == TFS_INSERT)
        return tfs_fail(error, EEXIST,
                        "duplicate key %s: it already exists (upsert.csv would change it)",
                        key_text(edit).text);
    return operation == TFS_INCREMENT ? increment_row(edit, cells, error)
                                      : change_row(edit, cells, error);
}

int tfs_edit_end(struct tfs_edit *edit, enum tfs_change_kind *kind, struct tfs_slice *cells,
                 struct tfs_error *error)
{
    bool existed = tfs_location_live(&edit->before);
    if (!edit->live) {
        *kind = existed ? TFS_CHANGE_DELETE : 0;
        edit->cells.size = 0;
    } else if (existed) {
        tfs_cells_drop_key(&edit->scratch, edit->schema, tfs_buffer_slice(&edit->cells));
        TFS_TRY(adopt_scratch(edit, error));
        *kind = edit->cells.size > 0 ? TFS_CHANGE_UPDATE : 0;
    } else {
        *kind = TFS_CHANGE_INSERT;
    }
    *cells = tfs_buffer_slice(&edit->cells);
    return 0;
}
