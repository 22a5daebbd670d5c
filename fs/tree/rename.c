/* Renaming, which is how a temporary file is committed. */
#include "fs/tree/change.h"

#include "fs/tree/names.h"
#include "fs/write/writer.h"

#include <stdlib.h>
#include <unistd.h>

#define COPY_BYTES TFS_MIB

static int rights_to(const struct tfs_tree_site *parent, const struct tfs_tree_entry *target,
                     struct tfs_family_rights *out, struct tfs_error *error)
{
    struct tfs_tree_site site;
    TFS_TRY(tfs_site_enter(&site, parent->fs, parent->caller, target, error));
    int code = tfs_site_rights(&site, out, error);
    tfs_site_leave(&site);
    return code;
}

/* A refusal of the writer's is already in `errors`, which an error code of 0 says. */
static int commit_temporary(const struct tfs_tree_site *parent, struct tfs_temporary *temporary,
                            const struct tfs_tree_entry *target, bool made_table,
                            struct tfs_error *error)
{
    struct tfs_writer *writer = NULL;
    struct tfs_view view = target->view;
    view.with.every_us = 0; /* the file is whole, so it is one batch */
    struct tfs_family_rights rights;
    TFS_TRY(rights_to(parent, target, &rights, error));
    char *piece = malloc(COPY_BYTES);
    int code = piece == NULL
                   ? tfs_no_memory(error)
                   : tfs_writer_create(parent->fs, target->table_id, &target->kind->target, &view,
                                       &rights, true, &writer, error);
    if (code == 0 && made_table)
        tfs_writer_own_table(writer);
    error->code = code;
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
                          const char *name, bool replaces, struct tfs_error *error)
{
    struct tfs_tree_entry target;
    if (tfs_site_takes_temporary(parent, name))
        return tfs_temporary_name(temporary, tfs_site_folder(parent), name, error);
    bool is_new = !tfs_site_has(parent, name, &target);
    if (is_new)
        TFS_TRY(tfs_site_make_for_alias(parent, name, tfs_temporary_stat(temporary).ownership.mode,
                                        &target, error));
    struct stat stat;
    TFS_TRY(tfs_site_check_target(parent, &target, &stat, error));
    /* The kernel's lock on the directory keeps out no other mount. */
    if (!replaces && !is_new && stat.st_nlink > 0 && !tfs_site_hides(parent, &target))
        return EEXIST;
    /* An editor whose save has failed puts back the file that it renamed away. That is no write,
     * unless the table, whose time is also its files', has changed in between. */
    struct tfs_origin then = tfs_temporary_stat(temporary).origin;
    struct tfs_origin now = origin_of(&target, &stat);
    if (then.serial != now.serial || then.modified_us != now.modified_us)
        TFS_TRY(commit_temporary(parent, temporary, &target, is_new, error));
    tfs_temporary_unname(temporary, true);
    tfs_site_set_hidden(parent, &target, false);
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
    bool to_file =
        tfs_site_has(parent, name, &target)
            ? !tfs_entry_is_temporary(&target)
            : tfs_site_takes_alias(parent, name) && !tfs_site_takes_temporary(parent, name);
    if (site->entry.kind->open == NULL || to_file)
        return EXDEV;
    if (!tfs_site_takes_temporary(parent, name))
        return tfs_site_fail_new_name(parent, name, error);
    struct stat stat;
    struct tfs_temporary *copy = NULL;
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    TFS_TRY(tfs_site_stat(site, &stat, error));
    TFS_TRY(tfs_temporary_make(site->fs->temporaries, site->caller, stat.st_mode & ACCESSPERMS,
                               &copy, error));
    tfs_temporary_own(copy, (struct tfs_ownership){TFS_KEEP, stat.st_gid, TFS_KEEP});
    int code = copy_content(site, copy, error);
    tfs_temporary_set_origin(copy, origin_of(&site->entry, &stat));
    if (code == 0)
        code = tfs_temporary_name(copy, tfs_site_folder(parent), name, error);
    if (code == 0)
        tfs_site_set_hidden(parent, &site->entry, true);
    tfs_temporary_close(copy);
    return code;
}

static int rename_entry(const struct tfs_tree_site *site, const struct tfs_tree_site *parent,
                        const char *name, bool replaces, struct tfs_error *error)
{
    TFS_TRY(tfs_site_authorise(parent, W_OK, error));
    if (tfs_entry_is_table(&site->entry) && tfs_site_is_root(parent)) {
        TFS_TRY(tfs_site_authorise_owner(site, error));
        TFS_TRY(tfs_site_check_table_name(parent, name, error));
        return tfs_client_rename(site->fs->client, site->table, name, error);
    }
    if (tfs_entry_in_view(&site->entry))
        TFS_TRY(tfs_entry_check_writable(&site->entry, error));
    if (tfs_entry_is_directory(&site->entry))
        return tfs_site_fail_new_name(parent, name, error);
    if (!tfs_entry_is_temporary(&site->entry))
        return rename_away(site, parent, name, error);
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_site_authorise(site, R_OK, error));
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    int code = move_temporary(temporary, parent, name, replaces, error);
    tfs_temporary_close(temporary);
    return code;
}

int tfs_site_rename(const struct tfs_tree_site *parent, const char *name,
                    const struct tfs_tree_site *new_parent, const char *new_name, bool replaces)
{
    struct tfs_error error;
    struct tfs_tree_site site;
    TFS_TRY(tfs_site_enter_child(parent, name, &site, &error));
    error.code = 0;
    int code = tfs_site_authorise(parent, W_OK, &error);
    if (code == 0)
        code = tfs_site_authorise_unnaming(parent, name, &error);
    if (code == 0)
        code = tfs_site_authorise_unnaming(new_parent, new_name, &error);
    if (code == 0)
        code = rename_entry(&site, new_parent, new_name, replaces, &error);
    if (code != 0 && error.code != 0)
        tfs_site_refuse(new_parent->table != NULL ? new_parent : &site, &error);
    tfs_site_leave(&site);
    return code;
}
