/* A table's directory, and the views under it. */
#include "format/sql/sql.h"
#include "fs/tree/kinds.h"

#include <inttypes.h>
#include <stdio.h>

static int find_in_table(const struct tfs_tree_site *site, const char *name,
                         struct tfs_tree_entry *child, struct tfs_error *error);
static int list_families(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                         struct tfs_error *error);

static bool has_schema(const struct tfs_tree_site *parent)
{
    return parent->table->schema != NULL;
}

static bool shows_changes(const struct tfs_tree_site *parent)
{
    return parent->entry.view.since != 0;
}

static bool shows_rows(const struct tfs_tree_site *parent)
{
    return !shows_changes(parent);
}

static bool has_rows_to_show(const struct tfs_tree_site *parent)
{
    return shows_rows(parent) && (has_schema(parent) || tfs_view_is_read_only(&parent->entry.view));
}

static bool has_typed_rows(const struct tfs_tree_site *parent)
{
    return has_rows_to_show(parent) && tfs_site_is_typed(parent);
}

static bool shows_cells(const struct tfs_tree_site *parent)
{
    return shows_rows(parent) && tfs_site_is_wide(parent);
}

static bool has_families(const struct tfs_tree_site *parent)
{
    return tfs_site_is_wide(parent) && parent->entry.view.family_id == 0;
}

static bool is_writable(const struct tfs_tree_site *parent)
{
    return !tfs_view_is_read_only(&parent->entry.view);
}

int tfs_open_empty(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                   struct tfs_error *error)
{
    (void)site;
    (void)version;
    return tfs_content_from_buffer(&(struct tfs_buffer){0}, out, error);
}

static int open_rows(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                     struct tfs_error *error)
{
    if (has_rows_to_show(site))
        return tfs_open_lines(site, out, version, error);
    TFS_TRY(tfs_client_confirm_blank(site->fs->client, site->table->id, error));
    return tfs_open_empty(site, out, version, error);
}

static int open_header(const struct tfs_tree_site *site, struct tfs_content **out,
                       uint64_t *version, struct tfs_error *error)
{
    (void)version;
    const struct tfs_view *view = &site->entry.view;
    struct tfs_selection selection = {
        .table = site->table, .with = view->with, .syntax = view->syntax};
    return tfs_open_header(&selection, site->entry.kind->header, out, error);
}

static uint64_t size_of_number(uint64_t number)
{
    return (uint64_t)snprintf(NULL, 0, "%" PRIu64 "\n", number);
}

static uint64_t size_of_count(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    (void)site;
    return size_of_number(table->rows);
}

static uint64_t size_of_version(const struct tfs_tree_site *site,
                                const struct tfs_table_stat *table)
{
    (void)site;
    return size_of_number(table->version);
}

/* It asks no tablet, as opening the file would. */
static uint64_t size_of_schema(const struct tfs_tree_site *site, const struct tfs_table_stat *table)
{
    struct tfs_buffer text = {0};
    (void)table;
    if (has_schema(site))
        tfs_sql_print(&text, site->table->name, site->table->schema);
    uint64_t size = text.size + strlen(site->table->key_clause);
    tfs_buffer_destroy(&text);
    return size;
}

/* clang-format off */
#define SELECTED(opener, size) .open = tfs_open_selected, .selection = (opener), .estimate = (size)
#define ROWS(text_syntax, more_flags) \
    TFS_KIND_GUARDED | TFS_KIND_REMOVES | (more_flags), shows_rows, \
    .open = open_rows, .syntax = (text_syntax), \
    .estimate = tfs_guess_csv, .target = {&tfs_rows_sink, TFS_INSERT, .replaces = true}
#define CELLS(text_syntax) \
    TFS_KIND_GUARDED | TFS_KIND_REMOVES, shows_cells, SELECTED(tfs_open_text, tfs_guess_csv), \
    .syntax = (text_syntax), .target = {&tfs_rows_sink, TFS_INSERT, .replaces = true}
#define WRITES(operation, header_kind) \
    TFS_KIND_TWINNED | TFS_KIND_PLAIN, is_writable, .open = open_header, .header = (header_kind), \
    .estimate = tfs_size_by_opening, .target = {&tfs_rows_sink, (operation), .replaces = false}

