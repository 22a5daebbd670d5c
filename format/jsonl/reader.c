#include "format/jsonl/reader.h"

#include "format/input/cell.h"
#include "format/input/keys.h"
#include "format/jsonl/objects.h"

#include <inttypes.h>
#include <stdlib.h>

struct reader {
    const struct tfs_csv_layout *layout;
    struct tfs_csv_dialect of_numbers; /* which have a decimal point, whatever strings have */
    struct tfs_batch *batch;
    struct tfs_keys keys;
    int32_t targets[TFS_MAX_KEYS]; /* of each key, since matching a name is slow */
};

static const struct tfs_datum absent = {.value.wide = 0, .state = TFS_ABSENT};

static int32_t target_of(struct reader *reader, struct tfs_slice key, size_t place)
{
    struct tfs_error ignored;
    size_t known = reader->keys.count;
    size_t number = place;
    if (tfs_keys_number(&reader->keys, key, &number, &ignored) != 0)
        return tfs_layout_target(reader->layout, key);
    if (number == known)
        reader->targets[number] = tfs_layout_target(reader->layout, key);
    return reader->targets[number];
}

static int read_operation(const struct tfs_csv_layout *layout, const struct tfs_json_object *object,
                          uint8_t *out, struct tfs_error *error)
{
    size_t found = 0;
    *out = layout->operation;
    for (size_t i = 0; i < object->count && layout->operation == 0; i++) {
        if (!tfs_is_operation_name(object->members[i].key))
            continue;
        found++;
        if (tfs_cell_read_operation(object->members[i].text, out, error) != 0)
            return tfs_layout_locate(layout, object->line, TFS_CSV_OPERATION, i, error);
    }
    if (layout->operation == 0 && found != 1)
        return tfs_fail(error, EINVAL, "line %" PRIu64 ": it needs one %s, which says what it does",
                        object->line, TFS_CSV_OPERATION_NAME);
    return 0;
}

static int read_value(struct reader *reader, const struct tfs_json_member *member, int32_t target,
                      struct tfs_error *error)
{
    const struct tfs_csv_dialect *dialect =
        member->kind == TFS_JSON_NUMBER ? &reader->of_numbers : &reader->layout->dialect;
    const struct tfs_column *column = &reader->layout->schema->columns[target];
    struct tfs_batch *batch = reader->batch;
    struct tfs_vector *vector = &batch->vectors[target];
    struct tfs_datum datum = {.value.wide = 0, .state = TFS_NULL};
    if (vector->states[batch->rows] != TFS_ABSENT)
        return tfs_fail(error, EINVAL, "the object names it twice");
    bool is_null = member->kind == TFS_JSON_NULL ||
                   (member->text.size > 0 && tfs_slice_equal(member->text, dialect->null_text));
    if (!is_null)
        TFS_TRY(tfs_cell_read(dialect, column, member->text, &batch->arena, &datum, error));
    if (!is_null && column->type.kind == TFS_TEXT &&
        !tfs_arena_keep(&batch->arena, &datum.value.bytes))
        return tfs_no_memory(error);
    tfs_vector_put(vector, batch->rows, datum);
    return 0;
}

static int read_members(struct reader *reader, const struct tfs_json_object *object, bool deletes,
                        struct tfs_error *error)
{
    const struct tfs_csv_layout *layout = reader->layout;
    for (size_t i = 0; i < object->count; i++) {
        const struct tfs_json_member *member = &object->members[i];
        int32_t target = target_of(reader, member->key, i);
        if (target == TFS_CSV_IGNORED && !(deletes && tfs_layout_deletes_ignore_names(layout))) {
            tfs_layout_refuse_name(layout, member->key, error);
            return tfs_context(error, "line %" PRIu64, object->line);
        }
        if (target < 0 || (deletes && !tfs_layout_deletes_by(layout, target)))
            continue;
        if (read_value(reader, member, target, error) != 0)
            return tfs_layout_locate(layout, object->line, target, i, error);
    }
    return 0;
}

static int read_object(void *context, const struct tfs_json_object *object, struct tfs_error *error)
{
    struct reader *reader = context;
    struct tfs_batch *batch = reader->batch;
    uint8_t *operation = &batch->operations[batch->rows];
    for (size_t i = 0; i < batch->vector_count; i++)
        tfs_vector_put(&batch->vectors[i], batch->rows, absent);
    TFS_TRY(read_operation(reader->layout, object, operation, error));
    TFS_TRY(read_members(reader, object, *operation == TFS_DELETE, error));
    batch->lines[batch->rows++] = object->line;
    return 0;
}

int tfs_jsonl_read(const struct tfs_csv_layout *layout, const struct tfs_csv_piece *piece,
                   struct tfs_skips *skips, struct tfs_batch **out, struct tfs_error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    *out = NULL;
    if (reader == NULL)
        return tfs_no_memory(error);
    reader->layout = layout;
    reader->of_numbers = layout->dialect;
    reader->of_numbers.spelling.mark = TFS_DECIMALS_UNSTATED;
    int code = tfs_batch_create(
        layout->schema->columns, layout->schema->column_count, piece->records,
        TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &reader->batch, error);
    if (code == 0)
        code = tfs_json_visit(layout->dialect, piece, skips, read_object, reader, error);
    if (code == ENOMEM)
        tfs_batch_destroy(reader->batch);
    else
        *out = reader->batch;
    tfs_keys_destroy(&reader->keys);
    free(reader);
    return code;
}
