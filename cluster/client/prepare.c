#include "cluster/client/prepare.h"

#include "column/key.h"
#include "column/partition.h"
#include "format/sql/sql.h"

#include <inttypes.h>

/* `_row` is the batch's time, some of its client's nonce, and the line: 126 bits, so 38 digits. */
enum {
    ROW_CLIENT_BITS = 32,
    ROW_LINE_BITS = 40,
    ROW_TIME_BITS = 54
};

static tfs_int128 row_number(struct tfs_batch_id id, uint64_t line)
{
    tfs_uint128 number = id.time_us % (1ULL << ROW_TIME_BITS);
    number = number << ROW_CLIENT_BITS | id.client % (1ULL << ROW_CLIENT_BITS);
    return (tfs_int128)(number << ROW_LINE_BITS | line % (1ULL << ROW_LINE_BITS));
}

struct place {
    const struct tfs_column *column;
    struct tfs_vector *vector;
    struct tfs_batch_id batch_id;
    uint64_t line;
    size_t row;
};

static int settle_key(const struct place *at, enum tfs_operation operation, struct tfs_error *error)
{
    const struct tfs_column *column = at->column;
    enum tfs_state state = at->vector->states[at->row];
    struct tfs_datum datum = column->default_value;
    if (state == TFS_SET)
        return 0;
    if (column->id == TFS_ROW_COLUMN_ID && operation != TFS_INSERT)
        return tfs_fail(
            error, EINVAL,
            "the table has no key, so %s needs _row, or ALTER TABLE ADD PRIMARY KEY (columns)",
            tfs_operation_name(operation));
    if (column->id == TFS_ROW_COLUMN_ID)
        datum = (struct tfs_datum){.value.wide = row_number(at->batch_id, at->line)};
    else if (state == TFS_NULL)
        return tfs_fail(error, EINVAL, "it is in the key, so it cannot be empty (NULL)");
    else if (operation != TFS_INSERT || datum.state != TFS_SET)
        return tfs_fail(error, EINVAL, "it is in the key, so it cannot be left out");
    tfs_vector_put(at->vector, at->row, datum);
    return 0;
}

static int settle_value(const struct place *at, enum tfs_operation operation,
                        struct tfs_error *error)
{
    const struct tfs_column *column = at->column;
    enum tfs_state state = at->vector->states[at->row];
    if (operation == TFS_DELETE)
        return 0;
    if (operation == TFS_INCREMENT) {
        if (state == TFS_SET && !tfs_type_is_number(column->type))
            return tfs_fail(error, EINVAL, "only numbers can be incremented, and its type is %s",
                            tfs_type_name(column->type).text);
        /* An empty amount adds nothing. */
        if (state == TFS_NULL)
            at->vector->states[at->row] = TFS_ABSENT;
        return 0;
    }
    if (state == TFS_NULL && column->not_null)
        return tfs_fail(error, EINVAL, "it is NOT NULL, so it cannot be empty");
    if (state != TFS_ABSENT || operation != TFS_INSERT)
        return 0;
    if (column->not_null && column->default_value.state != TFS_SET)
        return tfs_fail(error, EINVAL,
                        "it is NOT NULL and has no default, so it cannot be left out");
    tfs_vector_put(at->vector, at->row, column->default_value);
    return 0;
}

/* Looks at the rows below `*rows`, and lowers that to the first bad one. */
static void settle_column(struct place *at, const struct tfs_batch *piece, size_t *rows,
                          struct tfs_error *error)
{
    bool has_gaps = false;
    for (at->row = 0; at->row < *rows; at->row++) {
        enum tfs_operation operation = piece->operations[at->row];
        at->line = piece->lines[at->row];
        int code = at->column->in_key ? settle_key(at, operation, error)
                                      : settle_value(at, operation, error);
        if (code != 0) {
            tfs_error_prefix(error, "line %" PRIu64 ", column %s", at->line, at->column->name);
            *rows = at->row;
            return;
        }
        has_gaps |= at->vector->states[at->row] != TFS_SET;
    }
    at->vector->has_gaps = has_gaps;
}

static int refuse_outside(const struct tfs_schema *schema, struct tfs_slice key, uint64_t line,
                          struct tfs_error *error)
{
    enum {
        MAX_SHOWN_BYTES = 120
    };
    struct tfs_buffer range = {0};
    tfs_sql_print_range_of(&range, schema, key);
    struct tfs_slice shown = range.failed || range.size > MAX_SHOWN_BYTES
                                 ? tfs_slice_of("...")
                                 : tfs_buffer_slice(&range);
    tfs_error_set(error, EINVAL, "line %" PRIu64 ": key %s is outside every range of the table",
                  line, tfs_key_text(schema, key).text);
    tfs_error_hint(error, "ALTER TABLE ADD RANGE PARTITION %.*s would admit it", (int)shown.size,
                   shown.data);
    tfs_buffer_destroy(&range);
    return EINVAL;
}

static int check_ranges(const struct tfs_schema *schema, const struct tfs_batch *piece,
                        struct tfs_error *error)
{
    for (size_t row = 0; row < piece->rows; row++) {
        if (tfs_partition_of(schema, piece->keys[row]) == TFS_NO_PARTITION)
            return refuse_outside(schema, piece->keys[row], piece->lines[row], error);
    }
    return 0;
}

int tfs_piece_prepare(const struct tfs_schema *schema, struct tfs_batch_id batch_id,
                      struct tfs_batch *piece, struct tfs_error *error)
{
    if (piece->rows == 0)
        return 0;
    bool increments = memchr(piece->operations, TFS_INCREMENT, piece->rows) != NULL;
    size_t good_rows = piece->rows;
    for (size_t i = 0; !tfs_schema_is_wide(schema) && i < schema->column_count; i++) {
        struct place at = {&schema->columns[i], &piece->vectors[i], batch_id, 0, 0};
        if (at.vector->has_gaps || increments)
            settle_column(&at, piece, &good_rows, error);
    }
    if (good_rows < piece->rows)
        return tfs_error_code(error);
    TFS_TRY(tfs_keys_encode(schema, piece, error));
    return tfs_partition_has_gaps(schema) ? check_ranges(schema, piece, error) : 0;
}

int tfs_piece_fill_keys(const struct tfs_schema *schema, struct tfs_filter filter,
                        struct tfs_batch *piece, struct tfs_error *error)
{
    for (size_t i = 0; i < filter.count; i++) {
        struct tfs_filter one = {&filter.items[i], 1};
        if (one.items->comparison != TFS_EQUAL ||
            !tfs_schema_column(schema, one.items->column_id)->in_key)
            continue;
        if (!tfs_filter_keep(&piece->arena, &one))
            return tfs_no_memory(error);
        struct tfs_vector *vector = tfs_batch_vector(piece, one.items->column_id);
        for (size_t row = 0; row < piece->rows; row++) {
            if (vector->states[row] == TFS_ABSENT)
                tfs_vector_put(vector, row,
                               (struct tfs_datum){.value = one.items->values[0], .state = TFS_SET});
        }
    }
    return 0;
}

int tfs_piece_match(struct tfs_filter filter, const struct tfs_batch *piece,
                    struct tfs_error *error)
{
    for (size_t row = 0; filter.count > 0 && row < piece->rows; row++) {
        if (!tfs_filter_matches(filter, piece, row))
            return tfs_fail(error, EINVAL,
                            "line %" PRIu64 " does not match the condition in the file's path",
                            piece->lines[row]);
    }
    return 0;
}
