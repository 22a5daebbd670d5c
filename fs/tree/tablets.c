/* TABLE/tablets/: how each tablet is stored. */
#include "column/family.h"
#include "column/wide.h"
#include "fs/tree/kinds.h"

#include <limits.h>

/* Leaves room in a name for one more escape, the column's id and the suffix. */
enum {
    MAX_ENCODED_BYTES = NAME_MAX - 24
};

typedef int description_lister(const struct tfs_tree_site *site,
                               const struct tfs_tablet_description *tablet,
                               struct tfs_visitor *visitor, struct tfs_error *error);

struct listing {
    description_lister *list;
    struct tfs_visitor *visitor;
};

static int list_once(const struct tfs_tree_site *site, void *context, struct tfs_error *error)
{
    struct listing *listing = context;
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_inspection *inspection = NULL;
    TFS_TRY(tfs_client_snapshot_tablet(site->fs->client, site->table, site->entry.tablet_id,
                                       &snapshot, error));
    int code = tfs_snapshot_inspect(snapshot, site->entry.tablet_id, &inspection, error);
    if (code == 0) {
        code = listing->list(site, tfs_inspection_tablet(inspection), listing->visitor, error);
        tfs_inspection_destroy(inspection);
    }
    tfs_snapshot_destroy(snapshot);
    return code;
}

static int list_described(const struct tfs_tree_site *site, description_lister *list,
                          struct tfs_visitor *visitor, struct tfs_error *error)
{
    return tfs_site_persist(site, list_once, &(struct listing){list, visitor}, error);
}

static int open_rowset_rows(const struct tfs_tree_site *site, struct tfs_content **out,
                            uint64_t *version, struct tfs_error *error)
{
    struct tfs_selection selection = {.table = site->table,
                                      .version = TFS_LATEST,
                                      .tablet_id = site->entry.tablet_id,
                                      .one_rowset = true,
                                      .rowset_id = site->entry.rowset_id};
    if (site->entry.view.family_id != 0)
        selection.cells.families = (struct tfs_family_set){&site->entry.view.family_id, 1};
    return tfs_open_text(site->fs->client, &selection, out, version, error);
}

/* Percent-encodes the name. One that would be too long is cut, and gets the column's id. */
static void put_column_name(struct tfs_buffer *out, const struct tfs_column *column)
{
    const unsigned char *next = (const unsigned char *)column->name;
    for (; *next != '\0'; next++) {
        bool starts_character = (*next & 0xc0) != 0x80;
        if (out->size >= MAX_ENCODED_BYTES && starts_character) {
            tfs_buffer_printf(out, "%%~%u", column->id);
            return;
        }
        bool hides = *next == '.' && out->size == 0;
        bool plain = *next >= ' ' && *next != 0x7f && *next != '/' && *next != '%' && !hides;
        tfs_buffer_printf(out, plain ? "%c" : "%%%02X", *next);
    }
}

static int visit_column(const struct tfs_tree_site *site, const struct tfs_tree_entry *part,
                        struct tfs_visitor *visitor, struct tfs_error *error)
{
    const struct tfs_column *column = tfs_schema_column(site->table->schema, part->item);
    if (column == NULL)
        return 0;
    struct tfs_buffer name = {0};
    put_column_name(&name, column);
    tfs_buffer_printf(&name, ".cfile");
    struct tfs_tree_entry child = tfs_entry_child_by_id(part, part->kind, part->item);
    int code = name.failed ? tfs_no_memory(error) : visitor->visit(visitor, name.data, &child);
    tfs_buffer_destroy(&name);
    return code;
}

static const struct tfs_kind part_kind = {
    .flags = TFS_KIND_PRIVATE | TFS_KIND_STORED,
    .open = tfs_open_stored,
    .storage = tfs_open_part,
    .estimate = tfs_size_as_listed,
};

/* Where each kind of part is listed: in a directory of its own, or as one file of the rowset. */
static const struct {
    const char *directory;
    const char *file;
} part_places[] = {
    [TFS_PART_BASE] = {"base", NULL},
    [TFS_PART_BLOOM] = {NULL, "bloom.cfile"},
    [TFS_PART_INDEX] = {NULL, "adhoc_index.cfile"},
    [TFS_PART_UNDO] = {"undo", NULL},
    [TFS_PART_REDO] = {"redo", NULL},
};

static int visit_part(const struct tfs_tree_site *site, const struct tfs_part_description *part,
                      struct tfs_visitor *visitor, struct tfs_error *error)
{
    const char *here = site->entry.kind->name;
    const char *directory = part_places[part->kind].directory;
    if (here == NULL ? directory != NULL : directory == NULL || strcmp(here, directory) != 0)
        return 0;
    struct tfs_tree_entry child = site->entry;
    child.kind = &part_kind;
    child.part = part->kind;
    child.item = part->kind == TFS_PART_BASE ? part->column_id : part->place.id;
    child.bytes = part->place.length;
    if (part->kind == TFS_PART_BASE)
        return visit_column(site, &child, visitor, error);
    if (directory != NULL)
        return tfs_visit_numbered(visitor, &child, child.item, ".cfile");
    child = tfs_entry_child(&child, &part_kind, part_places[part->kind].file);
    return visitor->visit(visitor, part_places[part->kind].file, &child);
}

