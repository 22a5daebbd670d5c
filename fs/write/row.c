#include "fs/write/row.h"

#include "cluster/client/write.h"
#include "column/gather.h"
#include "column/wide.h"
#include "fs/view/terms.h"
#include "fs/write/guard.h"

/* Up to this size, a value is checked inside the write that ends it. */
#define CHECKED_BYTES (64 * TFS_KIB)
/* Binary takes up to four characters a byte. */
#define MAX_TEXT_BYTES (4 * TFS_MAX_VALUE_BYTES + 1)

/* One line of a batch, for the row that a view names. */
struct line {
    struct tfs_client *client;
    const struct tfs_table *table;
    const struct tfs_view *view;
    enum tfs_operation operation;
    struct tfs_slice text; /* of the view's column, unless `data` is NULL, which means NULL */
    const struct tfs_family_rights *rights;
};

static int put_value(const struct line *line, const struct tfs_view_terms *terms,
                     struct tfs_batch *piece, struct tfs_error *error)
{
    const struct tfs_column *column = tfs_schema_column(line->table->schema, terms->column_ids[0]);
    struct tfs_vector *vector = tfs_batch_vector(piece, column->id);
    enum tfs_storage storage = tfs_type_storage(column->type);
    struct tfs_datum datum = {.state = TFS_NULL};
    struct tfs_slice text = line->text;
    /* The rest of a CRLF. In text it may be meant. */
    if (storage != TFS_STORE_BYTES && text.size > 0 && text.data[text.size - 1] == '\r')
        text.size--;
    if (text.data != NULL && (text.size > 0 || storage == TFS_STORE_BYTES)) {
        datum.state = TFS_SET;
        TFS_TRY(tfs_value_parse(column->type, text, &piece->arena, &datum.value, error));
    }
    if (column->in_key && !tfs_datum_identical(storage, datum, tfs_vector_get(vector, 0)))
        return tfs_fail(error, EINVAL,
                        "it is in the key, so it cannot be changed; rm row/KEY.csv deletes a row");
    tfs_vector_put(vector, 0, datum);
    return 0;
}

static int fill_piece(const struct line *line, const struct tfs_view_terms *terms,
                      struct tfs_batch *piece, struct tfs_error *error)
{
    piece->rows = 1;
    piece->operations[0] = (uint8_t)line->operation;
    piece->lines[0] = 1;
    piece->keys[0] = (struct tfs_slice){0};
    for (size_t i = 0; i < piece->vector_count; i++)
        tfs_vector_put(&piece->vectors[i], 0, (struct tfs_datum){.state = TFS_ABSENT});
    for (size_t i = 0; i < terms->key_filter.count; i++) {
        const struct tfs_predicate *part = &terms->key_filter.items[i];
        tfs_vector_put(tfs_batch_vector(piece, part->column_id), 0,
                       (struct tfs_datum){.value = part->values[0]});
    }
    if (tfs_schema_is_wide(line->table->schema) && line->operation != TFS_DELETE)
        tfs_vector_put(&piece->vectors[TFS_WIDE_VALUE], 0,
                       (struct tfs_datum){.value.bytes = line->text});
    if (terms->column_count > 0 && put_value(line, terms, piece, error) != 0)
        return tfs_context(error, "column %s",
                           tfs_schema_column(line->table->schema, terms->column_ids[0])->name);
    return 0;
}

