/* Open files. */
#include "fs/kernel/inodes.h"
#include "fs/tree/change.h"
#include "fs/write/writer.h"

#include <stdlib.h>
#include <unistd.h>

#define LEAST_BUFFER_BYTES (4 * TFS_KIB)

/* It is temporary, or has a reading, a writer or both. */
struct file {
    struct tfs_handle handle;
    struct tfs_inode *inode;
    uint64_t table_id;
    struct tfs_temporary *temporary;
    const struct tfs_reading *reading;
    struct tfs_content *own; /* see tfs_inode_begin_sharing */
    struct tfs_writer *writer;
    atomic_bool was_read;
    atomic_bool was_synced;
    atomic_bool read_failed;
};

static struct file *file_of(struct tfs_handle *handle)
{
    return TFS_CONTAINER(handle, struct file, handle);
}

static void destroy_file(struct tfs_handle *handle)
{
    struct file *file = file_of(handle);
    tfs_writer_destroy(file->writer);
    tfs_temporary_close(file->temporary);
    if (file->reading != NULL)
        tfs_inode_end_reading(file->inode);
    tfs_content_destroy(file->own);
    tfs_inode_release(file->inode);
    free(file);
}

static void interrupt_file(struct tfs_handle *handle, bool in_write)
{
    struct tfs_writer *writer = file_of(handle)->writer;
    if (writer != NULL)
        tfs_writer_interrupt(writer, in_write);
}

static int wanted_by(int flags)
{
    return ((flags & O_ACCMODE) != O_WRONLY ? R_OK : 0) |
           ((flags & O_ACCMODE) != O_RDONLY ? W_OK : 0);
}

static int fill_file(struct file *file, const struct tfs_tree_site *site, int flags,
                     struct tfs_error *error)
{
    const struct tfs_tree_entry *entry = &site->entry;
    bool writes = wanted_by(flags) & W_OK;
    bool truncates = writes && (flags & O_TRUNC);
    if (tfs_entry_is_temporary(entry)) {
        TFS_TRY(tfs_temporary_open(site->fs->temporaries, entry->item, &file->temporary, error));
        return truncates ? tfs_temporary_truncate(file->temporary, 0, error) : 0;
    }
    if (writes)
        TFS_TRY(tfs_entry_check_writable(entry, error));
    if (tfs_entry_is_parquet(entry))
        return tfs_inode_begin_sharing(file->inode, site, &file->reading, &file->own, error);
    if ((wanted_by(flags) & R_OK) && !truncates)
        TFS_TRY(tfs_inode_begin_reading(file->inode, site, &file->reading, error));
    if (!writes)
        return 0;
    struct tfs_family_rights rights;
    TFS_TRY(tfs_site_rights(site, &rights, error));
    if (truncates)
        tfs_inode_begin_rewrite(file->inode);
    TFS_TRY(tfs_writer_create(site->fs, entry->table_id, &entry->kind->target, &entry->view,
                              &rights, truncates, &file->writer, error));
    tfs_writer_set_opener(file->writer, site->caller);
    return 0;
}

/* vim copies a file to NAME~ just before it saves. Its user has not seen what that copy reads. */
static void remember_read(struct tfs_fuse_request *request, struct file *file)
{
    struct tfs_fs *fs = request->session->fs;
    uint64_t version = file->reading->version;
    if (version != 0 && !atomic_exchange(&file->was_read, true) &&
        !tfs_temporaries_backing_up(fs->temporaries, &request->caller))
        tfs_mark_set(fs->marks, &request->caller, TFS_MARK_READ, file->table_id, version);
}

