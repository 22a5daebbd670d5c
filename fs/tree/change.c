#include "fs/tree/change.h"

#include "fs/tree/kinds.h"
#include "fs/tree/names.h"
#include "fs/write/row.h"

#include <unistd.h>

/* vim tries this name before each save, and carries on when it is refused. */
static const char vim_probe[] = "4913";

int tfs_site_mkdir(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                   struct tfs_tree_entry *child)
{
    struct tfs_error error;
    if (tfs_site_make_table(parent, name, mode, &error) != 0)
        return tfs_site_refuse(parent, &error);
    return tfs_site_find(parent, name, child, &error);
}

static int create(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                  struct tfs_tree_entry *child, bool *made_table, struct tfs_error *error)
{
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (tfs_site_has(parent, name, child)) {
        TFS_TRY(tfs_site_check_target(parent, child, NULL, error));
        tfs_site_set_hidden(parent, child, false);
        return 0;
    }
    *made_table = !tfs_site_takes_temporary(parent, name);
    if (*made_table)
        return tfs_site_make_for_alias(parent, name, mode, child, error);
    struct tfs_temporary *made = NULL;
    TFS_TRY(tfs_temporary_make(parent->fs->temporaries, parent->caller, mode & ACCESSPERMS, &made,
                               error));
    int code = tfs_temporary_name(made, tfs_site_folder(parent), name, error);
    tfs_temporary_close(made);
    return code != 0 ? code : tfs_site_find(parent, name, child, error);
}

int tfs_site_create(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                    struct tfs_tree_entry *child, bool *made_table)
{
    struct tfs_error error;
    if (create(parent, name, mode, child, made_table, &error) == 0)
        return 0;
    return strcmp(name, vim_probe) == 0 ? error.code : tfs_site_refuse(parent, &error);
}

static int drop_table(const struct tfs_tree_site *site, struct tfs_error *error)
{
    struct tfs_fs *fs = site->fs;
    TFS_TRY(tfs_site_authorise_owner(site, error));
    bool with_rows = tfs_mark_get(fs->marks, site->caller, TFS_MARK_ROWS_REMOVED, site->table->id);
    TFS_TRY(tfs_client_drop(fs->client, site->table, with_rows, error));
    tfs_parquet_readers_drop_table(fs->parquet_readers, site->table->id);
    tfs_temporaries_drop_table(fs->temporaries, site->table->id);
    return 0;
}

/* These programs unlink a file in order to write it anew, or have only moved it. */
static const char *const replacers[] = {"mv",  "cp",     "ln",    "install", "rsync",
                                        "tar", "bsdtar", "cpio",  "unzip",   "vi",
                                        "vim", "nvim",   "emacs", NULL};
/* These unlink only what their user has told them to remove. */
static const char *const removers[] = {"rm", "unlink", "find", "python", NULL};

static bool removes_rows(const struct tfs_tree_site *parent, const struct tfs_tree_site *site,
                         const char *name)
{
    return (site->entry.kind->flags & TFS_KIND_REMOVES) != 0 &&
           (site->entry.view.steps & (TFS_STEP_WHERE | TFS_STEP_ROW)) != 0 &&
           !tfs_caller_runs(site->caller, replacers) &&
           !tfs_temporaries_replacing(site->fs->temporaries, site->caller, tfs_site_folder(parent),
                                      name);
}

/* An unlink does not say whether a write will follow. If it deleted rows, a refusal of the new ones
 * would lose them; if it only hid the name, a wanted delete would silently not happen. */
static int remove_rows(const struct tfs_tree_site *site, const char *name, struct tfs_error *error)
{
    if (!tfs_caller_runs(site->caller, removers)) {
        return tfs_fail(error, EPERM,
                        "cannot tell whether this program unlinks %s to delete rows or to write it "
                        "anew, so nothing was deleted; use rm, or write the keys to delete.csv",
                        name);
    }
    struct tfs_family_rights rights;
    TFS_TRY(tfs_site_authorise(site, W_OK, error));
    TFS_TRY(tfs_site_rights(site, &rights, error));
    return tfs_remove_rows(site->fs, site->caller, site->table, &site->entry.view, &rights, error);
}

/* rm -r row/KEY has removed the cells, and the directory is always there. */
static int check_no_cells(const struct tfs_tree_site *site, struct tfs_error *error)
{
    struct tfs_table_stat row = {0};
    TFS_TRY(tfs_stat_row(site, &row, error));
    return row.rows == 0
               ? 0
               : tfs_fail(error, ENOTEMPTY, "the row has cells; rm row/KEY.json deletes it");
}

static int remove_entry(const struct tfs_tree_site *parent, const struct tfs_tree_site *site,
                        const char *name, struct tfs_error *error)
{
    if (tfs_entry_is_table(&site->entry))
        return drop_table(site, error);
    if (tfs_site_is_wide(site) && (site->entry.view.steps & TFS_STEP_ROW) &&
        tfs_entry_is_directory(&site->entry) && !tfs_view_is_read_only(&site->entry.view))
        return check_no_cells(site, error);
    if (tfs_entry_in_view(&site->entry))
        TFS_TRY(tfs_entry_check_writable(&site->entry, error));
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (removes_rows(parent, site, name))
        return remove_rows(site, name, error);
    if (!tfs_entry_is_temporary(&site->entry)) {
        tfs_site_set_hidden(parent, &site->entry, true);
        return 0;
    }
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    tfs_temporary_unname(temporary, false);
    tfs_temporary_close(temporary);
    return 0;
}

int tfs_site_remove(const struct tfs_tree_site *parent, const char *name,
                    struct tfs_tree_entry *removed)
{
    struct tfs_error error;
    struct tfs_tree_site site;
    TFS_TRY(tfs_site_enter_child(parent, name, &site, &error));
    *removed = site.entry;
    bool done = tfs_site_authorise_unnaming(parent, name, &error) == 0 &&
                remove_entry(parent, &site, name, &error) == 0;
    int code = done ? 0 : tfs_site_refuse(&site, &error);
    tfs_site_leave(&site);
    return code;
}
