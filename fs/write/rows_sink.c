/* Rows. */
#include "column/wide.h"
#include "fs/view/terms.h"
#include "fs/write/guard.h"
#include "fs/write/json_fold.h"
#include "fs/write/loader.h"
#include "fs/write/sink.h"

struct rows_sink {
    struct tfs_sink sink;
    struct tfs_loader *loader;
    struct tfs_view_terms terms; /* for the loader's table, in `arena` */
    struct tfs_arena arena;
    struct tfs_json_fold fold; /* for row/KEY.json */
    bool replace;
};

static struct rows_sink *rows_of(const struct tfs_sink *sink)
{
    return TFS_CONTAINER(sink, struct rows_sink, sink);
}

static void note(void *context, const char *message)
{
    const struct tfs_sink *sink = context;
    struct tfs_error text;
    tfs_error_set(&text, 0, "%s", message);
    tfs_file_names_explain(sink->files, &text);
    tfs_fs_refuse(sink->fs, sink->table_id, NULL, &text);
}

static int make_loader(struct rows_sink *rows, const struct tfs_sink *sibling,
                       struct tfs_error *error)
{
    struct tfs_sink *sink = &rows->sink;
    struct tfs_loader_options options = {.operation = sink->target->operation,
                                         .syntax = sink->view->syntax,
                                         .with = &sink->view->with,
                                         .note = note,
                                         .context = sink};
    if (sink->view->with.every_us == 0)
        options.seats = &sink->fs->seats;
    if (sink->rights->barred_from_rows[0] != '\0')
        options.barred_family = sink->rights->barred_from_rows;
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_get(sink->fs->client, sink->table_id, &table, error));
    int code = table->schema == NULL && (sink->view->steps & ~(unsigned)TFS_STEP_WITH) == 0
                   ? 0
                   : tfs_view_terms(sink->view, table->schema, &rows->arena, &rows->terms, error);
    if (code == 0)
        code = tfs_loader_create(sink->fs->client, table, options, &rows->loader, error);
    tfs_table_release(table);
    TFS_TRY(code);
    const struct tfs_loader *first = sibling == NULL ? NULL : rows_of(sibling)->loader;
    code = first == NULL ? 0 : tfs_loader_inherit(rows->loader, first, error);
    if (code != 0) {
        tfs_loader_destroy(rows->loader);
        rows->loader = NULL;
    }
    return code;
}

static uint64_t version_read(const struct rows_sink *rows, struct tfs_caller *caller)
{
    return tfs_mark_get(rows->sink.fs->marks, caller, TFS_MARK_READ, rows->sink.table_id);
}

/* The engine takes an update of a cell for a put, unless it has a condition. */
static struct tfs_filter condition_of(const struct rows_sink *rows)
{
    static const struct tfs_predicate exists = {
        TFS_WIDE_ID(TFS_WIDE_VALUE), {.kind = TFS_BINARY}, .comparison = TFS_NOT_NULL};
    const struct tfs_schema *schema = tfs_loader_table(rows->loader)->schema;
    bool updates_cells =
        rows->sink.target->operation == TFS_UPDATE && schema != NULL && tfs_schema_is_wide(schema);
    return updates_cells && rows->terms.filter.count == 0 ? (struct tfs_filter){&exists, 1}
                                                          : rows->terms.filter;
}

static int begin(struct tfs_sink *sink, struct tfs_caller *caller, bool replace,
                 const struct tfs_sink *sibling, struct tfs_error *error)
{
    struct rows_sink *rows = rows_of(sink);
    if (rows->loader == NULL)
        TFS_TRY(make_loader(rows, sibling, error));
    if (replace && sink->rights->barred_from_path[0] != '\0')
        return tfs_refuse_barred_family(sink->rights->barred_from_path, error);
    rows->replace = replace;
    rows->fold = (struct tfs_json_fold){0};
    struct tfs_write_options options = {.replace = replace,
                                        .expected_version =
                                            replace ? version_read(rows, caller) : 0,
                                        .families = tfs_rights_families(sink->rights)};
    /* New rows must match a where/. For any other line, it is the row that is there that must. */
    if (sink->target->operation == TFS_INSERT && !replace) {
        options.lines = rows->terms.filter;
    } else {
        options.filter = condition_of(rows);
        options.lines = rows->terms.key_filter;
    }
    tfs_loader_set_next(rows->loader, options);
    return 0;
}

static int write_rows(struct tfs_sink *sink, struct tfs_slice bytes, struct tfs_error *error)
{
    struct rows_sink *rows = rows_of(sink);
    if ((sink->view->steps & TFS_STEP_ROW) == 0 || sink->view->syntax != TFS_SYNTAX_JSONL)
        return tfs_loader_write(rows->loader, bytes, error);
    struct tfs_buffer copy = {0};
    tfs_buffer_put(&copy, bytes.data, bytes.size);
    tfs_json_fold(&rows->fold, copy.data, copy.size);
    int code = copy.failed ? tfs_no_memory(error)
                           : tfs_loader_write(rows->loader, tfs_buffer_slice(&copy), error);
    tfs_buffer_destroy(&copy);
    return code;
}

static int commit(struct tfs_sink *sink, struct tfs_caller *caller, struct tfs_error *error)
{
    struct rows_sink *rows = rows_of(sink);
    bool whole = rows->replace && rows->terms.filter.count == 0;
    struct tfs_guard guard = tfs_guard_begin(sink->fs, caller, sink->table_id, whole);
    uint64_t version = 0;
    TFS_TRY(tfs_loader_commit(rows->loader, &version, error));
    tfs_guard_end(&guard, version);
    return 0;
}

static int commit_lines(struct tfs_sink *sink, struct tfs_error *error)
{
    uint64_t version = 0;
    rows_of(sink)->replace = false;
    return tfs_loader_commit_lines(rows_of(sink)->loader, &version, error);
}

static int next_file(struct tfs_sink *sink, struct tfs_input_file *file, struct tfs_error *error)
{
    return tfs_loader_next_file(rows_of(sink)->loader, file, error);
}

static struct tfs_tally tally(const struct tfs_sink *sink)
{
    const struct tfs_loader *loader = rows_of(sink)->loader;
    return loader != NULL ? tfs_loader_tally(loader) : (struct tfs_tally){0};
}

static void discard(struct tfs_sink *sink)
{
    if (rows_of(sink)->loader != NULL)
        tfs_loader_discard(rows_of(sink)->loader);
}

static void destroy(struct tfs_sink *sink)
{
    tfs_loader_destroy(rows_of(sink)->loader);
    tfs_arena_destroy(&rows_of(sink)->arena);
}

const struct tfs_sink_type tfs_rows_sink = {
    sizeof(struct rows_sink),
    begin,
    write_rows,
    commit,
    discard,
    destroy,
    commit_lines,
    next_file,
    tally,
};
