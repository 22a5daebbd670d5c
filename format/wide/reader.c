#include "format/wide/reader.h"

#include "column/family.h"
#include "column/wide.h"
#include "format/input/cell.h"
#include "format/jsonl/objects.h"

#include <inttypes.h>
#include <stdlib.h>

/* Positions in a layout's `fields`. */
enum {
    ROW_FIELD,
    TIMESTAMP_FIELD,
    FIRST_CELL_FIELD
};

static const struct tfs_datum absent = {.value.wide = 0, .state = TFS_ABSENT};

static bool has_colon(struct tfs_slice name)
{
    return name.size > 0 && memchr(name.data, ':', name.size) != NULL;
}

static bool takes_rows(const struct tfs_csv_layout *layout)
{
    return layout->schema != NULL && tfs_schema_is_wide(layout->schema) && layout->operation != 0 &&
           layout->operation != TFS_DELETE;
}

bool tfs_wide_is_header(const struct tfs_csv_layout *layout, const struct tfs_csv_record *record)
{
    bool has_row = false;
    size_t colons = 0;
    size_t columns = 0;
    for (size_t i = 0; takes_rows(layout) && i < record->field_count; i++) {
        struct tfs_slice name = tfs_text_trim(record->fields[i]);
        has_row |= tfs_text_is_word(name, "row");
        colons += has_colon(name);
        columns += has_colon(name) && tfs_schema_family(layout->schema, tfs_column_family(name));
    }
    return colons > 0 && (has_row || columns == record->field_count);
}

static int look_for_column(void *found, const struct tfs_json_object *object,
                           struct tfs_error *error)
{
    (void)error;
    for (size_t i = 0; i < object->count; i++)
        *(bool *)found |= tfs_text_is_word(tfs_text_trim(object->members[i].key), "column");
    return 0;
}

bool tfs_wide_is_row_object(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece)
{
    struct tfs_error ignored;
    bool found = false;
    return takes_rows(layout) &&
           tfs_json_visit(layout->dialect, piece, NULL, look_for_column, &found, &ignored) == 0 &&
           !found;
}

/* ROW_FIELD or TIMESTAMP_FIELD; or FIRST_CELL_FIELD, and then the column lies in `arena`. */
static int read_name(const struct tfs_schema *schema, struct tfs_slice name,
                     struct tfs_arena *arena, int32_t *field, struct tfs_slice *column,
                     struct tfs_error *error)
{
    *field = tfs_text_is_word(tfs_text_trim(name), "row")         ? ROW_FIELD
             : tfs_text_is_word(tfs_text_trim(name), "timestamp") ? TIMESTAMP_FIELD
                                                                  : FIRST_CELL_FIELD;
    if (*field != FIRST_CELL_FIELD)
        return 0;
    if (!has_colon(name))
        return tfs_fail(error, EINVAL, "%s is not row, timestamp or a column as family:qualifier",
                        tfs_text_excerpt(name).text);
    /* A qualifier may end in spaces, but no family begins with one. */
    while (name.data[0] == ' ')
        name = (struct tfs_slice){name.data + 1, name.size - 1};
    union tfs_value value;
    TFS_TRY(tfs_value_parse((struct tfs_type){.kind = TFS_BINARY}, name, arena, &value, error));
    *column = value.bytes;
    if (tfs_schema_family(schema, tfs_column_family(*column)) == NULL)
        return tfs_fail(error, EINVAL, "the table has no family %s",
                        tfs_text_excerpt(tfs_column_family(*column)).text);
    return 0;
}

struct naming {
    const struct tfs_schema *schema;
    struct tfs_arena *arena;
    struct tfs_column *fields;
    struct tfs_slice *columns; /* by field */
    size_t count;
    bool named[FIRST_CELL_FIELD];
};

static int name_field(struct naming *naming, struct tfs_slice name, int32_t *target,
                      struct tfs_error *error)
{
    struct tfs_slice *column = &naming->columns[naming->count];
    TFS_TRY(read_name(naming->schema, name, naming->arena, target, column, error));
    bool repeated = *target < FIRST_CELL_FIELD && naming->named[*target];
    for (size_t i = FIRST_CELL_FIELD; *target == FIRST_CELL_FIELD && i < naming->count; i++)
        repeated |= tfs_slice_equal(naming->columns[i], *column);
    if (repeated)
        return tfs_fail(error, EINVAL, "the header repeats the column %s",
                        tfs_text_excerpt(name).text);
    if (*target < FIRST_CELL_FIELD) {
        naming->named[*target] = true;
        return 0;
    }
    if (naming->count == FIRST_CELL_FIELD + TFS_MAX_HEADER_CELLS)
        return tfs_fail(error, EFBIG, "a header names at most %d cells; cells.csv takes any number",
                        TFS_MAX_HEADER_CELLS);
    struct tfs_column *field = &naming->fields[naming->count];
    *field = naming->fields[ROW_FIELD];
    field->name = tfs_arena_string(naming->arena, tfs_text_trim(name));
    *target = (int32_t)naming->count++;
    return field->name == NULL ? tfs_no_memory(error) : 0;
}

