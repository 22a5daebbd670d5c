#include "fs/write/loader_header.h"

#include "column/text.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    COMPARED_BYTES = 64 /* of each name, in the search for the nearest */
};

void tfs_loader_header_destroy(struct tfs_loader_header *header)
{
    tfs_arena_destroy(&header->arena);
}

void tfs_loader_header_end_batch(struct tfs_loader_header *header)
{
    if (header->layout.header.size == 0)
        header->layout.field_count = 0;
}

int tfs_loader_header_missing(uint64_t line, struct tfs_error *error)
{
    return tfs_fail(error, EINVAL,
                    "line %" PRIu64 ": replacing all rows needs a header that names the columns; "
                    "to add rows, append with >>",
                    line);
}

/* The fewest bytes to insert, remove or change, whatever their letter case. */
static size_t edit_distance(struct tfs_slice a, struct tfs_slice b)
{
    a.size = TFS_MIN(a.size, (size_t)COMPARED_BYTES);
    b.size = TFS_MIN(b.size, (size_t)COMPARED_BYTES);
    size_t costs[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= b.size; j++)
        costs[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t change = diagonal + (tolower((uint8_t)a.data[i]) != tolower((uint8_t)b.data[j]));
            size_t insert_or_remove = TFS_MIN(costs[j], costs[j + 1]) + 1;
            diagonal = costs[j + 1];
            costs[j + 1] = TFS_MIN(change, insert_or_remove);
        }
    }
    return costs[b.size];
}

static const char *nearest_name(const struct tfs_schema *schema, struct tfs_slice name)
{
    const char *nearest = "";
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < schema->visible_count; i++) {
        size_t distance = edit_distance(name, tfs_slice_of(schema->columns[i].name));
        if (distance < least) {
            least = distance;
            nearest = schema->columns[i].name;
        }
    }
    return nearest;
}

static bool is_operation_name(struct tfs_slice name)
{
    return tfs_text_is_word(tfs_text_trim(name), TFS_CSV_OPERATION_NAME);
}

/* TFS_CSV_IGNORED for a name that means nothing here. */
static int32_t target_of(const struct tfs_csv_layout *layout, struct tfs_slice name)
{
    if (layout->operation == 0 && is_operation_name(name))
        return TFS_CSV_OPERATION;
    const struct tfs_column *column = tfs_schema_find(layout->schema, name);
    return column == NULL ? TFS_CSV_IGNORED : (int32_t)(column - layout->schema->columns);
}

/* The lines of a delete may have any other fields, so naming the key is enough there. */
static bool is_header(const struct tfs_csv_layout *layout, const int32_t *targets, size_t count)
{
    size_t named = 0;
    size_t keys = 0;
    for (size_t i = 0; i < count; i++) {
        named += targets[i] != TFS_CSV_IGNORED;
        keys += targets[i] >= 0 && layout->schema->columns[targets[i]].in_key;
    }
    return 2 * named >= count ||
           (layout->operation == TFS_DELETE && keys == layout->schema->key_count);
}

static int refuse_name(const struct tfs_schema *schema, struct tfs_slice name, size_t field,
                       struct tfs_error *error)
{
    if (tfs_text_trim(name).size == 0)
        return tfs_fail(error, EINVAL, "field %zu of the header has no name", field + 1);
    if (is_operation_name(name))
        return tfs_fail(error, EINVAL, "a header with %s belongs in changes.csv",
                        TFS_CSV_OPERATION_NAME);
    return tfs_fail(error, EINVAL, "unknown column %s; the nearest is \"%s\"",
                    tfs_text_excerpt(name).text, nearest_name(schema, tfs_text_trim(name)));
}

