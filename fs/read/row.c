#include "fs/read/row.h"

#include "column/gather.h"
#include "column/key.h"
#include "fs/read/cells.h"
#include "meta/spans.h"

/* A read of one row. All zero is one that has found none. */
struct lookup {
    struct tfs_arena arena;
    struct tfs_scan_spec spec;
    struct tfs_batch *row;
};

static int copy_row(const struct tfs_batch *batch, struct tfs_batch **out, struct tfs_error *error)
{
    TFS_TRY(tfs_batch_create_like(batch, 1, 0, out, error));
    tfs_batch_append(*out, batch, 0, 1);
    return tfs_batch_own_bytes(*out, 0, error);
}

static int read_past(struct tfs_client *client, const struct tfs_selection *selection,
                     uint64_t tablet_id, struct lookup *lookup, uint64_t *version,
                     struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch = NULL;
    TFS_TRY(tfs_client_snapshot_some(client, selection->table, &tablet_id, 1, selection->version,
                                     selection->since, &snapshot, error));
    const struct tfs_table *map = tfs_snapshot_table(snapshot);
    tablet_id = map->tablet_ids[tfs_table_tablet_of(map, selection->key)];
    *version = lookup->spec.version = tfs_snapshot_version(snapshot);
    int code = tfs_snapshot_scan(snapshot, tablet_id, &lookup->spec, &source, error);
    if (code == 0)
        code = source->next(source, &batch, error);
    if (code == 0 && batch != NULL)
        code = copy_row(batch, &lookup->row, error);
    tfs_source_destroy(source);
    tfs_snapshot_destroy(snapshot);
    return code;
}

static int look_up(struct tfs_client *client, const struct tfs_selection *selection,
                   bool with_values, struct lookup *lookup, uint64_t *version,
                   struct tfs_error *error)
{
    const struct tfs_table *table = selection->table;
    size_t index = tfs_table_tablet_of(table, selection->key);
    const char *key = tfs_arena_string(&lookup->arena, selection->key);
    if (key == NULL)
        return tfs_no_memory(error);
    if (index == TFS_NO_TABLET)
        return 0;
    TFS_TRY(
        tfs_selection_spec(selection, selection->version, &lookup->arena, &lookup->spec, error));
    /* With the NUL that ends it, the key is the least string above itself. */
    lookup->spec.range = (struct tfs_key_range){selection->key, {key, selection->key.size + 1}};
    lookup->spec.column_count = with_values ? lookup->spec.column_count : 0;
    if (selection->version != TFS_LATEST)
        return read_past(client, selection, table->tablet_ids[index], lookup, version, error);
    return tfs_client_read_row(client, table, &lookup->spec, &lookup->row, version, error);
}

static void end_lookup(struct lookup *lookup)
{
    tfs_batch_destroy(lookup->row);
    tfs_arena_destroy(&lookup->arena);
}

int tfs_row_exists(struct tfs_client *client, const struct tfs_selection *selection, bool *exists,
                   uint64_t *version, struct tfs_error *error)
{
    if (tfs_schema_is_wide(selection->table->schema))
        return tfs_cells_exist(client, selection, exists, version, error);
    struct lookup lookup = {0};
    int code = look_up(client, selection, false, &lookup, version, error);
    *exists = lookup.row != NULL;
    end_lookup(&lookup);
    return code;
}

typedef int row_printer(const struct tfs_selection *selection, struct lookup *lookup,
                        struct tfs_buffer *out, struct tfs_error *error);

static int print_row(const struct tfs_selection *selection, struct lookup *lookup,
                     struct tfs_buffer *out, struct tfs_error *error)
{
    const struct tfs_scan_spec *spec = &lookup->spec;
    const char **names = TFS_ARENA_NEW(&lookup->arena, const char *, spec->column_count);
    if (names == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < spec->column_count; i++)
        names[i] = tfs_schema_column(selection->table->schema, spec->column_ids[i])->name;
    struct tfs_text_format format;
    struct tfs_printer *printer = NULL;
    TFS_TRY(tfs_selection_format(selection, &format, error));
    TFS_TRY(tfs_text_format_printer(&format, names, spec->column_count, false, &printer, error));
    tfs_print_header(printer, out);
    int code = tfs_print_rows(printer, lookup->row, 0, lookup->row->rows, out, error);
    tfs_printer_destroy(printer);
    return code;
}

static int print_value(const struct tfs_selection *selection, struct lookup *lookup,
                       struct tfs_buffer *out, struct tfs_error *error)
{
    const struct tfs_vector *vector = &lookup->row->vectors[0];
    (void)selection;
    if (vector->states[0] == TFS_SET) {
        tfs_value_format(out, vector->type, tfs_vector_get(vector, 0).value);
        tfs_buffer_put_u8(out, '\n');
    }
    return tfs_buffer_check(out, error);
}

static int open_printed(struct tfs_client *client, const struct tfs_selection *selection,
                        row_printer *print, struct tfs_content **out, uint64_t *version,
                        struct tfs_error *error)
{
    struct lookup lookup = {0};
    struct tfs_buffer text = {0};
    int code = look_up(client, selection, true, &lookup, version, error);
    if (code == 0 && lookup.row == NULL)
        code = tfs_fail(error, ENOENT, "there is no row with key %s",
                        tfs_key_text(selection->table->schema, selection->key).text);
    if (code == 0)
        code = print(selection, &lookup, &text, error);
    end_lookup(&lookup);
    return tfs_content_if_written(code, &text, out, error);
}

int tfs_open_row(struct tfs_client *client, const struct tfs_selection *selection,
                 struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    if (tfs_schema_is_wide(selection->table->schema))
        return tfs_open_wide_rows(client, selection, out, version, error);
    return open_printed(client, selection, print_row, out, version, error);
}

int tfs_open_value(struct tfs_client *client, const struct tfs_selection *selection,
                   struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    if (tfs_schema_is_wide(selection->table->schema))
        return tfs_open_cell(client, selection, out, version, error);
    return open_printed(client, selection, print_value, out, version, error);
}