int tfs_wide_match_names(struct tfs_csv_layout *layout, const struct tfs_csv_record *header,
                         struct tfs_arena *arena, struct tfs_error *error)
{
    size_t room = FIRST_CELL_FIELD + header->field_count;
    int32_t *targets = TFS_ARENA_NEW(arena, int32_t, room);
    struct naming naming = {layout->schema, arena, TFS_ARENA_NEW(arena, struct tfs_column, room),
                            TFS_ARENA_NEW(arena, struct tfs_slice, room),
                            .count = FIRST_CELL_FIELD};
    if (targets == NULL || naming.fields == NULL || naming.columns == NULL)
        return tfs_no_memory(error);
    naming.fields[ROW_FIELD] = layout->schema->columns[TFS_WIDE_ROW];
    naming.fields[TIMESTAMP_FIELD] = layout->schema->columns[TFS_WIDE_TIMESTAMP];
    for (size_t i = 0; i < header->field_count; i++) {
        targets[i] = TFS_CSV_EMPTY;
        if (tfs_text_trim(header->fields[i]).size > 0)
            TFS_TRY(name_field(&naming, header->fields[i], &targets[i], error));
    }
    for (size_t i = 0; i < naming.count; i++)
        naming.fields[i].id = (uint32_t)i + 1;
    struct tfs_schema draft = {.version = 1,
                               .next_column_id = (uint32_t)naming.count + 1,
                               .column_count = naming.count,
                               .columns = naming.fields,
                               .key_count = 1,
                               .key = (const uint32_t[]){ROW_FIELD}};
    TFS_TRY(tfs_schema_assemble(&draft, &layout->fields, error));
    layout->whole_rows = true;
    layout->targets = targets;
    layout->cell_columns = naming.columns;
    return 0;
}

static int create_cells(const struct tfs_schema *schema, size_t capacity, struct tfs_batch **out,
                        struct tfs_error *error)
{
    return tfs_batch_create(schema->columns, schema->column_count, TFS_MAX(capacity, 1),
                            TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, out, error);
}

struct cell {
    uint64_t line;
    struct tfs_datum row, column, timestamp, value;
};

static void add_cell(const struct tfs_csv_layout *layout, const struct cell *cell,
                     struct tfs_batch *cells)
{
    size_t at = cells->rows++;
    cells->operations[at] = (uint8_t)layout->operation;
    cells->lines[at] = cell->line;
    tfs_vector_put(&cells->vectors[TFS_WIDE_ROW], at, cell->row);
    tfs_vector_put(&cells->vectors[TFS_WIDE_COLUMN], at, cell->column);
    tfs_vector_put(&cells->vectors[TFS_WIDE_TIMESTAMP], at, cell->timestamp);
    tfs_vector_put(&cells->vectors[TFS_WIDE_VALUE], at, cell->value);
    tfs_vector_put(&cells->vectors[TFS_WIDE_UNTIL], at, absent);
    tfs_vector_put(&cells->vectors[TFS_WIDE_STAMP], at, absent);
}

/* The cells take the bytes of the lines. */
static int take_apart(const struct tfs_csv_layout *layout, struct tfs_batch *lines,
                      struct tfs_batch **out, struct tfs_error *error)
{
    size_t count = 0;
    for (size_t i = FIRST_CELL_FIELD; i < lines->vector_count; i++) {
        for (size_t row = 0; row < lines->rows; row++)
            count += lines->vectors[i].states[row] == TFS_SET;
    }
    struct tfs_slice *columns = TFS_ARENA_NEW(&lines->arena, struct tfs_slice, lines->vector_count);
    if (columns == NULL)
        return tfs_no_memory(error);
    for (size_t i = FIRST_CELL_FIELD; i < lines->vector_count; i++) {
        columns[i] = layout->cell_columns[i];
        if (!tfs_arena_keep(&lines->arena, &columns[i]))
            return tfs_no_memory(error);
    }
    TFS_TRY(create_cells(layout->schema, count, out, error));
    for (size_t row = 0; row < lines->rows; row++) {
        struct cell cell = {.line = lines->lines[row],
                            .row = tfs_vector_get(&lines->vectors[ROW_FIELD], row),
                            .timestamp = tfs_vector_get(&lines->vectors[TIMESTAMP_FIELD], row)};
        for (size_t i = FIRST_CELL_FIELD; i < lines->vector_count; i++) {
            cell.column.value.bytes = columns[i];
            cell.value = tfs_vector_get(&lines->vectors[i], row);
            if (cell.value.state == TFS_SET)
                add_cell(layout, &cell, *out);
        }
    }
    struct tfs_arena unused = (*out)->arena;
    (*out)->arena = lines->arena;
    lines->arena = unused;
    return 0;
}

