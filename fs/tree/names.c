#include "fs/tree/names.h"

#include "fs/tree/access.h"

#include <stdlib.h>
#include <unistd.h>

int tfs_site_refuse(const struct tfs_tree_site *site, const struct tfs_error *error)
{
    return tfs_fs_refuse(site->fs, site->entry.table_id, site->caller, error);
}

bool tfs_site_is_root(const struct tfs_tree_site *site)
{
    return site->entry.kind == tfs_root_entry().kind;
}

void tfs_site_set_hidden(const struct tfs_tree_site *parent, const struct tfs_tree_entry *child,
                         bool hidden)
{
    struct tfs_marks *marks = parent->fs->marks;
    tfs_mark_set(marks, parent->caller, TFS_MARK_HIDDEN, child->serial, hidden);
    if (child->kind->target.replaces && child->view.syntax == TFS_SYNTAX_CSV &&
        !tfs_entry_in_view(child) && child->view.family_id == 0)
        tfs_mark_set(marks, parent->caller, TFS_MARK_ROWS_REMOVED, child->table_id, hidden);
    if (child->kind->target.type == &tfs_control_sink &&
        tfs_mark_get(marks, parent->caller, TFS_MARK_ROWS_REMOVED, child->table_id) != 0)
        tfs_mark_set(marks, parent->caller, TFS_MARK_EMPTYING, child->table_id, hidden);
}

bool tfs_site_has(const struct tfs_tree_site *parent, const char *name,
                  struct tfs_tree_entry *child)
{
    struct tfs_error ignored;
    return tfs_site_find(parent, name, child, &ignored) == 0;
}

bool tfs_site_suits_temporary(const struct tfs_tree_site *parent, const char *name)
{
    static const char prefix[] = "tmp_";
    struct tfs_tree_entry target;
    if (!tfs_entry_holds_temporaries(&parent->entry) && !tfs_site_is_root(parent))
        return false;
    return tfs_name_is_temporary(name) || (tfs_string_begins(name, prefix) &&
                                           tfs_site_has(parent, name + strlen(prefix), &target) &&
                                           target.kind->target.type != NULL);
}

/* Under row/, a key or a column may have such a shape too, and comes first. */
bool tfs_site_takes_temporary(const struct tfs_tree_site *parent, const char *name)
{
    struct tfs_tree_entry taken;
    return tfs_site_suits_temporary(parent, name) &&
           (tfs_site_is_root(parent) || !tfs_site_has(parent, name, &taken) ||
            tfs_entry_is_temporary(&taken));
}

int tfs_site_fail_new_name(const struct tfs_tree_site *parent, const char *name,
                           struct tfs_error *error)
{
    if (tfs_site_is_root(parent)) {
        return tfs_fail(error, EACCES,
                        "cannot make \"%s\": the root holds only tables; make one with mkdir, or "
                        "from a file whose name ends in .csv, .tsv or .jsonl",
                        name);
    }
    if (!tfs_entry_holds_temporaries(&parent->entry))
        TFS_TRY(tfs_entry_check_writable(&parent->entry, error));
    if (tfs_string_begins(name, "cells.") && !tfs_site_is_wide(parent))
        return tfs_fail(error, EACCES,
                        "cannot make \"%s\": only a wide table has cells; first write a statement "
                        "such as CREATE TABLE (FAMILY f) to schema.sql",
                        name);
    return tfs_fail(error, EACCES,
                    "cannot make \"%s\": a table holds no other files; to add rows, write them to "
                    "insert.csv",
                    name);
}

int tfs_site_check_table_name(const struct tfs_tree_site *root, const char *name,
                              struct tfs_error *error)
{
    struct tfs_tree_entry taken;
    if (tfs_site_has(root, name, &taken) && !tfs_entry_is_table(&taken))
        return tfs_fail(error, EEXIST, "a table cannot be named \"%s\"", name);
    return 0;
}

int tfs_site_make_table(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                        struct tfs_error *error)
{
    if (!tfs_site_is_root(parent))
        return tfs_site_fail_new_name(parent, name, error);
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    TFS_TRY(tfs_site_check_table_name(parent, name, error));
    struct tfs_ownership ownership = {parent->caller->user, parent->caller->group,
                                      mode & ACCESSPERMS};
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_make(parent->fs->client, name, ownership, &table, error));
    tfs_table_release(table);
    return 0;
}

bool tfs_site_takes_alias(const struct tfs_tree_site *parent, const char *name)
{
    enum tfs_syntax syntax;
    return tfs_site_is_root(parent) && tfs_syntax_of_name(name, &syntax) > 0;
}

int tfs_site_make_for_alias(const struct tfs_tree_site *parent, const char *name,
                            uint32_t file_mode, struct tfs_tree_entry *child,
                            struct tfs_error *error)
{
    if (!tfs_site_takes_alias(parent, name))
        return tfs_site_fail_new_name(parent, name, error);
    char *stem = strndup(name, (size_t)(strrchr(name, '.') - name));
    uint32_t mode = tfs_mode_for_table(file_mode);
    int code = stem == NULL ? tfs_no_memory(error) : tfs_site_make_table(parent, stem, mode, error);
    free(stem);
    return code != 0 ? code : tfs_site_find(parent, name, child, error);
}

int tfs_site_check_target(const struct tfs_tree_site *parent, const struct tfs_tree_entry *target,
                          struct stat *stat, struct tfs_error *error)
{
    struct tfs_tree_site site;
    TFS_TRY(tfs_entry_check_writable(target, error));
    TFS_TRY(tfs_site_enter(&site, parent->fs, parent->caller, target, error));
    int code = tfs_site_authorise(&site, W_OK, error);
    if (code == 0 && stat != NULL)
        code = tfs_site_stat(&site, stat, error);
    tfs_site_leave(&site);
    return code;
}

int tfs_site_authorise_owner(const struct tfs_tree_site *site, struct tfs_error *error)
{
    if (site->caller->user == site->table->ownership.user ||
        tfs_caller_is_trusted(site->caller, site->fs))
        return 0;
    return tfs_fail(error, EACCES, "only its owner may drop or rename a table");
}

int tfs_site_authorise_unnaming(const struct tfs_tree_site *parent, const char *name,
                                struct tfs_error *error)
{
    struct tfs_tree_entry entry;
    struct tfs_temporary *temporary = NULL;
    uid_t user = parent->caller->user;
    if (!tfs_site_is_root(parent) || tfs_caller_is_trusted(parent->caller, parent->fs) ||
        !tfs_site_has(parent, name, &entry) || !tfs_entry_is_temporary(&entry))
        return 0;
    TFS_TRY(tfs_temporary_open(parent->fs->temporaries, entry.item, &temporary, error));
    bool own = tfs_temporary_stat(temporary).ownership.user == user;
    tfs_temporary_close(temporary);
    return own ? 0 : tfs_fail(error, EACCES, "only its owner may remove or rename \"%s\"", name);
}

int tfs_site_enter_child(const struct tfs_tree_site *parent, const char *name,
                         struct tfs_tree_site *site, struct tfs_error *error)
{
    struct tfs_tree_entry child;
    TFS_TRY(tfs_site_find(parent, name, &child, error));
    return tfs_site_enter(site, parent->fs, parent->caller, &child, error);
}
