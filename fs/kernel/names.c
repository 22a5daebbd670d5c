/* Requests about names and attributes. */
#include "fs/kernel/inodes.h"
#include "fs/tree/access.h"
#include "fs/tree/change.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Only for the names that no process can hide: tables and views. */
#define NAME_CACHE_SECONDS 1.0
/* No other attributes are cached. DuckDB calls fstat for each page, and a look-up ends this. */
#define PARQUET_CACHE_SECONDS 60.0

enum {
    SPACE_UNIT_BYTES = 4096
};

/* Another mount may rename a table, or change the columns that a view names. All users share the
 * kernel's cache, where a view's name would tell what someone else has asked for. */
static bool name_lasts(const struct tfs_fuse_session *session, const struct tfs_tree_entry *entry)
{
    bool is_view = tfs_entry_is_directory(entry) && tfs_entry_in_view(entry);
    return !tfs_client_is_remote(session->fs->client) &&
           (tfs_entry_is_table(entry) || (is_view && !session->options->shared));
}

int tfs_fuse_request_describe(struct tfs_fuse_request *request, fuse_ino_t parent,
                              const struct tfs_tree_entry *child, struct fuse_entry_param *out)
{
    struct tfs_fuse_session *session = request->session;
    struct tfs_tree_site site;
    *out = (struct fuse_entry_param){.entry_timeout =
                                         name_lasts(session, child) ? NAME_CACHE_SECONDS : 0};
    TFS_TRY(tfs_site_enter(&site, session->fs, &request->caller, child, &request->error));
    int code = tfs_site_stat(&site, &out->attr, &request->error);
    if (code == 0)
        code = tfs_inodes_look_up(session->inodes, parent, &site, &out->attr, &out->ino,
                                  &request->error);
    tfs_site_leave(&site);
    return code;
}

static int reply_entry(struct tfs_fuse_request *request, fuse_ino_t parent,
                       const struct tfs_tree_entry *child)
{
    struct fuse_entry_param entry;
    TFS_TRY(tfs_fuse_request_describe(request, parent, child, &entry));
    bool absent = entry.attr.st_nlink == 0;
    if (absent || fuse_reply_entry(request->fuse, &entry) != 0)
        tfs_inodes_forget(request->session->inodes, entry.ino, 1);
    return absent ? ENOENT : 0;
}

/* Unless it is the `last` try, a refusal is not recorded. */
static int look_up(struct tfs_fuse_request *request, fuse_ino_t parent, const char *name, bool last)
{
    struct tfs_tree_site *site = &request->site;
    struct tfs_tree_entry child;
    TFS_TRY(tfs_site_authorise(site, X_OK, &request->error));
    int code = tfs_site_find(site, name, &child, &request->error);
    if (code != 0)
        return code == ENOENT || !last ? ENOENT
                                       : tfs_fuse_request_refuse(request, site->entry.table_id);
    return tfs_site_hides(site, &child) ? ENOENT : reply_entry(request, parent, &child);
}

static int look_up_afresh(struct tfs_fuse_request *request, fuse_ino_t parent, const char *name)
{
    const struct tfs_table *table = request->site.table;
    struct tfs_client *client = request->session->fs->client;
    if (table->schema == NULL &&
        tfs_client_confirm_blank(client, table->id, &request->error) == ETIMEDOUT)
        return tfs_fuse_request_refuse(request, table->id);
    tfs_site_leave(&request->site);
    TFS_TRY(tfs_fuse_request_enter_afresh(request, request->fuse, parent));
    return look_up(request, parent, name, true);
}

static void on_lookup(fuse_req_t fuse, fuse_ino_t parent, const char *name)
{
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter(&request, fuse, parent);
    /* A path that starts inside a table has passed no name that would have refreshed it. */
    bool may_lag = request.site.table != NULL && tfs_client_is_remote(request.session->fs->client);
    code = code != 0 ? code : look_up(&request, parent, name, !may_lag);
    if ((code == ENOENT || code == EACCES) && may_lag)
        code = look_up_afresh(&request, parent, name);
    tfs_fuse_request_end(&request, code);
}

static void on_forget(fuse_req_t fuse, fuse_ino_t inode, uint64_t lookups)
{
    struct tfs_fuse_session *session = fuse_req_userdata(fuse);
    tfs_inodes_forget(session->inodes, inode, lookups);
    fuse_reply_none(fuse);
}