static int read_records(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                        struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_csv_layout as_typed = *layout;
    struct tfs_batch *lines = NULL;
    as_typed.schema = layout->fields;
    int code = tfs_csv_read(&as_typed, piece, skips, &lines, error);
    if (lines != NULL && take_apart(layout, lines, out, error) != 0)
        code = ENOMEM;
    tfs_batch_destroy(lines);
    return code;
}

struct objects {
    const struct tfs_csv_layout *layout;
    struct tfs_batch *cells;
};

static int read_member(struct objects *objects, const struct tfs_json_member *member, size_t place,
                       struct tfs_datum *out, struct tfs_error *error)
{
    const struct tfs_csv_dialect *dialect = &objects->layout->dialect;
    *out = (struct tfs_datum){.value.wide = 0, .state = TFS_NULL};
    if (member->kind == TFS_JSON_NULL ||
        (member->text.size > 0 && tfs_slice_equal(member->text, dialect->null_text)))
        return 0;
    return tfs_cell_read(dialect, &objects->layout->schema->columns[place], member->text,
                         &objects->cells->arena, out, error);
}

/* The row and the timestamp may come after the cells, so those are left in `shared`. */
static int add_member(struct objects *objects, const struct tfs_json_member *member,
                      struct cell *shared, struct tfs_error *error)
{
    struct cell cell = *shared;
    int32_t field = 0;
    TFS_TRY(read_name(objects->layout->schema, member->key, &objects->cells->arena, &field,
                      &cell.column.value.bytes, error));
    int code = field == ROW_FIELD ? read_member(objects, member, TFS_WIDE_ROW, &shared->row, error)
               : field == TIMESTAMP_FIELD
                   ? read_member(objects, member, TFS_WIDE_TIMESTAMP, &shared->timestamp, error)
                   : read_member(objects, member, TFS_WIDE_VALUE, &cell.value, error);
    if (code != 0)
        return tfs_context(error, "column %s", tfs_text_excerpt(member->key).text);
    if (field == FIRST_CELL_FIELD && cell.value.state == TFS_SET)
        add_cell(objects->layout, &cell, objects->cells);
    return 0;
}

static int read_object(void *context, const struct tfs_json_object *object, struct tfs_error *error)
{
    struct objects *objects = context;
    struct tfs_batch *cells = objects->cells;
    struct cell shared = {.line = object->line, .row = absent, .timestamp = absent};
    size_t first = cells->rows;
    for (size_t i = 0; i < object->count; i++) {
        if (add_member(objects, &object->members[i], &shared, error) != 0) {
            cells->rows = first;
            return tfs_context(error, "line %" PRIu64, object->line);
        }
    }
    for (size_t at = first; at < cells->rows; at++) {
        tfs_vector_put(&cells->vectors[TFS_WIDE_ROW], at, shared.row);
        tfs_vector_put(&cells->vectors[TFS_WIDE_TIMESTAMP], at, shared.timestamp);
    }
    return 0;
}

static int count_members(void *count, const struct tfs_json_object *object, struct tfs_error *error)
{
    (void)error;
    *(size_t *)count += object->count;
    return 0;
}

static int read_objects(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                        struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error)
{
    struct tfs_skips *passed = calloc(1, sizeof *passed);
    size_t count = 0;
    if (passed == NULL)
        return tfs_no_memory(error);
    int code = tfs_json_visit(layout->dialect, piece, passed, count_members, &count, error);
    tfs_arena_destroy(&passed->arena);
    free(passed);
    TFS_TRY(code == ENOMEM ? code : create_cells(layout->schema, count, out, error));
    return tfs_json_visit(layout->dialect, piece, skips, read_object,
                          &(struct objects){layout, *out}, error);
}

int tfs_wide_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                  struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error)
{
    *out = NULL;
    return (layout->dialect.syntax == TFS_SYNTAX_JSONL ? read_objects : read_records)(
        layout, piece, skips, out, error);
}
