#include "fs/tree/change.h"

#include "fs/tree/kinds.h"
#include "fs/write/row.h"
#include "fs/write/writer.h"

#include <stdlib.h>
#include <unistd.h>

#define COPY_BYTES TFS_MIB

/* vim tries this name before each save, and carries on when it is refused. */
static const char vim_probe[] = "4913";

static int refuse(const struct tfs_tree_site *site, const struct tfs_error *error)
{
    return tfs_fs_refuse(site->fs, site->entry.table_id, site->caller, error);
}

static bool is_root(const struct tfs_tree_site *site)
{
    return site->entry.kind == tfs_root_entry().kind;
}

static void set_hidden(const struct tfs_tree_site *parent, const struct tfs_tree_entry *child,
                       bool hidden)
{
    struct tfs_marks *marks = parent->fs->marks;
    tfs_mark_set(marks, parent->caller, TFS_MARK_HIDDEN, child->serial, hidden);
    if (child->kind->target.replaces && child->view.syntax == TFS_SYNTAX_CSV &&
        !tfs_entry_in_view(child))
        tfs_mark_set(marks, parent->caller, TFS_MARK_ROWS_REMOVED, child->table_id, hidden);
    if (child->kind->target.type == &tfs_control_sink &&
        tfs_mark_get(marks, parent->caller, TFS_MARK_ROWS_REMOVED, child->table_id) != 0)
        tfs_mark_set(marks, parent->caller, TFS_MARK_EMPTYING, child->table_id, hidden);
}

static bool has_child(const struct tfs_tree_site *parent, const char *name,
                      struct tfs_tree_entry *child)
{
    struct tfs_error ignored;
    return tfs_site_find(parent, name, child, &ignored) == 0;
}

static bool may_be_temporary(const struct tfs_tree_site *parent, const char *name)
{
    static const char prefix[] = "tmp_";
    struct tfs_tree_entry target;
    if (!tfs_entry_holds_temporaries(&parent->entry))
        return false;
    return tfs_name_is_temporary(name) ||
           (strncmp(name, prefix, strlen(prefix)) == 0 &&
            has_child(parent, name + strlen(prefix), &target) && target.kind->target.type != NULL);
}

static int fail_new_name(const struct tfs_tree_site *parent, const char *name,
                         struct tfs_error *error)
{
    if (is_root(parent)) {
        return tfs_fail(error, EACCES,
                        "cannot make \"%s\": the root holds only tables; make one with mkdir, and "
                        "write to its schema.sql and insert.csv",
                        name);
    }
    if (!tfs_entry_holds_temporaries(&parent->entry))
        TFS_TRY(tfs_entry_check_writable(&parent->entry, error));
    return tfs_fail(error, EACCES,
                    "cannot make \"%s\": a table holds no other files; to add rows, write them to "
                    "insert.csv",
                    name);
}

static int check_table_name(const struct tfs_tree_site *root, const char *name,
                            struct tfs_error *error)
{
    struct tfs_tree_entry taken;
    if (has_child(root, name, &taken) && !tfs_entry_is_table(&taken))
        return tfs_fail(error, EEXIST, "a table cannot be named \"%s\"", name);
    return 0;
}

static int make_table(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                      struct tfs_error *error)
{
    if (!is_root(parent))
        return fail_new_name(parent, name, error);
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    TFS_TRY(check_table_name(parent, name, error));
    struct tfs_ownership ownership = {parent->caller->user, parent->caller->group,
                                      mode & ACCESSPERMS};
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_make(parent->fs->client, name, ownership, &table, error));
    tfs_table_release(table);
    return 0;
}

int tfs_site_mkdir(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                   struct tfs_tree_entry *child)
{
    struct tfs_error error;
    if (make_table(parent, name, mode, &error) != 0)
        return refuse(parent, &error);
    return tfs_site_find(parent, name, child, &error);
}

