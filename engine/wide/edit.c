/* Reads each line of a wide batch. */
#include "engine/wide/edit_state.h"

#include "column/family.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int tfs_wide_edit_create(const struct tfs_layout *layout, struct tfs_edit_rules rules,
                         struct tfs_key_range range, struct tfs_line_sink sink,
                         struct tfs_wide_edit **out, struct tfs_error *error)
{
    if ((*out = malloc(sizeof **out)) == NULL)
        return tfs_no_memory(error);
    **out = (struct tfs_wide_edit){layout, rules, range, sink,
                                   .newest = {layout, range, rules.time_us, NULL}};
    return 0;
}

void tfs_wide_edit_destroy(struct tfs_wide_edit *edit)
{
    if (edit == NULL)
        return;
    for (size_t i = 0; edit->walkers != NULL && i <= edit->layout->schema->family_count; i++) {
        if (edit->walkers[i] == NULL)
            continue;
        tfs_source_destroy(edit->walkers[i]->feed.source);
        tfs_ranker_close(&edit->walkers[i]->ranker);
        free(edit->walkers[i]);
    }
    struct tfs_buffer *buffers[] = {&edit->exact.key,    &edit->exact.cells, &edit->raised.key,
                                    &edit->raised.cells, &edit->walk_end,    &edit->purged,
                                    &edit->key,          &edit->scratch};
    for (size_t i = 0; i < TFS_COUNT(buffers); i++)
        tfs_buffer_destroy(buffers[i]);
    tfs_newest_close(&edit->newest);
    for (size_t i = 0; i < TFS_DELETE_SCOPES; i++)
        tfs_deletes_destroy(&edit->deletes[i]);
    free(edit->walkers);
    free(edit);
}

struct fields {
    const struct tfs_line *line;
    const struct tfs_family *family;
    struct tfs_datum at[TFS_WIDE_COLUMNS];
    int64_t order;
    char digits[sizeof "-9223372036854775808"]; /* of a counter's new value */
};

static struct fields read_fields(const struct tfs_schema *schema, const struct tfs_line *line)
{
    struct fields fields = {.line = line,
                            .family = tfs_schema_family(schema, tfs_wide_key_family(line->key))};
    for (size_t i = 0; i < TFS_WIDE_COLUMNS; i++)
        fields.at[i].state = TFS_NULL;
    struct tfs_cursor cursor = tfs_cursor_of(line->cells);
    for (struct tfs_cell cell; tfs_cells_next(&cursor, &cell);) {
        size_t position = cell.column_id - TFS_WIDE_ID(0);
        if (position < TFS_WIDE_COLUMNS && cell.datum.state == TFS_SET &&
            cell.storage == tfs_type_storage(schema->columns[position].type))
            fields.at[position] = cell.datum;
    }
    fields.order = tfs_stamp_order(fields.at[TFS_WIDE_STAMP].value.integer);
    return fields;
}

/* The slot has its key. The version is stamped with the schema that it is applied under. */
static int fill_slot(const struct tfs_schema *schema, struct fields *fields,
                     enum tfs_operation operation, struct tfs_slot *slot, struct tfs_error *error)
{
    slot->full = true;
    slot->operation = operation;
    slot->order = fields->order;
    slot->cells.size = 0;
    fields->at[TFS_WIDE_UNTIL] = (struct tfs_datum){.state = TFS_NULL};
    fields->at[TFS_WIDE_STAMP] = (struct tfs_datum){.value.integer = tfs_stamp(schema->version, 1)};
    for (size_t i = 0; operation == TFS_UPSERT && i < TFS_WIDE_COLUMNS; i++)
        tfs_cells_put(&slot->cells, &schema->columns[i], schema->columns[i].type, fields->at[i]);
    return tfs_buffer_check(&slot->cells, error);
}

static int add_span(struct tfs_wide_edit *edit, const struct fields *fields, bool of_cell,
                    struct tfs_error *error)
{
    struct tfs_slice key = fields->line->key;
    struct tfs_buffer *end = &edit->scratch;
    TFS_TRY(
        tfs_buffer_assign(end, of_cell ? tfs_wide_key_cell(key) : tfs_wide_key_row(key), error));
    if (!of_cell && fields->family != NULL) {
        tfs_buffer_put(end, fields->family->name, strlen(fields->family->name));
        tfs_buffer_put_u8(end, TFS_FAMILY_END);
    }
    tfs_wide_step_past(end);
    TFS_TRY(tfs_buffer_check(end, error));

