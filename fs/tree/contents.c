/* From an entry to its bytes. */
#include "cluster/client/snapshot.h"
#include "fs/read/cells.h"
#include "fs/tree/kinds.h"
#include "fs/view/terms.h"

#include <unistd.h>

enum {
    MAX_REOPENINGS = 16
};

int tfs_site_persist(const struct tfs_tree_site *site, tfs_site_work *work, void *context,
                     struct tfs_error *error)
{
    int code = work(site, context, error);
    if (code == 0 || site->table == NULL)
        return code;
    uint64_t revision = site->table->revision;
    for (int tries = 0; (code == ECANCELED || code == ENOENT) && tries < MAX_REOPENINGS; tries++) {
        struct tfs_tree_site anew;
        if (code == ECANCELED)
            tfs_client_refresh(site->fs->client);
        TFS_TRY(tfs_site_enter(&anew, site->fs, site->caller, &site->entry, error));
        bool hopeless = code == ENOENT && anew.table->revision == revision;
        revision = anew.table->revision;
        if (!hopeless)
            code = work(&anew, context, error);
        tfs_site_leave(&anew);
        if (hopeless)
            break;
    }
    return code;
}

struct opening {
    struct tfs_content **content;
    uint64_t *version;
};

static int open_once(const struct tfs_tree_site *site, void *context, struct tfs_error *error)
{
    struct opening *opening = context;
    /* A second try may meet families that the first did not. */
    if (site->table != NULL && site->table->family_owner_count > 0)
        TFS_TRY(tfs_site_authorise(site, R_OK, error));
    return site->entry.kind->open(site, opening->content, opening->version, error);
}

int tfs_site_open(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                  struct tfs_error *error)
{
    *version = 0;
    int code = tfs_site_persist(site, open_once, &(struct opening){out, version}, error);
    /* To the kernel, ESTALE means that the path should be walked again. */
    if (code == ESTALE)
        code = error->code = ENOENT;
    return code;
}

int tfs_site_stat_table(const struct tfs_tree_site *site, struct tfs_table_stat *stat,
                        struct tfs_error *error)
{
    struct tfs_client *client = site->fs->client;
    const struct tfs_table *table = NULL;
    int code = tfs_client_stat(client, site->table, stat, error);
    if (code != ENOENT)
        return code;
    TFS_TRY(tfs_client_get(client, site->table->id, &table, error));
    code = tfs_client_stat(client, table, stat, error);
    tfs_table_release(table);
    return code;
}

int tfs_site_read(const struct tfs_tree_site *site, struct tfs_content **out, struct stat *stat,
                  uint64_t *version, struct tfs_error *error)
{
    const struct tfs_tree_entry *entry = &site->entry;
    struct tfs_table_stat table = {0};
    bool one_row = tfs_entry_is_row_file(entry);
    if (site->table != NULL && !one_row)
        TFS_TRY(tfs_site_stat_table(site, &table, error));
    TFS_TRY(tfs_site_open(site, out, version, error));
    table.version = one_row ? *version : table.version;
    tfs_site_describe(site, &table, stat);
    stat->st_size = (off_t)(*out)->size;
    if (site->table != NULL && *version == table.version)
        tfs_site_remember_size(site, *version, (*out)->size);
    /* A read that leaves tablets out has the others' version, and the guard needs the table's. */
    if (entry->view.steps & (TFS_STEP_WHERE | TFS_STEP_LIMIT))
        *version = TFS_MAX(*version, table.version);
    if ((entry->kind->flags & TFS_KIND_GUARDED) == 0 ||
        tfs_view_version(&entry->view, 0) != TFS_LATEST)
        *version = 0;
    return 0;
}

struct tfs_parquet_reader tfs_site_parquet_reader(const struct tfs_tree_site *site)
{
    return (struct tfs_parquet_reader){site->fs->parquet_readers, site->caller, site->entry.serial};
}

bool tfs_entry_is_parquet(const struct tfs_tree_entry *entry)
{
    return entry->kind->selection == tfs_open_parquet;
}

uint64_t tfs_site_last_digest(const struct tfs_tree_site *site)
{
    struct tfs_parquet_reader reader = tfs_site_parquet_reader(site);
    return tfs_entry_is_parquet(&site->entry) ? tfs_parquet_reader_digest(&reader, site->table->id)
                                              : 0;
}

/* The scan is held to the families that tfs_site_authorise has looked at. */
static int choose_cells(const struct tfs_tree_site *site, struct tfs_filter shown,
                        struct tfs_arena *arena, struct tfs_cell_spec *out, struct tfs_error *error)
{
    const struct tfs_schema *schema = site->table->schema;
    const struct tfs_view *view = &site->entry.view;
    uint32_t *ids = TFS_ARENA_NEW(arena, uint32_t, schema->family_count);
    size_t count = 0;
    if (ids == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < schema->family_count; i++) {
        if (tfs_view_shows_family(view, shown, &schema->families[i]))
            ids[count++] = schema->families[i].id;
    }
    /* No family has the id 0. */
    if (count < schema->family_count)
        out->families = (struct tfs_family_set){ids, TFS_MAX(count, 1)};
    out->versions = view->steps & TFS_STEP_VERSIONS ? view->versions : 1;
    return 0;
}