static int create(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                  struct tfs_tree_entry *child, struct tfs_error *error)
{
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (has_child(parent, name, child)) {
        TFS_TRY(tfs_entry_check_writable(child, error));
        set_hidden(parent, child, false);
        return 0;
    }
    if (!may_be_temporary(parent, name))
        return fail_new_name(parent, name, error);
    struct tfs_temporary *made = NULL;
    TFS_TRY(tfs_temporary_make(parent->fs->temporaries, parent->caller, mode & ACCESSPERMS, &made,
                               error));
    int code = tfs_temporary_name(made, tfs_site_folder(parent), name, error);
    tfs_temporary_close(made);
    return code != 0 ? code : tfs_site_find(parent, name, child, error);
}

int tfs_site_create(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                    struct tfs_tree_entry *child)
{
    struct tfs_error error;
    if (create(parent, name, mode, child, &error) == 0)
        return 0;
    return strcmp(name, vim_probe) == 0 ? error.code : refuse(parent, &error);
}

/* The root is sticky, like /tmp. */
static int authorise_owner(const struct tfs_tree_site *site, struct tfs_error *error)
{
    uid_t user = site->caller->user;
    if (user == 0 || user == site->table->ownership.user || user == site->fs->ownership.user)
        return 0;
    return tfs_fail(error, EACCES, "only its owner may drop or rename a table");
}

static int drop_table(const struct tfs_tree_site *site, struct tfs_error *error)
{
    struct tfs_fs *fs = site->fs;
    TFS_TRY(authorise_owner(site, error));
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
        set_hidden(parent, &site->entry, true);
        return 0;
    }
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    tfs_temporary_unname(temporary, false);
    tfs_temporary_close(temporary);
    return 0;
}

static int enter_child(const struct tfs_tree_site *parent, const char *name,
                       struct tfs_tree_site *site, struct tfs_error *error)
{
    struct tfs_tree_entry child;
    TFS_TRY(tfs_site_find(parent, name, &child, error));
    return tfs_site_enter(site, parent->fs, parent->caller, &child, error);
}

int tfs_site_remove(const struct tfs_tree_site *parent, const char *name,
                    struct tfs_tree_entry *removed)
{
    struct tfs_error error;
    struct tfs_tree_site site;
    TFS_TRY(enter_child(parent, name, &site, &error));
    *removed = site.entry;
    int code = remove_entry(parent, &site, &error) == 0 ? 0 : refuse(&site, &error);
    tfs_site_leave(&site);
    return code;
}

/* A refusal of the writer's is already in `errors`, which an error code of 0 says. */
static int commit_temporary(const struct tfs_tree_site *parent, struct tfs_temporary *temporary,
                            const struct tfs_tree_entry *target, struct tfs_error *error)
{
    struct tfs_writer *writer = NULL;
    char *piece = malloc(COPY_BYTES);
    int code = piece == NULL
                   ? tfs_no_memory(error)
                   : tfs_writer_create(parent->fs, target->table_id, &target->kind->target,
                                       &target->view, true, &writer, error);
    size_t got = COPY_BYTES;
    for (uint64_t offset = 0; code == 0 && got == COPY_BYTES; offset += got) {
        code = tfs_temporary_read(temporary, offset, piece, COPY_BYTES, &got, error);
        if (code == 0)
            code =
                tfs_writer_write(writer, parent->caller, 0, offset, (struct tfs_slice){piece, got});
    }
    if (code == 0)
        code = tfs_writer_sync(writer, parent->caller);
    tfs_writer_destroy(writer);
    free(piece);
    return code;
}

static struct tfs_origin origin_of(const struct tfs_tree_entry *entry, const struct stat *stat)
{
    return (struct tfs_origin){entry->serial,
                               stat->st_mtim.tv_sec * TFS_SECOND_US + stat->st_mtim.tv_nsec / 1000};
}

