#include "fs/tree/family_access.h"

#include "column/family.h"
#include "column/past.h"
#include "column/wide.h"
#include "fs/view/terms.h"
#include "fs/write/row.h"

#include <stdio.h>
#include <unistd.h>

bool tfs_has_families_apart(const struct tfs_tree_site *site)
{
    return tfs_site_is_wide(site) && site->table->family_owner_count > 0;
}

uint32_t tfs_readable_in_all_families(const struct tfs_tree_site *site)
{
    struct tfs_ownership table = site->table->ownership;
    uint32_t bits = TFS_READ_BITS;
    for (size_t i = 0; i < site->table->schema->family_count; i++) {
        struct tfs_ownership family =
            tfs_family_ownership(site->table, site->table->schema->families[i].id);
        if (family.user == table.user && family.group == table.group)
            bits &= family.mode | S_IRUSR;
        else if ((family.mode & TFS_READ_BITS) != TFS_READ_BITS)
            bits &= S_IRUSR;
    }
    return bits;
}

static bool family_permits(const struct tfs_tree_site *site, const struct tfs_family *family,
                           int wanted)
{
    return site->caller->user == 0 ||
           tfs_ownership_permits(
               tfs_ownership_as_meant(tfs_family_ownership(site->table, family->id)), site->caller,
               wanted | X_OK);
}

static int refuse_family(const struct tfs_tree_site *site, const struct tfs_family *family,
                         int wanted, struct tfs_error *error)
{
    tfs_error_set(error, EACCES, "the mode of family %s does not let user %u %s", family->name,
                  site->caller->user, wanted & W_OK ? "write" : "read");
    if (site->entry.view.family_id == 0 && wanted == R_OK)
        tfs_error_hint(error, "the files under families/NAME/ show one family alone");
    return EACCES;
}

static bool names_column(struct tfs_filter filter)
{
    for (size_t i = 0; i < filter.count; i++) {
        if (filter.items[i].column_id == TFS_WIDE_ID(TFS_WIDE_COLUMN))
            return true;
    }
    return false;
}

/* To leave a family out would make a part pass for the whole, as in a backup. A write's condition
 * tells of the cells that it names, whichever family is written. */
static int check_readable(const struct tfs_tree_site *site, const struct tfs_view_terms *terms,
                          bool writes, struct tfs_error *error)
{
    const struct tfs_schema *schema = site->table->schema;
    uint64_t since = site->entry.view.since;
    const struct tfs_schema *then = since != 0 ? tfs_schema_at(schema, since) : schema;
    for (size_t i = 0; i < schema->family_count; i++) {
        const struct tfs_family *family = &schema->families[i];
        bool tells = tfs_view_shows_family(&site->entry.view, terms->shown, family) ||
                     (writes && names_column(terms->filter) &&
                      tfs_filter_reaches_family(terms->filter, family));
        if (tells && !family_permits(site, family, R_OK))
            return refuse_family(site, family, R_OK, error);
        /* since/ names the cells that an earlier family of the same name had. */
        const struct tfs_family *earlier = tfs_schema_family(then, tfs_slice_of(family->name));
        if (tells && earlier != NULL && !family_permits(site, earlier, R_OK))
            return refuse_family(site, earlier, R_OK, error);
    }
    return 0;
}

/* Fails unless there is one family that may be written. */
static int find_rights(const struct tfs_tree_site *site, const struct tfs_view_terms *terms,
                       struct tfs_family_rights *out, struct tfs_error *error)
{
    const struct tfs_schema *schema = site->table->schema;
    const struct tfs_view *view = &site->entry.view;
    const struct tfs_family *barred = NULL;
    /* Whether these succeed tells of the cells. */
    enum tfs_operation operation = site->entry.kind->target.operation;
    int wanted = operation == TFS_INCREMENT || operation == TFS_UPDATE ? R_OK | W_OK : W_OK;
    struct tfs_filter cell =
        view->steps & TFS_STEP_COLUMN ? terms->key_filter : (struct tfs_filter){0};
    for (size_t i = 0; i < schema->family_count; i++) {
        const struct tfs_family *family = &schema->families[i];
        if (!tfs_view_shows_family(view, cell, family))
            continue;
        if (family_permits(site, family, wanted)) {
            out->ids[out->count++] = family->id;
            continue;
        }
        barred = family;
        snprintf(out->barred_from_rows, sizeof out->barred_from_rows, "%s", family->name);
        if (tfs_filter_reaches_family(terms->shown, family))
            snprintf(out->barred_from_path, sizeof out->barred_from_path, "%s", family->name);
    }
    if (out->count == 0)
        return barred != NULL
                   ? refuse_family(site, barred, wanted, error)
                   : tfs_fail(error, EINVAL, "the cell is not in the family that its path names");
    if (barred == NULL && view->family_id == 0)
        out->count = 0;
    return 0;
}

int tfs_check_families(const struct tfs_tree_site *site, int wanted,
                       struct tfs_family_rights *rights, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_view_terms terms;
    int code = tfs_view_terms(&site->entry.view, site->table->schema, &arena, &terms, error);
    if (code == 0 && (wanted & R_OK))
        code = check_readable(site, &terms, wanted & W_OK, error);
    if (code == 0 && (wanted & W_OK))
        code = find_rights(site, &terms, rights, error);
    tfs_arena_destroy(&arena);
    return code;
}

int tfs_site_rights(const struct tfs_tree_site *site, struct tfs_family_rights *out,
                    struct tfs_error *error)
{
    *out = (struct tfs_family_rights){0};
    bool confined =
        tfs_has_families_apart(site) || (tfs_site_is_wide(site) && site->entry.view.family_id != 0);
    return confined && site->entry.kind->target.type != &tfs_control_sink
               ? tfs_check_families(site, W_OK, out, error)
               : 0;
}

int tfs_wanted_of_families(const struct tfs_tree_site *site, int wanted)
{
    const struct tfs_tree_entry *entry = &site->entry;
    const struct tfs_sink_type *sink = entry->kind->target.type;
    if (!tfs_has_families_apart(site) || tfs_entry_is_temporary(entry))
        return 0;
    /* row/KEY/ lists cells. In any view, a new row's file is made in the directory. */
    if (tfs_entry_is_directory(entry))
        return wanted & (entry->view.steps & TFS_STEP_ROW ? R_OK | W_OK
                         : tfs_entry_in_view(entry)       ? W_OK
                                                          : 0);
    int cells = entry->kind->flags & TFS_KIND_PLAIN ? 0 : R_OK;
    return wanted & (cells | (sink == &tfs_rows_sink || sink == &tfs_value_sink ? W_OK : 0));
}

int tfs_check_alterable(const struct tfs_tree_site *site, struct tfs_error *error)
{
    for (size_t i = 0; i < site->table->schema->family_count; i++) {
        const struct tfs_family *family = &site->table->schema->families[i];
        if (!family_permits(site, family, R_OK | W_OK))
            return refuse_family(site, family, R_OK | W_OK, error);
    }
    return 0;
}
