/* TABLE/row/. It lists no rows. row/KEY/ is always there, so that a value can be written to a row
 * that is not; the files are there while their row is. */
#include "fs/read/row.h"
#include "fs/read/cell_walk.h"
#include "fs/tree/names.h"
#include "fs/write/row.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

enum {
    GUESSED_VALUE_BYTES = 16
};

static uint64_t guess_size(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    bool one_value = site->entry.view.steps & TFS_STEP_COLUMN;
    return table->rows * GUESSED_VALUE_BYTES * (one_value ? 1 : site->table->schema->column_count);
}

static const struct tfs_kind row_kind = {
    .flags = TFS_KIND_REMOVES,
    .open = tfs_open_selected,
    .selection = tfs_open_row,
    .estimate = guess_size,
    .target = {.type = &tfs_rows_sink, .operation = TFS_UPSERT},
};

static const struct tfs_kind value_kind = {
    .flags = TFS_KIND_REMOVES,
    .open = tfs_open_selected,
    .selection = tfs_open_value,
    .estimate = guess_size,
    .target = {.type = &tfs_value_sink},
};

static const struct tfs_kind cell_kind = {
    .flags = TFS_KIND_REMOVES,
    .open = tfs_open_selected,
    .selection = tfs_open_value,
    .estimate = guess_size,
    .target = {.type = &tfs_value_sink, .is_cell = true},
};

static struct tfs_tree_entry column_entry(const struct tfs_tree_site *site, const char *name)
{
    return tfs_entry_child(&site->entry, tfs_site_is_wide(site) ? &cell_kind : &value_kind, name);
}

static int stat_once(const struct tfs_tree_site *site, void *context, struct tfs_error *error)
{
    struct tfs_table_stat *out = context;
    struct tfs_arena arena = {0};
    struct tfs_selection selection;
    bool exists = false;
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    int code = tfs_site_select(site, &arena, &selection, error);
    if (code == 0)
        code = tfs_row_exists(site->fs->client, &selection, &exists, &out->version, error);
    tfs_arena_destroy(&arena);
    /* A time outside the history must not pass for one when the row was absent: the open says so.
     */
    out->rows = exists || code == ESTALE;
    return code == ESTALE ? 0 : code;
}

int tfs_stat_row(const struct tfs_tree_site *site, struct tfs_table_stat *out,
                 struct tfs_error *error)
{
    return tfs_site_persist(site, stat_once, out, error);
}

/* The name of a cell's column is binary, in which a backslash is spelled \x5C. */
static int visit_column(const struct tfs_tree_site *site, struct tfs_slice column,
                        struct tfs_visitor *visitor, struct tfs_error *error)
{
    struct tfs_buffer name = {0};
    bool binary = tfs_site_is_wide(site);
    bool is_text = tfs_text_valid_bytes(column) == column.size;
    for (size_t i = 0; i < column.size && name.size <= NAME_MAX; i++) {
        uint8_t byte = (uint8_t)column.data[i];
        bool hidden = binary && (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_text));
        bool encoded = hidden || strchr(i == 0 ? "/%=." : "/%=", byte) != NULL;
        tfs_buffer_printf(&name,
                          encoded                  ? "%%%02X"
                          : binary && byte == '\\' ? "\\x%02X"
                                                   : "%c",
                          byte);
    }
    int code = tfs_buffer_check(&name, error);
    if (code == 0 && name.size <= NAME_MAX) {
        struct tfs_tree_entry child = column_entry(site, name.data);
        code = visitor->visit(visitor, name.data, &child);
    }
    tfs_buffer_destroy(&name);
    return code;
}

struct cell_listing {
    const struct tfs_tree_site *site;
    struct tfs_visitor *visitor;
};

static int visit_cells(void *context, const struct tfs_batch *cells, struct tfs_error *error)
{
    struct cell_listing *listing = context;
    for (size_t i = 0; i < cells->rows; i++)
        TFS_TRY(visit_column(listing->site, cells->vectors[1].bytes[i], listing->visitor, error));
    return 0;
}

static int list_cells(const struct tfs_tree_site *site, void *visitor, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_selection selection;
    struct tfs_cell_walk walk = {0};
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    int code = tfs_site_select(site, &arena, &selection, error);
    if (code == 0)
        code = tfs_cell_walk_begin(&walk, site->fs->client, &selection, 2, 0, error);
    if (code == 0)
        code = tfs_cell_walk(&walk, visit_cells, &(struct cell_listing){site, visitor}, error);
    tfs_cell_walk_destroy(&walk);
    tfs_arena_destroy(&arena);
    return code;
}