static int open_file(struct tfs_fuse_request *request, fuse_ino_t inode,
                     struct fuse_file_info *info)
{
    struct tfs_fuse_session *session = request->session;
    struct tfs_inode *known = tfs_inodes_retain(session->inodes, inode);
    if (known == NULL)
        return ESTALE;
    struct file *file = calloc(1, sizeof *file);
    if (file == NULL) {
        tfs_inode_release(known);
        return ENOMEM;
    }
    file->handle.destroy = destroy_file;
    file->handle.interrupt = interrupt_file;
    file->inode = known;
    file->table_id = request->site.entry.table_id;
    int code = fill_file(file, &request->site, info->flags, &request->error);
    if (code != 0) {
        destroy_file(&file->handle);
        return code == ESTALE ? code
                              : tfs_fuse_request_refuse(request, request->site.entry.table_id);
    }
    /* Where direct_io would rule out mmap, a snapshot goes through its own inode's page cache. */
    bool snapshot = file->writer == NULL && file->reading != NULL && file->reading->content != NULL;
    info->keep_cache = snapshot && tfs_entry_is_parquet(&request->site.entry);
    info->direct_io = (session->direct_mmap && !info->keep_cache) || !snapshot;
    if (snapshot && info->keep_cache)
        remember_read(request, file); /* the page cache may answer every read */
    info->noflush = file->writer == NULL;
    tfs_handle_attach(session, &file->handle, info);
    return 0;
}

static void on_open(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter_afresh(&request, fuse, inode);
    if (code == 0 && tfs_site_authorise(&request.site, wanted_by(info->flags), &request.error) != 0)
        code = tfs_fuse_request_refuse(&request, request.site.entry.table_id);
    code = code != 0 ? code : open_file(&request, inode, info);
    if (code == 0 && fuse_reply_open(fuse, info) != 0)
        tfs_handle_destroy(request.session, tfs_handle_of(info));
    tfs_fuse_request_end(&request, code);
}

static int open_created(struct tfs_fuse_request *request, fuse_ino_t parent,
                        const struct tfs_tree_entry *child, bool made_table,
                        struct fuse_file_info *info)
{
    struct fuse_entry_param entry;
    struct tfs_tree_site *site = &request->site;
    tfs_site_leave(site);
    TFS_TRY(tfs_site_enter(site, request->session->fs, &request->caller, child, &request->error));
    /* Making a removed name again starts the file anew, unless it is opened only to be read. */
    if (wanted_by(info->flags) == R_OK && tfs_site_authorise(site, R_OK, &request->error) != 0)
        return tfs_fuse_request_refuse(request, child->table_id);
    TFS_TRY(tfs_fuse_request_describe(request, parent, child, &entry));
    info->flags |= O_TRUNC;
    int code = open_file(request, entry.ino, info);
    struct file *file = code == 0 ? file_of(tfs_handle_of(info)) : NULL;
    if (made_table && file != NULL && file->writer != NULL) {
        tfs_writer_own_table(file->writer);
        tfs_inode_set_made_table(file->inode);
    }
    bool lost = code == 0 && fuse_reply_create(request->fuse, &entry, info) != 0;
    if (lost)
        tfs_handle_destroy(request->session, tfs_handle_of(info));
    if (code != 0 || lost)
        tfs_inodes_forget(request->session->inodes, entry.ino, 1);
    return code;
}

static void on_create(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    struct tfs_tree_entry child;
    bool made_table = false;
    int code = tfs_fuse_request_enter(&request, fuse, parent);
    code = code != 0 ? code : tfs_site_create(&request.site, name, mode, &child, &made_table);
    tfs_fuse_request_end(
        &request, code != 0 ? code : open_created(&request, parent, &child, made_table, info));
}

static int read_file(struct tfs_fuse_request *request, struct file *file, uint64_t offset,
                     char *data, size_t size, size_t *got)
{
    if (file->temporary != NULL)
        return tfs_temporary_read(file->temporary, offset, data, size, got, &request->error);
    if (file->reading == NULL)
        return 0;
    if (file->reading->follow != NULL)
        return tfs_follow_read(file->reading->follow, offset, data, size, got, &request->error);
    struct tfs_content *content = file->reading->content;
    remember_read(request, file);
    *got = offset < content->size ? TFS_MIN(size, content->size - offset) : 0;
    return *got == 0 ? 0 : content->read(content, offset, data, *got, &request->error);
}

static int reply_with_copy(struct tfs_fuse_request *request, struct file *file, uint64_t offset,
                           size_t size)
{
    size_t got = 0;
    char *data = malloc(size + TFS_SLACK_BYTES);
    int code = data == NULL ? tfs_no_memory(&request->error)
                            : read_file(request, file, offset, data, size, &got);
    if (code == 0)
        fuse_reply_buf(request->fuse, data, got);
    free(data);
    return code;
}

static void reply_with_parts(void *fuse, const struct iovec *parts, int count)
{
    fuse_reply_iov(fuse, parts, count);
}