static int check_names(const struct tfs_csv_layout *layout, const struct tfs_csv_record *record,
                       const int32_t *targets, struct tfs_error *error)
{
    bool column_seen[TFS_MAX_COLUMNS + 1] = {0};
    bool operation_seen = false;
    for (size_t i = 0; i < record->field_count; i++) {
        if (targets[i] == TFS_CSV_IGNORED && layout->operation == TFS_DELETE)
            continue;
        if (targets[i] == TFS_CSV_IGNORED)
            return refuse_name(layout->schema, record->fields[i], i, error);
        bool *seen = targets[i] == TFS_CSV_OPERATION ? &operation_seen : &column_seen[targets[i]];
        if (*seen)
            return tfs_fail(error, EINVAL, "the header repeats the column %s",
                            tfs_text_excerpt(record->fields[i]).text);
        *seen = true;
    }
    if (layout->operation == 0 && !operation_seen)
        return tfs_fail(error, EINVAL, "the header needs %s, which says what each line does",
                        TFS_CSV_OPERATION_NAME);
    return 0;
}

/* In the order of the file's own header line, which ends in `_row` only for changes.csv. */
static int match_by_position(struct tfs_loader_header *header, size_t field_count,
                             struct tfs_error *error)
{
    struct tfs_csv_layout *layout = &header->layout;
    const struct tfs_schema *schema = layout->schema;
    int32_t *targets = TFS_ARENA_NEW(&header->arena, int32_t, schema->column_count + 1);
    if (targets == NULL)
        return tfs_no_memory(error);
    bool with_operation = layout->operation == 0;
    bool only_key = layout->operation == TFS_DELETE && field_count == schema->key_count &&
                    !tfs_schema_has_row_key(schema);
    bool with_row = with_operation && field_count == schema->column_count + 1;
    size_t columns = only_key   ? schema->key_count
                     : with_row ? schema->column_count
                                : schema->visible_count;
    if (with_operation)
        targets[0] = TFS_CSV_OPERATION;
    for (size_t i = 0; i < columns; i++)
        targets[with_operation + i] = (int32_t)(only_key ? schema->key[i] : i);
    layout->targets = targets;
    layout->field_count = with_operation + columns;
    return 0;
}

int tfs_loader_header_read(struct tfs_loader_header *header, const struct tfs_csv_piece *piece,
                           bool replace, struct tfs_error *error)
{
    struct tfs_csv_layout *layout = &header->layout;
    struct tfs_csv_record record;
    tfs_arena_reset(&header->arena);
    TFS_TRY(tfs_csv_split(layout->dialect, piece, &header->arena, &record, error));
    bool spaces_are_a_value = layout->schema->visible_count == 1 && layout->operation != 0;
    if (record.field_count == 0 || (!spaces_are_a_value && tfs_text_trim(record.line).size == 0))
        return 0;

    int32_t *targets = TFS_ARENA_NEW(&header->arena, int32_t, record.field_count);
    if (targets == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < record.field_count; i++)
        targets[i] = target_of(layout, record.fields[i]);
    if (!is_header(layout, targets, record.field_count)) {
        if (header->refusal.code != 0)
            return tfs_fail(error, EINVAL, "%s", header->refusal.message);
        if (replace)
            return tfs_loader_header_missing(piece->first_line, error);
        return match_by_position(header, record.field_count, error);
    }
    if (check_names(layout, &record, targets, error) != 0) {
        tfs_error_prefix(error, "line %" PRIu64, piece->first_line);
        header->refusal = *error;
        return EINVAL;
    }
    layout->targets = targets;
    layout->field_count = record.field_count;
    layout->header = record.line;
    return 0;
}

int tfs_loader_header_copy(struct tfs_loader_header *header, const struct tfs_loader_header *from,
                           struct tfs_error *error)
{
    header->refusal = from->refusal;
    if (from->layout.header.size == 0)
        return 0;
    /* It is read anew, because the schema may have changed in between. */
    struct tfs_csv_piece piece = {.records = 1, .first_line = 1};
    tfs_buffer_put(&piece.text, from->layout.header.data, from->layout.header.size);
    tfs_buffer_put_u8(&piece.text, '\n');
    int code = tfs_buffer_check(&piece.text, error);
    if (code == 0)
        code = tfs_loader_header_read(header, &piece, true, error);
    tfs_buffer_destroy(&piece.text);
    return code;
}
