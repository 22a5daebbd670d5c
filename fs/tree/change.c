#include "fs/tree/change.h"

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

/* These programs unlink a file in order to write it anew, or have only moved it. If that deleted
 * rows, a refusal of the new ones would lose them. */
static bool means_to_replace(const struct tfs_caller *caller)
{
    static const char *const programs[] = {"mv",  "cp",     "ln",   "install", "rsync",
                                           "tar", "bsdtar", "cpio", "unzip",   "vi",
                                           "vim", "nvim",   "emacs"};
    struct tfs_program program = tfs_caller_program(caller);
    program.name[strcspn(program.name, ".-")] = '\0';
    for (size_t i = 0; i < TFS_COUNT(programs); i++) {
        if (strcmp(program.name, programs[i]) == 0)
            return true;
    }
    return false;
}

static bool removes_rows(const struct tfs_tree_site *site)
{
    return (site->entry.kind->flags & TFS_KIND_REMOVES) != 0 &&
           (site->entry.view.steps & (TFS_STEP_WHERE | TFS_STEP_ROW)) != 0 &&
           !means_to_replace(site->caller);
}

static int remove_entry(const struct tfs_tree_site *parent, const struct tfs_tree_site *site,
                        struct tfs_error *error)
{
    if (tfs_entry_is_table(&site->entry))
        return drop_table(site, error);
    if (tfs_entry_in_view(&site->entry))
        TFS_TRY(tfs_entry_check_writable(&site->entry, error));
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (removes_rows(site))
        return tfs_remove_rows(site->fs->client, site->table, &site->entry.view, error);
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
                remove_entry(parent, &site, &error) == 0;
    int code = done ? 0 : tfs_site_refuse(&site, &error);
    tfs_site_leave(&site);
    return code;
}