/* A file that is being read keeps its attributes, even once its table is dropped. */
static void on_getattr(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    struct stat stat;
    int code = 0;
    (void)info;
    tfs_fuse_request_begin(&request, fuse);
    struct tfs_inode *known = tfs_inodes_retain(request.session->inodes, inode);
    if (known == NULL) {
        tfs_fuse_request_end(&request, ESTALE);
        return;
    }
    bool open = tfs_inode_stat_reading(known, &stat);
    bool open_parquet = open && tfs_entry_is_parquet(tfs_inode_entry(known));
    if (!open) {
        code = tfs_fuse_request_enter(&request, fuse, inode);
        code = code != 0 ? code : tfs_site_stat(&request.site, &stat, &request.error);
        if (code == 0 && !tfs_inode_is_being_written(known))
            tfs_site_refine_size(&request.site, &stat);
        tfs_inode_stat_bound(known, &stat);
    } else if (open_parquet && tfs_fuse_request_enter(&request, fuse, inode) == 0 &&
               tfs_site_last_digest(&request.site) == 0) {
        /* Another process has it open. This one's own open must extend what it learns here. */
        tfs_site_size_parquet(&request.site, &(struct stat){0});
    }
    stat.st_ino = tfs_inode_serial(known);
    tfs_inode_release(known);
    if (code == 0)
        fuse_reply_attr(fuse, &stat, open_parquet ? PARQUET_CACHE_SECONDS : 0);
    tfs_fuse_request_end(&request, code);
}

static struct tfs_ownership change_of(const struct stat *wanted, int what)
{
    return (struct tfs_ownership){what & FUSE_SET_ATTR_UID ? wanted->st_uid : TFS_KEEP,
                                  what & FUSE_SET_ATTR_GID ? wanted->st_gid : TFS_KEEP,
                                  what & FUSE_SET_ATTR_MODE ? wanted->st_mode & ACCESSPERMS
                                                            : TFS_KEEP};
}

/* The group counts too: a copy of a table that has its mode must be for the same group. */
static int change_temporary(struct tfs_tree_site *site, const struct stat *wanted, int what,
                            struct tfs_error *error)
{
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    uid_t user = site->caller->user;
    struct tfs_ownership change = change_of(wanted, what);
    change.user = user == 0 ? change.user : TFS_KEEP;
    int code = 0;
    if (user == 0 || user == tfs_temporary_stat(temporary).ownership.user)
        tfs_temporary_own(temporary, change);
    else
        code = what & FUSE_SET_ATTR_MODE ? EPERM : tfs_site_authorise(site, W_OK, error);
    if (code == 0 && (what & FUSE_SET_ATTR_SIZE))
        code = tfs_temporary_truncate(temporary, (uint64_t)wanted->st_size, error);
    tfs_temporary_close(temporary);
    return code;
}

/* The file that has just made a table stands for it until it is closed, so that cp -p, mv and tar,
 * which create it private and then set its mode, give the table the original's. */
static int set_ownership(struct tfs_fuse_request *request, fuse_ino_t inode,
                         const struct stat *wanted, int what)
{
    struct tfs_tree_site *site = &request->site;
    struct tfs_ownership change = change_of(wanted, what);
    bool has_own = tfs_entry_is_table(&site->entry) || tfs_entry_is_family(&site->entry);
    if (!has_own && !tfs_inodes_made_table(request->session->inodes, inode)) {
        tfs_site_ignore_mode(site, change.mode);
        return 0;
    }
    if (!has_own && change.mode != TFS_KEEP)
        change.mode = tfs_mode_for_table(change.mode);
    int code = tfs_site_change_ownership(site, change, &request->error);
    bool worth_telling = code != 0 && code != ESTALE && (has_own || code != EPERM);
    return worth_telling ? tfs_fuse_request_refuse(request, site->entry.table_id) : code;
}

/* Times are accepted and ignored, because cp -p, rsync and editors set them. */
static int set_attributes(struct tfs_fuse_request *request, fuse_ino_t inode,
                          const struct stat *wanted, int what, const struct fuse_file_info *info)
{
    struct tfs_tree_site *site = &request->site;
    if (tfs_entry_is_temporary(&site->entry))
        return change_temporary(site, wanted, what, &request->error);
    if (what & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID | FUSE_SET_ATTR_MODE))
        TFS_TRY(set_ownership(request, inode, wanted, what));
    if ((what & FUSE_SET_ATTR_SIZE) == 0)
        return 0;
    if (info != NULL)
        return tfs_open_file_truncate(request, tfs_handle_of(info), (uint64_t)wanted->st_size);
    if (tfs_entry_check_writable(&site->entry, &request->error) == 0) {
        tfs_error_set(&request->error, EINVAL,
                      "a file can be truncated only while it is open, to be written anew");
    }
    return tfs_fuse_request_refuse(request, site->entry.table_id);
}