/* Versions come from the servers' clocks, so one may be ahead of this mount's and yet have come. */
static int check_not_future(const struct tfs_tree_site *site, uint64_t version,
                            struct tfs_error *error)
{
    int64_t now_us = tfs_wall_us(site->fs->runtime);
    if (version <= (uint64_t)now_us)
        return 0;
    const struct tfs_table *table = NULL;
    struct tfs_snapshot *snapshot = NULL;
    TFS_TRY(tfs_client_get(site->fs->client, site->table->id, &table, error));
    /* Unlike TFS_LATEST, a version that is named does not lag with reads=follower. */
    int code = tfs_client_snapshot(site->fs->client, table, TFS_LATEST - 1, 0, &snapshot, error);
    if (code == 0 && version > tfs_snapshot_version(snapshot)) {
        struct tfs_buffer now = {0};
        tfs_value_format(&now, (struct tfs_type){.kind = TFS_TIMESTAMPTZ},
                         (union tfs_value){.integer = now_us});
        code = tfs_fail(error, ESTALE,
                        "that is outside the table's history: it is yet to come, as it is now %.*s",
                        (int)now.size, now.size > 0 ? now.data : "");
        tfs_error_hint(error, "a time with no offset is UTC");
        tfs_buffer_destroy(&now);
    }
    tfs_snapshot_destroy(snapshot);
    tfs_table_release(table);
    return code;
}

int tfs_site_select(const struct tfs_tree_site *site, struct tfs_arena *arena,
                    struct tfs_selection *out, struct tfs_error *error)
{
    const struct tfs_view *view = &site->entry.view;
    struct tfs_view_terms terms;
    TFS_TRY(tfs_view_terms(view, site->table->schema, arena, &terms, error));
    TFS_TRY(check_not_future(site, TFS_MAX(view->at_version, view->since), error));
    *out = (struct tfs_selection){
        .table = site->table,
        .scans = &site->fs->scans,
        .version = tfs_view_version(view, tfs_wall_us(site->fs->runtime)),
        .since = view->since,
        .tablet_id = site->entry.tablet_id,
        .column_ids = terms.column_ids,
        .column_count = terms.column_count,
        .filter = terms.shown,
        .limited = (view->steps & TFS_STEP_LIMIT) != 0,
        .limit = view->limit,
        .key = terms.key,
        .cell_columns = terms.cell_columns,
        .cell_column_count = terms.cell_column_count,
        .with = view->with,
        .syntax = view->syntax,
        .reader = tfs_site_parquet_reader(site),
    };
    return tfs_site_is_wide(site) ? choose_cells(site, terms.shown, arena, &out->cells, error) : 0;
}

static int open_by(const struct tfs_tree_site *site, tfs_selection_opener *open,
                   struct tfs_content **out, uint64_t *version, struct tfs_error *error)
{
    const struct tfs_tree_entry *entry = &site->entry;
    if (site->table->schema == NULL)
        TFS_TRY(tfs_client_confirm_blank(site->fs->client, site->table->id, error));
    if (site->table->schema == NULL && tfs_view_is_read_only(&entry->view))
        return tfs_fail(error, ENOENT, "the table has no schema yet, and so no history");
    struct tfs_arena arena = {0};
    struct tfs_selection selection;
    int code = tfs_site_select(site, &arena, &selection, error);
    if (code == 0)
        code = open(site->fs->client, &selection, out, version, error);
    tfs_arena_destroy(&arena);
    return code;
}

int tfs_open_selected(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                      struct tfs_error *error)
{
    return open_by(site, site->entry.kind->selection, out, version, error);
}

int tfs_open_lines(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                   struct tfs_error *error)
{
    return open_by(site, tfs_site_is_wide(site) ? tfs_open_wide_rows : tfs_open_text, out, version,
                   error);
}

int tfs_open_stored(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                    struct tfs_error *error)
{
    const struct tfs_tree_entry *entry = &site->entry;
    struct tfs_storage_place place = {
        .table = site->table,
        .tablet_id = entry->tablet_id,
        .rowset_id = entry->rowset_id,
        .part = entry->part,
        .part_id = entry->item,
        .server_id = entry->server_id,
        .container = entry->item,
    };
    (void)version;
    return entry->kind->storage(site->fs->client, &place, out, error);
}

int tfs_open_errors(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                    struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    (void)version;
    tfs_refusals_print(site->fs->refusals, site->entry.table_id, &text);
    return tfs_content_from_buffer(&text, out, error);
}