/* What a table and its views both have. A view that is read-only refuses the writes. */
#define SHARED_FILES \
    {"rows.csv",      ROWS(TFS_SYNTAX_CSV, TFS_KIND_NARROW)}, \
    {"rows.tsv",      ROWS(TFS_SYNTAX_TSV, TFS_KIND_NARROW)}, \
    {"rows.jsonl",    ROWS(TFS_SYNTAX_JSONL, 0)}, \
    {"rows.parquet",  TFS_KIND_GUARDED, has_typed_rows, \
                      SELECTED(tfs_open_parquet, tfs_guess_parquet)}, \
    {"cells.csv",     CELLS(TFS_SYNTAX_CSV)}, \
    {"cells.tsv",     CELLS(TFS_SYNTAX_TSV)}, \
    {"cells.jsonl",   CELLS(TFS_SYNTAX_JSONL)}, \
    {"cells.parquet", TFS_KIND_GUARDED, shows_cells, \
                      SELECTED(tfs_open_parquet, tfs_guess_parquet)}, \
    {"count",         0, shows_rows, SELECTED(tfs_open_count, size_of_count)}, \
    {"version",       TFS_KIND_PLAIN, shows_rows, SELECTED(tfs_open_version, size_of_version)}, \
    {"insert.csv",    WRITES(TFS_INSERT, TFS_HEADER_ROWS)}, \
    {"upsert.csv",    WRITES(TFS_UPSERT, TFS_HEADER_KEYED)}, \
    {"update.csv",    WRITES(TFS_UPDATE, TFS_HEADER_UPDATES)}, \
    {"delete.csv",    WRITES(TFS_DELETE, TFS_HEADER_KEY)}, \
    {"increment.csv", WRITES(TFS_INCREMENT, TFS_HEADER_UPDATES)}, \
    {"changes.csv",   WRITES(0, TFS_HEADER_CHANGES)}

static const struct tfs_kind table_children[] = {
    {"schema.sql",    TFS_KIND_PLAIN, SELECTED(tfs_open_schema, size_of_schema),
                      .target = {.type = &tfs_statement_sink}},
    SHARED_FILES,
    {"commits.csv",   TFS_KIND_PLAIN, SELECTED(tfs_open_commits, tfs_guess_small)},
    {"follow.csv",    TFS_KIND_GROWING, has_schema, .estimate = tfs_guess_small},
    {"errors",        .open = tfs_open_errors, .estimate = tfs_size_of_errors},
    {"ctl",           TFS_KIND_PLAIN, .open = tfs_open_empty, .estimate = tfs_size_by_opening,
                      .target = {.type = &tfs_control_sink}},
    {"families",      0, has_families, .list = list_families},
    {"tablets",       .list = tfs_list_tablets},
    {0},
};

static const struct tfs_kind view_children[] = {
    {"schema.sql",    TFS_KIND_PLAIN, shows_rows, SELECTED(tfs_open_schema, size_of_schema)},
    SHARED_FILES,
    {"changes.csv",   TFS_KIND_GUARDED | TFS_KIND_TWINNED, shows_changes,
                      SELECTED(tfs_open_text, tfs_guess_small)},
    {"families",      TFS_KIND_NARROW, has_families, .list = list_families},
    {0},
};

static const struct tfs_kind family_children[] = {
    {"cells.csv",     CELLS(TFS_SYNTAX_CSV)},
    {0},
};
/* clang-format on */

static const struct tfs_kind view_kind = {
    .flags = TFS_KIND_FOLDER,
    .children = view_children,
    .list = tfs_list_temporaries,
    .find = find_in_table,
};

/* It has all that a view has, and lists one file. */
static int find_in_family(const struct tfs_tree_site *site, const char *name,
                          struct tfs_tree_entry *child, struct tfs_error *error)
{
    struct tfs_tree_site as_view = *site;
    as_view.entry.kind = &view_kind;
    return tfs_site_find(&as_view, name, child, error);
}

static const struct tfs_kind family_kind = {
    .flags = TFS_KIND_FOLDER,
    .children = family_children,
    .list = tfs_list_temporaries,
    .find = find_in_family,
};

