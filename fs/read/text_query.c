#include "fs/read/text_query.h"

#include <stdlib.h>

static int name_columns(struct tfs_text_query *query, struct tfs_error *error)
{
    const struct tfs_schema *schema = tfs_snapshot_table(query->snapshot)->schema;
    query->names = TFS_ARENA_NEW(&query->arena, const char *, query->spec.column_count);
    if (query->names == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < query->spec.column_count; i++)
        query->names[i] = tfs_schema_column(schema, query->spec.column_ids[i])->name;
    return 0;
}

static int compile(struct tfs_text_query *query, struct tfs_client *client,
                   const struct tfs_selection *selection, struct tfs_error *error)
{
    TFS_TRY(tfs_selection_format(selection, &query->format, error));
    TFS_TRY(tfs_selection_tablets(selection, &query->arena, &query->tablet_ids,
                                  &query->tablet_count, error));
    TFS_TRY(tfs_selection_snapshot(client, selection, &query->tablet_ids, &query->tablet_count,
                                   &query->snapshot, error));
    TFS_TRY(tfs_selection_spec(selection, tfs_snapshot_version(query->snapshot), &query->arena,
                               &query->spec, error));
    query->spec.cells.time_us = tfs_snapshot_time(query->snapshot);
    bool nothing_changed = query->spec.since != 0 && query->spec.since >= query->spec.version;
    if (nothing_changed)
        query->tablet_count = 0;
    return name_columns(query, error);
}

int tfs_text_query_create(struct tfs_client *client, const struct tfs_selection *selection,
                          struct tfs_text_query **out, struct tfs_error *error)
{
    struct tfs_text_query *query = calloc(1, sizeof *query);
    if (query == NULL)
        return tfs_no_memory(error);
    query->runtime = tfs_client_runtime(client);
    query->scans = selection->scans;
    int code = compile(query, client, selection, error);
    if (code != 0) {
        tfs_text_query_destroy(query);
        return code;
    }
    *out = query;
    return 0;
}

void tfs_text_query_destroy(struct tfs_text_query *query)
{
    if (query == NULL)
        return;
    tfs_snapshot_destroy(query->snapshot);
    tfs_arena_destroy(&query->arena);
    free(query);
}

static int create_printer(const struct tfs_text_query *query, struct tfs_printer **printer,
                          struct tfs_error *error)
{
    return tfs_text_format_printer(&query->format, query->names, query->spec.column_count,
                                   query->spec.since != 0, printer, error);
}

int tfs_text_query_header(const struct tfs_text_query *query, struct tfs_buffer *out,
                          struct tfs_error *error)
{
    struct tfs_printer *printer;
    TFS_TRY(create_printer(query, &printer, error));
    tfs_print_header(printer, out);
    tfs_printer_destroy(printer);
    return tfs_buffer_check(out, error);
}

static int visit_batches(struct tfs_source *source, struct tfs_printer *printer,
                         tfs_text_visitor *visit, void *context, struct tfs_error *error)
{
    for (;;) {
        const struct tfs_batch *batch;
        TFS_TRY(source->next(source, &batch, error));
        if (batch == NULL)
            return 0;
        TFS_TRY(visit(context, printer, batch, error));
    }
}

int tfs_text_query_visit(const struct tfs_text_query *query, struct tfs_source *source,
                         tfs_text_visitor *visit, void *context, struct tfs_error *error)
{
    struct tfs_printer *printer;
    int code = create_printer(query, &printer, error);
    if (code == 0) {
        code = visit_batches(source, printer, visit, context, error);
        tfs_printer_destroy(printer);
    }
    tfs_source_destroy(source);
    return code;
}