static int add_line(const struct line *line, const struct tfs_view_terms *terms,
                    struct tfs_write *write, struct tfs_error *error)
{
    const struct tfs_schema *schema = line->table->schema;
    struct tfs_batch *piece = NULL;
    TFS_TRY(tfs_batch_create(schema->columns, schema->column_count, 1,
                             TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &piece, error));
    int code = fill_piece(line, terms, piece, error);
    if (code == 0)
        code = tfs_batch_own_bytes(piece, 0, error);
    if (code == 0)
        return tfs_write_take(write, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

/* Leaves `*out` to be destroyed even on failure. With no row/, the batch has no line. */
static int begin_line(const struct line *line, struct tfs_write **out, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_view_terms terms;
    int code = tfs_view_terms(line->view, line->table->schema, &arena, &terms, error);
    struct tfs_write_options options = {.replace = terms.key.size == 0,
                                        .filter = terms.filter,
                                        .families = tfs_rights_families(line->rights)};
    if (code == 0)
        code = tfs_client_begin(line->client, line->table, options, out, error);
    if (code == 0 && !options.replace)
        code = add_line(line, &terms, *out, error);
    tfs_arena_destroy(&arena);
    return code;
}

static int commit_as(struct tfs_fs *fs, struct tfs_caller *caller, uint64_t table_id,
                     struct tfs_write *write, struct tfs_error *error)
{
    struct tfs_guard guard = tfs_guard_begin(fs, caller, table_id, false);
    uint64_t version = 0;
    TFS_TRY(tfs_write_commit(write, &version, error));
    tfs_guard_end(&guard, version);
    return 0;
}

int tfs_remove_rows(struct tfs_fs *fs, struct tfs_caller *caller, const struct tfs_table *table,
                    const struct tfs_view *view, const struct tfs_family_rights *rights,
                    struct tfs_error *error)
{
    bool sets_null = (view->steps & TFS_STEP_COLUMN) && !tfs_schema_is_wide(table->schema);
    struct line line = {fs->client, table, view, sets_null ? TFS_UPDATE : TFS_DELETE,
                        .rights = rights};
    bool whole_row = (view->steps & (TFS_STEP_ROW | TFS_STEP_COLUMN)) == TFS_STEP_ROW;
    const char *barred = whole_row ? rights->barred_from_rows : rights->barred_from_path;
    if (barred[0] != '\0')
        return tfs_refuse_barred_family(barred, error);
    struct tfs_write *write = NULL;
    int code = begin_line(&line, &write, error);
    if (code == 0)
        code = commit_as(fs, caller, table->id, write, error);
    tfs_write_destroy(write);
    return code;
}

struct value_sink {
    struct tfs_sink sink;
    struct tfs_buffer text;
    struct tfs_write *write; /* NULL unless it holds the text as it stands */
};

static struct value_sink *value_of(struct tfs_sink *sink)
{
    return TFS_CONTAINER(sink, struct value_sink, sink);
}

static bool ends_line(const struct tfs_buffer *text)
{
    return text->size > 0 && text->data[text->size - 1] == '\n';
}

static int begin_value(struct value_sink *value, struct tfs_error *error)
{
    struct tfs_sink *sink = &value->sink;
    struct line line = {
        sink->fs->client,
        NULL,
        sink->view,
        TFS_UPSERT,
        {value->text.data, value->text.size - (!sink->target->is_cell && ends_line(&value->text))},
        sink->rights};
    TFS_TRY(tfs_client_get(line.client, sink->table_id, &line.table, error));
    int code = begin_line(&line, &value->write, error);
    tfs_table_release(line.table);
    return code;
}

static int write_value(struct tfs_sink *sink, struct tfs_slice bytes, struct tfs_error *error)
{
    struct value_sink *value = value_of(sink);
    tfs_write_destroy(value->write);
    value->write = NULL;
    if (value->text.size + bytes.size >
        (sink->target->is_cell ? TFS_MAX_VALUE_BYTES : MAX_TEXT_BYTES))
        return tfs_fail(error, EFBIG, "the value is longer than the limit of %zu MiB",
                        TFS_MAX_VALUE_BYTES / TFS_MIB);
    bool first_line =
        value->text.size == 0 || (value->text.size <= CHECKED_BYTES &&
                                  memchr(value->text.data, '\n', value->text.size) == NULL);
    tfs_buffer_put(&value->text, bytes.data, bytes.size);
    TFS_TRY(tfs_buffer_check(&value->text, error));
    /* Any bytes are a cell, so only a condition can refuse them. */
    bool checks = sink->target->is_cell
                      ? value->text.size == bytes.size && (sink->view->steps & TFS_STEP_WHERE)
                      : first_line && ends_line(&value->text);
    if (!checks || value->text.size > CHECKED_BYTES)
        return 0;
    TFS_TRY(begin_value(value, error));
    return tfs_write_check(value->write, error);
}

static void discard(struct tfs_sink *sink)
{
    struct value_sink *value = value_of(sink);
    tfs_write_destroy(value->write);
    value->write = NULL;
    tfs_buffer_destroy(&value->text);
}

static int commit(struct tfs_sink *sink, struct tfs_caller *caller, struct tfs_error *error)
{
    struct value_sink *value = value_of(sink);
    int code = value->write != NULL ? 0 : begin_value(value, error);
    if (code == 0)
        code = commit_as(sink->fs, caller, sink->table_id, value->write, error);
    tfs_write_destroy(value->write);
    value->write = NULL;
    /* What is written to a cell after an fsync, or by the next command, continues it. */
    if (!sink->target->is_cell)
        discard(sink);
    return code;
}

const struct tfs_sink_type tfs_value_sink = {.bytes = sizeof(struct value_sink),
                                             .write = write_value,
                                             .commit = commit,
                                             .discard = discard,
                                             .destroy = discard};