static int visit_parts(const struct tfs_tree_site *site,
                       const struct tfs_tablet_description *tablet, struct tfs_visitor *visitor,
                       struct tfs_error *error)
{
    for (size_t i = 0; i < tablet->rowset_count; i++) {
        const struct tfs_rowset_description *rowset = &tablet->rowsets[i];
        for (size_t j = 0; rowset->id == site->entry.rowset_id && j < rowset->part_count; j++)
            TFS_TRY(visit_part(site, &rowset->parts[j], visitor, error));
    }
    return 0;
}

static int list_parts(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                      struct tfs_error *error)
{
    return list_described(site, visit_parts, visitor, error);
}

/* clang-format off */
#define STORAGE(opener) .open = tfs_open_stored, .storage = (opener), .estimate = tfs_guess_small

static const struct tfs_kind rowset_children[] = {
    {"rowset.metadata", STORAGE(tfs_open_rowset_metadata)},
    {"rows.csv",        .open = open_rowset_rows, .estimate = tfs_guess_csv},
    {"cells.csv",       TFS_KIND_NARROW, tfs_site_is_wide, .open = open_rowset_rows,
                        .estimate = tfs_guess_csv},
    {"deltamem.csv",    STORAGE(tfs_open_deltamem)},
    {"base",            .list = list_parts},
    {"undo",            .list = list_parts},
    {"redo",            .list = list_parts},
    {0},
};
/* clang-format on */

static const struct tfs_kind rowset_kind = {.children = rowset_children, .list = list_parts};

/* The rowsets of a family that was dropped do not belong to a new one of its name. */
static bool is_listed(const struct tfs_tree_site *site, const struct tfs_rowset_description *rowset)
{
    if (!tfs_site_is_wide(site))
        return true;
    const struct tfs_family *family =
        tfs_schema_family(site->table->schema, tfs_wide_key_family(rowset->min_key));
    return rowset->visible && family != NULL && family->id == site->entry.view.family_id;
}

static int visit_rowsets(const struct tfs_tree_site *site,
                         const struct tfs_tablet_description *tablet, struct tfs_visitor *visitor,
                         struct tfs_error *error)
{
    struct tfs_tree_entry child = site->entry;
    child.kind = &rowset_kind;
    (void)error;
    for (size_t i = 0; i < tablet->rowset_count; i++) {
        child.rowset_id = tablet->rowsets[i].id;
        child.rows = tablet->rowsets[i].rows;
        if (is_listed(site, &tablet->rowsets[i]))
            TFS_TRY(tfs_visit_numbered(visitor, &child, child.rowset_id, ""));
    }
    return 0;
}

static int list_rowsets(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                        struct tfs_error *error)
{
    return list_described(site, visit_rowsets, visitor, error);
}

/* clang-format off */
static const struct tfs_kind memrowset_children[] = {
    {"rows.csv", .open = open_rowset_rows, .estimate = tfs_guess_small},
    {"cells.csv", TFS_KIND_NARROW, tfs_site_is_wide, .open = open_rowset_rows,
                  .estimate = tfs_guess_small},
    {0},
};

static const struct tfs_kind store_children[] = {
    {"memrowset",       .children = memrowset_children},
    {"rowsets",         .list = list_rowsets},
    {0},
};
/* clang-format on */

static const struct tfs_kind store_kind = {.children = store_children};

static int list_stores(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                       struct tfs_error *error)
{
    (void)error;
    return tfs_visit_families(site, &store_kind, visitor);
}

/* clang-format off */
#define PARQUET .open = tfs_open_selected, .selection = tfs_open_parquet, .estimate = tfs_guess_parquet

static const struct tfs_kind tablet_children[] = {
    {"rows.csv",        TFS_KIND_NARROW, .open = tfs_open_lines, .estimate = tfs_guess_csv},
    {"rows.parquet",    0, tfs_site_is_typed, PARQUET},
    {"cells.csv",       0, tfs_site_is_wide, .open = tfs_open_selected, .selection = tfs_open_text,
                        .estimate = tfs_guess_csv},
    {"cells.parquet",   0, tfs_site_is_wide, PARQUET},
    {"tablet.metadata", STORAGE(tfs_open_tablet_metadata)},
    {"layout",          STORAGE(tfs_open_layout)},
    {"wal.csv",         TFS_KIND_PLAIN, STORAGE(tfs_open_wal)},
    {"memrowset",       0, tfs_site_is_typed, .children = memrowset_children},
    {"rowsets",         0, tfs_site_is_typed, .list = list_rowsets},
    {"families",        0, tfs_site_is_wide, .list = list_stores},
    {0},
};
/* clang-format on */

static const struct tfs_kind tablet_kind = {.children = tablet_children};

int tfs_list_tablets(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                     struct tfs_error *error)
{
    struct tfs_tree_entry child = site->entry;
    child.kind = &tablet_kind;
    child.rowset_id = TFS_MEMROWSET_ID;
    (void)error;
    /* rm -r would take a while over every block, and give up if a compaction removed one first. */
    if (tfs_mark_get(site->fs->marks, site->caller, TFS_MARK_EMPTYING, site->table->id) != 0)
        return 0;
    for (size_t i = 0; i < site->table->tablet_count; i++) {
        child.tablet_id = site->table->tablet_ids[i];
        TFS_TRY(tfs_visit_numbered(visitor, &child, child.tablet_id, ""));
    }
    return 0;
}