static int list_columns(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                        struct tfs_error *error)
{
    struct tfs_table_stat row = {0};
    TFS_TRY(tfs_site_is_wide(site) ? tfs_site_persist(site, list_cells, visitor, error)
                                   : tfs_stat_row(site, &row, error));
    for (size_t i = 0; row.rows > 0 && i < site->table->schema->visible_count; i++)
        TFS_TRY(
            visit_column(site, tfs_slice_of(site->table->schema->columns[i].name), visitor, error));
    return tfs_list_temporaries(site, visitor, error);
}

/* A name that is no key or column may be a temporary file's. */
static int end_finding(const struct tfs_tree_site *site, int code, const char *name,
                       struct tfs_tree_entry *child, struct tfs_error *error)
{
    if (code == 0 || !tfs_site_suits_temporary(site, name))
        return tfs_end_finding(code, name, child);
    /* Not through the whole listing, which may have a million cells. */
    struct tfs_tree_site temporaries = *site;
    temporaries.entry.kind = &tfs_row_step_kind;
    child->kind = NULL;
    return tfs_site_search(&temporaries, name, child, error);
}

static bool has_row(const struct tfs_tree_site *site, const char *name)
{
    struct tfs_tree_site file;
    struct tfs_table_stat row = {0};
    struct tfs_error ignored;
    if (tfs_site_enter_child(site, name, &file, &ignored) != 0)
        return false;
    bool found = tfs_entry_is_row_file(&file.entry) && tfs_stat_row(&file, &row, &ignored) == 0;
    tfs_site_leave(&file);
    return found && row.rows > 0;
}

/* A key of text could be any name. But a directory called .git would mislead every tool, and sed
 * and DuckDB do not mean a row by the names of their temporary files. */
static bool is_no_key(const struct tfs_tree_site *site, const char *name, bool is_file)
{
    static const char *const sed[] = {"sed", NULL};
    static const char *const duckdb[] = {"duckdb", NULL};
    if (is_file)
        return fnmatch("tmp_*", name, 0) == 0 && tfs_caller_runs(site->caller, duckdb) &&
               has_row(site, name + strlen("tmp_"));
    return tfs_name_is_probe(name) ||
           (fnmatch("sed??????", name, 0) == 0 && tfs_caller_runs(site->caller, sed));
}

static int find_column(const struct tfs_tree_site *site, const char *name,
                       struct tfs_tree_entry *child, struct tfs_error *error)
{
    *child = column_entry(site, name);
    int code = tfs_view_take_column(&child->view, name, site->table->schema, error);
    return end_finding(site, code, name, child, error);
}

static const struct tfs_kind key_kind = {
    .flags = TFS_KIND_FOLDER, .list = list_columns, .find = find_column};

static int find_row(const struct tfs_tree_site *site, const char *name,
                    struct tfs_tree_entry *child, struct tfs_error *error)
{
    enum tfs_syntax syntax = TFS_SYNTAX_JSONL;
    const char *dot = strrchr(name, '.');
    bool is_file = dot != NULL && (strcmp(dot, ".json") == 0 || strcmp(dot, ".csv") == 0 ||
                                   strcmp(dot, ".tsv") == 0);
    char key[TFS_VIEW_TEXT_BYTES] = "";
    strncat(key, name, TFS_MIN(is_file ? (size_t)(dot - name) : SIZE_MAX, sizeof key - 1));
    if (is_file && strcmp(dot, ".json") != 0)
        syntax = strcmp(dot, ".csv") == 0 ? TFS_SYNTAX_CSV : TFS_SYNTAX_TSV;

    if (is_no_key(site, name, is_file))
        return end_finding(site, ENOENT, name, child, error);
    *child = tfs_entry_child(&site->entry, is_file ? &row_kind : &key_kind, name);
    child->step = NULL;
    child->view.syntax = syntax;
    int code = tfs_view_take_step(&child->view, site->entry.step, key, site->table->schema, error);
    if (code == 0 && !is_file && (child->view.steps & (TFS_STEP_SELECT | TFS_STEP_WITH)) != 0)
        code = tfs_fail(error, EINVAL,
                        "row/%.200s: after select/ or with/, give KEY.csv or KEY.json", name);
    return end_finding(site, code, name, child, error);
}

const struct tfs_kind tfs_row_step_kind = {
    .flags = TFS_KIND_FOLDER, .list = tfs_list_temporaries, .find = find_row};