    struct tfs_deletes *deletes = &edit->deletes[of_cell                  ? TFS_DELETES_OF_CELL
                                                 : fields->family != NULL ? TFS_DELETES_OF_FAMILY
                                                                          : TFS_DELETES_OF_ROW];
    bool until = fields->at[TFS_WIDE_UNTIL].state == TFS_SET;
    struct tfs_delete_mark mark = {until ? fields->at[TFS_WIDE_UNTIL].value.integer
                                         : tfs_wide_key_timestamp(key),
                                   fields->order};
    TFS_TRY(tfs_deletes_begin(deletes, tfs_buffer_slice(end),
                              fields->at[TFS_WIDE_VALUE].value.bytes, error));
    TFS_TRY(tfs_deletes_add(deletes, until, mark, error));
    return tfs_wide_edit_walk(edit, fields->family, key, tfs_buffer_slice(&deletes->end), error);
}

static int add_exact(struct tfs_wide_edit *edit, struct fields *fields, struct tfs_error *error)
{
    TFS_TRY(tfs_buffer_assign(&edit->exact.key, fields->line->key, error));
    return fill_slot(edit->layout->schema, fields, fields->line->operation, &edit->exact, error);
}

static int add_delete(struct tfs_wide_edit *edit, struct fields *fields, struct tfs_error *error)
{
    struct tfs_slice name = tfs_wide_key_family(fields->line->key);
    bool of_cell = name.data[name.size] == TFS_FAMILY_END;
    /* The family has been dropped since. */
    if (fields->family == NULL && (of_cell || name.size > 0))
        return 0;
    return of_cell && fields->at[TFS_WIDE_UNTIL].state != TFS_SET
               ? add_exact(edit, fields, error)
               : add_span(edit, fields, of_cell, error);
}

static int add_to_counter(struct tfs_wide_edit *edit, const struct fields *fields,
                          const struct tfs_feed *newest, struct tfs_error *error)
{
    const char *problem = NULL;
    int64_t amount = 0;
    if (!edit->raised.full)
        edit->counter = 0;
    if (!edit->raised.full && newest != NULL &&
        !tfs_counter_parse(newest->batch->vectors[TFS_WIDE_VALUE].bytes[newest->row],
                           &edit->counter))
        problem = "its value is not a whole number, so it cannot be incremented";
    else if (!tfs_counter_parse(fields->at[TFS_WIDE_VALUE].value.bytes, &amount) ||
             __builtin_add_overflow(edit->counter, amount, &edit->counter))
        problem = "the sum does not fit in 64 bits";
    if (problem == NULL)
        return 0;
    return tfs_fail(error, EINVAL, "cell %s: %s",
                    tfs_cell_text(edit->layout->schema, fields->line->key).text, problem);
}

static int add_raised(struct tfs_wide_edit *edit, struct fields *fields, struct tfs_error *error)
{
    struct tfs_slice cell = tfs_wide_key_cell(fields->line->key);
    const struct tfs_feed *newest = NULL;
    if (!edit->rules.replace)
        TFS_TRY(tfs_newest_find(&edit->newest, cell, &newest, error));
    edit->timed |= fields->family->keep.ttl_us != 0;
    int64_t *timestamp = &fields->at[TFS_WIDE_TIMESTAMP].value.integer;
    *timestamp = fields->at[TFS_WIDE_UNTIL].value.integer;
    if (newest != NULL)
        *timestamp = TFS_MAX(*timestamp, tfs_wide_key_timestamp(tfs_feed_key(newest)));
    if (fields->line->operation == TFS_INCREMENT) {
        TFS_TRY(add_to_counter(edit, fields, newest, error));
        snprintf(fields->digits, sizeof fields->digits, "%" PRId64, edit->counter);
        fields->at[TFS_WIDE_VALUE].value.bytes = tfs_slice_of(fields->digits);
    }
    TFS_TRY(tfs_buffer_assign(&edit->raised.key, cell, error));
    tfs_wide_put_timestamp(&edit->raised.key, *timestamp);
    TFS_TRY(tfs_buffer_check(&edit->raised.key, error));
    return fill_slot(edit->layout->schema, fields, TFS_UPSERT, &edit->raised, error);
}

int tfs_wide_edit_add(struct tfs_wide_edit *edit, const struct tfs_line *line,
                      struct tfs_error *error)
{
    const struct tfs_schema *schema = edit->layout->schema;
    TFS_TRY(tfs_wide_edit_settle(edit, line->key, error));
    struct fields fields = read_fields(schema, line);
    if (line->operation == TFS_DELETE)
        return add_delete(edit, &fields, error);
    if (fields.family == NULL ||
        fields.family->added_in > tfs_stamp_schema_version(fields.at[TFS_WIDE_STAMP].value.integer))
        return tfs_fail(error, ECANCELED,
                        "cell %s: the family was dropped while the batch was written",
                        tfs_cell_text(schema, line->key).text);
    return line->operation == TFS_UPSERT ? add_exact(edit, &fields, error)
                                         : add_raised(edit, &fields, error);
}

int tfs_wide_edit_finish(struct tfs_wide_edit *edit, struct tfs_error *error)
{
    return tfs_wide_edit_settle(edit, (struct tfs_slice){0}, error);
}

bool tfs_wide_edit_timed(const struct tfs_wide_edit *edit)
{
    return edit->timed;
}
