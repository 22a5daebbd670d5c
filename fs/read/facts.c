#include "fs/read/facts.h"

#include "cluster/client/snapshot.h"
#include "column/past.h"
#include "column/wide.h"
#include "format/print/printer.h"
#include "format/sql/sql.h"
#include "fs/read/spool.h"

#include <inttypes.h>

/* Appends a file's text. `snapshot` is NULL for a table with no schema. */
typedef int fact_writer(const struct tfs_table *table, struct tfs_snapshot *snapshot,
                        struct tfs_spool *out, struct tfs_error *error);

static int open_fact(struct tfs_client *client, const struct tfs_selection *selection,
                     fact_writer *write, struct tfs_content **out, uint64_t *version,
                     struct tfs_error *error)
{
    const struct tfs_table *table = selection->table;
    struct tfs_snapshot *snapshot = NULL;
    *version = 0;
    if (table->schema != NULL) {
        TFS_TRY(tfs_client_snapshot(client, table, selection->version, 0, &snapshot, error));
        *version = tfs_snapshot_version(snapshot);
    }
    struct tfs_spool spool = {.runtime = tfs_client_runtime(client)};
    int code = write(table, snapshot, &spool, error);
    if (code == 0)
        code = tfs_spool_finish(&spool, out, error);
    tfs_spool_destroy(&spool);
    tfs_snapshot_destroy(snapshot);
    return code;
}

int tfs_open_count(struct tfs_client *client, const struct tfs_selection *selection,
                   struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    uint64_t rows = 0;
    *version = 0;
    if (selection->table->schema != NULL)
        TFS_TRY(tfs_selection_count(client, selection, &rows, version, error));
    tfs_buffer_printf(&text, "%" PRIu64 "\n", rows);
    return tfs_content_from_buffer(&text, out, error);
}

static int write_version(const struct tfs_table *table, struct tfs_snapshot *snapshot,
                         struct tfs_spool *out, struct tfs_error *error)
{
    (void)table;
    uint64_t version = snapshot != NULL ? tfs_snapshot_version(snapshot) : 0;
    tfs_buffer_printf(&out->bytes, "%" PRIu64 "\n", version);
    return tfs_buffer_check(&out->bytes, error);
}

int tfs_open_version(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    return open_fact(client, selection, write_version, out, version, error);
}

static int write_schema(const struct tfs_table *table, struct tfs_snapshot *snapshot,
                        struct tfs_spool *out, struct tfs_error *error)
{
    if (snapshot != NULL)
        tfs_sql_print(&out->bytes, table->name,
                      tfs_schema_at(table->schema, tfs_snapshot_version(snapshot)));
    else
        tfs_buffer_put(&out->bytes, table->key_clause, strlen(table->key_clause));
    return tfs_buffer_check(&out->bytes, error);
}

int tfs_open_schema(struct tfs_client *client, const struct tfs_selection *selection,
                    struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    /* A table under at/ has today's ranges, and only the catalog's has those of the past. */
    struct tfs_selection whole = *selection;
    TFS_TRY(tfs_client_get(client, selection->table->id, &whole.table, error));
    int code = open_fact(client, &whole, write_schema, out, version, error);
    tfs_table_release(whole.table);
    return code;
}

static int write_commit_lines(struct tfs_source *commits, struct tfs_printer *writer,
                              struct tfs_spool *out, struct tfs_error *error)
{
    for (;;) {
        const struct tfs_batch *batch;
        TFS_TRY(commits->next(commits, &batch, error));
        if (batch == NULL)
            return 0;
        struct tfs_vector time = batch->vectors[TFS_COMMIT_VERSION];
        time.type = (struct tfs_type){.kind = TFS_TIMESTAMPTZ};
        struct tfs_vector vectors[] = {batch->vectors[TFS_COMMIT_VERSION], time,
                                       batch->vectors[TFS_COMMIT_OPERATION],
                                       batch->vectors[TFS_COMMIT_ROWS]};
        struct tfs_batch lines = {
            .rows = batch->rows, .vector_count = TFS_COUNT(vectors), .vectors = vectors};
        TFS_TRY(tfs_print_rows(writer, &lines, 0, lines.rows, &out->bytes, error));
        TFS_TRY(tfs_spool_drain(out, error));
    }
}

static int write_commits(const struct tfs_table *table, struct tfs_snapshot *snapshot,
                         struct tfs_spool *out, struct tfs_error *error)
{
    (void)table;
    static const char *const names[] = {"version", "time", "operation", "rows"};
    struct tfs_printer *writer;
    TFS_TRY(tfs_printer_create(&tfs_rfc_4180, names, TFS_COUNT(names), false, &writer, error));
    tfs_print_header(writer, &out->bytes);
    struct tfs_source *commits = NULL;
    int code = snapshot != NULL ? tfs_snapshot_commits(snapshot, 0, &commits, error) : 0;
    if (code == 0 && commits != NULL)
        code = write_commit_lines(commits, writer, out, error);
    tfs_source_destroy(commits);
    tfs_printer_destroy(writer);
    return code;
}

int tfs_open_commits(struct tfs_client *client, const struct tfs_selection *selection,
                     struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    return open_fact(client, selection, write_commits, out, version, error);
}

static size_t name_cell_fields(const struct tfs_schema *schema, enum tfs_header_kind kind,
                               const char **names)
{
    size_t count = 0;
    names[count++] = schema->columns[TFS_WIDE_ROW].name;
    names[count++] = schema->columns[TFS_WIDE_COLUMN].name;
    if (kind != TFS_HEADER_UPDATES)
        names[count++] = schema->columns[TFS_WIDE_TIMESTAMP].name;
    names[count++] = schema->columns[kind == TFS_HEADER_KEY ? TFS_WIDE_UNTIL : TFS_WIDE_VALUE].name;
    return count;
}

static int write_header(const struct tfs_schema *schema, enum tfs_header_kind kind,
                        const struct tfs_text_format *format, struct tfs_buffer *out,
                        struct tfs_error *error)
{
    const char *names[TFS_MAX_COLUMNS + 1];
    size_t count = kind == TFS_HEADER_KEY    ? schema->key_count
                   : kind == TFS_HEADER_ROWS ? schema->visible_count
                                             : schema->column_count;
    for (size_t i = 0; i < count; i++)
        names[i] = schema->columns[kind == TFS_HEADER_KEY ? schema->key[i] : i].name;
    if (tfs_schema_is_wide(schema))
        count = name_cell_fields(schema, kind, names);
    struct tfs_printer *printer = NULL;
    TFS_TRY(
        tfs_text_format_printer(format, names, count, kind == TFS_HEADER_CHANGES, &printer, error));
    tfs_print_header(printer, out);
    tfs_printer_destroy(printer);
    return 0;
}

int tfs_open_header(const struct tfs_selection *selection, enum tfs_header_kind kind,
                    struct tfs_content **out, struct tfs_error *error)
{
    /* The other options of a file that is written say nothing of its header. */
    struct tfs_selection plain = {.syntax = selection->syntax};
    if (plain.syntax == TFS_SYNTAX_CSV)
        plain.with.delimiter = selection->with.delimiter;
    struct tfs_text_format format;
    struct tfs_buffer text = {0};
    TFS_TRY(tfs_selection_format(&plain, &format, error));
    if (selection->table->schema != NULL)
        TFS_TRY(write_header(selection->table->schema, kind, &format, &text, error));
    return tfs_content_from_buffer(&text, out, error);
}