/* ENOTSUP if the bytes must be copied. */
static int reply_with_loan(struct tfs_fuse_request *request, struct file *file, uint64_t offset,
                           size_t size)
{
    struct tfs_content *content = file->reading != NULL ? file->reading->content : NULL;
    if (content == NULL || content->lend == NULL || size == 0 || offset >= content->size)
        return ENOTSUP;
    remember_read(request, file);
    return content->lend(content, offset, TFS_MIN(size, content->size - offset), reply_with_parts,
                         request->fuse, &request->error);
}

static void on_read(fuse_req_t fuse, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    struct file *file = file_of(tfs_handle_of(info));
    struct tfs_fuse_request request;
    (void)inode;
    tfs_fuse_request_begin(&request, fuse);
    int code = reply_with_loan(&request, file, (uint64_t)offset, size);
    if (code == ENOTSUP)
        code = reply_with_copy(&request, file, (uint64_t)offset, size);
    if (code != 0 && !atomic_exchange(&file->read_failed, true))
        tfs_fuse_request_refuse(&request, file->table_id);
    tfs_fuse_request_end(&request, code);
}

static int write_file(struct tfs_fuse_request *request, const struct fuse_file_info *info,
                      uint64_t offset, struct tfs_slice bytes)
{
    struct file *file = file_of(tfs_handle_of(info));
    if (file->temporary != NULL) {
        int code = tfs_temporary_write(file->temporary, offset, bytes, &request->error);
        return code == 0 ? 0 : tfs_fuse_request_refuse(request, file->table_id);
    }
    if (info->writepage) {
        tfs_error_set(&request->error, EINVAL, "a table cannot be written through mmap");
        return tfs_fuse_request_refuse(request, file->table_id);
    }
    return tfs_writer_write(file->writer, &request->caller, info->lock_owner, offset, bytes);
}

static void on_write(fuse_req_t fuse, fuse_ino_t inode, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    (void)inode;
    tfs_fuse_request_begin(&request, fuse);
    uint64_t place = info->flags & O_APPEND ? TFS_AT_END : (uint64_t)offset;
    int code = write_file(&request, info, place, (struct tfs_slice){data, size});
    /* A program that streams fills its buffer first. After the reply the file may be gone. */
    bool sync_follows = size < LEAST_BUFFER_BYTES && file_of(tfs_handle_of(info))->was_synced;
    if (code == 0)
        fuse_reply_write(fuse, size);
    tfs_fuse_request_end(&request, code);
    if (sync_follows)
        tfs_linger(&request.session->linger);
}

struct tfs_writer *tfs_open_file_writer(struct tfs_handle *handle)
{
    return file_of(handle)->writer;
}

int tfs_open_file_truncate(struct tfs_fuse_request *request, struct tfs_handle *handle,
                           uint64_t size)
{
    struct tfs_writer *writer = file_of(handle)->writer;
    return writer == NULL ? EINVAL : tfs_writer_truncate(writer, &request->caller, size);
}

static void on_flush(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info)
{
    struct tfs_writer *writer = file_of(tfs_handle_of(info))->writer;
    struct tfs_fuse_request request;
    (void)inode;
    tfs_fuse_request_begin(&request, fuse);
    tfs_reply(fuse,
              writer == NULL ? 0 : tfs_writer_close(writer, &request.caller, info->lock_owner));
}

static void on_fsync(fuse_req_t fuse, fuse_ino_t inode, int data_only, struct fuse_file_info *info)
{
    struct tfs_writer *writer = file_of(tfs_handle_of(info))->writer;
    struct tfs_fuse_request request;
    (void)inode, (void)data_only;
    bool is_habit = atomic_exchange(&file_of(tfs_handle_of(info))->was_synced, true);
    tfs_fuse_request_begin(&request, fuse);
    tfs_reply(fuse, writer == NULL ? 0 : tfs_writer_sync(writer, &request.caller));
    if (is_habit)
        tfs_linger(&request.session->linger);
}

void tfs_handle_files(struct fuse_lowlevel_ops *operations)
{
    operations->open = on_open;
    operations->create = on_create;
    operations->read = on_read;
    operations->write = on_write;
    operations->flush = on_flush;
    operations->fsync = on_fsync;
    operations->release = tfs_handle_release; /* which never commits */
}