static int move_temporary(struct tfs_temporary *temporary, const struct tfs_tree_site *parent,
                          const char *name, struct tfs_error *error)
{
    struct tfs_tree_entry target;
    if (may_be_temporary(parent, name))
        return tfs_temporary_name(temporary, tfs_site_folder(parent), name, error);
    if (!has_child(parent, name, &target))
        return fail_new_name(parent, name, error);
    TFS_TRY(tfs_entry_check_writable(&target, error));
    /* An editor whose save has failed puts back the file that it renamed away. That is no write,
     * unless the table, whose time is also its files', has changed in between. */
    struct stat stat;
    struct tfs_tree_site place = *parent;
    place.entry = target;
    TFS_TRY(tfs_site_stat(&place, &stat, error));
    struct tfs_origin then = tfs_temporary_stat(temporary).origin;
    struct tfs_origin now = origin_of(&target, &stat);
    if (then.serial != now.serial || then.modified_us != now.modified_us)
        TFS_TRY(commit_temporary(parent, temporary, &target, error));
    tfs_temporary_unname(temporary, true);
    set_hidden(parent, &target, false);
    return 0;
}

static int copy_content(const struct tfs_tree_site *site, struct tfs_temporary *copy,
                        struct tfs_error *error)
{
    struct tfs_content *content = NULL;
    uint64_t version = 0;
    TFS_TRY(tfs_site_open(site, &content, &version, error));
    char *piece = malloc(COPY_BYTES);
    int code = piece == NULL ? tfs_no_memory(error) : 0;
    for (uint64_t offset = 0; code == 0 && offset < content->size; offset += COPY_BYTES) {
        size_t size = TFS_MIN(COPY_BYTES, content->size - offset);
        code = content->read(content, offset, piece, size, error);
        if (code == 0)
            code = tfs_temporary_write(copy, offset, (struct tfs_slice){piece, size}, error);
    }
    free(piece);
    tfs_content_destroy(content);
    return code;
}

/* The new name becomes a temporary file that holds what the old one read as. */
static int rename_away(const struct tfs_tree_site *site, const struct tfs_tree_site *parent,
                       const char *name, struct tfs_error *error)
{
    struct tfs_tree_entry target;
    /* mv answers EXDEV by copying, which is what a move from one file to another means here. */
    if (site->entry.kind->open == NULL ||
        (has_child(parent, name, &target) && !tfs_entry_is_temporary(&target)))
        return EXDEV;
    if (!may_be_temporary(parent, name))
        return fail_new_name(parent, name, error);
    struct stat stat;
    struct tfs_temporary *copy = NULL;
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    TFS_TRY(tfs_site_stat(site, &stat, error));
    TFS_TRY(tfs_temporary_make(site->fs->temporaries, site->caller, stat.st_mode & ACCESSPERMS,
                               &copy, error));
    int code = copy_content(site, copy, error);
    tfs_temporary_set_origin(copy, origin_of(&site->entry, &stat));
    if (code == 0)
        code = tfs_temporary_name(copy, tfs_site_folder(parent), name, error);
    if (code == 0)
        set_hidden(parent, &site->entry, true);
    tfs_temporary_close(copy);
    return code;
}

static int rename_entry(const struct tfs_tree_site *site, const struct tfs_tree_site *parent,
                        const char *name, struct tfs_error *error)
{
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (tfs_entry_is_table(&site->entry) && is_root(parent)) {
        TFS_TRY(authorise_owner(site, error));
        TFS_TRY(check_table_name(parent, name, error));
        return tfs_client_rename(site->fs->client, site->table, name, error);
    }
    if (tfs_entry_in_view(&site->entry))
        TFS_TRY(tfs_entry_check_writable(&site->entry, error));
    if (tfs_entry_is_directory(&site->entry))
        return fail_new_name(parent, name, error);
    if (!tfs_entry_is_temporary(&site->entry))
        return rename_away(site, parent, name, error);
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    int code = move_temporary(temporary, parent, name, error);
    tfs_temporary_close(temporary);
    return code;
}

int tfs_site_rename(const struct tfs_tree_site *parent, const char *name,
                    const struct tfs_tree_site *new_parent, const char *new_name)
{
    struct tfs_error error;
    struct tfs_tree_site site;
    TFS_TRY(enter_child(parent, name, &site, &error));
    error.code = 0;
    int code = tfs_site_authorise(parent, W_OK, &error);
    if (code == 0)
        code = rename_entry(&site, new_parent, new_name, &error);
    if (code != 0 && error.code != 0)
        refuse(new_parent->table != NULL ? new_parent : &site, &error);
    tfs_site_leave(&site);
    return code;
}