static void on_setattr(fuse_req_t fuse, fuse_ino_t inode, struct stat *wanted, int what,
                       struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter(&request, fuse, inode);
    code = code != 0 ? code : set_attributes(&request, inode, wanted, what, info);
    tfs_fuse_request_end(&request, code);
    if (code == 0)
        on_getattr(fuse, inode, info);
}

static void on_access(fuse_req_t fuse, fuse_ino_t inode, int wanted)
{
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter(&request, fuse, inode);
    code = code != 0 ? code : tfs_site_authorise(&request.site, wanted, &request.error);
    tfs_reply(fuse, code);
    tfs_fuse_request_end(&request, 0);
}

static void on_mkdir(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode)
{
    struct tfs_fuse_request request;
    struct tfs_tree_entry child;
    int code = tfs_fuse_request_enter(&request, fuse, parent);
    code = code != 0 ? code : tfs_site_mkdir(&request.site, name, mode, &child);
    tfs_fuse_request_end(&request, code != 0 ? code : reply_entry(&request, parent, &child));
}

static void on_remove(fuse_req_t fuse, fuse_ino_t parent, const char *name)
{
    struct tfs_fuse_request request;
    struct tfs_tree_entry removed;
    int code = tfs_fuse_request_enter_as_process(&request, fuse, parent);
    code = code != 0 ? code : tfs_site_remove(&request.site, name, &removed);
    if (code == 0)
        tfs_inodes_retire(request.session->inodes, parent, removed.serial);
    tfs_reply(fuse, code);
    tfs_fuse_request_end(&request, 0);
}

static void on_rename(fuse_req_t fuse, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                      const char *new_name, unsigned flags)
{
    struct tfs_fuse_request from;
    struct tfs_fuse_request to;
    int from_code = tfs_fuse_request_enter_as_process(&from, fuse, parent);
    int code = tfs_fuse_request_enter_as_process(&to, fuse, new_parent);
    code = from_code != 0 ? from_code : code;
    if (code == 0 && (flags & ~(unsigned)RENAME_NOREPLACE) != 0)
        code = EINVAL;
    code = code != 0 ? code
                     : tfs_site_rename(&from.site, name, &to.site, new_name,
                                       (flags & RENAME_NOREPLACE) == 0);
    tfs_reply(fuse, code);
    tfs_fuse_request_end(&from, 0);
    tfs_fuse_request_end(&to, 0);
}

static void on_mknod(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    (void)parent, (void)name, (void)mode, (void)device;
    fuse_reply_err(fuse, EPERM);
}

static void on_symlink(fuse_req_t fuse, const char *target, fuse_ino_t parent, const char *name)
{
    (void)target, (void)parent, (void)name;
    fuse_reply_err(fuse, EPERM);
}

static void on_link(fuse_req_t fuse, fuse_ino_t inode, fuse_ino_t parent, const char *name)
{
    (void)inode, (void)parent, (void)name;
    fuse_reply_err(fuse, EPERM);
}

static void on_statfs(fuse_req_t fuse, fuse_ino_t inode)
{
    struct tfs_fuse_request request;
    struct tfs_space space;
    (void)inode;
    tfs_fuse_request_begin(&request, fuse);
    int code = tfs_client_space(request.session->fs->client, &space, &request.error);
    if (code == 0) {
        struct statvfs about = {.f_bsize = SPACE_UNIT_BYTES,
                                .f_frsize = SPACE_UNIT_BYTES,
                                .f_blocks = space.total_bytes / SPACE_UNIT_BYTES,
                                .f_bfree = space.free_bytes / SPACE_UNIT_BYTES,
                                .f_bavail = space.free_bytes / SPACE_UNIT_BYTES,
                                .f_namemax = NAME_MAX};
        fuse_reply_statfs(fuse, &about);
    }
    tfs_fuse_request_end(&request, code);
}

void tfs_handle_names(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = on_lookup;
    operations->forget = on_forget;
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->access = on_access;
    operations->mkdir = on_mkdir;
    operations->unlink = on_remove;
    operations->rmdir = on_remove;
    operations->rename = on_rename;
    operations->mknod = on_mknod;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->statfs = on_statfs;
}