bool tfs_entry_is_family(const struct tfs_tree_entry *entry)
{
    return entry->kind == &family_kind && !tfs_entry_in_view(entry);
}

int tfs_visit_families(const struct tfs_tree_site *site, const struct tfs_kind *kind,
                       struct tfs_visitor *visitor)
{
    for (size_t i = 0; tfs_site_is_wide(site) && i < site->table->schema->family_count; i++) {
        const struct tfs_family *family = &site->table->schema->families[i];
        struct tfs_tree_entry child = tfs_entry_child_by_id(&site->entry, kind, family->id);
        child.view.family_id = family->id;
        TFS_TRY(visitor->visit(visitor, family->name, &child));
    }
    return 0;
}

static int list_families(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                         struct tfs_error *error)
{
    (void)error;
    return tfs_visit_families(site, &family_kind, visitor);
}

bool tfs_entry_holds_temporaries(const struct tfs_tree_entry *entry)
{
    return (entry->kind->flags & TFS_KIND_FOLDER) != 0 && !tfs_view_is_read_only(&entry->view);
}

static int find_argument(const struct tfs_tree_site *site, const char *name,
                         struct tfs_tree_entry *child, struct tfs_error *error)
{
    *child = tfs_entry_child(&site->entry, &view_kind, name);
    child->step = NULL;
    int code = tfs_view_take_step(&child->view, site->entry.step, name, site->table->schema, error);
    return tfs_end_finding(code, name, child);
}

static const struct tfs_kind step_kind = {.find = find_argument};

static void find_twin(const struct tfs_tree_site *site, const char *name,
                      struct tfs_tree_entry *child)
{
    enum tfs_syntax syntax = TFS_SYNTAX_CSV;
    size_t stem = tfs_syntax_of_name(name, &syntax);
    for (const struct tfs_kind *kind = site->entry.kind->children;
         syntax != TFS_SYNTAX_CSV && kind->name != NULL; kind++) {
        if ((kind->flags & TFS_KIND_TWINNED) && strncmp(kind->name, name, stem + 1) == 0 &&
            kind->exists(site)) {
            *child = tfs_entry_child(&site->entry, kind, name);
            child->view.syntax = syntax;
        }
    }
}

static int find_unlisted(const struct tfs_tree_site *site, const char *name,
                         struct tfs_tree_entry *child, struct tfs_error *error)
{
    const struct tfs_view_step *step = tfs_view_find_step(name);
    (void)error;
    if (step == NULL) {
        find_twin(site, name, child);
        return 0;
    }
    bool is_row = tfs_view_step_bit(step) == TFS_STEP_ROW;
    *child = tfs_entry_child(&site->entry, is_row ? &tfs_row_step_kind : &step_kind, name);
    child->step = step;
    return 0;
}

const struct tfs_kind tfs_temporary_kind = {.flags = TFS_KIND_TEMPORARY};

struct temporary_listing {
    const struct tfs_tree_site *site;
    struct tfs_visitor *visitor;
};

static int visit_temporary(void *context, const char *name, uint64_t id)
{
    struct temporary_listing *listing = context;
    /* In the root, a table may have the same id. */
    struct tfs_tree_entry child =
        tfs_entry_child_by_id(&listing->site->entry, &tfs_temporary_kind, ~id);
    child.item = id;
    return listing->visitor->visit(listing->visitor, name, &child);
}

int tfs_list_temporaries(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                         struct tfs_error *error)
{
    struct temporary_listing listing = {site, visitor};
    (void)error;
    return tfs_temporaries_list(site->fs->temporaries, tfs_site_folder(site), visit_temporary,
                                &listing);
}

static int find_in_table(const struct tfs_tree_site *site, const char *name,
                         struct tfs_tree_entry *child, struct tfs_error *error)
{
    TFS_TRY(find_unlisted(site, name, child, error));
    return child->kind != NULL ? 0 : tfs_site_search(site, name, child, error);
}

const struct tfs_kind tfs_table_kind = {
    .flags = TFS_KIND_FOLDER,
    .children = table_children,
    .list = tfs_list_temporaries,
    .find = find_in_table,
};
